"""A job's terms reach its PodGroup and its pods, wherever it states them."""

import pytest

from drover.kinds import addons
from drover.kinds.kind import Site
from drover.objects.schema import InvalidField
from drover.objects.terms import (
    COOLDOWN,
    DELAY_TOLERANCE,
    PREEMPTABLE,
    SUBMITTER_ANNOTATION,
    TIME_LIMIT,
    check_terms,
)
from drover.objects.terms import QUEUE_ANNOTATION as QUEUE
from tests.harness.jobs import job, role, task, volcano_job
from tests.harness.kinds import Made
from tests.operator.world import World


def marked(annotations=None, labels=None, **fields):
    written = role(**fields)
    written["template"]["metadata"] = {"annotations": annotations or {}, "labels": labels or {}}
    return written


def terms_of(manifest):
    """As the scheduler reads them, which must be the same from the PodGroup and from every pod."""
    made = Made(manifest)
    (group,) = made.children("PodGroup").values()
    (terms,) = {
        check_terms(each.get("metadata", {}).get("annotations", {}), {}) for each in (group, *made.pods.values())
    }
    assert group["spec"].get("queue", "") == terms.queue
    return terms


def policy(**fields):
    return {"runPolicy": {"schedulingPolicy": fields}}


def test_every_term_is_passed_on():
    stated = {QUEUE: " a ", SUBMITTER_ANNOTATION: "u", PREEMPTABLE: "True", DELAY_TOLERANCE: "true"}
    manifest = job(annotations=stated | {TIME_LIMIT: "1.5h", COOLDOWN: "600s"}, Master=role(), Worker=role())
    assert terms_of(manifest) == check_terms(manifest["metadata"]["annotations"], {})
    assert (terms_of(manifest).queue, terms_of(manifest).time_limit) == ("a", 5400)
    addons.refuse_unknown(Made(manifest).job)


@pytest.mark.parametrize(
    ("manifest", "queue"),
    [
        (job(Master=role()), ""),
        (job(spec=policy(queue="a"), annotations={QUEUE: "b"}, Master=marked({QUEUE: "c"})), "a"),
        (job(spec=policy(queue="default"), annotations={QUEUE: "b"}, Master=marked({QUEUE: "c"})), "b"),
        (job(Master=role(), Worker=marked({QUEUE: "c"})), "c"),
        (job(annotations={QUEUE: "default"}, Master=role()), "default"),
        (volcano_job(task("main"), queue="default"), ""),
        (volcano_job(task("main"), queue="a"), "a"),
    ],
)
def test_which_queue(manifest, queue):
    assert terms_of(manifest).queue == queue


@pytest.mark.parametrize(
    ("own", "master", "worker", "preemptable"),
    [
        (None, None, None, None),
        (None, None, "true", True),
        (None, "true", "false", False),
        ("true", "false", None, True),
    ],
)
def test_one_protected_role_protects_a_job_that_does_not_say(own, master, worker, preemptable):
    def said(value):
        return {PREEMPTABLE: value} if value else {}

    manifest = job(annotations=said(own), Master=marked(said(master)), Worker=marked(labels=said(worker)))
    assert terms_of(manifest).preemptable is preemptable


@pytest.mark.parametrize(
    ("limit", "deadline", "seconds"),
    [("", 90, 90), ("1m", 90, 60), ("2m", 90, 90), ("", 2**31 - 1, None), ("1ms", None, 1)],
)
def test_a_deadline_is_a_declared_limit(limit, deadline, seconds):
    manifest = job(annotations={TIME_LIMIT: limit}, spec={"activeDeadlineSeconds": deadline}, Master=role())
    assert terms_of(manifest).time_limit == seconds


@pytest.mark.parametrize(
    "manifest",
    [
        job(spec=policy(priorityClass="high"), Master=role(), Worker=role()),
        job(Master=role(), Worker=role(pod={"priorityClassName": "high"})),
    ],
)
def test_a_priority_is_the_whole_gangs(manifest):
    made = Made(manifest)
    assert made.children("PodGroup")["train"]["spec"]["priorityClassName"] == "high"
    assert "priorityClassName" not in made.pods["train-master-0"]["spec"]


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        (job(annotations={TIME_LIMIT: "soon"}, Master=role()), f"^metadata.annotations.{TIME_LIMIT} is 'soon'"),
        (
            job(Master=marked(labels={PREEMPTABLE: "maybe"})),
            "Master.template.metadata.labels.volcano.sh/preemptable is",
        ),
        (job(annotations={"drover.dev/timelimit": "1h"}, Master=role()), f"Did you mean {TIME_LIMIT}"),
    ],
)
def test_a_bad_term_is_named(manifest, words):
    with pytest.raises(InvalidField, match=words):
        Made(manifest)


@pytest.mark.parametrize(("keep", "name"), [(False, "drover.dev/card-memory"), (True, "nvidia.com/gpumem")])
def test_demands_are_rewritten_only_for_drovers_agent(keep, name):
    manifest = job(Master=role(resources={"limits": {"nvidia.com/gpu": 1, "nvidia.com/gpumem": 3000}}))
    (pod,) = Made(manifest, Site(image="drover:test", keep_demands=keep)).pods.values()
    assert int(pod["spec"]["containers"][0]["resources"]["limits"][name]) == 3000


def test_a_preempted_job_says_who_took_its_place_and_keeps_its_own_in_line():
    world = World(job(spec={"backoffLimit": 0}, Master=role(), Worker=role())).start()
    world.disrupt("worker-0", "PreemptionByScheduler")
    world.pods["worker-0"]["status"]["conditions"][0]["message"] = "Preempted by urgent."
    progress = world.wait(4).progress
    assert (progress.state, progress.retries) == ("Restarting", 0)
    assert "was preempted by urgent." in progress.message
    assert "PodGroup" in {child.resource.kind for child in world.changes.ensure}


def test_a_time_limit_ends_a_job_whatever_its_rules_and_whichever_pod_went_first():
    rules = [{"event": "PodEvicted", "action": "RestartJob"}]
    world = World(volcano_job(task("main", replicas=2), policies=rules)).start()
    world.disrupt("main-0").disrupt("main-1", "TimeLimit")
    progress = world.wait(4).progress
    assert (progress.state, progress.reason) == ("Failed", "TimeLimit")
