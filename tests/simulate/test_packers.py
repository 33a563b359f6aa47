import math
import random

import pytest

from drover.simulate.fgd import typical
from drover.simulate.fill import fill
from drover.simulate.policies import POLICIES
from drover.simulate.site import Site, make_machine
from drover.simulate.workload import Job, Piece

NODES = [(8, "a", 96_000), (2, "b", 104_000), (2, "c", 16_000), (4, "b", 32_000)]
PIECES = [
    *(Piece(cards=cards, cpu=cpu) for cards in (0, 250, 400, 600, 750, 1000, 1000) for cpu in (3000, 8000, 14_000)),
    Piece(cards=4000, cpu=24_000),
    Piece(cards=1000, cpu=4000, models=("b",)),
    Piece(cards=400, cpu=4000, models=("b", "c")),
]


def workload(nodes, pods):
    specs = {f"n{number}": NODES[number % len(NODES)] for number in range(nodes)}
    machines = tuple(make_machine(name, cards, model, cpu=cpu, memory=1) for name, (cards, model, cpu) in specs.items())
    jobs = [Job(name=str(n), pods=(piece,)) for n, piece in enumerate(random.Random(0).choices(PIECES, k=pods))]
    return Site(machines=machines), jobs, {name: (m, cpu, [1000] * cards) for name, (cards, m, cpu) in specs.items()}


def ways(node, piece):
    """The cards that the pod could take, and what the node would then be."""
    model, cpu, free = node
    if piece.cpu > cpu or (piece.models and model not in piece.models):
        return
    each, count = min(piece.cards, 1000), math.ceil(piece.cards / 1000)
    able = [index for index, left in enumerate(free) if left >= each]
    for cards in [(index,) for index in able] if piece.shared else [tuple(able[:count])] * (len(able) >= count):
        yield cards, (model, cpu - piece.cpu, [left - each * (index in cards) for index, left in enumerate(free)])


def fragmentation(node, kinds):
    model, cpu, free = node

    def unusable(kind):
        barred = not kind.cards or kind.cpu > cpu or (kind.models and model not in kind.models)
        if barred or sum(left >= kind.each for left in free) < kind.cards:
            return sum(free)
        return sum(left for left in free if left < kind.each)

    return sum(part * unusable(kind) for kind, part in kinds.items())


def test_fgd_chooses_as_its_definition_does():
    site, jobs, nodes = workload(8, 70)
    kinds = typical(jobs)
    stints = {stint.job: (stint.node, stint.cards) for stint in fill(site, jobs, POLICIES["fgd"]).stints}
    assert 30 < len(stints) < len(jobs)
    for job in jobs:
        options = [
            (int(100 / (1 + math.exp(round(growth, 6) / 1000))), name, cards, after)
            for name, node in nodes.items()
            for cards, after in ways(node, job.pods[0])
            for growth in [fragmentation(after, kinds) - fragmentation(node, kinds)]
        ]
        if options:
            _, name, cards, nodes[name] = max(options, key=lambda option: option[0])
        assert stints.get(job.name) == ((name, cards) if options else None)


@pytest.mark.parametrize("policy", ["drover", "best-fit", "spread"])
def test_a_pod_is_refused_only_if_it_fits_nowhere(policy):
    site, jobs, nodes = workload(24, 220)
    stints = {stint.job: stint for stint in fill(site, jobs, POLICIES[policy]).stints}
    assert 100 < len(stints) < len(jobs)
    for job in jobs:
        if stint := stints.get(job.name):
            nodes[stint.node] = dict(ways(nodes[stint.node], job.pods[0]))[stint.cards]
        else:
            assert not any(way for node in nodes.values() for way in ways(node, job.pods[0]))


@pytest.mark.parametrize(("policy", "used"), [("best-fit", 1), ("spread", 3)])
def test_best_fit_gathers_and_spread_scatters(policy, used):
    site = Site(machines=tuple(make_machine(name, 4, "a", cpu=8000, memory=1) for name in "xyz"))
    jobs = [Job(name="j", pods=(Piece(cards=1000, cpu=1000),))] * 3
    assert len({stint.node for stint in fill(site, jobs, POLICIES[policy]).stints}) == used
