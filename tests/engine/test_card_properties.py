"""Generated histories of whole cards, shares and rings. The checks here share no code with the engine."""

import random
from collections import Counter, defaultdict
from itertools import combinations

import pytest
from msgspec.structs import replace

from drover.engine.cycle import schedule
from drover.engine.verdicts import by_trying
from drover.model.network import Nearness
from tests.engine.builders import GPU
from tests.engine.servers import NPU, add, asking, cluster_with, gpus, job, npus, share

RINGS = ({0, 1, 2, 3}, {4, 5, 6, 7})


def servers(rng):
    made = [
        gpus(
            f"g{n}",
            rng.choice(["t4", "v100-32g"]),
            rng.choice([1, 2, 4]),
            tenants=rng.choice([1, 3, 10]),
            compute=rng.choice([100, 100, 80]),
        )
        for n in range(4)
    ]
    made += [npus(f"n{n}") for n in range(3)]
    for server in made:
        server.labels = {"rack": rng.choice("ab")}
        for mark in ("fault", "network_fault", "degraded"):
            if rng.random() < 0.25:
                server.marked(rng.randrange(len(server.cards)), **{mark: "yes"})
    return made


def gpu_demand(rng):
    return rng.choice(
        [
            {GPU: rng.choice([1, 1, 2])},
            {"baidu.com/v100_cgpu": 1},
            share(rng.choice([1000, 4096, 7000, 20000]), rng.choice([0, 0, 30, 60, 100]), rng.choice([1, 1, 1, 2])),
            share(rng.randrange(1, 16000)),
            {"baidu.com/t4_cgpu_core": 10, "baidu.com/t4_cgpu_memory": rng.choice([2, 7])},
            {"volcano.sh/vgpu-number": 1, "volcano.sh/vgpu-memory-percentage": rng.choice([25, 50])},
        ]
    )


def arrival(rng, name):
    limits = {NPU: rng.choice([1, 1, 2, 2, 3, 4, 8])} if rng.random() < 0.4 else gpu_demand(rng)
    if rng.random() < 0.3:
        return job(name, rng.choice([2, 3]), limits, nearness=rng.choice([None, Nearness(hard=True, tier=1)]))
    if NPU in limits or rng.random() < 0.7:
        return [asking(name, limits)]
    where = rng.choice(["init", "sidecars", "beside"])
    other = gpu_demand(rng)
    return [asking(name, limits, other) if where == "beside" else asking(name, limits, **{where: [other]})]


def check_cards(cards, running):
    """Whether each pod is in its init container or past it, no card is overbooked."""
    for in_init in (False, True):
        tenants = defaultdict(list)
        for pod, assignment in running.values():
            assert {d.container: d.count for d in pod.shape.demands} == {c: len(set(g)) for c, g in assignment.items()}
            phase = in_init and any(demand.transient for demand in pod.shape.demands)
            for demand in (demand for demand in pod.shape.demands if demand.transient == phase):
                for grant in assignment[demand.container]:
                    card = cards[grant.id]
                    assert card.healthy
                    assert card.id.startswith(pod.node)
                    assert card.model.startswith(demand.model)
                    tenants[card.id].append(grant)
        for name, grants in tenants.items():
            card = cards[name]
            assert len(grants) == 1 or all(grant.memory_mib and grant.compute < 100 for grant in grants)
            assert len(grants) <= card.tenants
            assert sum(grant.memory_mib for grant in grants) <= card.memory_mib - card.reserved_mib
            assert sum(grant.compute for grant in grants) <= card.compute


def check_rules(cluster, cards, running):
    gangs = defaultdict(list)
    for pod, assignment in running.values():
        held = [cards[grant.id] for grants in assignment.values() for grant in grants]
        if held[0].resource == NPU:
            indices = {card.index for card in held}
            assert len(indices) == 8 or (len(indices) in (1, 2, 4) and any(indices <= ring for ring in RINGS))
        if pod.group:
            assert not any(card.network_fault for card in held)
            gangs[pod.gang].append(pod)
    for key, pods in gangs.items():
        nodes = Counter(pod.node for pod in pods)
        assert len(pods) == cluster.gangs[key].minimum.pods
        assert pods[0].shape.demands[0].resource != NPU or set(nodes.values()) == {1}
        if cluster.gangs[key].group.nearness:
            assert len({cluster.nodes.hosts[name].node.labels["rack"] for name in nodes}) == 1


def check_nothing_idles(cluster, made, running):
    """No lone pod waits for chips that some ring has free."""
    taken = {grant.id for _, assignment in running.values() for grants in assignment.values() for grant in grants}
    for pod in cluster.pods.values():
        if pod.waits and not pod.group and (count := pod.shape.request(NPU)) in (1, 2, 4):
            for server in (server for server in made if server.cards[0].resource == NPU):
                free = [card.index for card in server.cards if card.healthy and card.id not in taken]
                assert not any(set(each) <= ring for each in combinations(free, count) for ring in RINGS)


def check_arithmetic(cluster, pods):
    """The answers for all nodes at once are those of asking each node."""
    for pod in pods:
        demands = pod.shape.demands
        columns = cluster.nodes.verdicts.of(demands, slice(None), counting=True)
        for host in cluster.nodes.rows:
            if host.lists(demands[0].resource):
                tried = by_trying(demands, host.cards, host.use(), host.topologies, counting=True)
                found = [column[host.row] for column in columns]
                expected = list(map(float, tried)) if tried.room else [0, *found[1:]]
                assert found == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 40))])
def test_no_placement_overbooks_a_card_or_breaks_a_rule(seed):
    rng = random.Random(seed)
    made = servers(rng)
    cards = {card.id: card for server in made for card in server.cards}
    cluster, running, placed = cluster_with(made), {}, 0
    cluster.nodes.network.set_labels(["rack"])
    for step in range(60):
        things = arrival(rng, f"p{step}")
        add(cluster, things)
        if rng.random() < 0.55:
            leaving = rng.choice(list(cluster.pods.values())).gang
            for uid in [uid for uid, pod in cluster.pods.items() if pod.gang == leaving]:
                cluster.remove_pod(uid)
                running.pop(uid, None)
        for placement in schedule(cluster).placements:
            running[placement.pod.uid] = placement.pod, placement.cards
            cluster.put_pod(replace(placement.pod, reserved=False))
            placed += 1
        check_cards(cards, running)
        check_rules(cluster, cards, running)
        check_nothing_idles(cluster, made, running)
        check_arithmetic(cluster, things[-1:])
    assert placed > 15
