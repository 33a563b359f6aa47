"""Card-hours against a recount, second by second, whatever happens to whoever counts them."""

import random
from collections import Counter
from typing import NamedTuple

import pytest
from msgspec.structs import replace

from drover.engine import meter as meters
from drover.engine.history import History
from drover.engine.holdings import Holding, Readings, Start, holding_of
from drover.engine.meter import MOST_ROWS, Meter
from drover.model.cards import WHOLE, Load
from drover.model.terms import Terms, Ticket
from drover.model.usage import DAY, OTHERS, Figures, Line, Sheet
from tests.engine.builders import GPU, cards, cluster_of, node, pod, shape

MIDNIGHT = 20_000 * DAY
ADA = Line("ada", "vision", "t4")
FOR_EVER = 2**40


def holding(since, until=None, *, line=ADA, part=1000, busy=50, gang=None, measured_until=FOR_EVER):
    rate = Figures(part, part, part * busy // 100, part * (busy == 0))
    return Holding(((line, rate),), since, until, measured_until, gang or Start(object(), since, 7))


def total(sheets):
    return sum((figures for sheet in sheets for figures in sheet.rows.values()), Figures())


class Life(NamedTuple):
    uid: str
    line: Line
    part: int
    start: Start
    until: int
    deleted: int  # Before `until`, that ends it.

    def at(self, now):
        until = self.until if self.until <= now else None
        return holding(self.start.at, until, line=self.line, part=self.part, busy=self.busy(now), gang=self.start)

    def busy(self, now):
        return (now // 10 + self.part) % 3 * 50


def lives(rng, begin, end, deleting):
    for gang in range(12):
        line = Line(rng.choice(["ada", "bo", ""]), rng.choice("qr"), rng.choice(["t4", "a100"]))
        start = Start(gang, rng.randrange(begin, end), rng.randrange(100))
        for member in range(rng.randint(1, 3)):
            until = start.at + rng.choice([1, 3, 40, 400])
            deleted = max(start.at + 1, until + rng.choice([-20, 0, 5])) if deleting else FOR_EVER
            yield Life(f"{gang}-{member}", line, rng.choice([250, 1000, 8000]), start, until, deleted)


def replay(rng, pods, begin, end, crashes):
    """Returns the stored sheets, and for each pod the last watermark that was stored while a leader knew it."""
    store, meter, safe = {}, None, {}
    for now in range(begin, end + 1):
        if meter is None and (rng.random() < 0.1 or not crashes or now == end):
            meter = Meter([replace(sheet, rows=dict(sheet.rows)) for sheet in store.values()], 0)
        if meter is None:
            continue
        for each in pods:
            if each.deleted <= now:
                if each.uid in meter and each.until <= now:
                    meter.put(each.uid, each.at(now), now)
                meter.remove(each.uid, now)
            elif each.start.at <= now and (each.uid not in meter or now == each.until or not now % 10):
                meter.put(each.uid, each.at(now), now)
        if rng.random() < 0.05 or now == end:
            sheets = meter.close(now)
            stored = rng.randint(0, len(sheets)) if crashes and now != end and rng.random() < 0.4 else len(sheets)
            store |= {sheet.day: sheet for sheet in sheets[: stored + rng.randint(0, 1)]}  # The answer may be lost.
            meter.unsaved.update(sheet.day for sheet in sheets[stored:])
        watermark = max((sheet.through for sheet in store.values()), default=0)
        safe |= {each.uid: watermark for each in pods if each.deleted > now}
        if crashes and rng.random() < 0.03:
            meter = None
    return list(store.values()), safe


def recount(pods, end, *, until=lambda each: FOR_EVER):
    held, used = Counter(), Counter()
    for each in pods:
        for second in range(each.start.at, min(each.until, each.deleted, end, until(each))):
            held[second // DAY, each.line] += each.part
            used[second // DAY, each.line] += each.part * each.busy(second) // 100
    return held, +used


def column(sheets, name):
    return +Counter({(sheet.day, line): getattr(row, name) for sheet in sheets for line, row in sheet.rows.items()})


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize(("crashes", "deleting"), [(False, True), (True, False), (True, True)])
def test_totals_equal_a_recount(seed, crashes, deleting):
    rng, begin, end = random.Random(seed), MIDNIGHT - 150, MIDNIGHT + 150
    pods = list(lives(rng, begin, end, deleting))
    sheets, safe = replay(rng, pods, begin, end, crashes)
    held, used = recount(pods, end)
    starts = {each.start: each.line for each in pods}
    waited = +sum((Counter({(start.at // DAY, line): start.waited}) for start, line in starts.items()), Counter())

    assert column(sheets, "used") <= used
    assert column(sheets, "idle") + column(sheets, "used") <= column(sheets, "measured") <= column(sheets, "held")
    if crashes and deleting:  # Only a deleted pod can lose time, and only what came after a watermark.
        least, _ = recount(pods, end, until=lambda each: safe.get(each.uid, 0) if each.deleted <= end else FOR_EVER)
        assert least <= column(sheets, "held") <= held
        assert column(sheets, "waited") <= waited
        return
    assert column(sheets, "held") == held
    assert (total(sheets).starts, column(sheets, "waited")) == (len(starts), waited)
    if not crashes:
        assert column(sheets, "used") == used


def test_nothing_is_written_while_nothing_is_held():
    meter = Meter((), 0)
    meter.put("a", holding(10), 10)
    meter.put("a", holding(10, 20), 22)
    assert total(meter.close(30)).held == 10_000
    meter.put("a", holding(10, 50), 50)
    assert meter.close(2 * DAY) == []


def test_time_that_nobody_measured_is_neither_used_nor_idle():
    meter = Meter([Sheet(0, 100, {})], 0)
    meter.put("a", holding(0, busy=0, measured_until=250), 200)  # No leader from 100 to 200, and no agent after 250.
    assert total(meter.close(400)) == Figures(held=300_000, measured=50_000, idle=50_000)


def test_a_clock_that_goes_back_counts_nothing_twice():
    meter = Meter([Sheet(0, 100, {ADA: Figures(held=100_000)})], 0)
    meter.put("a", holding(0), 60)
    assert meter.close(90) == []
    assert [(sheet.through, total([sheet]).held) for sheet in meter.close(110)] == [(110, 110_000)]


def test_days_before_the_retention_are_not_counted():
    meter = Meter((), MIDNIGHT - DAY)
    meter.put("old", holding(0), MIDNIGHT + 1)
    assert [total([sheet]).held for sheet in meter.close(MIDNIGHT + 1)] == [1000 * DAY, 1000]


def test_a_sheet_is_bounded_and_its_totals_stay_whole():
    meter = Meter((), 0)
    for number in range(2000):
        meter.put(str(number), holding(0, line=Line(f"user-{number}", f"queue-{number // 5}", "t4")), 0)
    (sheet,) = meter.close(1)
    assert (len(sheet.rows), total([sheet]).held, total([sheet]).starts) == (MOST_ROWS, 2_000_000, 2000)
    assert sheet.rows[Line(OTHERS, f"queue-{meters.MOST_NAMED_ROWS // 5}", "t4")].held == 5000


def test_a_new_leader_gives_ended_work_the_weight_that_the_last_gave_it():
    payer, now = ("vision", "team", "ada", True), MIDNIGHT + DAY // 2
    last, meter = History(), Meter((), 0)
    for uid, weight, until in (("ended", 8000, MIDNIGHT), ("running", 1000, None)):
        last.begin(payer, weight, MIDNIGHT - DAY)
        meter.put(uid, holding(MIDNIGHT - DAY, until, part=weight), now)
    last.end(payer, 8000)
    last.settle(MIDNIGHT)
    meter.close(now)

    new = History()
    new.begin(payer, 1000, MIDNIGHT - DAY)
    for line, held, sheet in meter.ended_work(0):
        new.restore((line.queue, "team", line.user), held, sheet.day * DAY, sheet.through, now)
    for spender in (payer[:2], payer[:3]):
        assert new.recent(spender, now) == pytest.approx(last.recent(spender, now))


@pytest.mark.parametrize(
    ("held", "readings", "model", "rate"),
    [
        ({"n/0": WHOLE, "n/1": WHOLE}, Readings({"n/0": 90, "n/1": 0}, {"n/1"}), "v100-32g", (2000, 2000, 900, 1000)),
        ({"n/0": WHOLE, "n/1": WHOLE}, Readings({"n/0": 90}), "v100-32g", (2000, 1000, 900, 0)),
        ({"n/0": Load(8192, 0, 1)}, Readings({"n/0": 40}), "v100-32g", (250, 250, 100, 0)),
        ({"n/0": Load(1024, 50, 1)}, Readings(), "v100-32g", (500, 0, 0, 0)),
        ({}, Readings(), GPU, (2000, 0, 0, 0)),  # A node with no agent.
    ],
)
def test_what_a_pod_counts_for(held, readings, model, rate):
    placed = pod("p", shape(2), node="n", cards=held, ours=False, terms=Terms(submitter="ada"), created=4)
    cluster = cluster_of(node("n"), placed)
    cluster.put_cards("n", cards("n") if held else (), {})
    found = holding_of(cluster, placed, readings, 10, None)
    assert (found.rates, found.start.waited) == (((Line("ada", "default", model), Figures(*rate)),), 6)


def test_a_gang_starts_once_and_on_its_ticket():
    ticket = Ticket(queue="vision", submitter="ada", start=9.5)
    members = [pod(name, shape(1), node="n", group="g", ticket=ticket, created=2) for name in "ab"]
    cluster, meter = cluster_of(node("n"), *members), Meter((), 0)
    for since, member in enumerate(members, 10):
        meter.put(member.uid, holding_of(cluster, member, Readings(), since, None), since)
    (sheet,) = meter.close(12)
    assert sheet.rows == {Line("ada", "vision", "v100-32g"): Figures(held=3000, starts=1, waited=7, longest_wait=7)}
