"""The ways in which a pod says what gang it is in, and scheduler-plugins' PodGroup."""

import re
from collections.abc import Mapping

from msgspec import field

from drover.model.gangs import GangKey, Group, Quorum
from drover.objects.meta import Meta, Wire
from drover.objects.terms import read_terms

GROUP_ANNOTATION = "scheduling.k8s.io/group-name"
QUORUM_ANNOTATION = "scheduling.volcano.sh/group-min-member"  # On a workload or its pods.

_OTHER_GROUP_ANNOTATION = "scheduling.volcano.sh/group-name"
_GROUP_LABELS = ("scheduling.x-k8s.io/pod-group", "pod-group.scheduling.sigs.k8s.io")
_OLDER_LABELS = tuple(
    (f"{prefix}/name", f"{prefix}/min-available")
    for prefix in ("pod-group.scheduling.x-k8s.io", "pod-group.scheduling.sigs.k8s.io")
)


def read_membership(pod: Meta, quorums: Mapping[str, int]) -> tuple[str, int]:
    """Its gang's name, if any; and the gang's minimum, if no PodGroup is meant to give that."""
    annotations, labels = pod.annotations, pod.labels
    if name := annotations.get(GROUP_ANNOTATION) or annotations.get(_OTHER_GROUP_ANNOTATION):
        return name, 0
    for label in _GROUP_LABELS:
        if name := labels.get(label):
            return name, 0
    for label, least in _OLDER_LABELS:
        if name := labels.get(label):
            return name, _count(labels.get(least, "")) or 1
    owner = pod.controller
    if owner and (quorum := quorums.get(owner.uid) or stated_quorum(pod)) > 1:
        return f"podgroup-{owner.uid}", quorum
    return "", 0


def stated_quorum(metadata: Meta) -> int:
    return _count(metadata.annotations.get(QUORUM_ANNOTATION, ""))


def _count(text: str) -> int:
    return int(text) if text and re.fullmatch(r"\s*[0-9]{1,9}\s*", text) else 0


class _PluginSpec(Wire):
    min_member: int = 1


class PluginStatus(Wire, omit_defaults=False):
    phase: str = ""
    running: int = 0
    succeeded: int = 0
    failed: int = 0


class PluginGroupObject(Wire):
    metadata: Meta
    spec: _PluginSpec = field(default_factory=_PluginSpec)
    status: PluginStatus = field(default_factory=PluginStatus)

    def read(self) -> Group:
        metadata = self.metadata
        return Group(
            key=GangKey(*metadata.key),
            minimum=Quorum(max(1, self.spec.min_member)),
            created=metadata.created,
            terms=read_terms(metadata.annotations, metadata.labels),
        )
