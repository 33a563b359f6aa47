"""The seeded histories again, with pods that attract, repel and spread."""

import itertools
from collections import Counter

from msgspec.structs import replace

from drover.engine.cycle import schedule
from drover.model.neighbours import Company, PodTerm, Scope, Selector, Spread
from drover.model.nodes import Requirement
from tests.engine.test_properties import World, accounts, carry_out

APPS = "abc"


def of(app, key, *, terminating=True):
    return PodTerm(key, Selector((Requirement("app", "In", (app,)),), (Scope(("team",)),), terminating))


COMPANIES = [
    *[None] * 6,
    *(Company(near=(of(app, "zone"),)) for app in APPS),
    *(Company(apart=(of(app, key),)) for app in APPS for key in ("zone", "host")),
    *(Company(spread=(Spread(of(app, "zone", terminating=False), honours_affinity=False),)) for app in APPS),
]


class TiedWorld(World):
    def __init__(self, seed):
        self.traits = {}
        super().__init__(seed)

    def step(self):
        super().step()
        if bound := [each for each in self.pods.values() if each.node]:
            super().put(replace(self.random.choice(bound), labels={"app": self.random.choice(APPS)}))

    def change_node(self, name=None):
        name = name or self.random.choice(self.node_names)
        super().change_node(name)
        if found := self.nodes.get(name):
            self.nodes[name] = replace(found, labels={**found.labels, "host": name})
            self.cluster.put_node(self.nodes[name])

    def put(self, new):
        if new.uid not in self.pods:
            drawn = {"labels": {"app": self.random.choice(APPS)}, "company": self.random.choice(COMPANIES)}
            new = replace(new, **self.traits.setdefault(new.gang, drawn))
        super().put(new)

    def welcomes(self, name, newcomer, guests=()):
        """kube-scheduler's three filters, in plain loops."""
        placed = [each for each in (*self.pods.values(), *guests) if each.node in self.nodes and not each.finished]
        company = newcomer.company or Company()

        def selects(term, each):
            return each.labels["app"] == term.pods.labels[0].values[0]

        def beside(term, each, other=name):
            return self.nodes[each.node].labels[term.key] == self.nodes[other].labels[term.key]

        for term in company.near:
            matches = [each for each in placed if selects(term, each)]
            if not (any(beside(term, each) for each in matches) if matches else selects(term, newcomer)):
                return False
        for term in (spread.term for spread in company.spread):
            matches = [each for each in placed if selects(term, each) and not each.terminating]
            counts = {other: sum(beside(term, each, other) for each in matches) for other in self.nodes}
            if counts[name] + selects(term, newcomer) - min(counts.values()) > 1:
                return False
        pairs = [(term, each, each) for term in company.apart for each in placed]
        pairs += [(term, newcomer, each) for each in placed if each.company for term in each.company.apart]
        return not any(selects(term, target) and beside(term, each) for term, target, each in pairs)

    def could_seat(self, pods, rooms, guests=()):
        if not pods:
            return True
        return any(
            self.could_seat(pods[1:], rooms - Counter([name]), (*guests, replace(pods[0], node=name)))
            for name in rooms
            if self.welcomes(name, pods[0], guests)
        )


def settle(world, seen):
    for cycle in itertools.count():
        assert cycle < 10
        plan = schedule(world.cluster)
        guests = []
        for placement in plan.placements:
            assert world.welcomes(placement.pod.node, placement.pod, guests)
            guests.append(placement.pod)
        carry_out(world, plan)
        seen.update(reason.code for reason in plan.reasons.values() if " rules out " in reason.message)
        seen["tied placements"] += sum(bool(each.company) for each in guests)
        if not guests:
            return
        for each in guests:
            world.pods[each.uid] = replace(each, shape=each.shape.untied, reserved=False)
            world.cluster.put_pod(world.pods[each.uid])


def check_no_like_pods_that_fit_wait(world):
    for gang_key in {each.gang for each in world.pods.values() if each.waits}:
        waiting = [each for each in world.members(gang_key) if each.waits]
        count = max(1, world.missing(gang_key))
        if (
            len({each.shape for each in waiting}) == 1
            and len(waiting) >= count
            and not world.is_behind_a_reservation(gang_key)
        ):
            rooms = +Counter({name: world.room(name, waiting[0].shape) for name in world.nodes})
            assert not world.could_seat(waiting[:count], rooms), gang_key


def census(cluster):
    counts, rows = cluster.nodes.census, cluster.nodes.rows
    terms = [term for selector in counts.selectors for term in counts.anti_affinity(selector)]
    return (
        counts.selectors,
        {each: {rows[row].name: n for row, n in counts.selected(each).items()} for each in counts.selectors},
        {each: {rows[row].name: n for row, n in counts.repelling(each).items()} for each in terms},
    )


def test_histories():
    seen = Counter()
    for seed in range(30):
        world = TiedWorld(seed)
        if len(world.node_names) > 5:  # Too many for the exhaustive search.
            continue
        for step in range(25):
            world.step()
            settle(world, seen)
            check_no_like_pods_that_fit_wait(world)
            if step % 5 == 4:
                rebuilt = world.rebuilt()
                assert census(world.cluster) == census(rebuilt), f"seed {seed}, step {step}"
                assert accounts(world.cluster) == accounts(rebuilt), f"seed {seed}, step {step}"
        for uid in world.pods:
            world.cluster.remove_pod(uid)
        assert census(world.cluster) == ({}, {}, {})
    assert seen.keys() == {"tied placements", "Constraint"}
    assert min(seen.values()) > 30
