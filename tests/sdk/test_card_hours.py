import csv
import io
from datetime import UTC, date, datetime, timedelta, timezone

import msgspec
import pytest

from drover.errors import InvalidInput
from drover.model.usage import DAY, Figures, Line, Sheet, day_of
from drover.objects.nodecards import Inventory
from drover.objects.usage import Tenant, UsageObject, write_usage
from drover.sdk.card_hours import ask, summarise
from drover.sdk.card_hours_csv import to_csv
from drover.sdk.nodes import describe_card
from drover.sdk.periods import read_period, read_stretch
from tests.harness import crowd

TODAY = date(2026, 3, 31)  # A Tuesday.
HOUR = 3_600_000


@pytest.mark.parametrize(
    ("texts", "first", "last"),
    [
        ("2026-03-05|2026/3/5|20260305|5.3.2026|5 March 2026|Mar 5th, 2026|5-mar| 5  MAR ", "2026-03-05", None),
        ("13/3/2026|3/13/2026|2026-03-13T10:00:00Z|2026-03-14 01:00+09:00", "2026-03-13", None),
        ("today|now|tuesday|0d", "2026-03-31", None),
        ("yesterday|Mon|1 day ago", "2026-03-30", None),
        ("14d|2w|2 weeks ago", "2026-03-17", None),
        ("1mo|1 month ago", "2026-02-28", None),
        ("1 april|Apr 1", "2025-04-01", None),
        ("2026-02|2/2026|feb|February 2026|last month|last-month", "2026-02-01", "2026-02-28"),
        ("sept", "2025-09-01", "2025-09-30"),
        ("last week|2026-W13", "2026-03-23", "2026-03-29"),
        ("last quarter|2025-Q4|q4 2025", "2025-10-01", "2025-12-31"),
        ("this year|2026", "2026-01-01", "2026-12-31"),
    ],
)
def test_dates_as_people_write_them(texts, first, last):
    for text in texts.split("|"):
        assert tuple(map(str, read_stretch(text, TODAY, "since"))) == (first, last or first), text


@pytest.mark.parametrize(
    "text",
    [
        "",
        "soon",
        "7",
        "-7d",
        "5m",
        "2026-13",
        "2026-02-30",
        "1/2/26",
        "9999y",
        "0000",
        "2026-W60",
        "ma",
        "²",
        "9" * 9999,
    ],
    ids=lambda text: text[:12],
)
def test_what_is_no_date_is_refused(text):
    with pytest.raises(InvalidInput, match=r"Since is .* not a date"):
        read_stretch(text, TODAY, "since")


@pytest.mark.parametrize(("text", "rule"), [("tomorrow", "that Drover can read"), ("3026-01-31", "from 2000 to 2999")])
def test_a_refused_date_is_told_the_rule_that_it_broke(text, rule):
    with pytest.raises(InvalidInput, match=rule):
        read_stretch(text, TODAY, "until")


def test_a_period_is_whole_days_in_order_and_never_a_guess():
    assert read_period(None, "feb", TODAY, 30) == (date(2026, 1, 30), date(2026, 2, 28))
    late = datetime(2026, 3, 1, 1, tzinfo=timezone(timedelta(hours=9)))
    assert read_period(late, TODAY, TODAY, 30) == (date(2026, 2, 28), TODAY)
    with pytest.raises(InvalidInput, match="after it ends"):
        read_period("march", "feb", TODAY, 30)
    with pytest.raises(InvalidInput, match="could be 2026-04-03 or 2026-03-04"):
        read_period("3/4/2026", None, TODAY, 30)


def stored(namespace, when, rows, *, uid="1", archive=None, through=DAY):
    body = write_usage(
        Tenant(namespace, namespace + uid), Sheet(day_of(when), day_of(when) * DAY + through, rows), archive
    )
    return msgspec.json.decode(msgspec.json.encode(body), type=UsageObject)


def report(objects, by, namespace=None, **only):
    return summarise(objects, namespace, ask(None, None, by, only.get("user"), only.get("queue")))


def test_rows_are_summed_and_what_was_not_measured_lowers_no_percentage():
    ada, unstamped = Line("ada", "q", "t4"), Line("", "r", "a100")
    days = [
        stored("a", date(2025, 12, 28), {ada: Figures(HOUR)}),
        stored("a", date(2025, 12, 29), {ada: Figures(8 * HOUR, 2 * HOUR, HOUR, HOUR // 2, 1, 90, 90)}),
        stored(
            "b",
            date(2026, 1, 4),
            {ada: Figures(HOUR, starts=2, waited=30, longest_wait=20), unstamped: Figures(20 * HOUR)},
        ),
    ]
    found = report(days, ["User, week"])
    assert [msgspec.structs.astuple(row) for row in found.rows] == [
        ({"user": "ada", "week": "2025-W52"}, 1, 0, 0, 1, None, 0, None, None),
        ({"user": "namespace/b", "week": "2026-W01"}, 20, 0, 0, 20, None, 0, None, None),
        ({"user": "ada", "week": "2026-W01"}, 9, 1, 0.5, 7, 50, 3, 40, 90),
    ]
    assert found.total.held_hours == 30
    assert [report(days, "month", **only).total.held_hours for only in ({"user": "ada"}, {"queue": "r"})] == [10, 20]
    with pytest.raises(InvalidInput, match="Did you mean queue"):
        report(days, "queues")


def test_a_deleted_namespace_counts_once_and_a_newer_format_is_named():
    line = Line("ada", "q", "t4")
    newer = msgspec.convert({"metadata": {"namespace": "a", "name": "x"}}, UsageObject)
    days = [
        stored("a", TODAY, {line: Figures(2 * HOUR)}, archive="drover-system", through=20),
        stored("a", TODAY, {line: Figures(HOUR)}, through=10),
        stored("a", TODAY, {line: Figures(4 * HOUR)}, uid="2"),
        newer,
    ]
    newer.status = msgspec.Raw(bytes(days[0].status).replace(b'"version":1', b'"version":2'))
    found = report(days, "namespace")
    assert (found.total.held_hours, found.unreadable) == (6, ["a/x"])
    assert not report(days[:1], "namespace", "drover-system").rows


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        *((text, f"'{text}") for text in ("=1+1", "+1", "-1", "@SUM(A1)", " =1", "\uff1d1", '"=1')),
        ("\t=1", "' =1"),
        ("\u200b=1", "'=1"),
        ("a\r\n=1", "a  =1"),
        ("a;=1", "a;'=1"),
        ('Åda, "jr"-2@example.com', 'Åda, "jr"-2@example.com'),
    ],
)
def test_a_name_stays_text_in_a_spreadsheet(name, cell):
    text = to_csv(report([stored("a", TODAY, {Line(name, "q", "t4"): Figures(36, starts=1)})], "user"))
    header, row = csv.reader(io.StringIO(text))
    assert (header[:2], row) == (["user", "held_hours"], [cell, "0.00001", "0", "0", "0.00001", "", "1", "0", "0"])


@pytest.mark.parametrize(("age", "unread", "believed"), [(100, [], True), (300, [], False), (0, ["GPU-n-0"], False)])
def test_a_card_is_idle_only_on_the_word_of_a_live_agent(age, unread, believed):
    measured = {"at": crowd.ago(age), "unread": unread, "idleSince": {"GPU-n-0": "2026-01-01T00:00:00Z"}}
    inventory = msgspec.convert(crowd.node_cards("n")["status"] | {"measured": measured}, Inventory)
    card = describe_card(inventory.cards[0], inventory, ())
    assert (card.idle_since, card.unmeasured) == (datetime(2026, 1, 1, tzinfo=UTC) if believed else None, not believed)
