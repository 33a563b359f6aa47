"""The annotation that says which cards a pod's containers have.

{"version": 1, "containers": {"pytorch": [{"index": 0, "id": "GPU-..."}]}}

Version 2 adds `memoryMib` and `compute` to a grant. It is written only for a pod with a share.
"""

from collections.abc import Mapping

import msgspec

from drover.model.cards import ALL, Assignment, Grant

CARDS_ANNOTATION = "drover.dev/cards"
_WHOLE_CARDS, _SHARES = 1, 2


class _Annotation(msgspec.Struct):
    version: int
    containers: dict[str, tuple[Grant, ...]]


_decoder = msgspec.json.Decoder(_Annotation)


def write_assignment(assignment: Assignment) -> str:
    shared = any(grant.memory_mib for grants in assignment.values() for grant in grants)
    return msgspec.json.encode(_Annotation(_SHARES if shared else _WHOLE_CARDS, dict(assignment))).decode()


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
    sound = all(grant.memory_mib >= 0 and 0 <= grant.compute <= ALL for grant in grants)
    return annotation.containers if sound and annotation.version in (_WHOLE_CARDS, _SHARES) else None
