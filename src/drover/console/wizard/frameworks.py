"""The frameworks on offer, and the roles that follow from each."""

from typing import NamedTuple

from drover.sdk.building.layouts import WORKER, find_kind, find_layout


class Framework(NamedTuple):
    title: str
    kind: str
    flavour: str | None = None  # For the kinds that run several frameworks.
    optional: tuple[str, ...] = ()  # Roles that a distributed job may add.

    @property
    def key(self) -> str:
        return f"{self.kind}-{self.flavour}" if self.flavour else self.kind

    @property
    def usual(self) -> tuple[str, ...]:
        """The roles that a distributed job starts with."""
        _, layout = find_layout(find_kind(self.kind), self.flavour)
        return (WORKER, *([layout.leader] if layout.leader and not layout.leader_optional else []), *layout.helpers)

    @property
    def roles(self) -> tuple[str, ...]:
        return (*self.usual, *self.optional)

    @property
    def leader(self) -> str:
        """The first worker, if the kind gives it a role of its own."""
        return find_layout(find_kind(self.kind), self.flavour)[1].leader

    @property
    def lone(self) -> str:
        """What the manifest calls the worker of a single machine. Empty if there is no such job."""
        if self.kind == "mpi":
            return ""
        return self.leader if self.leader in self.usual else WORKER

    def title_of(self, role: str) -> str:
        return _MXNET_TITLES.get(role, role.title()) if self.kind == "mxnet" else "PS" if role == "ps" else role.title()

    def takes_job_command(self, role: str) -> bool:
        """An MPI worker only waits for the launcher, and MXNet's evaluator has no store to train against."""
        return (self.kind, role) not in (("mpi", WORKER), ("mxnet", "evaluator"))


_MXNET_TITLES = {"server": "PS (Server)", "scheduler": "Chief (Scheduler)"}
_OF_TENSORFLOW = ("ps", "chief", "evaluator")

FRAMEWORKS = (
    Framework("PyTorch", "pytorch"),
    Framework("TensorFlow", "tensorflow", optional=_OF_TENSORFLOW),
    Framework("MXNet", "mxnet", optional=("evaluator",)),
    Framework("MPI", "mpi"),
    Framework("PaddlePaddle", "paddle", optional=("master",)),
    Framework("XGBoost", "xgboost"),
    Framework("JAX", "jax"),
    Framework("PyTorch on Ascend", "ascend", "pytorch"),
    Framework("MindSpore on Ascend", "ascend", "mindspore"),
    Framework("TensorFlow on Ascend", "ascend", "tensorflow"),
    Framework("Volcano Job", "volcano", "none"),
    Framework("PyTorch as a Volcano Job", "volcano", "pytorch"),
    Framework("TensorFlow as a Volcano Job", "volcano", "tensorflow", _OF_TENSORFLOW),
)
BY_KEY = {each.key: each for each in FRAMEWORKS}
