import ctypes
import json
import shutil
import uuid

import pytest
from msgspec.structs import replace

from drover.agent.ascend import structs
from drover.agent.ascend.families import Family, family_of, slice_suffix
from drover.agent.vendor import DriverError
from drover.errors import InvalidInput, Misconfigured
from drover.local.hardware import parse_node
from drover.model.cards import Grant, vendors_name
from tests.agent.builders import pod
from tests.ascend.tables import chips_in, mapping_in, processes_in

pytestmark = pytest.mark.slow  # The stand-in is compiled first.


@pytest.mark.parametrize(
    ("node", "kind", "model", "memory", "layouts"),
    [
        ("ascend910", "Ascend910", "ascend910", "32G", ["module"]),
        ("ascend910:4", "Ascend910", "ascend910", "32G", ["half"]),
        ("ascend910:2", "Ascend910", "ascend910", "32G", ["card"]),
        ("ascend910b", "Ascend910", "ascend910b", "64G", ["module-910b-8"]),
        ("ascend910b:16", "Ascend910", "ascend910b", "64G", ["module-910b-16"]),
        ("ascend910a3", "Ascend910", "ascend910a3", "64G", ["module-a3-16-super-pod"]),
        ("ascend310p", "Ascend310P", "ascend310p", "43G", ["chip", "card"]),
        ("ascend310", "Ascend310", "ascend310", "8G", ["chip", "card"]),
    ],
)
def test_each_generation_is_found(server, node, kind, model, memory, layouts):
    found, count = server(node).scan(), parse_node(node).cards
    assert [(card.id, card.index) for card in found.cards] == [(f"{kind}-{chip}@node1", chip) for chip in range(count)]
    assert {(card.resource, card.model) for card in found.cards} == {(f"huawei.com/{kind}", model)}
    assert parse_node(node).resources == {f"huawei.com/{kind}": count}
    assert (found.labels["accelerator"], found.labels["mind-cluster/npu-chip-memory"]) == (f"huawei-{kind}", memory)
    assert found.labels.get("accelerator-type") == (layouts[0] if kind == "Ascend910" else None)
    assert [layout.name for layout in found.topologies[0].layouts] == layouts


@pytest.mark.parametrize(
    ("name", "board", "family"),
    [
        *((name, 2, Family.FIRST_910) for name in ("910A", "910ProA", "910ProB", "910PremiumA", "910B")),
        *((name, 0x30, Family.A2) for name in ("910B1", "910B4-1", "A2G3")),
        ("Ascend910", 0xB3, Family.A3),
        ("310P1", 0, Family.INFERENCE_310P),
    ],
)
def test_a_chips_name_tells_its_generation(name, board, family):
    assert family_of(name, board) is family


def test_a_chip_of_an_unknown_generation_is_named(server):
    machine = server("ascend910b:1")
    machine.rewire(("name 910B3", "name Ascend950PR"))
    with pytest.raises(DriverError, match="Ascend950PR"):
        machine.scan()


def test_structs_have_the_drivers_sizes():
    sizes = {"ChipInfo": 132, "BoardInfo": 16, "PcieInfo": 64, "HbmInfo": 32, "MemoryInfo": 112, "IpAddress": 20}
    sizes |= {"ProcessInfo": 16, "EventFilter": 48, "Event": 360, "SliceList": 360, "SliceInfo": 264, "EccInfo": 36}
    assert {name: ctypes.sizeof(getattr(structs, name)) for name in sizes} == sizes


def test_card_logic_and_physical_ids_are_kept_apart(server):
    machine = server("ascend310p:6")
    machine.path("/dev/davinci0").unlink()
    machine.path("/dev/davinci1").unlink()
    machine.rewire(("physical 2", "physical X"), ("physical 5", "physical 2"), ("physical X", "physical 5"))
    found = machine.scan()
    places = {card.index: (card.details["npuID"], card.details["chipID"], card.bus_id) for card in found.cards}
    first, second = "0000:11:00.0", "0000:21:00.0"
    assert places == {5: ("5", "0", first), 3: ("5", "1", first), 4: ("8", "0", second), 2: ("8", "1", second)}
    assert found.topologies[0].layout("card").groups == ((3, 5), (2, 4))
    assert mapping_in(machine.smi("-m").stdout)[0] == ("5", "0", "0", "Ascend 310P3")

    machine.fault(5, "code=80E18402")
    assert machine.examine().keys() == {("Ascend310P-5", "80E18402")}
    [row] = chips_in(machine.container("c", "Ascend310P-2").smi().stdout)
    assert (row.card, row.chip, row.other_id, row.hbm_mib) == (8, 1, 0, 0)


def test_the_firmware_is_told_if_its_package_is_installed(server):
    machine, wanted = server("ascend910b:1"), {"ascendFirmwareWanted": "[7.0.0,7.7.99]"}
    assert machine.scan().details == {"ascendFirmware": "7.5.0.1.129", **wanted}
    machine.path("/usr/local/Ascend/firmware/version.info").unlink()
    assert machine.scan().details == wanted


def test_an_old_driver_is_served_without_the_calls_that_it_lacks(server):
    machine = server("ascend910:2")
    assert b"dcmi_get_device_die_v2" not in machine.path("/usr/local/dcmi/libdcmi.so").read_bytes()
    assert machine.scan().cards[1].details == {"npuID": "1", "chipID": "0", "deviceIP": "198.18.1.101"}
    machine.fault(1, "code=80E18402")
    assert machine.examine().keys() == {("Ascend910-1", "80E18402")}


def test_a_dead_chip_changes_neither_the_server_nor_the_other_chips(server):
    machine = server("ascend910b:9")
    before = machine.scan()
    machine.fault(8, "lost")
    after = machine.scan()
    assert (after.cards, after.labels, after.topologies) == (before.cards[:8], before.labels, before.topologies)
    assert machine.examine().keys() == {("Ascend910-8", "Lost")}
    assert after.notes == (
        "Chip 0 of Ascend card 8 is not served. dcmi_get_device_type failed: no such device (-8008).",
    )


def test_a_fact_that_the_driver_fails_to_repeat_is_kept(server):
    machine = server("ascend910a3:2")
    before = machine.scan()
    machine.rewire(("superpod 0", "superpod -1"), ("198.18.1.101", "-"))
    machine.path("/etc/hccn.conf").unlink()
    assert machine.scan() == before


@pytest.mark.parametrize(("label", "layout"), [("card-910b-2", "card-910b-2"), ("module-{xxx}b-8", "module-910b-8")])
def test_a_known_type_on_the_node_wins(server, label, layout):
    assert server("ascend910b:2").scan(**{"accelerator-type": label}).topologies[0].layout().name == layout


def test_inference_cards_of_several_kinds_are_a_pool_each(server):
    machine = server("ascend310p:3")
    machine.rewire(("Atlas 300I Duo\nchip card 2", "Atlas 300V Pro\nchip card 2"), ("300I Duo", "300I Pro"))
    assert [vendors_name(card.id) for card in machine.scan().cards] == [
        "Ascend310P-VPro-0",
        "Ascend310P-IPro-1",
        "Ascend310P-IPro-2",
    ]


def test_a_driver_that_is_absent_broken_or_replaced_says_so(server):
    absent, broken, replaced = (server("ascend910b:1") for _ in range(3))
    for path in ("/usr/local/Ascend", "/usr/local/dcmi"):
        absent.path(path).unlink()
    assert absent.scan() is None

    device = broken.path("/dev/davinci_manager")
    device.unlink()
    with pytest.raises(DriverError, match=r"dcmi_init failed: internal error \(-8005\)"):
        broken.scan()
    device.touch()
    assert len(broken.scan().cards) == 1

    replaced.scan()
    replaced.path("/usr/local/Ascend/driver/version.info").write_text("Version=25.0.1\n")
    with pytest.raises(Misconfigured, match=r"from 24\.1\.0 to 25\.0\.1"):
        replaced.scan()


def test_a_driver_that_was_installed_elsewhere_appears_in_its_usual_place(server):
    machine = server("ascend910b:1")
    machine.path("/opt").mkdir()
    shutil.move(machine.path("/usr/local/Ascend"), machine.path("/opt/npu"))
    machine.path("/etc/ascend_install.info").write_bytes(b"\xef\xbb\xbfDriver_Install_Path_Param = /opt/npu\r\n\r\n")
    assert machine.access("Ascend910-0").files["/usr/local/Ascend/driver/lib64"] == "/opt/npu/driver/lib64"


def test_a_container_gets_its_chips_and_nothing_that_hides_its_own_libraries(server):
    machine = server("ascend910b")
    machine.path("/usr/local/Ascend/driver/lib64/common/libcrypto.so.1.1").touch()
    access = machine.access("Ascend910-6", "Ascend910-3")
    assert access.env == {"ASCEND_VISIBLE_DEVICES": "3,6", "ASCEND_RUNTIME_OPTIONS": "NODRV"}
    assert not any("libcrypto" in path for path in access.files)
    assert [row.card for row in chips_in(machine.container("c", "Ascend910-6", "Ascend910-3").smi().stdout)] == [3, 6]


@pytest.mark.parametrize(
    ("template", "suffix"),
    [
        ("vir16", "16c"),
        ("vir02_1c", "2c.1cpu"),
        ("vir04_3c_ndvpp", "4c.3cpu.ndvpp"),
        ("vir05_1c_16g", "5c.1cpu.16g"),
        ("vir10_3c_16g_nm", "10c.3cpu.16g.ndvpp"),
        ("whole", None),
    ],
)
def test_templates_name_resources(template, suffix):
    assert slice_suffix(template) == suffix


def test_a_cut_chip_is_offered_only_as_its_slices_which_share_its_faults(server):
    machine = server("ascend310p-vnpu:2")
    slices = ["Ascend310P-4c-116-1", "Ascend310P-2c-117-1", "Ascend310P-2c-118-1"]
    assert [vendors_name(card.id) for card in machine.scan().cards] == ["Ascend310P-0", *slices]
    access = machine.access(slices[1])
    assert access.devices["/dev/davinci117"] == "/dev/vdavinci117"
    assert access.env == {"ASCEND_VISIBLE_DEVICES": "117", "ASCEND_RUNTIME_OPTIONS": "NODRV,VIRTUAL"}
    [row] = chips_in(machine.container("c", slices[1]).smi().stdout)
    assert (row.name, row.ddr_mib) == ("310Pvir02", 11070)
    machine.fault(1, "code=80E18402")
    assert [card for card, _ in machine.examine()] == slices


def test_a_chip_is_one_containers_at_a_time_and_the_agent_sees_whose(server):
    machine = server("ascend910b:2")
    first, second = (machine.container(name, "Ascend910-1") for name in ("first", "second"))
    idle, busy = machine.scan().cards
    with first.training() as process:
        assert "-8020" in second.smi().stderr
        assert processes_in(first.smi().stdout) == [(1, process.pid, 1024)]
        assert ([each.pid for each in machine.ask("processes", busy)], machine.ask("processes", idle)) == (
            [process.pid],
            (),
        )
        readings = machine.ask("read")
        assert readings[busy.id].memory_used_mib - readings[idle.id].memory_used_mib == 1024
        assert readings[busy.id].compute_percent > readings[idle.id].compute_percent == 0
    assert second.smi().returncode == 0


def test_a_chip_that_a_process_outside_kubernetes_has_open_takes_no_pod(server):
    machine = server("ascend910b:2")
    with machine.container("docker", "Ascend910-1").training() as process:
        machine.ask("read")
        mounts = machine.path(f"/proc/{process.pid}/mountinfo")
        mounts.parent.mkdir(parents=True)
        for content in (f"1 1 0:1 /var/lib/kubelet/pods/{uuid.uuid4()}/containers/main/0 /dev/termination-log rw", ""):
            mounts.write_text(content)
            assert machine.examine() == {}
        mounts.write_text("1 1 0:1 / / rw")
        fault = machine.examine()["Ascend910-1", "Occupied"]
        assert fault.withholds
        assert f"Process {process.pid} " in fault.message
    machine.ask("read")
    assert machine.examine() == {}


def test_a_pod_in_a_super_pod_is_annotated_for_the_rank_table(server):
    machine = server("ascend910a3", "node4")
    assert machine.scan().labels["huawei.com/topotree.superpodid"] == "1"
    worker = pod("worker")
    worker = replace(worker, status=replace(worker.status, host_ip="192.0.2.4"))
    grants = (Grant(11, "Ascend910-11@node1"), Grant(2, "Ascend910-2@node1"))
    annotations = machine.ask("pod_annotations", worker, {"main": grants, "gpu": (Grant(0, "GPU-0"),)})
    assert annotations["huawei.com/Ascend910"] == annotations["huawei.com/AscendReal"] == "Ascend910-2,Ascend910-11"
    server_ = json.loads(annotations["ascend.kubectl.kubernetes.io/ascend-910-configuration"])
    assert (server_["host_ip"], server_["super_pod_id"]) == ("192.0.2.4", 1)
    assert server_["devices"][0] == {"device_id": "2", "device_ip": "198.18.4.102", "super_device_id": "4456450"}


@pytest.mark.parametrize("fault", ["xid=79", "code=", "code=80E1", "code=zzzzzzzz", "net=9", "lost\n0 clear"])
def test_a_fault_that_no_chip_can_have_is_refused(server, fault):
    with pytest.raises(InvalidInput, match="code=80E18402"):
        server("ascend910b:1").fault(0, fault)
