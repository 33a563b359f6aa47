"""Faults are planted in the engine, since no known gang causes one."""

import asyncio

import pytest

from drover.engine import round as rounds
from drover.engine.cycle import schedule
from drover.scheduler import culprits as module
from drover.scheduler.culprits import Culprits
from tests.engine.builders import cluster_of, gang, node, shape, where, why


def crash():
    raise ZeroDivisionError


def spin():
    while True:
        pass


@pytest.fixture
def plant(monkeypatch):
    def planted(fault):
        real = rounds.Round._take_turn

        def take_turn(self, bid):
            if bid.key.name.startswith("bad"):
                fault()
            real(self, bid)

        monkeypatch.setattr(rounds.Round, "_take_turn", take_turn)

    return planted


def cycle(culprits, cluster, returned=None):
    culprits.keep_aside(cluster, list(cluster.gangs), returned or asyncio.Event())
    with culprits.watching():
        return schedule(cluster)


@pytest.mark.parametrize(("fault", "error"), [(crash, ZeroDivisionError), (spin, TimeoutError)])
async def test_a_gang_that_breaks_a_cycle_is_set_aside_for_a_while(plant, monkeypatch, fault, error):
    monkeypatch.setattr(module, "TURN_SECONDS", 0.05)
    plant(fault)
    things, culprits = (node("a"), gang("bad", shape(1)), gang("good", shape(2), created=1.0)), Culprits()
    with pytest.raises(error):
        cycle(culprits, cluster_of(*things))

    monkeypatch.setattr(module, "TURN_SECONDS", 10)
    plan = cycle(culprits, cluster_of(*things))
    assert where(plan) == {"good-0": "a"}
    assert why(plan)["bad"].startswith("Unsupported: The scheduler failed while it worked on this gang")


async def test_it_is_tried_again(plant, monkeypatch):
    monkeypatch.setattr(module, "ASIDE_SECONDS", 0.1)
    plant(crash)
    things, culprits, returned = (node("a"), gang("bad", shape(1))), Culprits(), asyncio.Event()
    with pytest.raises(ZeroDivisionError):
        cycle(culprits, cluster_of(*things))
    monkeypatch.undo()

    if not (plan := cycle(culprits, cluster := cluster_of(*things), returned)).placements:
        await returned.wait()
        plan = cycle(culprits, cluster)
    assert where(plan) == {"bad-0": "a"}


async def test_one_namespace_cannot_break_cycle_after_cycle(plant):
    plant(crash)
    things, culprits = [node("a"), *(gang(f"bad{n}", shape(1, cpu=n)) for n in range(20))], Culprits()
    for _ in range(module.MOST_OF_A_NAMESPACE):
        with pytest.raises(ZeroDivisionError):
            cycle(culprits, cluster_of(*things))
    assert "several gangs of this namespace" in why(cycle(culprits, cluster_of(*things)))["bad19"]
