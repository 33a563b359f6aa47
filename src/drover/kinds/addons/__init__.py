"""What `drover.dev/` annotations add to a job of any kind. A new add-on is a module beside this, and a line here."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from drover.kinds.addons import code, data, holds, notify, pull_secrets, rdma, shared_memory, stalls, tensorboard, terms
from drover.kinds.addons.annotations import invalid
from drover.kinds.kind import Child, Site
from drover.model.job import Job, Replica
from drover.model.progress import Progress
from drover.objects.meta import Json
from drover.objects.schema import InvalidField, suggestion

_PREFIX = "drover.dev/"
# The kind checks their values.
_OF_KINDS = ("drover.dev/mpi-wait-seconds", "drover.dev/mpi-elastic", "drover.dev/suspend")
_UNKNOWN = "is not an annotation that Drover knows"
_SURELY_MEANT = 0.85


class _Addon(NamedTuple):
    annotations: tuple[str, ...]
    check: Callable[[Job[object]], object]
    shape_pod: Callable[[Job[object], Replica, Json, Progress, Site], None]
    children: Callable[[Job[object], Progress, Site], Iterable[Child]] = lambda job, progress, site: ()


# In this order, because each looks at the mounts that those before it have added.
_ADDONS = (
    _Addon(data.ANNOTATIONS, data.check, data.shape_pod),
    _Addon(code.ANNOTATIONS, code.check, code.shape_pod, code.children),
    _Addon(tensorboard.ANNOTATIONS, tensorboard.read, tensorboard.shape_pod, tensorboard.children),
    _Addon(shared_memory.ANNOTATIONS, shared_memory.read, shared_memory.shape_pod),
    _Addon(stalls.ANNOTATIONS, stalls.read, stalls.shape_pod),
    _Addon(rdma.ANNOTATIONS, rdma.read, rdma.shape_pod),
    _Addon(holds.ANNOTATIONS, holds.check, holds.shape_pod),
    _Addon(notify.ANNOTATIONS, notify.check, notify.shape_pod),
    _Addon(pull_secrets.ANNOTATIONS, pull_secrets.read, pull_secrets.shape_pod),
    _Addon(terms.ANNOTATIONS, terms.read, terms.shape_pod),
)
_KNOWN = (*(key for addon in _ADDONS for key in addon.annotations if key.startswith(_PREFIX)), *_OF_KINDS)


def check(job: Job[object]) -> None:
    """Raises InvalidField."""
    _check_keys(job)
    for addon in _ADDONS:
        addon.check(job)


def refuse_unknown(job: Job[object]) -> None:
    """For a job that is being submitted. One that is in the cluster already may be written for a later release."""
    for key in _unknown(job):
        raise invalid(key, _UNKNOWN, suggestion(key, _KNOWN, prefix=_PREFIX) or f"It knows {', '.join(_KNOWN)}.")


def shape_pod(job: Job[object], replica: Replica, pod: Json, progress: Progress, site: Site) -> None:
    for addon in _ADDONS:
        addon.shape_pod(job, replica, pod, progress, site)


def children(job: Job[object], progress: Progress, site: Site) -> list[Child]:
    return [child for addon in _ADDONS for child in addon.children(job, progress, site)]


def _check_keys(job: Job[object]) -> None:
    """One that is misspelt or misplaced would otherwise show only as a job without its code or data."""
    for key in _unknown(job):
        if hint := suggestion(key, _KNOWN, likeness=_SURELY_MEANT, prefix=_PREFIX):
            raise invalid(key, _UNKNOWN, hint)
    for role in job.roles.values():
        for key in role.template.get("metadata", {}).get("annotations", {}):
            if key in _KNOWN and key not in terms.ANNOTATIONS:
                where = (*role.path, "metadata", "annotations", key)
                raise InvalidField(where, "has no effect on a pod template", "Move it to the job's own metadata.")


def _unknown(job: Job[object]) -> list[str]:
    return [key for key in job.annotations if key.startswith(_PREFIX) and key not in _KNOWN]
