"""The plugins that set a framework up. Each also knows what the loss of a replica means to it."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import ClassVar

import msgspec

from drover.kinds import fences, podspec
from drover.kinds.containers import hold_until_reachable
from drover.kinds.kind import Site
from drover.kinds.volcano.plugin import Plugin, address
from drover.model.job import Job, Replica, Role
from drover.objects.jobpods import WAIT_CONTAINER
from drover.objects.meta import Json
from drover.objects.schema import InvalidField

_WAIT_FOR_WORKERS_SECONDS = 1800  # Long enough to pull a large image.


class _Framework(Plugin):
    implies: ClassVar[tuple[str, ...]] = ("svc",)
    port_name: str
    required: tuple[str, ...] = ()  # Flags that must name a task.

    def check(self, roles: Mapping[str, Role]) -> None:
        self.port()
        for flag in self.required:
            if self.flags[flag] not in roles:
                hint = f"Name the task with --{flag}=NAME. The tasks are {', '.join(roles)}."
                raise InvalidField(self.path, f"needs a task named {self.flags[flag][:63]}", hint)

    def members(self, job: Job[object], flag: str) -> tuple[Replica, ...]:
        role = job.roles.get(self.flags[flag])
        return role.members() if role else ()

    def open_port(self, pod: Json, number: int) -> None:
        ports = (port for container in pod["spec"]["containers"] for port in container.get("ports", ()))
        if all(port["containerPort"] != number and port.get("name") != self.port_name for port in ports):
            first = pod["spec"]["containers"][0]
            first.setdefault("ports", []).append({"name": self.port_name, "containerPort": number})


class PyTorch(_Framework):
    name = "pytorch"
    port_name = "pytorchjob-port"
    required = ("master",)
    defaults = MappingProxyType(
        {"master": "master", "worker": "worker", "port": "23456"}
        # Workers always wait for the master here, with Drover's own image.
        | {"wait-master-enabled": "false", "wait-master-timeout": "", "wait-master-image": ""}
    )

    def refine(self, role: Role, roles: Mapping[str, Role]) -> Role:
        return _bound(role) if role.name in (self.flags["master"], self.flags["worker"]) else role

    def shape_pod(self, job: Job[object], replica: Replica, pod: Json, site: Site) -> None:
        masters = self.members(job, "master")
        ranks = list(dict.fromkeys((*masters, *self.members(job, "worker"))))
        port = fences.port(job, self.port())
        env = {"MASTER_ADDR": address(job, masters[0]), "MASTER_PORT": str(port), "WORLD_SIZE": str(len(ranks))}
        if replica in ranks:
            env["RANK"] = str(ranks.index(replica))
        self.open_port(pod, port)
        podspec.add_env(pod["spec"]["containers"], env)
        if replica in ranks[1:] and job.roles[masters[0].role].after is None:
            hold_until_reachable(pod, "wait-for-master", [env["MASTER_ADDR"]], site)


class TensorFlow(_Framework):
    name = "tensorflow"
    port_name = "tfjob-port"
    _TYPES = ("ps", "worker", "chief", "evaluator")
    defaults = MappingProxyType({**{each: each for each in _TYPES}, "port": "2222"})

    def refine(self, role: Role, roles: Mapping[str, Role]) -> Role:
        """As in a TFJob: only evaluators, and workers that have parameter servers, come and go alone."""
        bound = ("ps", "chief") if self.flags["ps"] in roles else ("worker", "chief")
        if role.name not in (self.flags[each] for each in bound):
            return role
        return replace(_bound(role), serves=role.name == self.flags["ps"])

    def shape_pod(self, job: Job[object], replica: Replica, pod: Json, site: Site) -> None:
        own = next((each for each in self._TYPES if self.flags[each] == replica.role), None)
        if job.size == 1 or own is None:
            return
        port = fences.port(job, self.port())
        cluster = {
            each: [f"{address(job, member)}:{port}" for member in members]
            for each in self._TYPES
            if (members := self.members(job, each))
        }
        config = {"cluster": cluster, "task": {"type": own, "index": replica.number}}
        self.open_port(pod, port)
        podspec.add_env(pod["spec"]["containers"], {"TF_CONFIG": msgspec.json.encode(config).decode()})


class Mpi(_Framework):
    name = "mpi"
    port_name = "mpijob-port"
    implies = ("svc", "ssh")
    required = ("master", "worker")
    defaults = MappingProxyType({"master": "master", "worker": "worker", "port": "22"})

    def refine(self, role: Role, roles: Mapping[str, Role]) -> Role:
        if role.name == self.flags["master"]:
            return replace(role, dispensable=False)  # It may try again alone, but nothing goes on without it.
        return replace(_bound(role), serves=True) if role.name == self.flags["worker"] else role

    def shape_pod(self, job: Job[object], replica: Replica, pod: Json, site: Site) -> None:
        self.open_port(pod, self.port())
        if replica.role != self.flags["master"]:
            return
        workers = [address(job, each) for each in self.members(job, "worker")]
        podspec.add_env(podspec.all_containers(pod), {"MPI_HOST": ",".join(workers)})
        if job.roles[self.flags["worker"]].after is None and self.flags["worker"] != replica.role:
            peers = [f"{worker}:{self.port()}" for worker in workers]
            hold_until_reachable(pod, WAIT_CONTAINER, peers, site, "--timeout", str(_WAIT_FOR_WORKERS_SECONDS))


def _bound(role: Role) -> Role:
    """The framework can neither go on without one of its replicas, nor take a lone one back."""
    return replace(role, rejoins=False, dispensable=False)
