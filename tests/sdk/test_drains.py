from datetime import UTC, datetime

import pytest

from drover.errors import Unreachable
from drover.objects.drains import DRAIN_ANNOTATION, DrainOrder, write_order
from drover.objects.meta import Meta, Named
from drover.sdk import drains

DUE = {DRAIN_ANNOTATION: write_order(DrainOrder(by=datetime(2020, 1, 1, tzinfo=UTC)))}


class Flickering:
    """An API server with one empty node, which answers or not in turn."""

    def __init__(self, *answers):
        self.answers = list(answers)

    async def get(self, _, name, into):
        if not self.answers.pop(0):
            raise Unreachable("It is restarting.")
        return Named(metadata=Meta(name=name, annotations=DUE))

    async def list(self, *_, into):
        return []


async def test_a_wait_outlasts_the_api_servers_absence_but_does_not_begin_in_one(monkeypatch):
    monkeypatch.setattr(drains, "_POLL_SECONDS", 0)
    (found,) = await drains.wait_drained(Flickering(True, False, False, True), ["n"], None)
    assert found.state == "Drained"
    with pytest.raises(Unreachable):
        await drains.wait_drained(Flickering(False, True), ["n"], None)
