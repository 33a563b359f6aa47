"""Fault levels, escalation and recovery on a virtual clock, with the agent's own keeping of the record."""

import json
from datetime import timedelta

import pytest

from drover.agent.ascend.alarms import Alarm, read_alarms
from drover.agent.ascend.examiner import Examiner
from drover.agent.ascend.rules import CODES_FILE, CUSTOMIZATION_FILE, DEFAULT_RULES, LINK_DOWN, NODE_FILE, overridden
from drover.agent.ascend.symptoms import Sign, Symptoms
from drover.agent.health import advance
from drover.agent.vendor import DriverError, Record
from drover.errors import InvalidInput
from drover.model.faults import Level, Scope
from tests.ascend.server import NOW
from tests.harness.waiting import until

HBM_ERROR = 0x80E01801
HOUR = 3600


class Chip:
    def __init__(self, rules=DEFAULT_RULES):
        self.now, self.record, self.rules = NOW, Record(), rules
        self.restart_agent()

    def restart_agent(self):
        self.examiner = Examiner()
        self.examiner.rules = self.rules

    def shows(self, *codes, after=1, severity=2, passed=False, **symptoms):
        """The levels of the faults that then stand, by code."""
        self.now += timedelta(seconds=after)
        shown = Symptoms({code: Sign(severity, passed=passed) for code in codes}, **symptoms)
        self.record = advance(self.record, self.examiner.examine({"chip": shown}, self.record, self.now), self.now)
        return {fault.code: fault.level for fault in self.record.standing}

    def loses_its_link(self, seconds=20):
        self.shows(LINK_DOWN)
        self.shows(LINK_DOWN, after=seconds)
        return self.shows(after=60)


@pytest.mark.parametrize(
    ("code", "how", "level"),
    [
        (0x80E18401, {}, Level.NOTICE),
        (0x81078605, {}, Level.DEGRADED),
        (0x80C98009, {"passed": True}, Level.RESTART),
        (HBM_ERROR, {"passed": True}, Level.RESTART),
        (HBM_ERROR, {}, Level.FATAL),
        (0x8C084E00, {}, Level.DRAIN),
        (0x40F84E00, {}, Level.FATAL),
        (0x8118043C, {}, Level.DRAIN),
        (0x80E18402, {}, Level.FATAL),
        (0x12345678, {"severity": 1}, Level.NOTICE),
        (0x12345678, {"severity": 2}, Level.FATAL),
    ],
)
def test_a_code_has_its_level_until_it_clears(code, how, level):
    chip = Chip()
    assert chip.shows(code, **how) == {f"{code:08X}": level}
    assert chip.shows() == {}


def test_faults_without_a_code():
    assert Chip().shows(health=3) == {"Alarm": Level.FATAL}
    chip = Chip()
    assert chip.shows(port_trouble="its gateway is unreachable") == {"PortUnhealthy": Level.DRAIN}
    assert not chip.record.standing[0].withholds


def test_a_link_must_be_down_for_20_s_to_count_and_up_for_60_s_to_be_trusted():
    chip = Chip()
    chip.shows(LINK_DOWN)
    assert chip.shows(LINK_DOWN, after=19, port_trouble="it has a fault") == {"81078603": Level.NOTICE}
    assert chip.shows(LINK_DOWN) == chip.shows(after=59) == {"81078603": Level.DRAIN}
    assert chip.record.standing[0].scope is Scope.NETWORK
    assert chip.shows(LINK_DOWN) == chip.shows(after=59) == {"81078603": Level.DRAIN}
    chip.restart_agent()
    assert chip.shows(after=5) == {"81078603": Level.DRAIN}
    assert chip.shows(after=60) == {}


def test_five_lost_links_in_a_day_isolate_a_chip_for_two_quiet_days_but_blips_do_not():
    chip = Chip()
    assert [chip.loses_its_link(seconds=5) for _ in range(6)] == [{}] * 6
    assert [chip.loses_its_link() for _ in range(5)] == [{}] * 4 + [{"Repeated81078603": Level.FATAL}]
    assert chip.record.standing[0].withholds
    assert "81078603 5 times in 24 h" in chip.record.standing[0].message
    assert chip.shows(after=47 * HOUR)
    chip.loses_its_link()
    assert chip.shows(after=47 * HOUR)
    assert chip.shows(after=HOUR) == chip.shows() == {}


def test_a_second_memory_error_in_a_day_isolates_a_chip_until_it_is_released():
    chip = Chip()
    chip.shows(HBM_ERROR)
    assert chip.shows(HBM_ERROR, after=HOUR).keys() == {"80E01801"}
    chip.shows()
    assert chip.shows(HBM_ERROR, after=24 * HOUR).keys() == {"80E01801"}
    chip.shows()
    chip.restart_agent()
    chip.shows(HBM_ERROR, after=HOUR)
    assert chip.shows() == {"Repeated80E01801": Level.FATAL}

    chip.examiner.orders["chip"] = False
    assert chip.shows() == chip.shows() == {}
    assert chip.shows(HBM_ERROR).keys() == {"80E01801"}
    chip.shows()
    chip.shows(HBM_ERROR)
    chip.examiner.rules = overridden(DEFAULT_RULES, CUSTOMIZATION_FILE, '{"FaultFrequency": []}')
    assert chip.shows(after=100 * 24 * HOUR) == {"Repeated80E01801": Level.FATAL}


def test_a_milder_escalation_lasts_only_while_its_window_is_full():
    rule = {"EventId": ["80E18401"], "TimeWindow": 100, "Times": 2, "FaultHandling": "PreSeparateNPU"}
    chip = Chip(overridden(DEFAULT_RULES, CUSTOMIZATION_FILE, json.dumps({"FaultFrequency": [rule]})))
    for _ in range(2):
        chip.shows(0x80E18401)
        standing = chip.shows()
    assert standing == {"Repeated80E18401": Level.DRAIN}
    assert chip.shows(after=100) == {}


def test_a_chip_that_huaweis_plugin_had_isolated_stays_so():
    chip = Chip()
    chip.examiner.orders["chip"] = True
    assert chip.shows() == chip.shows() == {"HeldOut": Level.FATAL}
    chip.examiner.orders["chip"] = False
    assert chip.shows() == {}


def test_a_new_agent_changes_nothing_until_it_has_the_tables_and_the_servers_alarms():
    chip = Chip()
    chip.examiner.alarms = [Alarm("System", 1, 0x2C000031), Alarm("CPU", 1, 0x1D), Alarm("Fan", 2, 0x04000001)]
    before = chip.shows()
    assert before == {"Node2C000031": Level.FATAL, "Node0000001D": Level.DRAIN, "Node04000001": Level.NOTICE}
    chip.examiner = Examiner()
    assert chip.shows(0x80E18402) == before
    assert chip.shows(0x80E18402, after=20) == before | {"80E18402": Level.FATAL}
    chip.examiner.alarms = []
    assert chip.shows() == {}


def test_tables_as_people_save_them_override_only_their_own_codes():
    text = '\ufeff{\r\n "nothandlefaultcodes": [" 0x80e18402 "],\r\n "SeparateNPUNetworkCodes": ["80E18401"]}\r\n'
    rules = overridden(DEFAULT_RULES, CODES_FILE, text)
    assert Chip(rules).shows(0x80E18402, 0x80E18401, 0x8118043C) == {
        "80E18402": Level.NOTICE,
        "80E18401": Level.FATAL,
        "8118043C": Level.DRAIN,
    }
    rules = overridden(rules, NODE_FILE, '{"FaultTypeCode": {"SeparateFaultCodes": ["00000011"]}}')
    assert rules.node_levels[0x11] == "SeparateFault"
    assert overridden(overridden(rules, CODES_FILE, None), NODE_FILE, "") == DEFAULT_RULES


@pytest.mark.parametrize(
    ("file", "content", "complaint"),
    [
        (CODES_FILE, '{"SeparateNPUCodes": ["80E18402",]}', "malformed"),
        (CODES_FILE, '{"SeperateNPUCodes": []}', "'SeperateNPU' is none of the levels"),
        (CODES_FILE, '{"SeparateNPUCodes": [80218402]}', "Expected `str`"),
        (CODES_FILE, '{"SeparateNPUCodes": ["80E1-8402"]}', "not a hexadecimal"),
        (CUSTOMIZATION_FILE, '{"FaultFrequencies": []}', "unknown field"),
        (CUSTOMIZATION_FILE, '{"FaultDuration": [{"EventId": []}]}', "missing required field"),
        (CUSTOMIZATION_FILE, '{"GraceTolerance": ' + "[" * 100_000, "nested too deeply"),
        (NODE_FILE, "{}", "FaultTypeCode"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_table_is_refused_with_its_cause(file, content, complaint):
    with pytest.raises(InvalidInput, match=f"{file} is not used: .*{complaint}"):
        overridden(DEFAULT_RULES, file, content)


@pytest.mark.slow
def test_the_driver_is_polled_and_its_events_are_heard(server):
    machine = server("ascend910b:4")
    machine.path("/dev/davinci0").unlink()  # Events give logic IDs, which now differ from the physical ones.
    machine.scan()
    for chip, what in ((1, "code=80E18402"), (1, "lost"), (2, "net=3")):
        machine.fault(chip, what)
    until(lambda: machine.examine().keys() == {("Ascend910-1", "Lost"), ("Ascend910-2", "PortUnhealthy")}, timeout=20)
    machine.fault(1, "clear")
    machine.fault(2, "net=6")
    machine.fault(3, "once=80C98009")
    assert until(lambda: machine.examine().get(("Ascend910-3", "80C98009")), timeout=20).level is Level.RESTART
    assert machine.examine() == {}


@pytest.mark.slow
async def test_the_servers_alarms_are_read_page_by_page(server):
    machine = server("ascend910b:1")

    async def run(command):
        return machine.run(f"/usr/local/bin/{command[0]}", *command[1:]).stdout

    assert await read_alarms(run) == []
    for code in ("2C000031", "0000001D", "01000017"):
        machine.fault(0, f"node={code}")
    assert await read_alarms(run) == [("CPU", 1, 0x1D), ("Memory", 1, 0x01000017), ("System", 1, 0x2C000031)]

    async def another_makers(command):
        return " 00 01\n"

    with pytest.raises(DriverError, match="not Huawei's"):
        await read_alarms(another_makers)
