"""The plugins that any framework can build on: an index, names that resolve, and ssh keys."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType

from drover.kinds import fences, names, podspec
from drover.kinds.kind import Child, Generated, Site
from drover.kinds.volcano.plugin import Plugin, address, host, job_labels
from drover.model.job import Job, Replica, Role
from drover.objects.meta import Json
from drover.objects.resources import CONFIG_MAPS, NETWORK_POLICIES, SECRETS, SERVICES
from drover.objects.schema import InvalidField


class Env(Plugin):
    name = "env"

    def shape_pod(self, job: Job[object], replica: Replica, pod: Json, site: Site) -> None:
        podspec.add_env(
            podspec.all_containers(pod), dict.fromkeys(("VK_TASK_INDEX", "VC_TASK_INDEX"), str(replica.number))
        )


class Svc(Plugin):
    name = "svc"
    defaults = MappingProxyType(
        {"publish-not-ready-addresses": "false", "disable-network-policy": "false", "inject-hosts-env": "true"}
    )

    def shape_pod(self, job: Job[object], replica: Replica, pod: Json, site: Site) -> None:
        spec, hosts = pod["spec"], names.object_name(job.name, "svc")
        spec.setdefault("hostname", host(job, replica))
        spec.setdefault("subdomain", names.host_name(job.name))
        if spec.get("hostNetwork"):
            spec.setdefault("dnsPolicy", "ClusterFirstWithHostNet")
        keys = (f"VC_{_variable(role).upper()}_{what}" for role in job.roles for what in ("HOSTS", "NUM"))
        if self.is_on("inject-hosts-env"):
            podspec.add_env(
                podspec.all_containers(pod), {key: {"configMapKeyRef": {"name": hosts, "key": key}} for key in keys}
            )
        podspec.add_volume(pod, {"name": "volcano-svc", "configMap": {"name": hosts}})
        podspec.add_mount(podspec.all_containers(pod), "volcano-svc", "/etc/volcano")

    def children(self, job: Job[object]) -> Iterable[Child]:
        data = {}
        for name, role in job.roles.items():
            addresses = [address(job, replica) for replica in role.members()]
            data[f"{_variable(name)}.host"] = "\n".join(addresses)
            data[f"VC_{_variable(name).upper()}_HOSTS"] = ",".join(addresses)
            data[f"VC_{_variable(name).upper()}_NUM"] = str(role.replicas)
        yield Child(CONFIG_MAPS, names.object_name(job.name, "svc"), {"data": data})

        unready = self.is_on("publish-not-ready-addresses")
        service = {"clusterIP": "None", "selector": job_labels(job), "publishNotReadyAddresses": unready}
        yield Child(SERVICES, names.host_name(job.name), {"spec": service})
        if not self.is_on("disable-network-policy"):
            own = {"matchLabels": job_labels(job)}
            policy = {"podSelector": own, "ingress": [{"from": [{"podSelector": own}]}], "policyTypes": ["Ingress"]}
            yield Child(NETWORK_POLICIES, job.name, {"spec": policy})


class Ssh(Plugin):
    name = "ssh"
    defaults = MappingProxyType(
        {"ssh-key-file-path": "/root/.ssh", "ssh-private-key": "", "ssh-public-key": "", "ssh-port": "22"}
    )
    _FILES = ("id_rsa", "id_rsa.pub", "authorized_keys", "config")

    def check(self, roles: Mapping[str, Role]) -> None:
        self.port("ssh-port")
        if bool(self.flags["ssh-private-key"]) != bool(self.flags["ssh-public-key"]):
            raise InvalidField(self.path, "must have both --ssh-private-key and --ssh-public-key, or neither")

    def shape_pod(self, job: Job[object], replica: Replica, pod: Json, site: Site) -> None:
        folder = self.flags["ssh-key-file-path"]
        # A Secret's own folder is writable by all, which sshd refuses, so a folder inside it is mounted.
        secret = {
            "secretName": fences.ssh_secret(job),
            "items": [{"key": file, "path": f".ssh/{file}"} for file in self._FILES],
            "defaultMode": 0o600 if folder == self.defaults["ssh-key-file-path"] else 0o644,
        }
        podspec.add_volume(pod, {"name": "volcano-ssh", "secret": secret})
        podspec.add_mount(podspec.all_containers(pod), "volcano-ssh", folder, subPath=".ssh")

    def children(self, job: Job[object]) -> Iterable[Child]:
        lines = ["StrictHostKeyChecking no", "UserKnownHostsFile /dev/null"]
        if self.flags["ssh-port"] != self.defaults["ssh-port"]:
            lines.append(f"Port {self.port('ssh-port')}")
        for replica in job.members():
            lines += [f"Host {host(job, replica)}", f"  HostName {address(job, replica)}"]
        files = {"config": "\n".join(lines) + "\n"}
        keys = dict(zip(self._FILES, (Generated.SSH_PRIVATE_KEY, *[Generated.SSH_PUBLIC_KEY] * 2), strict=False))
        if self.flags["ssh-private-key"]:
            given = {Generated.SSH_PRIVATE_KEY: "ssh-private-key", Generated.SSH_PUBLIC_KEY: "ssh-public-key"}
            files, keys = files | {file: self.flags[given[form]] for file, form in keys.items()}, {}
        yield Child(SECRETS, fences.ssh_secret(job), {"stringData": files}, generated=keys)


def _variable(task: str) -> str:
    return task.replace("-", "_")
