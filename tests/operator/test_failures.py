from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drover.model.faults import Level
from drover.model.progress import Cause
from drover.operator import lifecycle
from drover.operator.snapshot import Snapshot
from tests.harness.jobs import job, role, task, volcano_job
from tests.operator.world import World, documented_outcomes

OUTCOMES = documented_outcomes(Path(__file__).parents[2] / "docs/failures.md")
HAPPENINGS = {
    "Exit code 1 to 127": lambda w: w.exit("worker-1", 3),
    "Exit code 128 or more": lambda w: w.exit("worker-1", 137),
    "Killed at its memory limit": lambda w: w.exit("worker-1", 137, "OOMKilled"),
    "Past the pod's own": lambda w: w.end_by_kubelet(
        "worker-1", "Evicted", 'EmptyDir volume "v" exceeds the limit "1Gi"'
    ),
    "The image does not exist": lambda w: w.hold("worker-1", "InvalidImageName"),
    "By the kubelet": lambda w: w.end_by_kubelet("worker-1", "Evicted", "The node was low on resource: memory."),
    "Through the API": lambda w: w.disrupt("worker-1", "EvictionByEvictionAPI"),
    "For [another job]": lambda w: w.disrupt("worker-1", "PreemptionByScheduler"),
    "The job has run for": lambda w: w.disrupt("worker-1", "TimeLimit"),
    "Someone deleted": lambda w: w.disrupt("worker-1"),
    "The node shut down": lambda w: w.disrupt("worker-1", "DeletionByPodGC"),
    "The kubelet would not": lambda w: w.end_by_kubelet("worker-1", "UnexpectedAdmissionError"),
    "One of its cards": lambda w: w.fault("worker-1", Level.FATAL),
    "A card has slowed": lambda w: w.relabel(subHealthyStrategy="graceExit").fault("worker-1", Level.DEGRADED),
}


def gang(restart="ExitCode", **policy):
    return job(Master=role(restart=restart), Worker=role(replicas=2, restart=restart), spec={"runPolicy": policy})


def test_the_documented_table_has_every_cause():
    assert {cause for cause, *_ in OUTCOMES} == set(Cause) - {
        Cause.POLICY,
        Cause.UNPLACED,
        Cause.STALLED,
    }  # See test_stalls.py.


@pytest.mark.parametrize(("cause", "what", "restart", "outcome"), OUTCOMES)
def test_each_cell_of_the_documented_table(cause, what, restart, outcome):
    world = World(gang(restart)).start()
    first = world.uids()
    [happen] = [action for opening, action in HAPPENINGS.items() if what.startswith(opening)]

    happen(world)
    progress = world.wait(4).progress

    assert (progress.first_failure.replica, progress.first_failure.cause) == ("worker-1", cause)
    if outcome == "Fails":
        assert (progress.state, progress.reason, progress.attempt.number) == ("Failed", cause, 1)
        assert progress.ended_at is not None
        assert world.uids() == {name: uid for name, uid in first.items() if (cause, name) != ("TimeLimit", "worker-1")}
        assert {"master-0", "worker-0"} <= world.stopped()
    else:
        assert (progress.state, progress.attempt.number) == ("Restarting", 2)
        assert progress.retries == {"Retries": 1, "Restarts": 0}[outcome]
        assert world.pods.keys() == first.keys()
        assert not set(world.uids().values()) & set(first.values())


@pytest.mark.parametrize("restart", ["ExitCode", "OnFailure"])
@pytest.mark.parametrize("limit", [0, 2])
def test_the_backoff_limit_bounds_the_runs_and_keeps_the_last_pods(restart, limit):
    world, runs = World(gang(restart, backoffLimit=limit)), 0
    while not world.progress.state.ended:
        runs += 1
        world.start().exit("worker-0", 139).wait(400)

    assert runs == limit + 1
    assert (world.progress.reason, world.progress.retries) == ("BackoffLimitExceeded", limit)
    assert len(world.pods) == 3


def test_a_job_with_no_retries_still_survives_preemption():
    world = World(gang(backoffLimit=0))
    for _ in range(5):
        world.start().disrupt("master-0", "PreemptionByScheduler").look()
    assert (world.start().progress.state, world.progress.attempt.number) == ("Running", 6)


def test_peers_that_crash_because_one_was_killed_do_not_decide():
    world = World(gang()).start()
    world.say("worker-1", "step 7", 100_000_000).say("master-0", "Connection reset by peer", 900_000_000)

    world.exit("master-0", 1).wait(1)  # Its exit is recorded and reported first.
    world.exit("worker-1", 137).wait(4)

    assert world.progress.state == "Restarting"
    assert (world.progress.first_failure.replica, world.progress.first_failure.last_lines) == ("worker-1", ["step 7"])


def test_a_culprit_that_came_and_went_between_two_reports_is_still_waited_for():
    world = World(gang("Never")).place().start("master-0").say("worker-0", "bad", 1000).say("master-0", "reset", 9000)
    world.exit("master-0", 1).wait(1).exit("worker-0", 42).wait(3)
    assert world.progress.first_failure.exit_code == 42


def test_an_earlier_exit_outweighs_an_earlier_silence():
    world = World(gang("Never")).start().say("master-0", "long ago", 0).wait(60)
    world.say("worker-0", "bad batch", 5).exit("worker-0", 3).wait(2).exit("master-0", 1).wait(2)
    assert (world.progress.first_failure.replica, world.progress.first_failure.exit_code) == ("worker-0", 3)


def test_a_pod_that_vanished_while_nobody_watched_is_taken_for_the_cause():
    world = World(gang("Never")).start()
    del world.pods["worker-0"]
    world.exit("master-0", 1).look()
    assert (world.progress.state, world.progress.first_failure.cause, world.progress.retries) == (
        "Restarting",
        "Deleted",
        0,
    )


def test_a_pod_that_exits_0_when_it_is_evicted_has_not_succeeded():
    world = World(gang("Never")).start()
    world.disrupt("master-0", "EvictionByEvictionAPI").exit("master-0", 0).wait(60)
    assert (world.progress.state, world.progress.attempt.number) == ("Restarting", 2)


def test_an_eviction_is_told_in_plain_words():
    world = World(gang("Never")).start().disrupt("worker-1", "EvictionByEvictionAPI")
    world.pods["worker-1"]["status"]["conditions"][0]["message"] = "Eviction API: evicting"
    assert "was evicted: kubectl drain, an autoscaler or" in world.wait(60).progress.failures[0].message


def test_a_refused_pod_that_never_started_is_replaced_alone_and_for_free():
    world = World(gang("Never", backoffLimit=0)).start("master-0", "worker-0").place("worker-1")
    before = world.uids()

    world.end_by_kubelet("worker-1", "UnexpectedAdmissionError", "no healthy devices present").look()

    assert {name for name, uid in world.uids().items() if uid != before[name]} == {"worker-1"}
    assert (world.start().progress.state, world.progress.attempt.number, world.progress.retries) == ("Running", 1, 0)


def test_new_pods_know_their_attempt_and_prefer_other_nodes():
    world = World(gang()).start().exit("worker-1", 137).wait(4)

    spec = world.pods["master-0"]["spec"]
    assert {"name": "DROVER_ATTEMPT", "value": "2"} in spec["containers"][0]["env"]
    [term] = spec["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"]
    assert term["preference"]["matchFields"] == [
        {"key": "metadata.name", "operator": "NotIn", "values": ["node-of-worker-1"]}
    ]


def test_pauses_double_and_a_steady_run_ends_them():
    world, pauses = World(job("JAXJob", Worker=role(restart="ExitCode"))), []
    for ran in (1, 1, 1, 1, 700, 1):
        world.start().wait(ran).exit("worker-0", 137).wait(3)
        until = world.progress.attempt.not_before
        pauses.append((until - world.now).total_seconds() if until else 0)
        world.wait(pauses[-1])
    assert pauses == [0, 2, 4, 8, 0, 2]
    assert [failure.attempt for failure in world.progress.failures] == [2, 3, 4, 5, 6]


def test_an_elastic_job_keeps_running_while_one_worker_is_replaced():
    world = World(
        job(Worker=role(replicas=3, restart="OnFailure"), spec={"elasticPolicy": {"minReplicas": 2, "maxReplicas": 3}})
    )
    before = world.start().uids()

    world.disrupt("worker-2").look().exit("worker-1", 1).wait(4).start("worker-1")

    assert {name for name, uid in world.uids().items() if uid != before[name]} == {"worker-2"}
    assert (world.progress.state, world.progress.attempt.number, world.progress.retries) == ("Running", 1, 1)


def test_restarts_in_place_are_each_counted_once():
    world = World(job(Master=role(restart="OnFailure"), spec={"backoffLimit": 2})).start()
    for spent in (1, 2):
        world.exit("master-0", 1).wait(30)
        assert (world.progress.retries, world.progress.reason) == (spent, "CrashLoop")
        assert world.start("master-0").progress.retries == spent
    assert world.exit("master-0", 1).look().progress.reason == "BackoffLimitExceeded"
    assert world.stopped() == {"master-0"}


@pytest.mark.parametrize(
    ("answer", "state"),
    [('failed to resolve reference "x": x: not found', "Failed"), ("dial tcp: i/o timeout", "Pending")],
)
def test_only_a_registry_that_says_no_fails_a_job(answer, state):
    world = World(gang()).hold("master-0", "ErrImagePull", answer).look()
    assert (world.progress.state, world.progress.reason) == ("Pending", "BadImage")
    assert world.wait(301).progress.state == state


def test_a_node_under_pressure_that_turns_a_pod_away_has_not_evicted_it():
    world = World(gang("Never")).place()
    world.end_by_kubelet("worker-0", "Evicted", "Pod was rejected: The node had condition: [DiskPressure]. ").look()
    assert (world.progress.state, world.progress.first_failure.cause) == ("Pending", "Refused")


@pytest.mark.parametrize(("rendezvous", "attempt"), [({}, 2), ({"rdzvBackend": "etcd", "rdzvHost": "etcd"}, 1)])
def test_an_elastic_job_restarts_whole_if_it_loses_the_worker_that_hosts_its_rendezvous(rendezvous, attempt):
    world = World(
        job(Worker=role(replicas=3), spec={"elasticPolicy": {"minReplicas": 1, "maxReplicas": 3, **rendezvous}})
    )
    world.start().disrupt("worker-0", "PreemptionByScheduler").look()
    assert (world.progress.attempt.number, world.progress.retries) == (attempt, 0)


@pytest.mark.parametrize("restart", ["Never", "OnFailure"])
@pytest.mark.parametrize("replicas", [1, 2])
def test_a_reboot_is_not_the_jobs_fault(restart, replicas):
    world = World(job(Worker=role(replicas=replicas, restart=restart), spec={"backoffLimit": 0})).start()
    progress = world.exit("worker-0", 255, "Unknown").wait(5).progress
    assert (progress.state.ended, progress.first_failure.cause, progress.retries) == (False, "NodeLost", 0)


@pytest.mark.parametrize("restart", ["Never", "OnFailure"])
@pytest.mark.parametrize("replicas", [1, 2])
@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("failed to create containerd task: failed to create shim task: context canceled", "Refused"),
        ('runc create failed: exec: "trian": executable file not found in $PATH: unknown', "Error"),
    ],
)
def test_a_start_that_is_cut_short_is_not_the_jobs_fault(restart, replicas, message, cause):
    world = World(job(Worker=role(replicas=replicas, restart=restart), spec={"backoffLimit": 0})).place()
    progress = world.exit("worker-0", 128, "StartError", message).wait(5).progress
    assert (progress.first_failure.cause, progress.state.ended) == (cause, cause == "Error")


def test_a_container_that_its_kubelet_cannot_find_is_not_the_jobs_fault():
    world = World(gang("Never", backoffLimit=0)).start()
    progress = world.exit("worker-0", 137, "ContainerStatusUnknown").wait(5).progress
    assert (progress.state, progress.first_failure.cause, progress.retries) == ("Restarting", "NodeLost", 0)


def test_old_pods_do_not_run_on_through_a_long_pause():
    world = World(gang("OnFailure"))
    for _ in range(4):
        world.wait(60).start().exit("worker-0", 1).wait(3)
    assert (world.progress.reason, world.stopped()) == ("BackOff", set())
    assert world.wait(5).stopped() == {"master-0", "worker-0", "worker-1"}


def test_a_restart_does_not_wait_for_ever_for_a_pod_on_a_lost_node():
    world = World(gang()).start()
    world.lost_nodes.add("node-of-worker-1")
    world.disrupt("worker-1", "DeletionByTaintManager").wait(10)
    assert world.progress.message.endswith("once these pods are gone: train-worker-1 on node-of-worker-1.")
    assert world.wait(10).start().progress.state == "Running"


def test_losing_every_replica_of_a_large_job_takes_work_in_proportion(monkeypatch):
    world = World(volcano_job(task("worker", replicas=200))).start()
    for name in world.pods:
        world.disrupt(name, "PreemptionByScheduler")
    looks, current = [], Snapshot.current
    monkeypatch.setattr(Snapshot, "current", lambda *args: looks.append(1) or current(*args))

    assert len(lifecycle.advance(world.snapshot()).attempt.replacing) == 200
    assert len(looks) < 20


_STEPS = st.lists(
    st.tuples(st.sampled_from(["start", "succeed", "crash", "kill", "evict", "vanish", "wait"]), st.integers(0, 2)),
    max_size=25,
)


@settings(max_examples=150)
@given(st.sampled_from(["Never", "ExitCode", "OnFailure"]), st.booleans(), _STEPS)
def test_whatever_happens_attempts_never_mix_and_an_end_is_final(restart, elastic, steps):
    spec = {"backoffLimit": 2} | ({"elasticPolicy": {"minReplicas": 1, "maxReplicas": 3}} if elastic else {})
    world, ended, own = World(job(Worker=role(replicas=3, restart=restart), spec=spec)), None, 0
    for step, number in steps:
        name = f"worker-{number}"
        status = world.pods.get(name, {}).get("status", {})
        running = "running" in status.get("containerStatuses", [{"state": {}}])[0]["state"]
        if step == "wait":
            world.wait(10**number)
        elif step == "start" and status.get("phase") in ("Pending", "Running") and not running:
            world.start(name)
        elif step == "vanish" and status:
            del world.pods[name]
        elif step == "evict" and status:
            world.disrupt(name, "EvictionByEvictionAPI")
        elif running and step in ("succeed", "crash", "kill"):
            world.exit(name, {"succeed": 0, "crash": 1, "kill": 137}[step])
            own += step != "succeed"
        world.look()

        assert len({pod["metadata"]["labels"]["drover.dev/attempt"] for pod in world.pods.values()}) <= 1
        assert world.progress.retries <= min(own, 2)
        assert world.progress.state != "Failed" or own
        assert ended in (None, world.progress)
        ended = world.progress if world.progress.state.ended else None

    if world.wait(1000).progress.state.ended:
        assert all(
            name in world.stopped() or p["status"]["phase"] in ("Succeeded", "Failed") for name, p in world.pods.items()
        )
    else:
        assert all(str(r) in world.pods or world.progress.attempt.is_done(r) for r in world.made.job.members())
