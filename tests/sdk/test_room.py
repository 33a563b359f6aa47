import pytest

from drover.model.cards import WHOLE, Card, Load
from drover.model.topology import Layout, Split, Topology
from drover.sdk.room import room_on, total_room

SPLITS = (Split(count=1, lone=True), Split(count=2, lone=True), Split(count=4, lone=True), Split(count=8, groups=2))
RINGS = [Topology(resource="pool", layouts=(Layout(name="rings", groups=((0, 1, 2, 3), (4, 5, 6, 7)), splits=SPLITS),))]


def node(marks, topologies=(), *, usable=True):
    """As `top node` draws it. A digit is a share of so many GiB."""
    facts = {"vendor": "v", "model": "m", "product": "M", "resource": "pool", "memory_mib": 8192, "tenants": 2}
    cards = [Card(id=str(i), index=i, fault="Lost" if mark == "!" else None, **facts) for i, mark in enumerate(marks)]
    loads = {"#": WHOLE} | {str(gib): Load(gib * 1024, 0, 1) for gib in range(1, 9)}
    use = {str(i): loads[mark] for i, mark in enumerate(marks) if mark in loads}
    return room_on(cards, use, topologies, usable=usable)


@pytest.mark.parametrize(
    ("nodes", "job", "worker", "share_gib"),
    [
        (node("........") + node("........"), (2, 8), 8, 8),
        (node("........") + node("####...."), (3, 4), 8, 8),
        (node("!.......") + node("........", usable=False), (1, 7), 7, 8),
        (node("#35!"), (1, 0), 0, 5),
        (node("#8"), (1, 0), 0, 0),
        (node("#...#...", RINGS) + node("#...#...", RINGS), (1, 2), 2, 8),
        (node("........", RINGS) * 2 + node("#.......", RINGS), (2, 8), 8, 8),
    ],
)
def test_the_largest_job_keeps_to_health_shares_and_rings(nodes, job, worker, share_gib):
    [room] = total_room(nodes)
    assert (room.largest_job, room.worker, room.share_mib) == (job, worker, share_gib * 1024)
