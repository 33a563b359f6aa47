"""MindCluster's labels for what a fault does to a job. They hold on a job of any kind."""

from dataclasses import replace
from typing import TypeVar

from drover.kinds import podspec
from drover.kinds.ascend import ranks
from drover.kinds.kubeflow.spec import CommonSpec
from drover.model.job import Action, FaultPolicy, Job, Move, RunPolicy
from drover.objects.demands import SOUND_ANNOTATION
from drover.objects.meta import Json
from drover.objects.schema import InvalidField

Spec = TypeVar("Spec")

FAULT_SCHEDULING = "fault-scheduling"
POD_RESCHEDULING = "pod-rescheduling"
RETRY_TIMES = "fault-retry-times"
SUB_HEALTHY = "subHealthyStrategy"
RECOVER_PATH = "huawei.com/recover_policy_path"

_ON_FAULT = {"grace": Move.GRACEFUL, "force": Move.FORCED, "off": Move.STAY}
_ON_DEGRADED = {"graceexit": Move.GRACEFUL, "forceexit": Move.FORCED, "ignore": Move.STAY}
_NEEDS_LIBRARIES = "It needs Huawei's libraries inside the training process, and the ClusterD that directs them."
_NODE_GONE = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


def adopt(job: Job[Spec]) -> Job[Spec]:
    """Raises InvalidField."""
    written, retries = _label(job, FAULT_SCHEDULING), _retry_times(job)
    huaweis = bool(written) or ranks.is_for_mindcluster(job)
    alone = _label(job, POD_RESCHEDULING) == "on"
    faults = FaultPolicy(
        on_fault=_ON_FAULT.get(written, Move.STAY) if huaweis else Move.GRACEFUL,
        on_degraded=Move.STAY if written == "off" else _ON_DEGRADED.get(_label(job, SUB_HEALTHY), Move.STAY),
        restart=Action.REPLACE if alone else Action.RESTART_GANG if huaweis else None,
        widens=alone and job.annotations.get(RECOVER_PATH, "").strip() != "pod",
        retries_all=retries > 0,
    )
    return replace(job, faults=faults, policy=_with_retries(job, retries), not_acted_on=_not_acted_on(job))


def shape_pod(job: Job[object], pod: Json) -> None:
    if job.faults.on_degraded is not Move.STAY:
        podspec.add_annotations(pod, {SOUND_ANNOTATION: "true"})
    if _label(job, FAULT_SCHEDULING) in ("grace", "force"):
        # Kubernetes would leave the pod for five minutes on a node that has stopped answering.
        tolerations = pod["spec"].setdefault("tolerations", [])
        own = {each.get("key") or "" for each in tolerations}
        tolerations += (
            {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0}
            for key in _NODE_GONE
            if not own & {key, ""}
        )


def _label(job: Job[object], key: str) -> str:
    return job.labels.get(key, "").lower()


def _retry_times(job: Job[object]) -> int:
    written = _label(job, RETRY_TIMES)
    if written and not (written.isascii() and written.isdecimal() and len(written) < 10):
        rule = f'is {written[:63]!r}, but must be a number of retries, such as "3"'
        raise InvalidField(("metadata", "labels", RETRY_TIMES), rule)
    return int(written or 0)


def _with_retries(job: Job[object], retries: int) -> RunPolicy:
    """Beside the label, a backoffLimit of 0 is no limit of its own."""
    if not retries:
        return job.policy
    backoff_limit = job.policy.retries if isinstance(job.spec, CommonSpec) else None
    return replace(job.policy, retries=min(retries, backoff_limit or retries))


def _not_acted_on(job: Job[object]) -> dict[str, str]:
    found = {}
    if job.annotations.get("recover-strategy", "").strip():
        found["recover-strategy"] = _NEEDS_LIBRARIES
    if _label(job, "process-recover-enable") == "on":
        found["process-recover-enable"] = _NEEDS_LIBRARIES
    if _label(job, "elastic-scheduling") == "on":
        found["elastic-scheduling"] = "The job restarts at its full size, and waits until there is room for that."
    if _label(job, "tor-affinity") not in ("", "null"):
        found["tor-affinity"] = "Drover does not read MindCluster's map of switches."
    if job.annotations.get("sp-fit", "").strip() == "idlest":
        found["sp-fit"] = "Drover does not prefer idle super-pods."
    if _label(job, SUB_HEALTHY) == "hotswitch":
        found[SUB_HEALTHY] = f"{_NEEDS_LIBRARIES} Write graceExit to have the job moved."
    elif _label(job, SUB_HEALTHY) not in ("", *_ON_DEGRADED):
        found[SUB_HEALTHY] = "Its value is none of ignore, graceExit and forceExit, so it counts as ignore."
    if _label(job, FAULT_SCHEDULING) not in ("", *_ON_FAULT):
        found[FAULT_SCHEDULING] = "Its value is none of grace, force and off, so it counts as off."
    return found
