import pytest

from tests.harness.jobs import task, volcano_job
from tests.operator.world import World


def two_tasks(*policies, restart="Never", **spec):
    tasks = (
        task("ps", replicas=2, restart=restart),
        task("worker", replicas=4, restart=restart, partitionPolicy={"partitionSize": 2}),
    )
    return World(volcano_job(*tasks, policies=list(policies), **spec)).start()


@pytest.mark.parametrize(
    ("action", "again"),
    [
        ("RestartJob", {"ps-0", "ps-1", "worker-0", "worker-1", "worker-2", "worker-3"}),
        ("RestartTask", {"worker-0", "worker-1", "worker-2", "worker-3"}),
        ("RestartPartition", {"worker-2", "worker-3"}),
        ("RestartPod", {"worker-3"}),
    ],
)
def test_who_restarts(action, again):
    world = two_tasks({"event": "PodFailed", "action": action})
    before = world.uids()
    world.exit("worker-2", 0).look().exit("worker-3", 1).wait(4)
    assert (world.renewed(before), world.progress.retries) == (again, 1)


@pytest.mark.parametrize(
    ("action", "state", "reason"),
    [("AbortJob", "Failed", "Aborted"), ("TerminateJob", "Failed", "Terminated"), ("CompleteJob", "Succeeded", "")],
)
def test_actions_that_end_the_job(action, state, reason):
    world = two_tasks({"exitCode": 42, "action": action})
    assert world.exit("worker-0", 41).wait(5).progress.state == "Running"
    assert (world.exit("worker-1", 42).wait(5).progress.state, world.progress.reason) == (state, reason)


def test_the_restart_that_reaches_max_retry_fails_the_job_and_evictions_do_not_count():
    world = two_tasks({"event": "*", "action": "RestartJob"}, maxRetry=2)
    for _ in range(3):
        world.disrupt("ps-0").look().start()
    assert world.exit("ps-0", 1).wait(60).start().progress.state == "Running"
    assert world.exit("ps-0", 1).wait(60).progress.state == "Failed"


@pytest.mark.parametrize(("spec", "state"), [({}, "Failed"), ({"minAvailable": 5}, "Succeeded")])
def test_with_no_policy_a_failure_ends_nothing_until_all_have_ended(spec, state):
    world = two_tasks(**spec).exit("worker-0", 7).wait(60)
    for name in ("ps-0", "ps-1", "worker-1", "worker-2", "worker-3"):
        assert world.progress.state == "Running"
        world.exit(name, 0).look()
    assert (world.progress.state, world.progress.first_failure.exit_code) == (state, 7)


def test_min_success():
    world = two_tasks(minSuccess=2).exit("ps-0", 0).wait(60)
    assert world.progress.state == "Running"
    assert world.exit("worker-3", 0).wait(60).progress.state == "Succeeded"


@pytest.mark.parametrize(("action", "state"), [("CompleteJob", "Succeeded"), ("TerminateJob", "Failed")])
def test_a_tasks_completion(action, state):
    leader = task("leader", replicas=2, policies=[{"event": "TaskCompleted", "action": action}])
    world = World(volcano_job(leader, task("helper"))).start().exit("leader-0", 0).wait(60)
    assert world.progress.state == "Running"
    assert (world.exit("leader-1", 0).wait(60).progress.state, world.stopped()) == (state, {"helper-0"})


def test_task_failed_comes_after_max_retry_restarts_in_place():
    world = two_tasks({"event": "TaskFailed", "action": "AbortJob"}, restart="OnFailure")
    for _ in range(3):
        world.exit("worker-0", 1).wait(5).start("worker-0")
    assert (world.progress.state, world.progress.retries) == ("Running", 0)
    assert world.exit("worker-0", 1).wait(5).progress.reason == "Aborted"


@pytest.mark.parametrize(("comes_back", "state"), [(True, "Running"), (False, "Failed")])
def test_a_timeout_lapses_if_the_pod_runs_again(comes_back, state):
    world = two_tasks({"event": "PodEvicted", "action": "AbortJob", "timeout": "1m"}).disrupt("ps-0").wait(59)
    assert not world.progress.state.ended
    if comes_back:
        world.start()
    assert world.wait(2).progress.state == state


def test_a_pod_that_stays_pending():
    world = World(volcano_job(task("a"), policies=[{"event": "PodPending", "action": "AbortJob", "timeout": "10s"}]))
    assert world.wait(9).progress.state == "Pending"
    assert world.wait(1).progress.message == "a-0 was not running after 10 s."


@pytest.mark.parametrize(("iteration", "after_one"), [("any", True), ("all", False)])
def test_depends_on(iteration, after_one):
    last = task("last", dependsOn={"name": ["a", "b"], "iteration": iteration})
    world = World(volcano_job(task("a"), task("b"), last))
    assert set(world.pods) == {"a-0", "b-0"}
    assert world.made.children("PodGroup").popitem()[1]["spec"]["minMember"] == 2
    assert ("last-0" in world.start("a-0").pods) == after_one
    assert "last-0" in world.start("b-0").pods


def test_a_job_does_not_wait_for_a_task_whose_prerequisite_has_failed():
    world = World(volcano_job(task("a"), task("b", dependsOn={"name": ["a"]}), task("c", dependsOn={"name": ["b"]})))
    world.place().exit("a-0", 1).wait(5)
    assert (world.progress.state, set(world.pods)) == ("Failed", {"a-0"})


def test_a_framework_plugin_makes_a_lost_pod_restart_the_gang():
    for plugins, again in (({}, {"worker-0"}), ({"pytorch": []}, {"master-0", "worker-0"})):
        world = World(volcano_job(task("master"), task("worker"), plugins=plugins)).start()
        before = world.uids()
        assert world.disrupt("worker-0").look().renewed(before) == again


@pytest.mark.parametrize("plugin", ["pytorch", "mpi"])
def test_a_framework_does_not_go_on_without_its_master(plugin):
    world = World(volcano_job(task("master"), task("worker"), plugins={plugin: []})).place().start("master-0")
    assert (world.exit("master-0", 1).wait(5).progress.state, world.stopped()) == ("Failed", {"worker-0"})
