import json
from datetime import UTC, datetime, timedelta

import pytest

from drover.operator.changes import keeps_room
from drover.operator.silence import Silence, judge
from tests.harness.jobs import job, role, task, volcano_job
from tests.operator.world import World

NOW = datetime(2030, 1, 1, tzinfo=UTC)


def ago(seconds):
    return NOW - timedelta(seconds=seconds)


def judged(heard, marked, *, outages, in_touch=10_000):
    leases = {f"n{number}": ago(seconds) for number, seconds in enumerate(heard)}
    terms = {"lost_after": timedelta(seconds=60), "outages": outages, "in_touch_since": ago(in_touch)}
    return judge({"n0": ago(marked)}, leases, NOW, **terms)["n0"]


@pytest.mark.parametrize(
    ("heard", "marked", "last_outage", "verdict"),
    [
        ([59, 3, 3], 19, None, "UNREACHABLE"),
        ([60, 3, 3], 20, None, "LOST"),
        ([60, 3], 20, None, "LOST"),
        ([3, 3], 200, None, "UNREACHABLE"),  # It renews again, and has yet to report.
        ([600, 3, 3], 5, None, "UNREACHABLE"),  # The API server has just come back.
        ([70, 75, 3], 20, None, "OUTAGE"),
        ([70, 75], 20, None, "OUTAGE"),
        ([70, 75, 3, 3], 20, None, "LOST"),  # A rack.
        ([70, 9000, 9000, 9000, 3], 20, None, "LOST"),  # Those have been off for hours.
        ([600, 3, 3], 550, 10, "UNREACHABLE"),  # The others have just come back.
        ([600, 3, 3], 550, 60, "LOST"),
    ],
)
def test_when_a_node_is_lost(heard, marked, last_outage, verdict):
    assert judged(heard, marked, outages={"n0": ago(last_outage)} if last_outage else {}) is Silence[verdict]


@pytest.mark.parametrize(
    ("heard", "in_touch", "verdict"), [(600, 59, "UNREACHABLE"), (600, 60, "LOST"), (60, 20, "LOST"), (75, 15, "LOST")]
)
def test_a_new_operator_starts_the_time_again_only_if_it_ran_out_unwatched(heard, in_touch, verdict):
    assert judged([heard, 3, 3], heard - 40, outages={}, in_touch=in_touch) is Silence[verdict]


def gang(restart="Never", **fields):
    roles = {"Master": role(restart=restart, **fields), "Worker": role(replicas=2, restart=restart, **fields)}
    return World(job(**roles, spec={"runPolicy": {"backoffLimit": 0}})).start()


def env(world, replica):
    return {each["name"]: each.get("value") for each in world.pods[replica]["spec"]["containers"][0]["env"]}


def test_pods_that_cannot_terminate_are_replaced_and_no_retry_is_spent():
    world = gang()
    first = world.uids()
    progress = world.silence("worker-1", Silence.UNREACHABLE).wait(50).progress
    assert (progress.state, progress.reason, world.uids()) == ("Running", "NodeUnreachable", first)

    progress = world.silence("worker-1", Silence.LOST).progress
    assert (progress.state, progress.attempt.number, progress.retries) == ("Restarting", 2, 0)
    assert progress.first_failure.message == "worker-1 on node-of-worker-1 lost its node: it stopped answering."
    assert len(world.pods) == 3
    assert not set(world.uids().values()) & set(first.values())
    assert keeps_room(progress, world.now)


@pytest.mark.parametrize("restart", ["Never", "OnFailure"])
@pytest.mark.parametrize(
    ("outcome", "state", "cause"), [(Silence.LOST, "Restarting", "NodeLost"), (None, "Failed", "Error")]
)
def test_a_crash_beside_a_silent_peer_waits_for_the_verdict_on_its_node(restart, outcome, state, cause):
    world = gang(restart).silence("worker-1", Silence.DOUBTED).exit("master-0", 1).wait(59)
    assert world.progress.first_failure is None

    progress = world.silence("worker-1", outcome).progress
    assert (progress.state, progress.first_failure.cause, progress.retries) == (state, cause, 0)


def test_an_outage_restarts_nothing_and_does_not_hold_a_crash_for_ever():
    world = gang().silence("worker-1", Silence.OUTAGE).wait(3600)
    assert (world.progress.state, world.progress.attempt.number) == ("Running", 1)
    assert "Nor do most other nodes" in world.progress.message
    assert world.exit("master-0", 1).wait(601).progress.state == "Failed"


def test_a_template_that_tolerates_an_unreachable_node_is_left_to_kubernetes():
    world = gang(pod={"tolerations": [{"key": "node.kubernetes.io/unreachable", "operator": "Exists"}]})
    assert world.silence("worker-1", Silence.LOST).progress.attempt.number == 1


def test_a_job_that_has_ended_leaves_no_pod_on_a_lost_node():
    world = gang().exit("master-0", 1).wait(4)
    assert "worker-1" not in world.silence("worker-1", Silence.LOST).pods


def test_each_lost_node_moves_the_port_and_nothing_else_does():
    world, ports = gang(), []
    for lose in (lambda: world.silence("worker-1", Silence.LOST), lambda: world.disrupt("worker-0").look()) * 2:
        lose()
        assert len({env(world, replica)["MASTER_PORT"] for replica in world.pods}) == 1
        ports.append(env(world, "worker-0")["MASTER_PORT"])
        world.silence("worker-1", None).start()
    assert "23456" != ports[0] == ports[1] != ports[2] == ports[3] != "23456"
    assert world.pods["master-0"]["spec"]["containers"][0]["ports"][0]["containerPort"] == int(ports[3])


def test_a_port_that_the_template_spells_out_stays():
    world = gang(args=["--master_port=23456"]).silence("worker-1", Silence.LOST)
    assert (world.progress.attempt.number, env(world, "worker-0")["MASTER_PORT"]) == (2, "23456")


def test_an_elastic_job_is_fenced_when_it_next_restarts_whole():
    elastic = {"elasticPolicy": {"minReplicas": 1, "maxReplicas": 2, "rdzvId": "run", "rdzvPort": 29400}}
    world = World(job(Worker=role(replicas=2), spec=elastic)).start().silence("worker-1", Silence.LOST)
    assert (world.progress.attempt.number, env(world, "worker-1")["PET_RDZV_ID"]) == (1, "run")
    world.silence("worker-1", None).start().disrupt("worker-0").look()
    assert (world.progress.attempt.number, env(world, "worker-1")["PET_RDZV_ID"]) == (2, "run-1")


@pytest.mark.parametrize(
    ("manifest", "way_in"),
    [
        (job("TFJob", Worker=role(replicas=2)), ":2222"),
        (job("JAXJob", Worker=role(replicas=2)), '"6666"'),
        (job("MPIJob", version="v2beta1", Launcher=role(), Worker=role(replicas=2)), '"train-ssh"'),
        (volcano_job(task("master"), task("worker", replicas=2), plugins={"pytorch": []}), '"23456"'),
        (volcano_job(task("master"), task("worker", replicas=2), plugins={"mpi": []}), '"train-ssh"'),
    ],
)
def test_what_the_old_pods_know_opens_no_door_of_the_new(manifest, way_in):
    world = World(manifest).start().start()
    assert way_in in json.dumps(world.pods)
    world.silence("worker-1", Silence.LOST)
    assert world.progress.attempt.number == 2
    assert "worker-1" in world.pods
    assert way_in not in json.dumps(world.pods)


def test_a_job_that_pauses_between_crashes_keeps_no_room():
    world = World(job(Worker=role(replicas=2, restart="ExitCode"))).start().exit("worker-0", 139).wait(3)
    assert keeps_room(world.progress, world.now)
    world.start().exit("worker-0", 139).wait(3)
    assert not keeps_room(world.progress, world.now)
