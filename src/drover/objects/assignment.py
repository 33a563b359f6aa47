"""The annotation that says which cards a pod's containers have.

{"version": 1, "containers": {"pytorch": [{"index": 0, "id": "GPU-..."}]}}

Version 2 adds `memoryMib` and `compute` to a grant. It is written only for a pod with a share.
"""

from collections.abc import Iterable, Mapping

import msgspec

from drover.model.cards import ALL, Assignment, Demand, Grant, vendors_name
from drover.objects.demands import MOST_MIB
from drover.objects.spellings import is_listed

CARDS_ANNOTATION = "drover.dev/cards"
_WHOLE_CARDS, _SHARES = 1, 2


class _Annotation(msgspec.Struct):
    version: int
    containers: dict[str, tuple[Grant, ...]]


_decoder = msgspec.json.Decoder(_Annotation)


def write_assignment(assignment: Assignment) -> str:
    shared = any(grant.memory_mib for grants in assignment.values() for grant in grants)
    return msgspec.json.encode(_Annotation(_SHARES if shared else _WHOLE_CARDS, dict(assignment))).decode()


def binding_annotations(assignment: Assignment, demands: Iterable[Demand]) -> dict[str, str]:
    """All that must be on a pod when its kubelet first sees it: what is added later misses the first container."""
    listed: dict[str, set[tuple[int, str]]] = {}
    for demand in demands:
        if is_listed(demand.resource):
            grants = assignment.get(demand.container, ())
            listed.setdefault(demand.resource, set()).update((grant.index, vendors_name(grant.id)) for grant in grants)
    lists = {pool: ",".join(name for _, name in sorted(cards)) for pool, cards in listed.items()}
    return {CARDS_ANNOTATION: write_assignment(assignment), **lists}


def read_assignment(annotations: Mapping[str, str]) -> Assignment | None:
    """None if the pod has no readable annotation: its node's agent then picks cards and writes one."""
    text = annotations.get(CARDS_ANNOTATION)
    if text is None:
        return None
    try:
        annotation = _decoder.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return None
    grants = (grant for each in annotation.containers.values() for grant in each)
    sound = all(0 <= grant.memory_mib <= MOST_MIB and 0 <= grant.compute <= ALL for grant in grants)
    return annotation.containers if sound and annotation.version in (_WHOLE_CARDS, _SHARES) else None
