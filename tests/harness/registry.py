"""A real registry that asks for a password. It runs on node1, since an offline cluster cannot reach the host."""

import contextlib
import json
import re
import subprocess

from drover.local import debian, network, programs
from tests.harness.manifests import container, pod
from tests.harness.waiting import until

USER, PASSWORD = "robot", "open sesame"
_BCRYPT = "$2b$04$Zfecdoba/pCzFrC9b49mLenizkT1ofncuBOSQidoS8U9EKU0wgyzu"
_PORT = 5443
ADDRESS = f"{network.node_address(1)}:{_PORT}"
_SETTINGS = {
    "version": "0.1",
    "log": {"level": "error", "accesslog": {"disabled": True}},
    "storage": {"filesystem": {"rootdirectory": "/tmp/images"}},
    "http": {"addr": f":{_PORT}"},
    "auth": {"htpasswd": {"realm": "test", "path": "/tmp/users"}},
}


def start(cluster):
    name = "docker-registry"
    folder = programs.cached(f"{name}-{debian.release()}", lambda to: debian.unpack(name, [name], to, print), print)
    script = f"echo '{USER}:{_BCRYPT}' > /tmp/users; echo '{json.dumps(_SETTINGS)}' > /tmp/registry.yml"
    server = container(
        script=f"{script}; exec {folder}/bin/{name} serve /tmp/registry.yml",
        volumeMounts=[{"name": "program", "mountPath": str(folder)}],
        readinessProbe={"tcpSocket": {"port": _PORT}, "periodSeconds": 1},
    )
    volumes = [{"name": "program", "hostPath": {"path": str(folder)}}]
    cluster.create(pod("registry", server, volumes=volumes, hostNetwork=True, nodeName="node1"), "default")
    # As an administrator tells containerd of a registry without TLS.
    hosts = cluster.home / "run/node1/registries" / ADDRESS / "hosts.toml"
    hosts.parent.mkdir()
    hosts.write_text(f'server = "http://{ADDRESS}"\n[host]\n')


@contextlib.contextmanager
def signed_in(cluster, folder):
    """Its address for this machine. `docker login` would leave the same file in `folder`."""
    until(lambda: cluster.pod_in_phase("registry", "default", "Running")["status"]["containerStatuses"][0]["ready"])
    command = ["kubectl", "port-forward", "-n", "default", "registry", f":{_PORT}"]
    with subprocess.Popen(command, env=cluster.env, stdout=subprocess.PIPE, text=True) as forward:
        try:
            address = re.search(r"127\.0\.0\.1:\d+", forward.stdout.readline())[0]
            login = {"auths": {address: {"username": USER, "password": PASSWORD}}}
            (folder / "config.json").write_text(json.dumps(login))
            yield address
        finally:
            forward.terminate()
