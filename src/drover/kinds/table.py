"""Every kind that Drover runs. A new one is a module beside this, and a line here."""

from typing import Any

from drover.kinds import addons, nearness
from drover.kinds.ascend import conventions
from drover.kinds.ascend.job import AscendJob
from drover.kinds.jax import JAXJob
from drover.kinds.kind import Kind
from drover.kinds.mpi.job import MPIJob
from drover.kinds.mxnet import MXJob
from drover.kinds.paddle import PaddleJob
from drover.kinds.pytorch import PyTorchJob
from drover.kinds.tensorflow import TFJob
from drover.kinds.volcano.job import VolcanoJob
from drover.kinds.xgboost import XGBoostJob
from drover.model.job import Job
from drover.objects.jobs import JobObject

KINDS: tuple[Kind[Any], ...] = (
    PyTorchJob(),
    TFJob(),
    MXJob(),
    PaddleJob(),
    XGBoostJob(),
    JAXJob(),
    MPIJob(),
    VolcanoJob(),
    AscendJob(),
)


def kind_of(api_version: str, name: str) -> Kind[Any] | None:
    group = api_version.rpartition("/")[0]
    return next((kind for kind in KINDS if (kind.resource.group, kind.resource.kind) == (group, name)), None)


def spellings_of(kind: Kind[Any]) -> tuple[str, ...]:
    """The names that kubectl takes, and the first without its `job`."""
    name = kind.resource.kind.lower()
    return (name, name.removesuffix("job") or name, kind.resource.plural, str(kind.resource), *kind.short_names)


def read_job(kind: Kind[Any], stored: JobObject, *, strict: bool = False) -> Job[Any]:
    """Raises InvalidField, for the job's `drover.dev/` annotations as well as its spec."""
    job = nearness.adopt(conventions.adopt(kind.read(stored, strict=strict)))
    addons.check(job)
    return job
