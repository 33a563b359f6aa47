"""Output recorded on real machines, beside what the stand-in prints and what the agent makes of it."""

import json
from datetime import UTC, datetime

import pytest

from drover.agent.ascend import reports, rules
from drover.agent.ascend.alarms import Alarm
from drover.agent.ascend.ports import fields
from drover.agent.vendor import View
from drover.model.cards import Card
from drover.model.faults import Fault, Scope
from drover.objects.meta import Meta
from tests.ascend.tables import chips_in, links_in, mapping_in, processes_in

pytestmark = pytest.mark.slow


@pytest.fixture
def recorded(shared):
    return lambda name: (shared / "hardware/ascend" / name).read_text()


@pytest.mark.parametrize(
    ("name", "node"),
    [
        ("npu-smi-info-910prob-8.txt", "ascend910"),
        ("npu-smi-info-910b3-8-idle.txt", "ascend910b"),
        ("npu-smi-info-910b3-8-busy.txt", "ascend910b"),
        ("npu-smi-info-a3-excerpt.txt", "ascend910a3:2"),
        ("npu-smi-info-310p3-duo.txt", "ascend310p:2"),
    ],
)
def test_a_simulated_server_shows_what_the_real_one_does(server, recorded, name, node):
    def facts(rows):
        buses = [row.bus_id for row in rows]
        return [
            (r.card, r.chip, r.name, r.watts is None, buses.index(r.bus_id), r.other_id, bool(r.ddr_mib), r.hbm_mib)
            for r in rows
        ]

    machine, real = server(node), chips_in(recorded(name))
    assert facts(chips_in(machine.smi().stdout)) == facts(real)
    cards = machine.scan().cards
    assert [int(card.details["npuID"]) for card in cards] == [row.card for row in real]
    assert cards[0].memory_mib == (real[0].hbm_mib or real[0].ddr_mib)


def test_the_other_tables_have_the_real_shape(server, recorded):
    assert processes_in(recorded("npu-smi-info-910b3-8-busy.txt"))[0] == (0, 683932, 56154)
    assert links_in(server("ascend910b").smi("-t", "topo").stdout) == links_in(recorded("npu-smi-topo-910b1-8.txt"))
    assert (
        mapping_in(server("ascend910a3:4").smi("-m").stdout)[:5]
        == mapping_in(recorded("npu-smi-info-m-a3-excerpt.txt"))[1:]
    )

    first = server("ascend910")
    first.rewire(("910ProB", "910A"))
    assert mapping_in(first.smi("-m").stdout) == mapping_in(recorded("npu-smi-info-m-910a.txt"))
    real = fields(recorded("commands-910a.txt"))
    for subject, keys in (
        ("board", ("chip type", "chip name", "chip version", "board id")),
        ("health", ("error code",)),
    ):
        ours = fields(first.smi("-i", 0, "-c", 0, "-t", subject).stdout)
        assert [ours[key] for key in keys] == [real[key] for key in keys]
    assert fields(first.smi("-i", 0, "-t", "usages").stdout).keys() <= real.keys()
    ours = fields(first.run("/usr/local/Ascend/driver/tools/hccn_tool", "-i", 7, "-ip", "-g").stdout)
    assert ours.keys() == fields(recorded("hccn-tool-ip-8.txt")).keys() == {"ipaddr", "netmask"}


def test_the_drivers_files_are_read(server, recorded):
    machine = server("ascend910b")
    machine.path("/usr/local/Ascend/driver/version.info").write_text(recorded("driver-version.info"))
    machine.path("/etc/hccn.conf").write_text(recorded("hccn.conf"))
    machine.rewire(("198.18.1.107", "-"), ("198.18.1.106", "-"))
    found = machine.scan()
    assert found.labels["huawei.com/driver.version"] == "23.0.7"
    assert [found.cards[n].details.get("deviceIP") for n in (0, 6, 7)] == ["198.18.1.100", None, "10.1.170.143"]


def test_the_default_rules_are_huaweis(recorded):
    listed = {int(code, 16) for table in json.loads(recorded(rules.CODES_FILE)).values() for code in table}
    assert listed == rules.DEFAULT_RULES.levels.keys()
    for file in (rules.CODES_FILE, rules.CUSTOMIZATION_FILE):
        assert rules.overridden(rules.DEFAULT_RULES, file, recorded(file)) == rules.DEFAULT_RULES


def test_the_reports_are_huaweis_to_the_byte(recorded):
    def fault(chip, code, level, milliseconds, scope=Scope.CARD):
        since = datetime.fromtimestamp(milliseconds / 1000, UTC)
        facts = {"level": rules.CHIP_LEVELS[level], "vendor_level": level, "since": since, "scope": scope}
        return Fault(card=f"Ascend910-{chip}", code=code, message="", **facts)

    same = {"vendor": "ascend", "model": "", "product": "", "resource": "huawei.com/Ascend910", "memory_mib": 1}
    cards = tuple(Card(id=f"Ascend910-{chip}", index=chip, **same) for chip in range(8))
    codes = (0x80E18401, 0x80E18402, 0xA4028801, 0xA8028801)
    faults = (
        fault(0, "81078603", "PreSeparateNPU", 1744168468259, Scope.NETWORK),
        *(fault(4, f"{code:X}", rules.DEFAULT_RULES.levels[code], 1744167455784) for code in codes),
    )
    devices = reports.device_list(View(Meta(), cards, faults, {}, ()))
    assert reports.device_report(devices, 1744182144, None) == recorded("cm-deviceinfo.json").strip()

    # The check code in Huawei's sample is not that of its own content.
    ours = reports.node_report([Alarm("CPU", 1, 0x11)], {0x11: "SeparateFault"})
    assert ours.partition("CheckCode")[0] == recorded("cm-nodeinfo.json").partition("CheckCode")[0]
