from datetime import UTC, datetime, timedelta

import pytest

from drover.sdk.timeline import Moment
from drover.sdk.words import lasted


def every_minute(*happenings):
    first = datetime.now(UTC) - timedelta(hours=3, minutes=len(happenings) - 1)
    return [Moment(at=first + timedelta(minutes=index), what=what) for index, what in enumerate(happenings)]


@pytest.mark.parametrize(
    ("happenings", "lengths"),
    [
        ("", []),
        ("Submitted Placed Running Error Failed", ["1m", "1m", "1m", "1m", ""]),
        ("Submitted Evicted NodeLost Placed Running Succeeded", ["", "", "1m", "1m", "1m", ""]),
    ],
)
def test_an_earlier_attempts_run_is_not_shown_as_a_wait_or_an_outage(happenings, lengths):
    assert lasted(every_minute(*happenings.split()), ended=True) == lengths


def test_the_last_moment_of_a_running_job_lasts_until_now():
    assert lasted(every_minute("Placed", "Running"), ended=False) == ["1m", "3h"]
