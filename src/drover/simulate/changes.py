"""The "what if" of a simulation."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from math import inf

from msgspec.structs import replace

from drover.engine.weights import CARD
from drover.errors import InvalidInput
from drover.model.queues import DEFAULT, ROOT, Queue
from drover.objects.schema import suggestion
from drover.simulate.machines import MOST_NODES
from drover.simulate.site import CARD_MIB, Machine, Site
from drover.simulate.spelling import speller
from drover.simulate.workload import Job, Piece

_HOSTNAME = "kubernetes.io/hostname"


@dataclass(frozen=True)
class Changes:
    nodes: Sequence[tuple[int, str]] = ()  # How many more, and like which node or with which model of card.
    quotas: Sequence[tuple[str, float]] = ()  # In cards, like ceilings.
    ceilings: Sequence[tuple[str, float]] = ()
    quotas_by_use: bool = False
    lend: bool = False
    defragment: bool = False

    def apply(self, site: Site, jobs: Sequence[Job]) -> Site:
        """Queues that only the jobs name come into being, with no bounds."""
        for more, like in self.nodes:
            if len(site.machines) + more > MOST_NODES:
                raise InvalidInput(f"--add-nodes would make over {MOST_NODES:,} nodes.")
            site = replace(site, machines=(*site.machines, *islice(_copies(site, _pattern(site, like)), more)))
        named = dict.fromkeys(job.terms.queue or DEFAULT for job in jobs if not job.found)
        queues = {name: Queue(name=name) for name in (DEFAULT, *named)} | {queue.name: queue for queue in site.queues}
        pool = site.pool()
        for name, cards in (*(_by_use(site, jobs) if self.quotas_by_use else ()), *self.quotas):
            queue = _known(queues, name)
            queues[queue.name] = replace(queue, deserved={**queue.deserved, pool: round(cards * CARD)})
        for name, cards in self.ceilings:
            queue = _known(queues, name)
            queues[queue.name] = replace(queue, capability={**queue.capability, pool: round(cards * CARD)})
        if self.lend:
            queues = {name: replace(queue, preemptable=name != ROOT) for name, queue in queues.items()}
        return replace(site, queues=tuple(queues.values()), defragment=site.defragment or self.defragment)


def capped_quotas(site: Site) -> Iterator[str]:
    """The API server would refuse such a queue, so only a change can make one."""
    pool = site.pool()
    for queue in site.queues:
        if (quota := queue.deserved.get(pool, 0)) > (ceiling := queue.capability.get(pool, quota)):
            yield (
                f"Queue {queue.name} has a quota of {quota / CARD:g} cards, but its ceiling holds it to "
                f"{ceiling / CARD:g}. Set both, with --quota and --ceiling."
            )


def weighed(site: Site, jobs: Sequence[Job]) -> list[Job]:
    """A share that is given in MiB counts as its part of the site's commonest card."""
    sizes = Counter(card.shareable_mib for machine in site.machines for card in machine.cards if card.shareable_mib)
    size = max(sizes, key=sizes.__getitem__, default=CARD_MIB)

    def part(piece: Piece) -> Piece:
        return replace(piece, cards=min(CARD, max(1, piece.card_mib * CARD // size)))

    return [replace(job, pods=tuple(map(part, job.pods))) if job.pods[0].card_mib else job for job in jobs]


def _known(queues: dict[str, Queue], name: str) -> Queue:
    if (name := speller(queues)(name)) not in queues:
        hint = suggestion(name, queues) or f"There are: {', '.join(sorted(queues))[:300]}."
        raise InvalidInput(f"Neither the cluster nor the jobs have a queue {name[:64]!r}.", hint)
    return queues[name]


def _by_use(site: Site, jobs: Sequence[Job]) -> list[tuple[str, float]]:
    """All the cards, whole, in proportion to card-hours. Those left by rounding down go to the largest remainders."""
    used: dict[str, float] = {}
    for job in (job for job in jobs if job.duration < inf):
        name = job.terms.queue or DEFAULT
        used[name] = used.get(name, 0) + job.cards * job.duration
    if not (total := sum(used.values())):
        raise InvalidInput("--quotas-by-use needs jobs that hold cards for a known time.")
    cards = site.cards // CARD
    exact = {name: cards * amount / total for name, amount in used.items()}
    left = cards - sum(map(int, exact.values()))
    rounded_up = sorted(exact, key=lambda name: -(exact[name] % 1))[:left]
    return [(name, int(amount) + (name in rounded_up)) for name, amount in exact.items()]


def _pattern(site: Site, like: str) -> Machine:
    """The node of that name; or else the commonest kind, of those with that model of card if one is named."""
    if named := next((machine for machine in site.machines if machine.node.name == like), None):
        return named
    found = [each for each in site.machines if (any(c.is_model(like) for c in each.cards) if like else each.size)]
    if like and not found:
        models = sorted({card.model for machine in site.machines for card in machine.cards})
        raise InvalidInput(
            f"No node is named {like[:64]!r} or has such cards.", f"The models are: {', '.join(models)}."
        )
    kinds: dict[object, list[Machine]] = {}
    for machine in found or site.machines:
        kinds.setdefault((machine.size, machine.node.taints, *{card.model for card in machine.cards}), []).append(
            machine
        )
    return max(kinds.values(), key=len)[0]


def _copies(site: Site, pattern: Machine) -> Iterator[Machine]:
    """New nodes have none of the pattern's faults, cordon or drain."""
    taken = {machine.node.name for machine in site.machines}
    taints = frozenset(taint for taint in pattern.node.taints if not taint.key.startswith("node.kubernetes.io/"))
    whole = Counter(card.resource for card in pattern.cards)
    for name in (name for number in count(1) if (name := f"added-{number}") not in taken):
        labels, allocatable = {**pattern.node.labels, _HOSTNAME: name}, {**pattern.node.allocatable, **whole}
        node = replace(pattern.node, name=name, labels=labels, taints=taints, allocatable=allocatable, drain=None)
        cards = (
            replace(card, id=f"{number}@{name}", fault=None, network_fault=None, degraded=None)
            for number, card in enumerate(pattern.cards)
        )
        yield Machine(node, tuple(cards), pattern.topologies)
