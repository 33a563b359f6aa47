from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from drover.errors import InvalidInput
from drover.objects.drains import DRAIN_ANNOTATION, DrainOrder, read_order, write_order
from drover.sdk.deadlines import read_deadline, spelled

BERLIN = ZoneInfo("Europe/Berlin")
NOW = datetime(2026, 3, 28, 12, tzinfo=UTC)  # The clocks go forward in the night.


@pytest.mark.parametrize(
    ("written", "in_utc"),
    [
        (" Now ", "03-28 12:00"),
        ("2h", "03-28 14:00"),
        ("in 1h 30m", "03-28 13:30"),
        ("1d", "03-29 12:00"),
        ("18:00", "03-28 17:00"),
        ("13:00", "03-28 12:00"),
        ("9:00", "03-29 07:00"),
        ("6PM", "03-28 17:00"),
        ("12am", "03-28 23:00"),
        ("tomorrow 18:00", "03-29 16:00"),
        ("18:00 UTC", "03-28 18:00"),
        ("2026-04-01", "03-31 22:00"),
        ("2026-04-01 18:00", "04-01 16:00"),
        ("2026-04-01T18:00:00Z", "04-01 18:00"),
        ("2026-04-01T18:00+08:00", "04-01 10:00"),
        (timedelta(hours=1), "03-28 13:00"),
        (datetime(2026, 4, 1, 18, tzinfo=UTC), "04-01 18:00"),
    ],
)
def test_times_are_read_as_people_write_them(written, in_utc):
    assert f"{read_deadline(written, NOW, BERLIN).astimezone(UTC):%m-%d %H:%M}" == in_utc


@pytest.mark.parametrize(
    ("written", "said"),
    [
        *((text, "is not a time") for text in ("", "18", "soon", "25:00", "13pm", "-2h", "2026-02-30", "9" * 999)),
        ("0001-01-01", "is not a time|has passed"),
        ("today 9:00", "has passed"),
        ("2062-01-01", "more than a year away"),
    ],
)
def test_what_is_no_time_to_come_is_refused(written, said):
    with pytest.raises(InvalidInput, match=said):
        read_deadline(written, NOW, BERLIN)


def test_the_zone_that_was_used_is_said():
    assert spelled(read_deadline("18:00", NOW, BERLIN)) == "2026-03-28 18:00 CET (2026-03-28 17:00 UTC)"


def test_an_order_is_read_back_and_one_that_cannot_be_read_drains_nothing():
    stored = '{"version":1,"by":"2026-03-28T12:00:00Z","reason":"Fans"}'
    assert write_order(DrainOrder(NOW, reason="Fans")) == stored
    assert read_order({DRAIN_ANNOTATION: stored}) == DrainOrder(NOW, reason="Fans")
    for text in ("", "tonight", stored.replace(":1,", ":2,"), stored.replace("Z", ""), "[" * 100_000):
        assert read_order({DRAIN_ANNOTATION: text}) is None
