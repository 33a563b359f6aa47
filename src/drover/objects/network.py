"""Volcano's HyperNode, and the fields by which a PodGroup or a job asks to be close together."""

from typing import Literal

from msgspec import field

from drover.model.network import HyperNode, Nearness, Subgroups
from drover.objects.meta import Json, Meta, Wire
from drover.objects.podspec import LabelSelector
from drover.objects.schema import Count


class NetworkTopology(Wire):
    mode: Literal["hard", "soft"] = "hard"
    highest_tier_allowed: Count | None = None
    highest_tier_name: str = ""

    def read(self) -> Nearness:
        return Nearness(hard=self.mode == "hard", tier=self.highest_tier_allowed, tier_name=self.highest_tier_name)


class SubGroupPolicy(Wire):
    name: str = ""
    sub_group_size: int = 1
    min_sub_groups: int = 0
    label_selector: LabelSelector = field(default_factory=LabelSelector)
    match_label_keys: tuple[str, ...] = ()
    network_topology: NetworkTopology | None = None

    def read(self) -> Subgroups:
        return Subgroups(
            name=self.name,
            size=max(1, self.sub_group_size),
            least=max(0, self.min_sub_groups),
            labels=self.label_selector.read(),
            keys=self.match_label_keys,
            nearness=self.network_topology.read() if self.network_topology else Nearness(),
        )


class _Match(Wire):
    name: str = ""
    pattern: str = ""


class _Selector(Wire):
    exact_match: _Match | None = None
    regex_match: _Match | None = None
    label_match: LabelSelector | None = None


class _Member(Wire):
    type: str = "Node"
    selector: _Selector = field(default_factory=_Selector)


class _HyperNodeSpec(Wire):
    tier: int = 0
    tier_name: str = ""
    members: tuple[_Member, ...] = ()


class HyperNodeObject(Wire):
    metadata: Meta
    spec: _HyperNodeSpec = field(default_factory=_HyperNodeSpec)

    def read(self) -> HyperNode:
        nodes = [member.selector for member in self.spec.members if member.type == "Node"]
        children = [member.selector for member in self.spec.members if member.type == "HyperNode"]
        return HyperNode(
            name=self.metadata.name,
            tier=self.spec.tier,
            tier_name=self.spec.tier_name,
            nodes=tuple(each.exact_match.name for each in nodes if each.exact_match),
            node_patterns=tuple(each.regex_match.pattern for each in nodes if each.regex_match),
            node_labels=tuple(each.label_match.read() for each in nodes if each.label_match),
            children=tuple(each.exact_match.name for each in children if each.exact_match),
            child_patterns=tuple(each.regex_match.pattern for each in children if each.regex_match),
        )


def write_nearness(nearness: Nearness) -> Json:
    limit = {"highestTierAllowed": nearness.tier, "highestTierName": nearness.tier_name or None}
    return {"mode": "hard" if nearness.hard else "soft"} | {
        key: each for key, each in limit.items() if each is not None
    }


def write_subgroups(policy: Subgroups) -> Json:
    written: Json = {
        "name": policy.name,
        "subGroupSize": policy.size,
        "minSubGroups": policy.least,
        "matchLabelKeys": list(policy.keys),
        "networkTopology": write_nearness(policy.nearness),
    }
    expressions = [{"key": each.key, "operator": each.operator, "values": list(each.values)} for each in policy.labels]
    return {**written, "labelSelector": {"matchExpressions": expressions}} if expressions else written
