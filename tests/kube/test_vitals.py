import asyncio

import pytest

from drover.errors import Misconfigured
from drover.kube import vitals


def test_only_a_step_that_is_overdue_fails_a_probe():
    probe = vitals.Probe()
    assert probe.answer() == (200, "ok\n")
    with probe.step("listing", within=600):
        assert probe.answer() == (200, "ok\n")
        with probe.step("stopping", within=-1):
            assert probe.answer() == (503, "still stopping\n")
        assert probe.answer()[0] == 200


def test_a_process_is_not_ready_for_the_first_time_in_the_middle_of_a_step():
    probe = vitals.Probe()
    with probe.step("listing", within=600):
        assert probe.answer() == probe.answer() == (503, "still listing\n")
    assert probe.answer()[0] == 200


async def test_a_loop_is_run_anew_until_a_fault_that_no_retry_can_mend(monkeypatch):
    monkeypatch.setattr(vitals, "FIRST_PAUSE_SECONDS", 0)
    faults = [KeyError("poison"), ExceptionGroup("", [ValueError()]), ExceptionGroup("", [Misconfigured("No CRD.")])]

    async def loop():
        raise faults.pop(0)

    with pytest.raises(Misconfigured):
        await vitals.persist(loop, unless=(Misconfigured,))
    assert not faults


async def test_a_loop_that_fails_as_it_is_cancelled_stays_stopped():
    begun, runs = asyncio.Event(), []

    async def clumsy():
        begun.set()
        try:
            await asyncio.Future()
        finally:
            raise KeyError("poison")

    async def loop():
        runs.append("run")
        if len(runs) == 1:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(clumsy())

    persisting = asyncio.create_task(vitals.persist(loop))
    await begun.wait()
    persisting.cancel()
    await asyncio.wait([persisting])
    assert persisting.cancelled()
    assert runs == ["run"]
