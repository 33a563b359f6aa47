"""What a card's fault does to a job, by its level and by the job's labels."""

from datetime import timedelta

import pytest

from drover.model.faults import Level, Scope
from drover.model.progress import Progress
from drover.operator.announce import announcements
from tests.harness.ascend_jobs import NPU, ascend_job, npu_role
from tests.harness.jobs import job, role, task, volcano_job
from tests.operator.world import World


def on_gpus(**labels):
    return World(job(Master=role(gpus=1), Worker=role(gpus=1))).relabel(**labels).start().wait(5)


def on_npus(*, spec=None, annotations=None, **labels):
    manifest = ascend_job(Master=npu_role(), Worker=npu_role(), spec=spec, annotations=annotations)
    return World(manifest).relabel(**labels).start().wait(5)


@pytest.mark.parametrize(
    ("level", "moves"),
    [(Level.NOTICE, False), (Level.DEGRADED, False), (Level.RESTART, True), (Level.DRAIN, False), (Level.FATAL, True)],
)
def test_the_level_decides(level, moves):
    world = on_gpus()
    before = world.uids()
    progress = world.fault("worker-0", level).look().progress
    assert world.renewed(before) == (set(before) if moves else set())
    assert progress.retries == 0
    if moves:
        said = "worker-0 on node-of-worker-0 met fault Xid79 of card 0 (card-of-worker-0): It has fallen off the bus."
        assert progress.first_failure.message == said


def test_a_fault_that_leaves_the_card_in_service_restarts_a_job_once():
    world = on_gpus().fault("worker-0", Level.RESTART).look().start().wait(60)
    assert (world.progress.state, world.progress.attempt.number) == ("Running", 2)


def test_a_fault_that_came_and_went_unseen_restarts_only_those_who_were_there():
    world = on_gpus()
    world.fault("worker-0", Level.FATAL, since=world.now - timedelta(hours=1), ended=world.now).look()
    assert world.progress.attempt.number == 1
    world.fault("worker-0", Level.FATAL, ended=world.now).look()
    assert world.progress.attempt.number == 2


def test_a_cards_network_matters_only_to_a_job_of_several_pods():
    alone = World(job(Master=role(gpus=1))).start().wait(5)
    for world, attempt in ((alone, 1), (on_gpus(), 2)):
        assert world.fault("master-0", Level.FATAL, scope=Scope.NETWORK).look().progress.attempt.number == attempt


def test_a_crash_that_is_reported_before_its_cards_fault_is_not_the_jobs_own():
    world = World(job(Master=role(gpus=1))).start().wait(5).exit("master-0", 1).wait(2)
    progress = world.fault("master-0", Level.FATAL, scope=Scope.NODE).look().progress
    assert (progress.state, progress.retries, progress.first_failure.cause) == ("Restarting", 0, "CardFault")
    assert "met fault Xid79 of its node" in progress.message


@pytest.mark.parametrize("labels", [{}, {"fault_scheduling": "off"}, {"fault_scheduling": "yes"}])
def test_an_ascend_job_stays_unless_it_asks_and_says_how_to(labels):
    world = on_npus(**labels).fault("worker-0", Level.FATAL).look()
    assert (world.progress.state, world.progress.reason, world.progress.attempt.number) == ("Running", "CardFault", 1)
    assert "label it fault-scheduling=grace" in world.progress.message
    assert world.relabel(fault_scheduling="grace").look().progress.attempt.number == 2


def test_a_job_that_stayed_says_no_more_once_the_fault_has_ended():
    world = on_npus()
    assert world.fault("worker-0", Level.FATAL, ended=world.now).look().progress.reason == ""


@pytest.mark.parametrize(("reason", "state"), [("CardTaken", "Restarting"), ("OverCardShare", "Failed")])
def test_a_pod_that_its_agent_deletes_is_blamed_only_for_its_own_doing(reason, state):
    assert on_gpus().disrupt("worker-0", reason).look().progress.state == state


def test_a_job_that_stayed_and_crashed_names_the_card():
    progress = on_npus().fault("worker-0", Level.FATAL).exit("worker-0", 1).wait(4).progress
    assert progress.state == "Failed"
    assert "met fault Xid79 of card 0 (card-of-worker-0), and exited with code 1" in progress.message


@pytest.mark.parametrize(
    ("labels", "level", "seconds"),
    [
        ({"fault_scheduling": "force"}, Level.FATAL, 0),
        ({"fault_scheduling": "grace"}, Level.FATAL, 900),
        ({"fault_scheduling": "grace", "subHealthyStrategy": "forceExit"}, Level.DEGRADED, 0),
        ({"fault_scheduling": "force", "subHealthyStrategy": "graceExit"}, Level.DEGRADED, 900),
    ],
)
def test_how_long_a_pod_that_will_not_end_holds_the_job_up(labels, level, seconds):
    world = on_npus(**labels)
    before = world.uids()
    world.lost_nodes.add("node-of-worker-0")
    world.fault("worker-0", level)
    if seconds:
        assert world.wait(seconds - 1).uids() == {"worker-0": before["worker-0"]}
    assert world.wait(1).renewed(before) == set(before)
    sound = world.pods["worker-0"]["metadata"]["annotations"].get("drover.dev/sound-cards")
    assert sound == ("true" if level is Level.DEGRADED else None)


def test_a_job_that_asks_to_be_moved_does_not_wait_out_a_silent_node():
    manifest = ascend_job(Master=npu_role(), labels={"fault-scheduling": "grace"})
    tolerations = World(manifest).pods["master-0"]["spec"]["tolerations"]
    assert [each["tolerationSeconds"] for each in tolerations] == [0, 0]


@pytest.mark.parametrize(("annotations", "attempt"), [({}, 2), ({"huawei.com/recover_policy_path": "pod"}, 1)])
def test_pod_rescheduling_replaces_one_pod_and_then_all_if_that_finds_no_room(annotations, attempt):
    world = on_npus(fault_scheduling="grace", pod_rescheduling="on", annotations=annotations)
    before = world.uids()
    assert world.fault("worker-0", Level.FATAL).wait(59).renewed(before) == {"worker-0"}
    progress = world.wait(600).progress
    assert (progress.attempt.number, progress.retries) == (attempt, 0)


@pytest.mark.parametrize(("times", "backoff_limit", "runs"), [("0", None, 1), ("2", None, 3), ("2", 0, 3), ("5", 1, 2)])
def test_fault_retry_times_retries_the_programs_own_failures(times, backoff_limit, runs):
    world = on_npus(fault_retry_times=times, spec={"runPolicy": {"backoffLimit": backoff_limit}})
    while not world.progress.state.ended:
        world.start().exit("worker-0", 1).wait(30)
    assert (world.progress.state, world.progress.attempt.number) == ("Failed", runs)


def test_a_volcano_job_for_mindcluster_restarts_as_a_whole():
    workers = task("worker", replicas=2)
    workers["template"]["spec"]["containers"][0]["resources"] = {"limits": {NPU: 8}}
    manifest = volcano_job(workers, policies=[{"event": "PodFailed", "action": "Ignore"}])
    labels = {"ring-controller.atlas": "ascend-910b", "fault-scheduling": "force", "fault-retry-times": "3"}
    world = World(manifest).relabel(**labels).start().wait(5).fault("worker-1", Level.FATAL).look()
    assert (world.progress.attempt.number, world.progress.retries) == (2, 0)
    world.facts.clear()
    while not world.progress.state.ended:
        world.start().exit("worker-0", 1).wait(30)
    assert (world.progress.attempt.number, world.progress.retries) == (5, 3)


def test_peers_that_have_read_the_rank_table_restart_with_a_pod_that_never_started():
    table = {"configMap": {"name": "rings-config-train"}}
    world = World(ascend_job(Master=npu_role(table=table), Worker=npu_role(table=table))).place().start("master-0")
    assert world.disrupt("worker-0").look().progress.attempt.number == 2


def test_settings_that_need_huaweis_libraries_are_reported():
    world = on_npus(annotations={"recover-strategy": "retry,recover"}, subHealthyStrategy="hotSwitch")
    assert world.progress.message.endswith("Not acted on: recover-strategy, subHealthyStrategy.")
    events = announcements("AscendJob", world.made.job, Progress.new(), world.progress)
    said = [event.message for event in events if event.reason == "NotActedOn"]
    assert [message.split()[0] for message in said] == ["recover-strategy", "subHealthyStrategy"]
    assert all("Huawei's libraries" in message for message in said)
