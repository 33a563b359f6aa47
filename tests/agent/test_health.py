from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

import pytest
from msgspec.structs import replace

from drover.agent.changes import Changes
from drover.agent.health import Health, advance
from drover.agent.inventory import Inventory
from drover.agent.nvidia.diagnosis import DRAIN, RESET, Symptoms, diagnose
from drover.agent.vendor import Discovery, DriverError, Record
from drover.model.faults import Fault, Level, Scope
from drover.objects.cordons import CORDONS_ANNOTATION, Order, write_orders
from tests.agent.builders import Acme, card

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)
WELL, ASKS = {}, {"remedy": RESET}

# Each step is the minute, the Xid that comes then, what the driver shows, and the faults that then stand.
COURSES = {
    "an application's error passes": [(0, 13, WELL, "Xid13 Notice"), (1, None, WELL, "")],
    "so does one that the table lacks": [(0, 777, WELL, "Xid777 Notice"), (1, None, WELL, "")],
    "a contained error restarts jobs": [(0, 94, WELL, "Xid94 Restart"), (1, None, WELL, "")],
    "a real one holds while the driver asks for a reset": [
        (0, 48, ASKS, "Xid48 Fatal"), (9999, None, ASKS, "Xid48 Fatal"), (10000, None, WELL, ""),
    ],
    "the driver may ask late": [(0, 119, WELL, "Xid119 Fatal"), (1, None, ASKS, "Xid119 Fatal"), (2, None, WELL, "")],
    "where it cannot tell, the card returns after a quiet time, which doubles": [
        (0, 74, WELL, "Xid74 Fatal"), (9, None, WELL, "Xid74 Fatal"), (10, None, WELL, ""),
        (11, 74, WELL, "Xid74 Fatal"), (30, None, WELL, "Xid74 Fatal"), (31, None, WELL, ""),
    ],
    "the quiet time starts over": [
        (0, 74, WELL, "Xid74 Fatal"), (9, 74, WELL, "Xid74 Fatal"), (18, None, WELL, "Xid74 Fatal"),
    ],
    "an application's error explains no reset": [(0, 13, ASKS, "Xid13 Notice, NeedsReset Fatal")],
    "a drain lets pods stay": [(0, None, {"remedy": DRAIN}, "NeedsDrainAndReset Drain"), (1, None, WELL, "")],
    "the table is overridden": [(0, 109, ASKS, "Xid109 Notice"), (1, 31, WELL, "Xid31 Drain")],
    "lost, and back": [(0, 79, {"lost": True}, "Xid79 Fatal, Lost Fatal"), (1, None, WELL, "")],
    "rows of memory": [
        (0, None, {"remap_pending": True}, "RemapPending Degraded"),
        (1, None, {"remap_failed": True}, "RemapFailed Fatal"),
    ],
}  # fmt: skip


@pytest.mark.parametrize("course", COURSES.values(), ids=COURSES)
def test_the_course_of_an_nvidia_fault(course):
    record, came, levels = Record(), {}, {109: Level.NOTICE, 31: Level.DRAIN}
    for minute, xid, shown, expected in course:
        now = NOON + timedelta(minutes=minute)
        came |= {xid: now} if xid else {}
        record = advance(record, diagnose("a", Symptoms(came, **shown), record, levels, now=now, booted=NOON), now)
        assert ", ".join(f"{fault.code} {fault.level}" for fault in record.standing) == expected, minute


def test_an_xid_outlasts_the_agent_but_not_a_reboot():
    record, later = Record((fault("a", "Xid74"),)), NOON + timedelta(minutes=2)
    assert list(diagnose("a", Symptoms(), record, {}, now=later, booted=NOON)) == list(record.standing)
    assert list(diagnose("a", Symptoms(), record, {}, now=later, booted=later)) == []


def fault(card_id, code, level=Level.FATAL, **fields):
    return Fault(card=card_id, code=code, level=level, message=f"{code}.", since=NOON, **fields)


class Stubborn(Acme):
    """It keeps the faults that it is told once."""

    def __init__(self):
        super().__init__(4)
        self.new = []

    def examine(self, record, now):
        new, self.new = self.new, []
        return [*record.standing, *new]


async def started(folder, vendor, orders=None):
    inventory = Inventory([vendor], Changes())
    health = Health(inventory, folder, Mock())
    inventory.node.annotations[CORDONS_ANNOTATION] = write_orders(orders or {})
    await inventory.scan()
    await health.examine(NOON)
    return inventory, health


async def test_cards_are_marked_by_level_and_scope(tmp_path):
    vendor = Stubborn()
    vendor.new = [
        *(fault("GPU-0", "Mild", Level.DRAIN), fault("GPU-0", "Grave"), fault("GPU-1", "Port", scope=Scope.NETWORK)),
        *(fault("GPU-2", "Slow", Level.DEGRADED), fault("GPU-3", "Once", Level.RESTART)),
    ]
    inventory, health = await started(tmp_path, vendor)
    expected = [("Grave.", None, None), (None, "Port.", None), (None, None, "Slow."), (None, None, None)]
    assert [(each.fault, each.network_fault, each.degraded) for each in inventory.cards] == expected

    vendor.examine = Mock(side_effect=DriverError("It hangs."))
    await health.examine(NOON)
    assert len(inventory.faults) == 5


async def test_a_fault_outlasts_the_agent_even_if_its_card_no_longer_answers(tmp_path):
    vendor = Stubborn()
    vendor.new = [fault("GPU-1", "Grave")]
    await started(tmp_path, vendor)
    vendor.found = Discovery("1.0", (card(0),))
    inventory, health = await started(tmp_path, vendor)
    assert [(each.card, each.code) for each in inventory.faults] == [("GPU-1", "Grave"), ("GPU-1", "Lost")]
    assert [each.healthy for each in inventory.cards] == [True, False]

    vendor.found = Discovery("1.0", (card(0), replace(card(1), id="GPU-new")))
    await inventory.scan()
    await health.examine(NOON)
    assert ([each.id for each in inventory.cards], inventory.faults) == (["GPU-0", "GPU-new"], ())


async def test_an_order_to_uncordon_is_obeyed_once(tmp_path):
    vendor, pardon = Stubborn(), {"GPU-0": Order(False, NOON)}
    vendor.new = [fault("GPU-0", "Grave")]
    inventory, health = await started(tmp_path, vendor, {"GPU-0": Order(True, NOON)})
    assert [each.code for each in inventory.faults] == ["Cordoned", "Grave"]

    inventory.node.annotations[CORDONS_ANNOTATION] = "{broken"
    await health.examine(NOON)
    assert len(inventory.faults) == 2

    inventory, health = await started(tmp_path, vendor, pardon)
    assert inventory.faults == ()
    vendor.new = [fault("GPU-0", "Again")]
    await health.examine(NOON)
    inventory, _ = await started(tmp_path, vendor, pardon)
    assert [each.code for each in inventory.faults] == ["Again"]


async def test_a_corrupt_record_is_rebuilt(tmp_path):
    (tmp_path / "faults.json").write_text('{"version": 1, "records": {"acme"')
    inventory, _ = await started(tmp_path, Stubborn())
    assert all(each.healthy for each in inventory.cards)


def test_notices_do_not_crowd_real_faults_out_of_the_past():
    record = Record((fault("a", "Grave"), *(fault("a", f"N{n}", Level.NOTICE) for n in range(600))))
    past = advance(record, [], NOON).past
    assert (len(past), past[0].code) == (500, "Grave")
    assert advance(Record((), past), [], NOON + timedelta(days=3)) == Record()
