import asyncio
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from drover.errors import DroverError
from drover.objects.jobs import JobObject, read_progress, write_progress
from drover.objects.schema import InvalidField
from drover.operator.pulses import Pulses
from drover.operator.silence import Silence
from drover.operator.snapshot import Pulse
from tests.harness.jobs import job, role
from tests.harness.kinds import Made
from tests.operator.world import World


def watched(replicas=3, retries=1, fields=None, **said):
    annotations = {
        f"drover.dev/{key.replace('_', '-')}": value for key, value in ({"stall_timeout": "10m"} | said).items()
    }
    worker = role(replicas=replicas, **fields or {})
    return job(annotations=annotations, Worker=worker, spec={"runPolicy": {"backoffLimit": retries}})


def test_it_is_stalled_past_its_timeout_and_runs_again_on_progress():
    world = World(watched()).start().wait(3600)
    first = world.uids()
    assert world.listen(beat=599).progress.state == "Running"

    progress = world.listen(beat=600).progress
    assert (progress.state, progress.reason) == ("Stalled", "Stalled")
    assert progress.message.startswith("No replica has written to its log since 2030-01-01 00:50:00 UTC")
    assert world.wait(60).listen(beat=660).progress == progress

    assert (world.listen(beat=1).progress.state, world.progress.reason, world.uids()) == ("Running", "", first)


def test_only_a_complete_look_changes_anything():
    world = World(watched()).start().wait(3600)
    assert world.listen(beat=3000, complete=False).progress.state == "Running"
    stalled = world.listen(beat=3000).progress
    world.facts["pulse"] = Pulse()  # A new operator.
    assert world.wait(60).progress == stalled


def test_a_silent_node_is_no_stall():
    world = World(watched(on_stall="restart")).start().wait(3600).silence("worker-0", Silence.OUTAGE)
    assert (world.listen(beat=3000).progress.reason, world.progress.attempt.number) == ("NodeUnreachable", 1)


def test_a_restart_spends_a_retry_and_the_next_attempt_gets_the_whole_timeout():
    world = World(watched(on_stall="Restart")).start().wait(600).listen()
    progress = world.progress
    assert (progress.attempt.number, progress.retries, progress.first_failure.cause) == (2, 1, "Stalled")
    assert world.start().wait(599).listen().progress.state == "Running"
    assert world.wait(1).listen().progress.reason == "BackoffLimitExceeded"


def test_a_rank_that_no_signal_ends_holds_the_restart_up_for_a_bounded_time():
    world = World(watched(on_stall="restart")).start().wait(600)
    before = world.uids()
    world.lost_nodes.add("node-of-worker-1")  # Its kubelet never says that the pod has ended.
    assert world.listen().wait(899).uids() == {"worker-1": before["worker-1"]}
    assert world.wait(1).renewed(before) == set(before)


def test_it_can_fail_instead():
    progress = World(watched(on_stall="fail")).start().wait(600).listen().progress
    assert (progress.state, progress.reason) == ("Failed", "Stalled")


def test_a_record_says_so_if_an_earlier_release_cannot_read_it():
    world = World(watched()).start().wait(600)
    assert write_progress(world.progress)["drover"]["version"] == 1
    status = write_progress(world.listen().progress)
    assert status["drover"]["version"] == 2
    assert read_progress(msgspec.convert({"metadata": {}, "status": status}, JobObject)).state == "Stalled"


@pytest.mark.parametrize(
    ("said", "complaint"),
    [
        ({"stall_timeout": "soon"}, "a duration of at least 5s"),
        ({"stall_timeout": "1s"}, "a duration of at least 5s"),
        ({"on_stall": "reboot"}, "report, restart or fail"),
        ({"heartbeat_file": "/beat"}, "a file in a folder"),
        ({"heartbeat_file": "out/beat"}, "absolute path"),
    ],
)
def test_what_is_refused(said, complaint):
    with pytest.raises(InvalidField, match=complaint):
        Made(watched(**said))


def test_the_sidecar_sees_the_volume_that_holds_the_file():
    own = {"volumeMounts": [{"name": "out", "mountPath": "/out", "subPath": "run"}]}
    manifest = watched(
        heartbeat_file="/out/logs/beat", fields=own | {"pod": {"volumes": [{"name": "out", "emptyDir": {}}]}}
    )
    [sidecar] = Made(manifest).pods["train-worker-0"]["spec"]["initContainers"]
    assert sidecar["args"][:2] == ["heartbeat", "/watched/logs/beat"]
    assert sidecar["volumeMounts"] == [{"name": "out", "mountPath": "/watched", "subPath": "run", "readOnly": True}]


class Kubelets:
    """By pod, the age of its last log line, or the error that asking for it gives."""

    def __init__(self, **answers):
        self.answers, self.asked = {f"train-{name.replace('_', '-')}": each for name, each in answers.items()}, []

    async def log_lines(self, pod, *, namespace, params):
        self.asked.append(pod)
        answer = self.answers.get(pod)
        if isinstance(answer, Exception):
            raise answer
        if isinstance(answer, bytes):
            yield answer
        elif answer is not None:
            yield f"{datetime.now(UTC) - timedelta(seconds=answer):%Y-%m-%dT%H:%M:%S.%f}000Z step\n".encode()


def states_after_looks(kubelets, *changes, replicas=3):
    """Of a job that has run for an hour. After the first look, each change of the answers is followed by another."""
    world = World(watched(replicas))
    world.now = datetime.now(UTC) - timedelta(hours=1)
    world.start()

    async def run():
        looked, states = asyncio.Event(), []
        pulses = Pulses(kubelets, lambda key: looked.set())
        working = asyncio.create_task(pulses.run())
        started = world.snapshot(), world.progress
        for change in ({}, *changes):
            kubelets.answers |= change
            looked.clear()
            pulses.follow("train", *started)
            pulses._watches["train"].not_before = None
            pulses._queue.add("train")
            await looked.wait()
            world.facts["pulse"] = pulses.of("train", world.made.job.uid, world.progress)
            states.append(world.look().progress.state)
        working.cancel()
        return states

    return asyncio.run(run())


@pytest.mark.parametrize(
    ("answers", "state"),
    [
        ({"worker_0": 5}, "Running"),
        ({"worker_0": 3000, "worker_2": 5}, "Running"),
        ({"worker_0": 700, "worker_1": 3000}, "Stalled"),
        ({"worker_0": 700, "worker_1": DroverError("no route to host")}, "Running"),
        ({"worker_0": 700, "worker_1": b"unable to retrieve container logs"}, "Running"),
    ],
)
def test_what_a_look_finds(answers, state):
    assert states_after_looks(Kubelets(**answers)) == [state]


def test_a_job_that_is_well_costs_one_request_a_look():
    kubelets = Kubelets(worker_17=5)
    assert states_after_looks(kubelets, {}, {}, replicas=64) == ["Running"] * 3
    assert kubelets.asked[25:] == ["train-worker-17"] * 2


def test_a_log_that_has_been_rotated_has_grown():
    kubelets = Kubelets(worker_0=700, worker_1=3000)
    assert states_after_looks(kubelets, {"train-worker-0": None}) == ["Stalled", "Running"]
