"""kube-scheduler's requests. Go writes their keys with capitals, and reads them in any case."""

from typing import TypeVar

import msgspec
from msgspec import Raw, Struct

from drover.errors import InvalidInput
from drover.objects.meta import Json, Named
from drover.objects.podspec import PodObject

T = TypeVar("T")

MOST_BYTES = 128 << 20  # Without nodeCacheCapable, a request holds every Node in full.


class _Nodes(Struct):
    items: list[Raw] | None = None


class _Uid(Struct):
    uid: str = msgspec.field(name="UID")


class Offer(Struct):
    """A pod, and the nodes that passed kube-scheduler's own filters."""

    pod: PodObject
    names: list[str]
    nodes: list[Raw] | None  # In the same order, if they came in full.

    def filtered(self, refused: dict[str, str], hopeless: dict[str, str]) -> Json:
        """The answer must have the form of the question."""
        kept = [at for at, name in enumerate(self.names) if name not in refused and name not in hopeless]
        return {
            "Nodes": None if self.nodes is None else {"items": [self.nodes[at] for at in kept]},
            "NodeNames": [self.names[at] for at in kept] if self.nodes is None else None,
            "FailedNodes": refused,
            "FailedAndUnresolvableNodes": hopeless,
            "Error": "",
        }


class Bind(Struct):
    namespace: str
    name: str
    uid: str
    node: str


class Victims(Struct):
    uids: list[str]
    violations: int  # Of disruption budgets.

    def written(self) -> Json:
        return {"Pods": [{"UID": uid} for uid in self.uids], "NumPDBViolations": self.violations}


def read_offer(body: bytes) -> Offer:
    fields = _Fields(body)
    pod, names = fields.need("Pod", PodObject), fields.get("NodeNames", list[str])
    if names is not None:
        return Offer(pod, names, None)
    if (nodes := fields.get("Nodes", _Nodes)) is None:
        raise InvalidInput("The request has neither NodeNames nor Nodes.")
    return Offer(pod, [_decode(each, Named, "Nodes").metadata.name for each in nodes.items or ()], nodes.items or [])


def read_bind(body: bytes) -> Bind:
    fields = _Fields(body)
    return Bind(*(fields.need(key, str) for key in ("PodNamespace", "PodName", "PodUID", "Node")))


def read_preemption(body: bytes) -> tuple[PodObject, dict[str, Victims]]:
    fields = _Fields(body)
    brief = fields.get("NodeNameToMetaVictims", dict[str, Raw])
    victims = {}
    for node, raw in (brief or fields.get("NodeNameToVictims", dict[str, Raw]) or {}).items():
        each = _Fields(bytes(raw))
        if brief:
            uids = [pod.uid for pod in each.get("Pods", list[_Uid]) or ()]
        else:
            uids = [pod.metadata.uid for pod in each.get("Pods", list[Named]) or ()]
        victims[node] = Victims(uids, each.get("NumPDBViolations", int) or 0)
    return fields.need("Pod", PodObject), victims


class _Fields:
    def __init__(self, body: bytes) -> None:
        self._raw = {key.lower(): raw for key, raw in _decode(body, dict[str, Raw], "The request").items()}

    def get(self, key: str, into: type[T]) -> T | None:
        raw = self._raw.get(key.lower())
        return None if raw is None or raw == Raw(b"null") else _decode(raw, into, key)

    def need(self, key: str, into: type[T]) -> T:
        if not (value := self.get(key, into)):
            raise InvalidInput(f"The request has no {key}.")
        return value


def _decode(data: bytes | Raw, into: type[T], what: str) -> T:
    try:
        return msgspec.json.decode(data, type=into)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InvalidInput(f"{what} is not what kube-scheduler sends: {str(error)[:300].rstrip('.')}.") from None
    except RecursionError:
        raise InvalidInput(f"{what} is nested too deeply.") from None
