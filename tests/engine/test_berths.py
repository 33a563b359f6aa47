"""A gang that restarts keeps the room of its old pods."""

import random

import pytest
from msgspec.structs import replace

from drover.model.nodes import Taint
from drover.model.pods import Phase
from drover.model.reasons import Code, Reason
from tests.engine.builders import GPU, node
from tests.engine.office import Office, queue

DEAD = Taint("node.kubernetes.io/unreachable")


def keep_room(office, name, *, keeps=True):
    office.cluster.put_group(replace(office.cluster.gangs[office.jobs[name].key].group, keeps_room=keeps))
    office.settle()


def running_before_a_rival(*things, nodes=2, **terms):
    office = Office(*things, nodes=nodes)
    office.submit("train", 8, pods=2, **terms)
    keep_room(office, "train")
    office.submit("rival", 8, priority=100, **terms)
    return office


def restart(office, name, *, crashes=False):
    """As the operator does it, with a cycle after every step."""
    for pod in office.pods(name):
        office.cluster.put_pod(replace(pod, phase=Phase.FAILED) if crashes else replace(pod, terminating=True))
        office.settle()
    for pod in office.pods(name):
        office.cluster.remove_pod(pod.uid)
        office.settle()
    office._make_pods(office.jobs[name])
    office.settle()


@pytest.mark.parametrize("crashes", [False, True])
def test_it_restarts_before_a_job_that_was_waiting(crashes):
    office = running_before_a_rival()
    restart(office, "train", crashes=crashes)
    assert office.running() == {"train"}
    assert not office.cluster.berths.of


def test_it_keeps_the_survivors_while_it_finds_the_rest_and_both_say_so():
    office = running_before_a_rival()
    office.add(node("n2", taints=[DEAD]))
    restart(office, "train")
    office.wait(200)

    assert not office.running()
    assert office.why("train").endswith("It keeps its 8 cards on n1, until 1970-01-01 00:05 UTC at the latest.")
    assert office.why("rival").startswith("Turn: It would fit now, but that room is kept for a job that is restarting")

    office.add(node("n3"))
    office.settle()
    assert (office.nodes("train"), office.nodes("rival")) == (["n1", "n3"], [])


@pytest.mark.parametrize("ending", ["time", "pause", "job"])
def test_the_room_goes_back(ending):
    office = running_before_a_rival()
    office.add(node("n2", taints=[DEAD]))
    restart(office, "train")
    office.wait(299)
    assert not office.running()

    {
        "time": lambda: office.wait(1),
        "pause": lambda: keep_room(office, "train", keeps=False),
        "job": lambda: office.finish("train"),
    }[ending]()
    assert office.running() == {"rival"}


def test_its_quota_is_kept_too():
    office = running_before_a_rival(queue("team", capability=16), nodes=3, queue="team")
    restart(office, "train")
    assert office.running() == {"train"}


def test_work_that_may_be_preempted_keeps_nothing():
    office = Office(nodes=2)
    office.submit("train", 8, pods=2, preemptable=True)
    keep_room(office, "train")
    office.submit("rival", 8, preempts=False)
    restart(office, "train")
    assert office.running() == {"rival"}


def test_a_gang_that_is_released_keeps_nothing():
    office = running_before_a_rival()
    with office.cluster.paused(office.jobs["train"].key, Reason(Code.INCOMPLETE, "")):
        restart(office, "train")
    assert office.running() == {"rival"}


@pytest.mark.parametrize("seed", range(10))
def test_no_card_is_overbooked_and_nothing_stays_kept(seed):
    chance, office = random.Random(seed), Office(queue("team", capability=20), nodes=3)
    for number in range(30):
        running = sorted(office.running())
        match chance.choice("ssrrnwf") if running else "s":
            case "s":
                office.submit(f"j{number}", chance.choice([1, 4, 8]), pods=chance.randint(1, 2), queue="team")
                keep_room(office, f"j{number}")
            case "r":
                restart(office, chance.choice(running), crashes=chance.random() < 0.5)
            case "n":
                office.add(node(f"n{chance.randint(1, 3)}", taints=[DEAD] * chance.randint(0, 1)))
            case "w":
                office.wait(200)
            case "f":
                office.finish(chance.choice(running))
        held = [card for pod in office.cluster.pods.values() if pod.holds for card in pod.cards]
        assert len(held) == len(set(held)) <= 20

    office.finish(*(name for name, job in office.jobs.items() if job.ended is None))
    office.add(*(node(f"n{number}") for number in (1, 2, 3)))
    assert [host.free(GPU) for host in office.cluster.nodes.hosts.values()] == [8, 8, 8]
    office.submit("last", 4, pods=5, queue="team")
    assert office.running() == {"last"}
