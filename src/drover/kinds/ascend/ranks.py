"""Which of a job's replicas hold NPU chips, and in which order they rank."""

from drover.kinds.addons import annotations
from drover.model.cards import Demand
from drover.model.job import Job, Replica, Role
from drover.objects.ascend import SCHEDULE_POLICY
from drover.objects.demands import read_demands, template_containers

RING_LABEL = "ring-controller.atlas"
SP_BLOCK = "sp-block"
_VENDOR = "huawei.com/"


def chip_demand(role: Role) -> Demand | None:
    """That of the container that trains, or else of the first that asks for chips."""
    demands = read_demands(*template_containers(role.template))
    lasting = [each for each in demands if each.resource.startswith(_VENDOR) and not each.transient]
    return min(lasting, key=lambda demand: demand.container != role.container, default=None)


def chips_of(role: Role) -> int:
    demand = chip_demand(role)
    return demand.count if demand else 0


def ranked_roles(job: Job[object]) -> list[Role]:
    return [role for role in job.roles.values() if chips_of(role)]


def is_for_mindcluster(job: Job[object]) -> bool:
    return RING_LABEL in job.labels and bool(ranked_roles(job))


def chips_in_all(job: Job[object]) -> int:
    return sum(chips_of(role) * role.replicas for role in job.roles.values())


def rank_of(job: Job[object], replica: Replica) -> int:
    """Among the pods that hold chips. It follows from the replica's name, so no reschedule changes it."""
    before = 0
    for role in ranked_roles(job):
        if role.name == replica.role:
            return before + replica.number
        before += role.replicas
    return replica.number


def read_sp_block(job: Job[object]) -> int:
    """The chips in each logical super-pod; 0 if the job names none."""
    written = annotations.text(job, SP_BLOCK)
    if written and not (written.isdecimal() and len(written) < 8 and int(written)):
        raise annotations.invalid(SP_BLOCK, f"is {written[:40]!r}, but must be a number of chips, such as 32")
    return int(written or 0)


def is_in_super_pods(job: Job[object]) -> bool:
    if policy := annotations.text(job, SCHEDULE_POLICY):
        return policy.endswith("-sp")
    selectors = (role.template["spec"].get("nodeSelector") or {} for role in job.roles.values())
    return SP_BLOCK in job.annotations or any(
        str(each.get("accelerator-type")).endswith("-super-pod") for each in selectors
    )


def super_pod_of(job: Job[object], replica: Replica) -> int:
    """Logical super-pods are filled in rank order."""
    sp_block = read_sp_block(job)
    return rank_of(job, replica) // max(1, sp_block // chips_of(job.roles[replica.role])) if sp_block else 0
