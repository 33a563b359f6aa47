import asyncio

import pytest

from drover.console import feeds
from drover.console.job.charts import runs
from drover.console.job.logs import as_shown
from drover.console.sifting import sift
from drover.console.watches import Jobs
from drover.console.wiring import links_of
from drover.errors import Forbidden, Unreachable
from drover.model.progress import State
from drover.model.topology import Layout, Topology
from drover.sdk import JobInfo


def job(number):
    return JobInfo(
        name=f"job-{number}",
        namespace="vision",
        kind="MXJob" if number % 10 == 0 else "PyTorchJob",
        state=State.FAILED if number < 3 else State.RUNNING,
        submitter="me" if number % 2 else "you",
        labels={"Round": str(number // 100)},
        message="",
        uid=str(number),
        size=1,
        cards=number % 7,
        attempt=1,
        retries=0,
        created_at=None,
    )


@pytest.mark.parametrize(
    ("query", "total", "first"),
    [
        ({}, 120, 119),
        ({"page": "2"}, 120, 69),
        ({"page": "99"}, 120, 19),
        ({"page": "two", "sort": "colour"}, 120, 119),
        ({"state": "failed,pending"}, 3, 2),
        ({"state": "Failed", "mine": "1"}, 1, 1),
        ({"kind": "mxjob"}, 12, 110),
        ({"q": "JOB-11 you"}, 5, 118),
        ({"q": "round=0"}, 100, 99),
        ({"sort": "cards"}, 120, 118),
    ],
)
def test_an_address_picks_a_page_of_jobs(query, total, first):
    sifted = sift(Jobs([job(number) for number in range(120)]), query, "me")
    assert (sifted.total, sifted.rows[0].name) == (total, f"job-{first}")


def test_a_progress_bar_shows_its_last_state_without_colours():
    assert as_shown(" 10%|#\r\x1b[32m100%|##\x1b[0m\r") == "100%|##"


def test_missing_samples_break_the_line():
    assert runs([(0, 1), (3, 1), (60, 0), (63, 1)]) == [[(0, 1), (3, 1)], [(60, 0), (63, 1)]]


def test_links_are_nvlinks_and_rings_but_not_pcie():
    assert links_of((Topology(resource="a", closeness=((0, 230, 30), (230, 0, 30), (30, 30, 0))),)) == {
        0: (1,),
        1: (0,),
        2: (),
    }
    rings = Layout(name="rings", groups=((0, 1, 2), (3, 4, 5)))
    assert links_of((Topology(resource="b", layouts=(rings,)),))[4] == (3, 5)


@pytest.mark.parametrize(("error", "left"), [(Unreachable("gone"), "seen"), (Forbidden("no more"), None)])
async def test_a_feed_keeps_its_value_through_an_outage_but_not_a_refusal(error, left):
    async def source():
        yield "seen"
        raise error

    shared = feeds.Feeds()
    feed = shared.take("key", source)
    await feed.changed.wait()
    assert (feed.value, feed.error) == (left, error)
    await shared.close()


async def test_a_feed_ends_after_its_last_reader(monkeypatch):
    monkeypatch.setattr(feeds, "LINGER_SECONDS", 0)
    shared, source = feeds.Feeds(), feeds.polled(lambda: asyncio.sleep(0, "value"), 0)
    feed = shared.take("key", source)
    assert shared.take("key", source) is feed
    shared.release("key")
    await feed.changed.wait()
    assert feed.expiry is None
    shared.release("key")
    await asyncio.wait([feed.task], timeout=10)
    assert feed.task.cancelled()
