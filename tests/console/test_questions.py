"""What the console asks of a user and tells them, with no browser."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from nicegui import Client, core, ui

from drover.console.frame import confirm
from drover.console.wizard.summary import verdict
from drover.model.outlook import Verdict
from drover.sdk import Forecast

pytestmark = pytest.mark.slow


async def test_leaving_a_page_answers_its_question_with_no(monkeypatch):
    monkeypatch.setattr(core, "loop", asyncio.get_running_loop())
    tab = Client(ui.page("/"))
    asyncio.get_running_loop().call_soon(tab.delete)
    with tab:
        assert await confirm("Delete train?", "Its pods go too.", "Delete") is False


@pytest.mark.parametrize(("hours", "when"), [(2.51, "in 2h30m"), (-1, "any moment now")])
def test_an_estimate_stands_before_what_it_rests_on(hours, when):
    start = datetime.now(UTC) + timedelta(hours=hours)
    job = {"kind": "PyTorchJob", "namespace": "team", "name": "train"}
    answer = Forecast(**job, verdict=Verdict.LATER, place=3, start=start, basis="If nothing arrives.")
    assert f"Estimated start: {when}. If nothing arrives." in str(verdict(answer, []))
