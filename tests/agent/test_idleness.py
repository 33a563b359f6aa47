import pytest

from drover.agent.idleness import idle_spells
from drover.agent.settings import IdleRule


@pytest.mark.parametrize(
    ("readings", "since"),
    [
        ([(0, "a"), (4, "a"), (0, "a")], 0),
        ([(0, "a"), (5, "a"), (0, "a")], 2),  # Work.
        ([(0, "a"), (None, "a"), (0, "a")], 2),  # No reading.
        ([(0, "a"), (0, "ab"), (0, "b")], 1),  # One who comes has not been idle, and one who goes changes nothing.
        ([(0, "a"), (0, "")], None),
        ([(None, "a")], None),
    ],
)
def test_since_when_a_card_is_idle(readings, since):
    spells = {}
    for now, (busy, holders) in enumerate(readings):
        read, held = {} if busy is None else {"card": busy}, {"card": holders} if holders else {}
        spells = idle_spells(spells, read, held, IdleRule(), now)
    assert (spells["card"].since if spells else None) == since
