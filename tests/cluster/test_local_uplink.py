"""The way out, tried in a network namespace of its own, whose only servers are this test's.

Root is that namespace's only user, so this is also the cluster of a user who has no `newuidmap`.
"""

import contextlib
import os
import ssl
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from aiohttp import web
from pyroute2 import IPRoute

from drover.local import host_image, linux, programs, registry
from drover.local.certificates import Authority
from drover.local.images import Images
from tests.cluster.test_local_lifecycle import NO_COMPONENTS
from tests.harness.cluster import Cluster
from tests.harness.manifests import container, pod

pytestmark = pytest.mark.own_cluster

ADDRESS = "198.51.100.1"
NAME = "registry.test"


def test_pods_reach_the_network_and_its_registries_unless_offline(tmp_path):
    if not os.access("/dev/net/tun", os.R_OK | os.W_OK):
        pytest.skip("this user cannot open /dev/net/tun")
    programs.fetch(offline=False, report=print)
    inside = [sys.executable, "-m", "tests.cluster.test_local_uplink", tmp_path]
    subprocess.run(
        ["unshare", "--map-root-user", "--net", "--mount", *inside], check=True, cwd=Path(__file__).parents[2]
    )


def main(folder):
    with small_internet(folder):
        cluster = Cluster(folder / "home")
        cluster.env = {name: value for name, value in cluster.env.items() if not name.upper().endswith("_PROXY")}
        try:
            cluster.drover("cluster", "up", "--node", "cpu", *NO_COMPONENTS)
            cluster.attach()
            pulled = container(command=["python", "-c", connect(NAME)], image=f"{NAME}/team/real:1")
            assert run(cluster, "pulled", pulled) == "connected"
            assert run(cluster, "mirrored", container(command=["python", "-c", connect(ADDRESS)])) == "connected"

            cluster.drover("cluster", "down")
            cluster.up()
            assert (
                run(cluster, "cut-off", container(command=["python", "-c", connect(ADDRESS)]))
                == "Network is unreachable"
            )
        finally:
            cluster.drover("cluster", "down", "--purge")


def connect(host):
    return f"""import socket
try: socket.create_connection(("{host}", 443), timeout=20); print("connected")
except OSError as error: print(error.strerror)"""


def run(cluster, name, main):
    cluster.create(pod(name, main, securityContext={"runAsUser": 1234, "fsGroup": 5678}), "default")
    cluster.pod_in_phase(name, "default", "Succeeded", "Failed")
    return cluster.log(name, "default").strip()


@contextlib.contextmanager
def small_internet(folder):
    """A name server, and a registry whose certificate this namespace trusts."""
    with IPRoute() as links:
        links.link("set", index=1, state="up")
        links.addr("add", index=1, address=ADDRESS, prefixlen=32)
    (folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    linux.bind(folder / "resolv.conf", Path("/etc/resolv.conf"))
    authority = Authority.open(folder / "pki")
    authority.write_pair(folder / "server", NAME, hosts=[NAME])
    linux.bind(folder / "pki", Path("/etc/ssl/certs"))
    serve_registry(folder)

    (folder / "Corefile").write_text(f". {{\n hosts {{\n {ADDRESS} {NAME}\n }}\n}}\n")
    coredns = programs.fetch(offline=False, report=print).find("coredns")
    with subprocess.Popen([coredns, "-conf", folder / "Corefile"]) as names:
        try:
            yield
        finally:
            names.kill()


def serve_registry(folder):
    images = Images(folder / "registry")
    images.add_host_image(host_image.find_environment(programs.fetch_rsync(print)))
    images.name([f"{NAME}/team/real:1"], host_image.NAME)

    @web.middleware
    async def as_itself(request, handler):
        return await handler(request.clone(rel_url=request.rel_url.with_query(ns=NAME)))

    application = registry.application(images)
    application.middlewares.append(as_itself)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.crt", folder / "server.key")
    options = {"host": ADDRESS, "port": 443, "ssl_context": tls, "handle_signals": False, "print": None}
    threading.Thread(target=web.run_app, args=[application], kwargs=options, daemon=True).start()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
