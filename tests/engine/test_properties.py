"""Seeded histories of events, with the engine's answers checked by plain loops that share none of its code."""

import itertools
import random
import re
from collections import Counter

import pytest
from msgspec.structs import replace

from drover.engine.cluster import Cluster
from drover.engine.cycle import schedule
from drover.engine.ranking import score
from drover.model.cards import card_ids
from drover.model.nodes import CORDON, Taint, Toleration
from drover.model.pods import HostPort, Phase
from drover.model.reasons import Code
from tests.engine.builders import GPU, cards, cluster_of, gang, node, pod, shape

SHAPES = [
    *(shape(gpus, cpu=cpu) for gpus in (0, 1, 2, 4, 8) for cpu in (1, 6)),
    shape(2, memory=40),
    shape(1, selector=(("zone", "east"),)),
    shape(4, tolerations=(Toleration("spot", "Exists"),)),
    shape(1, ports=[HostPort(80)]),
]


class World:
    """What the API server would hold. Each change is also told to one long-lived Cluster."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.node_names = [f"n{index}" for index in range(self.random.choice([2, 5, 40]))]
        self.names = (f"j{number}" for number in itertools.count())
        self.nodes, self.cards, self.pods, self.groups = {}, {}, {}, {}
        self.cluster = Cluster()
        for name in self.node_names[1:]:
            self.change_node(name)

    def step(self):
        changes = [self.submit] * 4 + [self.end_pod] * 3 + [self.change_node, self.change_cards, self.bind_foreign]
        for change in self.random.choices(changes, k=self.random.randint(1, 4)):
            change()

    def submit(self):
        name, count = next(self.names), self.random.randint(1, 4)
        if count == 1:
            self.put(pod(name, self.random.choice(SHAPES), priority=self.random.randint(0, 1)))
            return
        shapes = self.random.choices(self.random.sample(SHAPES, self.random.randint(1, 2)), k=count)
        group, *members = gang(name, *shapes, minimum=self.random.choice([count, count, count - 1]))
        self.groups[name] = group
        self.cluster.put_group(group)
        for member in members:
            self.put(member)

    def end_pod(self):
        if not self.pods:
            return
        victim = self.random.choice(list(self.pods.values()))
        if victim.node and not victim.finished and self.random.random() < 0.5:
            # Long overdue, so that no room is reserved behind it.
            ends = [{"phase": Phase.SUCCEEDED}, {"phase": Phase.FAILED}, {"terminating": True, "gone_by": -1000}]
            self.put(replace(victim, **self.random.choice(ends)))
        else:
            del self.pods[victim.uid]
            self.cluster.remove_pod(victim.uid)

    def change_node(self, name=None):
        name = name or self.random.choice(self.node_names)
        if self.nodes.pop(name, None) and self.random.random() < 0.4:
            self.cluster.remove_node(name)
            return
        self.nodes[name] = node(
            name,
            self.random.choice([0, 4, 8, 8]),
            cpu=self.random.choice([8, 32]),
            memory=64,
            slots=6,
            labels={"zone": self.random.choice(["east", "west"])},
            taints=self.random.choice([[], [], [], [CORDON], [Taint("spot")]]),
        )
        self.cluster.put_node(self.nodes[name])
        self.change_cards(name)

    def change_cards(self, name=None):
        name = name or self.random.choice(self.node_names)
        listed = cards(name, self.random.choice([0, 8, 8, 8]), faulty=[self.random.randrange(24)])
        holders = {f"{name}/{self.random.randrange(8)}": [p.uid] for p in self.pods.values() if p.node == name}
        self.cards[name] = (listed, holders if self.random.random() < 0.3 else {})
        self.cluster.put_cards(name, *self.cards[name])

    def bind_foreign(self):
        self.put(
            pod(next(self.names), self.random.choice(SHAPES), node=self.random.choice(self.node_names), ours=False)
        )

    def put(self, new):
        self.pods[new.uid] = new
        self.cluster.put_pod(new)

    def rebuilt(self):
        cluster = Cluster()
        for each in self.pods.values():
            cluster.put_pod(each)
        for name, (listed, holders) in self.cards.items():
            cluster.put_cards(name, listed, holders)
        for each in self.nodes.values():
            cluster.put_node(each)
        for each in self.groups.values():
            cluster.put_group(each)
        return cluster

    def live(self, name):
        return [each for each in self.pods.values() if each.node == name and not each.finished]

    def held(self, name, holder):
        reported = {card for card, uids in self.cards.get(name, ((), {}))[1].items() if holder.uid in uids}
        return reported if holder.finished else reported | holder.cards.keys()

    def idle_cards(self, name):
        healthy = {card.id for card in self.cards[name][0] if card.healthy}
        return healthy.difference(*(self.held(name, each) for each in self.pods.values() if each.node == name))

    def free(self, name, resource):
        live = self.live(name)
        free = self.nodes[name].allocatable.get(resource, 0) - sum(each.shape.request(resource) for each in live)
        if resource == GPU and self.cards[name][0]:
            unnamed = sum(max(0, each.shape.request(GPU) - len(self.held(name, each))) for each in live)
            free = min(free, len(self.idle_cards(name)) - unnamed)
        return max(free, 0)

    def allows(self, name, wanted):
        found = self.nodes[name]
        tolerated = {toleration.key for toleration in wanted.rules.tolerations}
        selected = all(found.labels.get(label) == value for label, value in wanted.rules.selector)
        return selected and all(taint.key in tolerated for taint in found.taints)

    def room(self, name, wanted):
        if not self.allows(name, wanted) or (wanted.ports and any(each.shape.ports for each in self.live(name))):
            return 0
        room = min(self.free(name, resource) // amount for resource, amount in wanted.requests)
        return min(room, 1) if wanted.ports else room

    def members(self, gang_key):
        return [each for each in self.pods.values() if each.gang == gang_key]

    def is_behind_a_reservation(self, gang_key):
        """There is one only while an agent has yet to free the cards of a pod that has ended."""
        behind = self.cluster.gangs[gang_key].reason.code is Code.TURN
        assert self.cluster.reservations or not behind
        return behind

    def missing(self, gang_key):
        minimum = 1 if gang_key.lone else self.groups[gang_key.name].minimum.pods
        return minimum - sum(each.counts for each in self.members(gang_key))


def carry_out(world, plan):
    for placement in plan.placements:
        placed = placement.pod
        assert world.pods[placed.uid].waits
        assert world.room(placed.node, placed.shape) >= 1
        if placed.shape.demands and world.cards[placed.node][0]:
            assert card_ids(placement.cards) <= world.idle_cards(placed.node)
            assert len(card_ids(placement.cards)) == placed.shape.request(GPU)
        else:
            assert placement.cards is None
        world.pods[placed.uid] = replace(placed, reserved=False)
    for gang_key in {placement.pod.gang for placement in plan.placements}:
        assert world.missing(gang_key) <= 0


def check_nothing_that_fits_waits(world):
    for gang_key in {each.gang for each in world.pods.values() if each.waits}:
        if world.is_behind_a_reservation(gang_key):
            continue
        for wanted, count in Counter(each.shape for each in world.members(gang_key) if each.waits).items():
            room = sum(world.room(name, wanted) for name in world.nodes)
            assert min(room, count) < max(1, world.missing(gang_key))


def check_reason(world, gang_key, reason):
    """Returns the kinds of statement that were checked."""
    shapes = {each.shape for each in world.members(gang_key) if each.waits}
    if len(shapes) > 1:
        return
    (wanted,), count = shapes, max(1, world.missing(gang_key))
    usable = [name for name in world.nodes if world.allows(name, wanted)]
    free = [world.free(name, GPU) for name in usable]
    if found := re.search(r"eeds (\d+) cards? \((\d+) pods? of (\d+) ", reason.message):
        assert tuple(map(int, found.groups())) == (count * wanted.request(GPU), count, wanted.request(GPU))
        if found := re.search(r"; (\d+)( of \d+)? (is|are) free", reason.message):
            assert int(found[1]) == sum(free)
            assert (reason.code is Code.CAPACITY) == (sum(free) < count * wanted.request(GPU))
            yield "free"
        if found := re.search(r"but no node has more than (\d+)", reason.message):
            assert int(found[1]) == max(free)
            yield "largest"
    if found := re.search(r"on the (\d+) nodes? that it may use \((.*?)\)", reason.message):
        assert int(found[1]) == len(usable)
        assert sum(map(int, re.findall(r"(\d+) node", found[2]))) == len(world.nodes) - len(usable)
        yield "ruled out"
    if found := re.fullmatch(r"With (\d+) cards? a pod it would start now.", reason.remedy):
        requests = tuple((name, int(found[1]) if name == GPU else amount) for name, amount in wanted.requests)
        assert sum(world.room(name, replace(wanted, requests=requests)) for name in usable) >= count
        yield "remedy"


def accounts(cluster):
    nodes = cluster.nodes
    for each in SHAPES:
        assert cluster.ranking.scores(each) == pytest.approx(score(nodes, each, slice(None), cluster.ranking.prices))
    scores = [score(nodes, each, slice(None)) for each in SHAPES]  # Prices depend on pods that have gone.
    return (
        {
            name: (
                {resource: column[host.row] for resource, column in nodes.free.items() if column[host.row]},
                {resource: column[host.row] for resource, column in nodes.capacity.items() if column[host.row]},
                host.pick_cards(shape(1)),
                [column[host.row] for column in scores],
            )
            for name, host in nodes.hosts.items()
        },
        {gang_key: (each.group, each.pods) for gang_key, each in cluster.gangs.items()},
    )


def test_histories():
    checked = Counter()
    for seed in range(20):
        world = World(seed)
        for step in range(30):
            world.step()
            plan = schedule(world.cluster)
            carry_out(world, plan)
            check_nothing_that_fits_waits(world)
            for gang_key, reason in plan.reasons.items():
                checked.update(check_reason(world, gang_key, reason))

            for placement in plan.placements:
                if world.random.random() < 0.1:
                    world.pods[placement.pod.uid] = replace(
                        placement.pod, node="", cards={}, reserved=False, ticket=None
                    )
                    world.cluster.unreserve(placement.pod.uid)
                else:
                    world.cluster.put_pod(world.pods[placement.pod.uid])
            checked["placements"] += len(plan.placements)
            if step % 5 == 4:
                assert accounts(world.cluster) == accounts(world.rebuilt()), f"seed {seed}, step {step}"
    assert checked.keys() == {"placements", "free", "largest", "ruled out", "remedy"}


@pytest.mark.parametrize("changed", [1, 3, 10, 100])
def test_cached_scores_equal_fresh_ones_however_many_nodes_changed(changed):
    cluster = cluster_of(node(f"n{index}") for index in range(200))
    for wanted in SHAPES:
        cluster.ranking.scores(wanted)
    for index in range(changed):
        cluster.put_pod(pod(f"p{index}", SHAPES[-1 - index % len(SHAPES)], node=f"n{index}"))
    for wanted in SHAPES:
        assert (
            cluster.ranking.scores(wanted) == score(cluster.nodes, wanted, slice(None), cluster.ranking.prices)
        ).all()


def test_a_small_gang_of_unlike_pods_is_placed_whenever_any_arrangement_fits():
    outcomes = Counter()
    for seed in range(300):
        rng = random.Random(seed)
        nodes = [(rng.choice([4, 8]), rng.randint(6, 12)) for _ in range(3)]
        pods = [(rng.randint(0, 5), rng.randint(1, 6)) for _ in range(rng.randint(4, 7))]
        cluster = cluster_of(
            (node(f"n{index}", gpus, cpu=cpu) for index, (gpus, cpu) in enumerate(nodes)),
            gang("x", *(shape(gpus, cpu=cpu) for gpus, cpu in pods)),
        )
        possible = can_pack(pods, nodes)
        assert len(schedule(cluster).placements) == (len(pods) if possible else 0), f"seed {seed}"
        assert cluster.nodes.free["pods"].sum() == 3 * 110 - (len(pods) if possible else 0), "a try left a trace"
        outcomes[possible] += 1
    assert min(outcomes[True], outcomes[False]) > 50


def can_pack(pods, nodes):
    if not pods:
        return True
    (gpus, cpu), *rest = pods
    return any(
        can_pack(rest, [*nodes[:index], (free_gpus - gpus, free_cpu - cpu), *nodes[index + 1 :]])
        for index, (free_gpus, free_cpu) in enumerate(nodes)
        if gpus <= free_gpus and cpu <= free_cpu
    )
