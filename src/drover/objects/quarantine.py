"""A quarantine on a Node: a taint that keeps pods away, and an annotation that holds the evidence."""

import msgspec

from drover.model.quarantine import QUARANTINED, Quarantine
from drover.objects.meta import Json, Meta
from drover.objects.nodehealth import NodeHealth, StoredTaint

ANNOTATION = "drover.dev/quarantine"
VERSION = 1


def is_quarantined(taints: list[StoredTaint]) -> bool:
    """The taint decides, so `kubectl taint` can release a node too."""
    return any(taint.key == QUARANTINED.key for taint in taints)


def read_quarantine(node: Meta) -> Quarantine | None:
    """The node's latest, even if it is over. None if there is none that this release can read."""
    try:
        stored = msgspec.json.decode(node.annotations.get(ANNOTATION, "{}"), type=Json)
        return msgspec.convert(stored, Quarantine) if stored.get("version") == VERSION else None
    except (msgspec.DecodeError, RecursionError):
        return None


def quarantine_patch(node: NodeHealth, quarantine: Quarantine) -> Json:
    """Begins it, or ends one that is `released`. It fails if the node has changed since it was read."""
    taints = [taint for taint in node.spec.taints if taint.key != QUARANTINED.key]
    if quarantine.released is None:
        taints.append(StoredTaint(QUARANTINED.key, QUARANTINED.effect))
    record = msgspec.json.encode({"version": VERSION, **msgspec.to_builtins(quarantine)}).decode()
    return {
        "metadata": {"resourceVersion": node.metadata.resource_version, "annotations": {ANNOTATION: record}},
        "spec": {"taints": msgspec.to_builtins(taints)},
    }
