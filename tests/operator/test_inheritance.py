"""Jobs that Kubeflow's and Volcano's controllers began, and jobs that go back to them."""

import json
from datetime import UTC, datetime

import msgspec
import pytest

from drover.kinds import upstream as theirs
from drover.kinds.kind import Site
from drover.model.job import Replica
from drover.model.progress import Progress, State
from drover.objects.jobpods import JobPod
from drover.objects.jobs import PROGRESS_ANNOTATION, JobObject, as_annotation, read_progress, write_progress
from drover.objects.meta import Meta
from drover.operator.inheritance import History, caught_up, inherit, is_ours_to_write, marks
from tests.harness import upstream
from tests.harness.jobs import job, role, task, volcano_job
from tests.harness.kinds import Made
from tests.operator.world import World

NOW = datetime(2030, 1, 1, tzinfo=UTC)
LAUNCHER = Replica("Launcher", 0)


def stored(manifest):
    return manifest | {"metadata": manifest["metadata"] | {"namespace": "team", "uid": "0123abcd-uid"}}


def left_by(controller, manifest, **options):
    pods = [each for each in controller(stored(manifest), nodeName="node1", **options) if each["kind"] == "Pod"]
    for pod in pods:
        pod["metadata"] |= {"uid": f"uid-of-{pod['metadata']['name']}", "creationTimestamp": upstream.STARTED}
        main = {"name": pod["spec"]["containers"][0]["name"], "restartCount": 0, "state": {"running": {}}}
        pod["status"] = {"phase": "Running", "containerStatuses": [main]}
    return pods


def read(pods):
    return msgspec.convert(pods, list[JobPod])


def adopted(manifest, pods, status):
    """A World that has these pods in place of its own."""
    world = World(manifest)
    kind, made, past = world.made.kind, world.made.job, msgspec.convert(status, History)
    found, by_name = theirs.replicas(kind, made, read(pods)), {pod["metadata"]["name"]: pod for pod in pods}
    world.pods = {str(replica): by_name[pod.metadata.name] for replica, pod in found.items()}
    for replica in found:
        for field, added in marks(kind, made, replica, past.attempt).items():
            world.pods[str(replica)]["metadata"][field] |= added
    world.progress = inherit(made, kind.foreign_state(status)[0], past, found.values())
    return world.look()


def running_pytorch(restart="Never", change=lambda pods: None, **spec):
    manifest = job(Master=role(restart=restart), Worker=role(replicas=2, restart=restart), spec=spec)
    change(pods := left_by(upstream.of_pytorch, manifest))
    return adopted(manifest, pods, upstream.kubeflow_status(manifest, "Running"))


def test_an_adopted_job_keeps_its_pods_and_is_followed_to_its_end():
    world = running_pytorch().wait(3600)
    assert world.uids() == {name: f"uid-of-train-{name}" for name in ("master-0", "worker-0", "worker-1")}
    assert (world.progress.state, world.progress.incidents) == (State.RUNNING, 0)
    assert world.exit("master-0", 0).exit("worker-0", 0).exit("worker-1", 0).wait(60).progress.state is State.SUCCEEDED


def test_it_restarts_as_a_gang_when_a_pod_is_lost():
    world = running_pytorch().disrupt("worker-1", "EvictionByEvictionAPI").wait(60)
    assert world.progress.attempt.number == 2
    assert len(world.pods) == 3
    assert not any(uid.startswith("uid-of") for uid in world.uids().values())


def test_its_deadline_counts_from_its_first_start():
    assert running_pytorch(runPolicy={"activeDeadlineSeconds": 86400}).progress.reason == "DeadlineExceeded"


def test_earlier_crashes_are_counted_but_cause_nothing():
    def crash(pods):
        last = {"terminated": {"exitCode": 1}}
        pods[1]["status"]["containerStatuses"][0] |= {"restartCount": 2, "lastState": last}

    world = running_pytorch("OnFailure", crash, runPolicy={"backoffLimit": 5}).wait(60)
    assert (world.progress.state, world.progress.retries, world.progress.incidents) == (State.RUNNING, 2, 0)
    assert world.exit("worker-0", 1).wait(60).progress.retries == 3


def test_a_volcano_job_goes_on_counting_its_versions_and_retries():
    manifest = volcano_job(task("w", replicas=2), plugins={"svc": []})
    status = upstream.volcano_status("Running", version=4, retryCount=1, controlledResources={"plugin-svc": "svc"})
    world = adopted(manifest, left_by(upstream.of_volcano, manifest, version=4), status)
    made = world.made
    written = made.kind.status(msgspec.structs.replace(made.stored, status=status), made.job, world.progress, {}, NOW)
    assert written.items() >= {"version": 4, "retryCount": 1, "controlledResources": {"plugin-svc": "svc"}}.items()
    assert set(world.uids().values()) == {"uid-of-train-w-0", "uid-of-train-w-1"}


def test_a_pod_of_the_right_name_and_labels_but_another_owner_is_no_replica():
    made = Made(manifest := job(Master=role(), Worker=role()))
    master, worker = left_by(upstream.of_pytorch, manifest)
    master["metadata"]["ownerReferences"][0]["uid"] = "an-earlier-job"
    del worker["metadata"]["ownerReferences"]
    assert theirs.replicas(made.kind, made.job, read([master, worker])) == {}


@pytest.mark.parametrize(
    ("owner", "is_taken"),
    [({"apiVersion": "batch/v1", "name": "train-launcher"}, True), (None, True), ({"name": "other"}, False)],
)
def test_the_launcher_is_the_live_pod_of_its_batch_job(owner, is_taken):
    made = Made(job("MPIJob", version="v2beta1", Launcher=role(), Worker=role()))
    metadata = {"labels": {f"{upstream.TRAINING}/job-role": "launcher"}}
    metadata["ownerReferences"] = [owner | {"controller": True}] if owner else []
    pods = [{"metadata": metadata | {"name": phase}, "status": {"phase": phase}} for phase in ("Running", "Failed")]
    found = theirs.replicas(made.kind, made.job, read(pods))
    assert {replica: pod.metadata.name for replica, pod in found.items()} == ({LAUNCHER: "Running"} if is_taken else {})


def test_what_an_adopted_launcher_reads_stays_as_it_was_made():
    made = Made(job("MPIJob", Launcher=role(), Worker=role()))
    taken = JobPod(Meta(annotations=marks(made.kind, made.job, LAUNCHER, 1)["annotations"]))

    def left_alone(launcher):
        return {each.resource.kind for each in made.all_children if not is_ours_to_write(each, {LAUNCHER: launcher})}

    assert left_alone(taken) == {"ConfigMap", "Role"}
    assert left_alone(JobPod(Meta())) == set()


@pytest.mark.parametrize(("uid", "status", "attempt"), [("own", {}, 7), ("a-copy", {}, None), ("own", None, 1)])
def test_a_record_is_read_from_the_annotation_of_its_own_job(uid, status, attempt):
    progress = Progress.new()
    progress.attempt.number = 7
    notes = {PROGRESS_ANNOTATION: as_annotation(Meta(uid="own"), write_progress(progress)["drover"])}
    body = {"metadata": {"uid": uid, "annotations": notes}, "status": write_progress(Progress.new())}
    found = read_progress(
        msgspec.json.decode(json.dumps(body | ({"status": {}} if status == {} else {})), type=JobObject)
    )
    assert (found and found.attempt.number) == attempt


@pytest.mark.parametrize("text", ["{", "[]", '{"uid": "own"}', "[" * 100_000], ids=range(4))
def test_an_annotation_that_is_no_record_is_passed_over(text):
    assert read_progress(JobObject(Meta(uid="own", annotations={PROGRESS_ANNOTATION: text}))) is None


def test_a_job_that_another_controller_has_ended_meanwhile_does_not_run_again():
    world = running_pytorch()
    ended = JobObject(Meta(), status=upstream.kubeflow_status(world.manifest, "Running", "Succeeded"))
    world.progress, world.pods = caught_up(world.made.kind, ended, world.progress, NOW), {}
    assert (world.wait(60).progress.state, world.pods) == (State.SUCCEEDED, {})


@pytest.mark.parametrize(
    ("manifest", "controller"),
    [
        (job(Master=role(), Worker=role(replicas=2)), upstream.of_pytorch),
        (volcano_job(task("w", replicas=2), plugins={"svc": []}), upstream.of_volcano),
    ],
)
def test_drovers_pods_and_children_have_the_names_and_marks_of_upstreams(manifest, controller):
    made = Made(manifest)
    for expected in controller(stored(manifest)):
        kind, wanted = expected["kind"], expected["metadata"]
        own = (made.pods if kind == "Pod" else made.children(kind))[wanted["name"]].get("metadata", {})
        assert wanted["labels"].items() <= own.get("labels", {}).items()
        assert wanted["annotations"].items() <= own.get("annotations", {}).items()


@pytest.mark.parametrize(
    ("manifest", "state", "words"),
    [
        (job(Master=role()), State.RUNNING, ""),
        (job(Master=role()), State.SUSPENDED, ""),
        (job("MPIJob", Launcher=role(), Worker=role()), State.RUNNING, ""),
        (job("MPIJob", version="v2beta1", Launcher=role(), Worker=role()), State.RUNNING, "a second one"),
        (volcano_job(task("w")), State.RUNNING, ""),
        (volcano_job(task("w")), State.SUSPENDED, "would start it"),
        (volcano_job(task("w"), volumes=[{"mountPath": "/a", "volumeClaim": {}}]), State.RUNNING, "claims"),
        (job(Master=role(), annotations={"drover.dev/after": "first"}), State.PENDING, "started at once"),
    ],
)
def test_which_jobs_can_go_back(manifest, state, words):
    made = Made(manifest)
    why = theirs.why_not_returned(made.kind, made.job, msgspec.structs.replace(Progress.new(), state=state))
    assert words in why
    assert bool(why) == bool(words)


@pytest.mark.parametrize(("named", "given"), [("volcano", "drover"), ("default-scheduler", "default-scheduler")])
def test_pods_for_another_scheduler_get_drovers(named, given):
    made = Made(volcano_job(task("w"), schedulerName=named), Site(image="drover:test", rerouted=("volcano",)))
    assert made.pods["train-w-0"]["spec"]["schedulerName"] == given
