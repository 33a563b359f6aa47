"""Data loaders pass batches through /dev/shm, and a container's own 64 MiB is too little for them."""

from drover.errors import InvalidInput
from drover.kinds import podspec
from drover.kinds.addons import annotations
from drover.kinds.kind import Site
from drover.model.cards import ALL
from drover.model.job import Job, Replica
from drover.model.progress import Progress
from drover.objects.demands import template_demands
from drover.objects.meta import Json
from drover.objects.quantity import units

SIZE = "drover.dev/shared-memory"
ANNOTATIONS = (SIZE,)

_VOLUME = "drover-shm"


def read(job: Job[object]) -> str:
    size = annotations.text(job, SIZE)
    try:
        if not size or 1 << 20 <= units(size) < 1 << 50:
            return size
    except InvalidInput:
        pass
    raise annotations.invalid(SIZE, f"is {size[:80]!r}, but must be a size of at least 1Mi", "Such as 8Gi.")


def shape_pod(job: Job[object], replica: Replica, pod: Json, progress: Progress, site: Site) -> None:
    """With no size given, the kubelet sizes it to the pod's memory limit, or else to the node's memory."""
    if pod["spec"].get("hostIPC"):
        return  # The pod asks for the node's own.
    containers = pod["spec"]["containers"]
    if site.mps and not read(job):  # A client of MPS must have its daemon's.
        capped = {each.container for each in template_demands(pod) if each.count == 1 and each.compute % ALL}
        containers = [container for container in containers if container["name"] not in capped]
    podspec.add_mount(containers, _VOLUME, "/dev/shm")
    if any(mount["name"] == _VOLUME for container in containers for mount in container["volumeMounts"]):
        limit = {"sizeLimit": size} if (size := read(job)) else {}
        podspec.add_volume(pod, {"name": _VOLUME, "emptyDir": {"medium": "Memory", **limit}})
