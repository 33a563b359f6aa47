"""What is remembered of tokens. The real API server judges them in tests/cluster/test_monitoring.py."""

from types import SimpleNamespace

import msgspec
import pytest

from drover.errors import Unreachable
from drover.kube import scrapers
from drover.kube.scrapers import Scrapers, Verdict


class Reviews:
    """Knows the tokens `reader` and `tenant`."""

    def __init__(self):
        self.asked, self.readers, self.is_down = 0, {"reader"}, False

    async def create(self, resource, body):
        self.asked += 1
        if self.is_down:
            raise Unreachable("It is down.")
        token, user = body["spec"].get("token"), body["spec"].get("user")
        known = {"authenticated": token in ("reader", "tenant"), "user": {"username": token}}
        return msgspec.json.encode({"status": known if token else {"allowed": user in self.readers}})


@pytest.fixture
def door():
    made = SimpleNamespace(now=100.0, api=Reviews())
    made.judge = Scrapers(made.api, lambda: made.now).judge
    return made


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer  ", "Basic reader", "Bearer \udcff", "Bearer " + "x" * 9000])
async def test_what_is_no_token_costs_no_review(door, header):
    assert (await door.judge(header), door.api.asked) == (Verdict.UNKNOWN, 0)


@pytest.mark.parametrize(
    ("token", "verdict"), [("reader", Verdict.ALLOWED), ("tenant", Verdict.FORBIDDEN), ("forged", Verdict.UNKNOWN)]
)
async def test_a_verdict_is_remembered(door, token, verdict):
    assert [await door.judge(f"{scheme} {token}") for scheme in ("Bearer", "bearer")] == [verdict, verdict]
    assert door.api.asked == 2


async def test_a_right_that_is_taken_away_or_given_counts_soon(door):
    await door.judge("Bearer reader"), await door.judge("Bearer tenant")
    door.api.readers = {"tenant"}
    door.now += scrapers.REFUSED_SECONDS
    assert await door.judge("Bearer tenant") is Verdict.ALLOWED
    door.now += scrapers.TRUSTED_SECONDS
    assert await door.judge("Bearer reader") is Verdict.FORBIDDEN


async def test_only_a_known_scraper_is_served_through_an_outage(door):
    await door.judge("Bearer reader")
    door.api.is_down = True
    door.now += scrapers.OUTAGE_SECONDS - 1
    assert [await door.judge(f"Bearer {each}") for each in ("reader", "tenant")] == [Verdict.ALLOWED, Verdict.UNDECIDED]
    door.now += 1
    assert await door.judge("Bearer reader") is Verdict.UNDECIDED


async def test_strangers_neither_load_the_api_server_nor_crowd_a_scraper_out(door):
    await door.judge("Bearer reader")
    for second in range(100):
        door.now, door.api.asked = door.now + 1, 0
        verdicts = [await door.judge(f"Bearer forged-{second}-{number}") for number in range(12)]
        assert (verdicts[-1], door.api.asked) == (Verdict.BUSY, 2 * scrapers.STRANGERS_A_SECOND)
        assert await door.judge("Bearer reader") is Verdict.ALLOWED
