"""A busy machine can only lower what a process gets, so these tests set ceilings. The benchmark has the figures."""

import contextlib
import os

import pytest

from drover.agent.nvidia.meter import PERIOD_SECONDS, time_by_process
from drover.agent.nvidia.pacing import Account
from drover.agent.nvidia.sharefiles import Limits, Share
from tests.limiter.bench import Bench, checks, percent_in


def play(percent, costs, seconds):
    """The limiter and a card that is never shared, in steps of a millisecond. Returns its use in each second."""
    account, due, held_until, queued, used, kernels, each_second = Account(percent), 0, 0, 0, 0, 0, [0] * seconds
    for step in range(1, seconds * 1000):
        now = step / 1000
        cost = costs[int(now * len(costs) / seconds)]
        while max(due, held_until) <= now and queued < 1024 * cost:
            due = max(due, held_until, now - 0.1) + min(account.interval, 1)
            queued, kernels = queued + cost, kernels + 1
        work = min(queued, 0.001)
        queued, used = queued - work, used + work
        each_second[int(now)] += work * 100
        if step % (PERIOD_SECONDS * 1000) == 0:
            account = account.after(PERIOD_SECONDS, round(used / PERIOD_SECONDS, 2) * PERIOD_SECONDS, kernels)
            held_until, used, kernels = now + account.hold if account.hold else 0, 0, 0
    return each_second


@pytest.mark.parametrize(
    ("percent", "costs"),
    [(5, [1e-4]), (30, [1e-3]), (70, [0.02]), (30, [0.3]), (50, [0.01, 1e-4]), (50, [1e-4, 1e-3, 1e-4])],
)
def test_the_pace_gives_the_share_whatever_kernels_cost(percent, costs):
    use = play(percent, costs, 30)
    assert sum(use) / 30 == pytest.approx(percent, abs=3)
    assert sum(use[-6:]) / 6 == pytest.approx(percent, abs=5)


def test_idling_earns_little_and_no_debt_is_for_ever():
    assert Account(10).after(3600, 0, 0).after(1, 1, 100).hold > 7
    assert Account(1).after(3600, 3600, 1).hold < 30


def test_samples_count_up_to_the_newest_and_nonsense_is_dropped():
    samples = [(3_000_000, 7, 75), (1_200_000, 8, 10), (500_000, 9, 100), (2**60, 10, 1), (2_000_000, 11, 32767)]
    assert time_by_process(samples, 1_000_000, 3_100_000) == ({7: 1.5, 8: 0.2}, 3_000_000)
    assert time_by_process([], 1_000_000, 1_250_000) == ({}, 1_000_000)
    assert time_by_process([], 1_000_000, 60_000_000) == ({}, 59_000_000)


@pytest.mark.slow
def test_a_node_in_a_pid_namespace_finds_the_processes_that_a_real_driver_names(bench, tmp_path):
    """With no /proc of its own mounted, a process reads there the number that this machine gives it."""
    script = """
import os, pathlib, sys
from drover.agent.processes import as_node_numbers
from drover.agent.vendor import Host
outer, stranger = int(os.readlink("/proc/self")), int(sys.argv[2])
print([as_node_numbers(Host(pathlib.Path(sys.argv[1])), pid) for pid in (outer, stranger)])
print(as_node_numbers(Host(pathlib.Path("/nowhere")), outer) == outer != 1)
"""
    (tmp_path / "run").mkdir()
    (tmp_path / "run/outer-proc").symlink_to("/proc")
    done = bench.bare.run("unshare", "-r", "--pid", "--fork", "python", "-c", script, tmp_path, os.getpid())
    assert done.stdout == f"[1, {os.getpid()}]\nTrue\n"


@pytest.mark.slow
def test_every_kind_of_launch_is_held_to_the_share(tmp_path, built):
    bench = Bench(tmp_path, built, "h100:8")
    ways = ("kernel", "configured", "cooperative", "graph", "multi-device")
    runs = {way: (bench.container(compute=20, card=card), way, 0) for card, way in enumerate(ways)}
    twins = bench.container(4096, 20, card=7)
    several = bench.container(limits=Limits((Share(bench.cards[5], 1024, 0), Share(bench.cards[6], 1024, 20))))
    runs |= {"one twin": (twins, "kernel", 0), "other twin": (twins, "graph", 0)}
    runs |= {"no limit": (several, "kernel", 0), "second card": (several, "kernel", 1)}
    with bench.agent(), contextlib.ExitStack() as stack:
        started = {
            name: stack.enter_context(container.start(*checks(0, "burn", way, 4, 10_000, 20, device)))
            for name, (container, way, device) in runs.items()
        }
        got = {name: percent_in("".join(process.communicate())) for name, process in started.items()}
    assert got.pop("no limit") > 50
    got["twins"] = got.pop("one twin") + got.pop("other twin")
    assert all(5 < percent < 33 for percent in got.values()), got
