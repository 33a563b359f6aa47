"""What a gang asks for in its turn: which of its pods can be placed, and how many of them must be."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from drover.engine.cluster import Cluster
from drover.engine.gangs import Gang, by_role
from drover.engine.members import as_members, is_peculiar
from drover.engine.ties import with_ties
from drover.model.cards import cards_needed
from drover.model.gangs import Quorum
from drover.model.nodes import CPU, MEMORY
from drover.model.pods import Pod, Shape
from drover.model.reasons import Code, Reason
from drover.model.words import counted


@dataclass(frozen=True, slots=True)
class Ask:
    gang: Gang
    missing: Quorum
    ready: list[Pod]  # Those that only need room, most important first; empty if they cannot make the minimum.
    obstacle: Reason | None  # Why the other waiting pods are not ready.
    fragments_only: bool = False  # It breaks no empty node or card that a pod would not fill.

    @property
    def likeness(self) -> object:
        """Equal for gangs that must get the same answer."""
        pods = tuple((pod.shape, pod.role) for pod in self.ready)
        return self.missing, pods, self.fragments_only, self.gang.key if is_peculiar(self.gang, self.missing) else None

    @property
    def tied(self) -> bool:
        """Whether other pods decide where some of its own may go."""
        return any(pod.shape.ties and pod.shape.ties.required() for pod in self.ready)


def read_ask(cluster: Cluster, gang: Gang) -> Ask:
    if gang.key.lone and len(gang.pods) == 1 and not (cluster.pauses or cluster.nodes.census.selectors):
        (pod,) = gang.pods.values()
        if not (pod.obstacle or pod.claims):  # The commonest case, to which none of the rest applies.
            return Ask(gang, gang.minimum, [pod], None)
    waiting, missing = gang.waiting, gang.missing
    if not waiting:
        return Ask(gang, missing, [], None)
    if obstacle := _gang_obstacle(cluster, gang, missing.less(by_role(waiting))):
        return Ask(gang, missing, [], obstacle)

    ready: list[Pod] = []
    blocked: list[tuple[Pod, Reason]] = []
    # Length before name, so that worker-2 comes before worker-10.
    for pod in sorted(waiting, key=lambda pod: (-pod.priority, pod.created, len(pod.name), pod.name)):
        if obstacle := pod.obstacle or (cluster.storage.obstacle(pod) if pod.claims else None):
            blocked.append((pod, obstacle))
        else:
            ready.append(_with_volumes(cluster, pod) if pod.claims else pod)
    ready = as_members(cluster.nodes, gang, ready)
    if cluster.nodes.census.selectors:
        ready = with_ties(cluster.nodes.census, ready)
    if not blocked:
        return Ask(gang, missing, ready, None)

    short = missing.less(by_role(ready))
    obstacle = next((why for pod, why in blocked if pod.role in dict(short.roles)), blocked[0][1])
    return Ask(gang, missing, [] if short.pods else ready, obstacle)


def choose(pods: Sequence[Pod], missing: Quorum, room: Callable[[Shape], float]) -> list[Pod] | None:
    """The earliest pods that make up what is missing, with no more of a shape than there is room for."""
    left: dict[Shape, float] = {}
    chosen: dict[str, Pod] = {}

    def take(pod: Pod) -> bool:
        if pod.shape not in left:
            left[pod.shape] = room(pod.shape)
        if left[pod.shape] < 1:
            return False
        left[pod.shape] -= 1
        chosen[pod.uid] = pod
        return True

    roles = dict(missing.roles)
    for pod in pods:
        if roles.get(pod.role) and take(pod):
            roles[pod.role] -= 1
    for pod in pods:
        if len(chosen) < missing.pods and pod.uid not in chosen:
            take(pod)
    return list(chosen.values()) if len(chosen) == missing.pods and not any(roles.values()) else None


def size(shape: Shape) -> tuple[int, int, int, int]:
    """Any whole card is larger than any share, and shares compare by the amounts that they name."""
    cards = sum(cards_needed(demand for demand in shape.demands if not demand.shared).values()) if shape.demands else 0
    amounts = sum(amount for resource, amount in shape.requests if shape.is_card(resource))
    return cards, amounts, shape.request(CPU), shape.request(MEMORY)


def smallest_first(pods: Sequence[Pod]) -> list[Pod]:
    sizes = {shape: size(shape) for shape in {pod.shape for pod in pods}}
    return sorted(pods, key=lambda pod: sizes[pod.shape])


def _gang_obstacle(cluster: Cluster, gang: Gang, absent: Quorum) -> Reason | None:
    if pauses := cluster.pauses.get(gang.key):
        return pauses[-1]
    if gang.group is None and not (gang.key.lone or gang.stated_quorum):
        message = f"The PodGroup {gang.key.name[:253]} does not exist."
        return Reason(Code.INCOMPLETE, message, "Create it, or remove the annotation that names it.")
    if not absent.pods:
        return None
    if absent.roles:
        role, lacking = absent.roles[0]
        wanted = dict(gang.minimum.roles)[role]
        needs = f"{counted(wanted, 'pod')} of the role {role[:63]}"
    else:
        wanted, lacking = gang.minimum.pods, absent.pods
        needs = counted(wanted, "pod")
    return Reason(Code.INCOMPLETE, f"Needs {needs} to start, and has {wanted - lacking}.")


def _with_volumes(cluster: Cluster, pod: Pod) -> Pod:
    reach = cluster.storage.reach(pod)
    if reach == pod.shape.rules.volumes:
        return pod
    return replace(pod, shape=replace(pod.shape, rules=replace(pod.shape.rules, volumes=reach)))
