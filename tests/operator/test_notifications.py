"""Of what a job's owner is told, where that may go, and what is kept until it has gone."""

import json
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from drover.errors import Forbidden
from drover.model.notices import Notice
from drover.model.progress import Progress, State
from drover.objects import disruptions
from drover.objects.drains import WARNING_CONDITION
from drover.objects.meta import Meta
from drover.objects.notify import NOTIFY, NOTIFY_ON
from drover.operator.notify.letters import write_letter
from drover.operator.notify.occasions import news_of
from drover.operator.notify.outbox import MOST_NOTICES, audience_of, next_outbox
from drover.operator.notify.receivers import Allowed
from drover.sdk.timeline import timeline
from tests.harness.jobs import job, role
from tests.operator.world import World

NOW = datetime(2030, 1, 1, tzinfo=UTC)
ALLOWED = Allowed.read(
    ["https://hooks.example/team/", "https://*.chat.example", "http://plain.example:8080", "nonsense"],
    ["private=vision,speech"],
)
NAMED = {"team": "https://hooks.example/secret\n", "private": "https://hooks.example/other", "broken": "hooks.example"}


class Told(World):
    """Keeps the news of each step."""

    def __init__(self, manifest):
        self.news = []
        super().__init__(manifest)

    def snapshot(self):
        self._before = self.progress
        return super().snapshot()

    def _apply(self):
        self.news += [(str(each.occasion), str(each.reason)) for each in news_of(self._before, self.progress)]
        super()._apply()


def running(**run_policy):
    return Told(job(spec={"runPolicy": run_policy}, Worker=role(replicas=2, restart="OnFailure"))).start()


def test_a_job_that_goes_well_tells_of_its_start_and_its_end_once():
    world = running().wait(600).exit("worker-0", 0).exit("worker-1", 0).wait(600)
    assert [occasion for occasion, _ in world.news] == ["start", "end"]


def test_retries_are_no_new_starts_and_the_last_failure_has_its_reason():
    world = running(backoffLimit=1).exit("worker-1", 3).wait(60).start().exit("worker-1", 3).wait(60)
    assert world.news == [("start", ""), ("restart", "Error"), ("failure", "BackoffLimitExceeded")]


@pytest.mark.parametrize(("why", "cause"), [(disruptions.PREEMPTED, "Preempted"), (disruptions.DRAINED, "Evicted")])
def test_a_job_that_is_taken_away_tells_of_that_and_of_running_again(why, cause):
    world = running().disrupt("worker-1", why).wait(60).start()
    assert world.news == [("start", ""), ("preemption", cause), ("start", "")]


def test_a_drain_warning_is_told_once_and_again_if_its_time_changes():
    world = running()
    for time in ("18:00", "18:00", "19:00"):
        warning = {"type": WARNING_CONDITION, "status": "True", "message": f"It will be moved at {time}."}
        world.pods["worker-1"]["status"]["conditions"][1:] = [warning]
        assert world.wait(60).progress.message.endswith(warning["message"])
    assert world.news[1:] == [("drain", "Maintenance")] * 2


def test_a_stall_is_told_once():
    stalled = replace(before := running().progress, state=State.STALLED, reason="Stalled")
    assert [each.occasion for each in (*news_of(before, stalled), *news_of(stalled, stalled))] == ["stall"]


def test_the_timeline_shows_a_suspension():
    world = running()
    for suspend in (True, False):
        world.wait(60).manifest["spec"]["runPolicy"]["suspend"] = suspend
        world.edit(world.manifest)
    moments = timeline(Meta(), world.wait(60).progress, [])
    assert [(each.what, each.at.minute) for each in moments] == [("Suspended", 1), ("Resumed", 2)]


@pytest.mark.parametrize(
    "address",
    [
        "https://hooks.example/team",
        "HTTPS://Hooks.Example:443/team/a/b?token=x%20y",
        "https://eu.chat.example/any",
        "http://plain.example:8080",
    ],
)
def test_an_allowed_address_is_served_under_a_label_that_keeps_its_secret(address):
    receiver = ALLOWED.receiver(address, "team", {})
    assert receiver.label.partition("#")[0] == receiver.url.host


@pytest.mark.parametrize(
    "address",
    [
        "https://hooks.example/teammate",
        "https://hooks.example/?/team/",
        "http://hooks.example/team/a",
        "https://hooks.example:444/team/a",
        "https://hooks.example.other.example/team/a",
        "https://hooks.example@other.example/team/a",
        "https://hooks.example\\@other.example/team/a",
        "https://other.example#.chat.example",
        "https://hooks.example/team/../a",
        "https://hooks.example/team/..;/a",
        "https://hooks.example/team/%2e%2e/a",
        "https://hooks.example:99999/team/a",
        "https://chat.example/a",
        "https://groupchat.example/a",
        "https://[/a",
    ],
)
def test_any_other_address_is_refused_without_being_repeated(address):
    with pytest.raises(Forbidden) as refusal:
        ALLOWED.receiver(address, "team", {})
    assert "/a" not in str(refusal.value).replace("/all", "")


def audience(of_job=(), of_namespace=(), namespace="team"):
    own = Meta(namespace=namespace, annotations=dict(of_job))
    return audience_of(own, Meta(annotations=dict(of_namespace)), ALLOWED, NAMED)


def test_the_namespace_speaks_where_the_job_is_silent():
    usual = {NOTIFY: "team", NOTIFY_ON: "Failure, stall"}
    assert (list(audience({}, usual).receivers), audience({}, usual).occasions) == (["team"], {"failure", "stall"})
    assert audience({NOTIFY_ON: "end"}, usual).occasions == {"end"}
    assert list(audience({NOTIFY: "private"}, usual, "vision").receivers) == ["private"]
    assert not audience({NOTIFY: "none"}, usual).receivers


@pytest.mark.parametrize(
    ("of_job", "of_namespace", "said"),
    [
        ({NOTIFY: "private"}, {}, "this namespace has no receiver of that name. It has broken, team."),
        ({NOTIFY: "broken"}, {}, "is not an address"),
        ({NOTIFY: "https://other.example/x"}, {}, "An address at https://other.example is not notified"),
        ({}, {NOTIFY: "team", NOTIFY_ON: "fialure"}, "Did you mean failure?"),
        ({}, {NOTIFY: "a,b,c,d,e"}, "the limit is 4"),
    ],
)
def test_a_refusal_says_why(of_job, of_namespace, said):
    found = audience(of_job, of_namespace)
    assert not found.receivers
    assert said in found.refused[0]


def test_a_notice_stays_until_each_receiver_has_had_it_and_the_outbox_is_bounded():
    both = audience({NOTIFY: "team,private"}, namespace="vision")
    before, after = Progress.new(), running().progress
    assert next_outbox(before, after, audience(), (), {}, NOW) is None

    def step(progress, done=(), **faults):
        return replace(progress, outbox=next_outbox(progress, progress, both, done, faults, NOW))

    told = replace(after, outbox=next_outbox(before, after, both, (), {}, NOW))
    assert step(told) == told
    half = step(told, {(1, "team")}, private="It is down.")
    assert ([each.to for each in half.outbox.notices], half.outbox.troubles) == ([("private",)], ["It is down."])
    whole = step(half, {(1, "private")}, private="").outbox
    assert (whole.count, whole.notices, whole.troubles) == (1, (), [])

    for _ in range(20):
        before = replace(before, outbox=next_outbox(before, after, both, (), {}, NOW))
    assert [each.number for each in before.outbox.notices] == list(range(21 - MOST_NOTICES, 21))


def test_a_users_text_makes_no_markup_and_no_mention():
    said = "<!channel> <@U1> <https://x.example|click> @everyone [a](https://x.example) *loud* &\nforged line"
    notice = Notice(
        number=2, occasion="failure", at=NOW, state="Failed", attempt=1, reason="Error", message=said, to=()
    )
    letter = json.loads(write_letter("PyTorchJob", Meta(name="train", namespace="team", uid="u"), notice))
    assert letter["text"].startswith("PyTorchJob team/train has failed (Error). &lt;!channel&gt;")
    assert not [mark for mark in ("<", ">", "@everyone", "](", "\n") if mark in letter["text"]]
    assert (letter["mrkdwn"], letter["blocks"][0]["text"]["type"]) == (False, "plain_text")
    assert (letter["drover"]["id"], letter["drover"]["message"]) == ("u/2", said)
