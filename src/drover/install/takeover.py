"""What an install leaves to its neighbours, unless it is asked to take it over. Pure."""

from collections.abc import Collection, Iterator, Sequence
from enum import StrEnum

from drover.install.neighbours import SCHEDULER_PLUGINS, VOLCANO, Neighbour, Role
from drover.objects.meta import Json
from drover.objects.resources import QUEUES

VALUE = "moveOver"


class Part(StrEnum):
    NAMESPACES = "namespaces"
    NODES = "nodes"
    NAMES = "names"
    QUEUES = "queues"
    CRDS = "crds"


_TAKEN: dict[Part, Json] = {
    Part.NAMESPACES: {"namespaces": [], "adopt": True},
    Part.NODES: {"nodes": []},
    Part.NAMES: {"schedulers": []},
    Part.QUEUES: {"leaveQueues": False},
}


def values(found: Sequence[Neighbour], earlier: Json | None, asked: Collection[Part]) -> Json:
    """The chart's `moveOver`. `earlier` is None for an install: an upgrade never takes work away from Drover."""
    chosen = dict(earlier or {})
    rivals = [each for each in found if each.project != SCHEDULER_PLUGINS]  # Drover only reads that one's PodGroups.
    if earlier is None and rivals:
        chosen = {
            "namespaces": ["operator", "scheduler", "webhook"],
            "nodes": ["agent"],
            "schedulers": ["volcano", "hami-scheduler"],
            "leaveQueues": any(each.name == str(QUEUES) or _runs_volcano(each) for each in found),
        }
    for part in asked:
        chosen |= _TAKEN.get(part, {})
    if chosen:
        chosen["controllers"] = sorted({*(chosen.get("controllers") or ()), *(each.account for each in found)} - {""})
    return chosen


def foreign_definitions(found: Sequence[Neighbour]) -> set[str]:
    return {each.name for each in found if each.role is Role.DEFINITION}


def rivalries(found: Sequence[Neighbour], asked: Collection[Part]) -> Iterator[str]:
    """Warnings, for what is taken over while its owner is still there."""
    for each in found:
        if Part.NAMES in asked and each.role is Role.SCHEDULER:
            yield f"Two schedulers will place the same pods until you remove {each}."
        if Part.QUEUES in asked and each.role is Role.CONTROLLER and each.project == VOLCANO:
            yield f"Each Queue's status will have two writers until you remove {each}."


def _runs_volcano(neighbour: Neighbour) -> bool:
    return neighbour.project == VOLCANO and neighbour.role in (Role.CONTROLLER, Role.SCHEDULER)
