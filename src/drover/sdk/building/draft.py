"""A manifest that is being written. It hides where each kind keeps its roles and policies."""

import copy
from abc import ABC, abstractmethod
from typing import Any

from drover.kinds.ascend.job import FRAMEWORK_LABEL, AscendJob
from drover.kinds.kind import Kind
from drover.kinds.kubeflow.base import KubeflowKind
from drover.kinds.mpi.spec import LAUNCHER, WORKER
from drover.kinds.volcano.job import VolcanoJob
from drover.objects.meta import Json
from drover.objects.schema import suggestion
from drover.sdk.building.cards import cards_of
from drover.sdk.building.checks import InvalidSpec
from drover.sdk.building.layouts import find_layout, word_of


class Draft(ABC):
    def __init__(self, kind: Kind[Any], body: Json) -> None:
        self.kind, self.body, self.spec = kind, body, body["spec"]
        self.framework, self.layout = find_layout(kind, self._framework())

    @property
    def annotations(self) -> dict[str, str]:
        found: dict[str, str] = self.body["metadata"].setdefault("annotations", {})
        return found

    @property
    def is_mpi(self) -> bool:
        return word_of(self.kind) == "mpi"

    def main(self, role: str) -> Json:
        containers: list[Json] = self.roles()[role]["template"]["spec"]["containers"]
        return next((each for each in containers if each["name"] == self._container(role)), containers[0])

    def count(self, role: str) -> int:
        return int(self.roles()[role].get("replicas", 1)) if role in self.roles() else 0

    def workers(self) -> list[str]:
        """The roles that train. A leader that has no cards beside workers that have some only coordinates."""
        named = [name for name in (self.layout.leader, WORKER.lower()) if name in self.roles()] or list(self.roles())
        return [name for name in named if cards_of(self.main(name))] or named

    def add_role(self, role: str, like: str | None = None) -> None:
        pod = {"spec": {"containers": [{"name": self._container(role)}]}}
        self._add(role, copy.deepcopy(self.roles()[like]) if like else {"replicas": 1, "template": pod})

    @abstractmethod
    def roles(self) -> dict[str, Json]:
        """By name in lower case. Each has `template`, and may have `replicas`."""

    @abstractmethod
    def resize(self, role: str, replicas: int) -> None: ...

    @abstractmethod
    def remove_role(self, role: str) -> None: ...

    @abstractmethod
    def set_restart(self, role: str, policy: str) -> None: ...

    @abstractmethod
    def set_line(self, queue: str | None, priority: str | None) -> None: ...

    @abstractmethod
    def set_retries(self, retries: int) -> None: ...

    @abstractmethod
    def set_ttl(self, seconds: int) -> None: ...

    @abstractmethod
    def _add(self, role: str, fields: Json) -> None: ...

    @abstractmethod
    def _container(self, role: str) -> str: ...

    @abstractmethod
    def _framework(self) -> str | None: ...


class _Kubeflow(Draft):
    def roles(self) -> dict[str, Json]:
        if "template" in self.spec:  # An MPIJob of v1alpha1.
            return {WORKER.lower(): self.spec}
        return {name.lower(): role for name, role in self._written().items()}

    def resize(self, role: str, replicas: int) -> None:
        for policies in (self.spec, self.spec.get("runPolicy", {})):
            if policies.get("schedulingPolicy", {}).get("minAvailable") == sum(map(self.count, self.roles())):
                del policies["schedulingPolicy"]["minAvailable"]  # It meant all of them, which is the default.
        self.roles()[role]["replicas"] = replicas

    def remove_role(self, role: str) -> None:
        self.resize(role, 0)
        for name in [name for name in self._written() if name.lower() == role]:
            del self._written()[name]

    def set_restart(self, role: str, policy: str) -> None:
        self.roles()[role]["restartPolicy"] = policy

    def set_line(self, queue: str | None, priority: str | None) -> None:
        given = {key: value for key, value in (("queue", queue), ("priorityClass", priority)) if value is not None}
        if given:
            older, policy = self.spec.pop("schedulingPolicy", {}), self._policy()
            policy["schedulingPolicy"] = policy.get("schedulingPolicy", older) | given

    def set_retries(self, retries: int) -> None:
        self._policy()["backoffLimit"] = retries
        for role in self._written().values() if "template" not in self.spec else ():
            if role.get("restartPolicy", "Never") in ("Never", "OnFailure"):
                role["restartPolicy"] = "OnFailure" if retries else "Never"

    def set_ttl(self, seconds: int) -> None:
        self._policy()["ttlSecondsAfterFinished"] = seconds

    def _add(self, role: str, fields: Json) -> None:
        known = self.kind.role_names if isinstance(self.kind, KubeflowKind) else (LAUNCHER, WORKER)
        name = next((each for each in known if each.lower() == role), None)
        if name is None or "template" in self.spec:
            choices = [each.lower() for each in known]
            hint = suggestion(role, choices) or f"Its roles are {', '.join(choices)}."
            raise InvalidSpec(("roles",), f"has {role[:40]!r}, which a {self.kind.resource.kind} cannot have", hint)
        policy = next((each["restartPolicy"] for each in self.roles().values() if "restartPolicy" in each), "Never")
        self._written()[name] = {"restartPolicy": policy, **fields}

    def _container(self, role: str) -> str:
        return self.kind.container if isinstance(self.kind, KubeflowKind) else self.spec.get("mainContainer", "mpi")

    def _framework(self) -> str | None:
        return self.body["metadata"]["labels"][FRAMEWORK_LABEL] if isinstance(self.kind, AscendJob) else None

    def _written(self) -> dict[str, Json]:
        field = self.kind.replicas_field if isinstance(self.kind, KubeflowKind) else "mpiReplicaSpecs"
        found: dict[str, Json] = self.spec.setdefault(field, {})
        return found

    def _policy(self) -> Json:
        found: Json = self.spec.setdefault("runPolicy", {})
        return found


class _Volcano(Draft):
    def roles(self) -> dict[str, Json]:
        return {task.get("name") or f"default{index}": task for index, task in enumerate(self.spec["tasks"])}

    def count(self, role: str) -> int:
        return int(self.roles().get(role, {}).get("replicas", 0))

    def resize(self, role: str, replicas: int) -> None:
        task = self.roles()[role]
        for owner, everyone in ((self.spec, sum(map(self.count, self.roles()))), (task, self.count(role))):
            if owner.get("minAvailable") == everyone:
                del owner["minAvailable"]  # It meant all of them, which is the default.
        task["replicas"] = replicas

    def remove_role(self, role: str) -> None:
        self.resize(role, 0)
        self.spec["tasks"].remove(self.roles()[role])

    def set_restart(self, role: str, policy: str) -> None:
        self.roles()[role]["template"]["spec"]["restartPolicy"] = policy

    def set_line(self, queue: str | None, priority: str | None) -> None:
        given = (("queue", queue), ("priorityClassName", priority))
        self.spec.update({key: value for key, value in given if value is not None})

    def set_retries(self, retries: int) -> None:
        self.spec["maxRetry"] = retries + 1  # The restart that reaches it fails the job.
        self.spec.setdefault("policies", [{"event": "PodFailed", "action": "RestartJob"}])

    def set_ttl(self, seconds: int) -> None:
        self.spec["ttlSecondsAfterFinished"] = seconds

    def _add(self, role: str, fields: Json) -> None:
        fields["template"]["spec"].setdefault("restartPolicy", "Never")
        self.spec["tasks"].append({"name": role, **{key: value for key, value in fields.items() if key != "name"}})

    def _container(self, role: str) -> str:
        return "main"

    def _framework(self) -> str | None:
        return next((name for name in ("pytorch", "tensorflow") if name in self.spec.get("plugins", {})), None)


def open_draft(kind: Kind[Any], body: Json) -> Draft:
    """Of a manifest that has been checked. Changes go to `body` itself."""
    return (_Volcano if isinstance(kind, VolcanoJob) else _Kubeflow)(kind, body)


def new_draft(kind: Kind[Any], framework: str | None) -> Draft:
    """With no roles yet."""
    framework, _ = find_layout(kind, framework)
    body: Json = {"apiVersion": kind.resource.api_version, "kind": kind.resource.kind, "metadata": {"name": ""}}
    body["spec"] = {}
    if isinstance(kind, AscendJob):
        body["metadata"]["labels"] = {
            FRAMEWORK_LABEL: framework,
            "fault-scheduling": "grace",
        }  # It leaves a faulty chip.
    if isinstance(kind, VolcanoJob):
        plugins = ("env", "svc") if framework == "none" else ("env", "svc", framework)
        body["spec"] = {"plugins": {name: [] for name in plugins}, "tasks": []}
    return open_draft(kind, body)
