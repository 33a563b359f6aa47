"""How close together in the network a job wants its pods, and how its PodGroup and pods say so."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from drover.kinds import podspec
from drover.kinds.addons.annotations import invalid
from drover.kinds.ascend import ranks
from drover.model.job import Job, Replica
from drover.model.network import Nearness, Subgroups
from drover.objects.ascend import SUPER_POD_LABEL
from drover.objects.meta import Json
from drover.objects.network import write_nearness, write_subgroups
from drover.objects.schema import InvalidField, Path

Spec = TypeVar("Spec")

MODE = "volcano.sh/network-topology-mode"
HIGHEST_TIER = "volcano.sh/network-topology-highest-tier"
PARTITION_LABEL = "volcano.sh/partition-id"
BLOCK_LABEL = "drover.dev/sp-block"
_WHOLE_SERVERS = (8, 16)


def adopt(job: Job[Spec]) -> Job[Spec]:
    """Raises InvalidField."""
    notes: list[tuple[Path, Mapping[str, str]]] = [((), job.annotations)]
    notes += [(role.path, role.template.get("metadata", {}).get("annotations", {})) for role in job.roles.values()]
    nearness = job.gang.nearness or next(filter(None, (_annotated(*each) for each in notes)), None)
    subgroups = job.gang.subgroups
    if blocks := _blocks(job):
        nearness, subgroups = nearness or Nearness(tier_name=SUPER_POD_LABEL), (blocks, *subgroups)
    return replace(job, gang=replace(job.gang, nearness=nearness, subgroups=subgroups))


def group_fields(job: Job[object]) -> Json:
    nearness, subgroups = job.gang.nearness, job.gang.subgroups
    fields = {"subGroupPolicy": [write_subgroups(each) for each in subgroups]} if subgroups else {}
    return {**fields, "networkTopology": write_nearness(nearness)} if nearness else fields


def shape_pod(job: Job[object], replica: Replica, pod: Json) -> None:
    for policy in job.gang.subgroups:
        if BLOCK_LABEL in policy.keys and ranks.chips_of(job.roles[replica.role]):
            podspec.add_labels(pod, {BLOCK_LABEL: str(ranks.super_pod_of(job, replica))})
        elif PARTITION_LABEL in policy.keys and policy.name == replica.role:
            podspec.add_labels(pod, {PARTITION_LABEL: str(replica.number // policy.size)})


def _annotated(path: Path, annotations: Mapping[str, str]) -> Nearness | None:
    """The tier is a number, a HyperNode's tierName, or a node label."""
    mode, tier = annotations.get(MODE, "").strip().lower(), annotations.get(HIGHEST_TIER, "").strip()
    where = (*path, "metadata", "annotations")
    if mode not in ("", "hard", "soft"):
        raise InvalidField((*where, MODE), f"is {mode[:40]!r}, but must be hard or soft")
    if mode == "hard" and not tier:
        raise InvalidField((*where, MODE), "is hard, but no tier is given", f"Add {HIGHEST_TIER}.")
    if tier.isdecimal() and len(tier) < 10:
        return Nearness(hard=mode != "soft", tier=int(tier))
    if tier and not (tier[0].isalpha() and len(tier) <= 316 and tier.isprintable() and " " not in tier):
        raise InvalidField(
            (*where, HIGHEST_TIER), f"is {tier[:40]!r}, but must be a tier's number or name, or a node label"
        )
    return Nearness(hard=mode != "soft", tier_name=tier) if mode or tier else None


def _blocks(job: Job[object]) -> Subgroups | None:
    """Each logical super-pod must lie within a real one."""
    if ranks.SP_BLOCK not in job.annotations or not (roles := ranks.ranked_roles(job)):
        return None
    block, pods = ranks.read_sp_block(job), sum(role.replicas for role in roles)
    if not block or pods == 1:
        return None
    chips, *others = {ranks.chips_of(role) for role in roles}
    if others or block % chips or (pods * chips) % block:
        rule = (
            f"is {block}, but the job's {pods} pods with {ranks.chips_in_all(job)} chips make no whole blocks of that"
        )
        raise invalid(
            ranks.SP_BLOCK, rule, "Give each pod as many chips, and take a multiple of those that divides the total."
        )
    if chips not in _WHOLE_SERVERS:
        raise invalid(ranks.SP_BLOCK, f"needs each pod to have a whole server of 16 or 8 chips, but they have {chips}")
    if block == chips:
        return None
    within = Nearness(hard=True, tier_name=SUPER_POD_LABEL)
    return Subgroups(name=ranks.SP_BLOCK, size=block // chips, keys=(BLOCK_LABEL,), nearness=within)
