import re
import xml.etree.ElementTree as ET

import pytest

from tests.native.machine import Machine


@pytest.fixture
def machine(tmp_path, cache):
    return Machine(tmp_path, cache)


def query(machine, fields, *args):
    return machine.smi(f"--query-gpu={fields}", "--format=csv,noheader,nounits", *args).stdout.splitlines()


def test_it_lists_only_cards_whose_device_node_is_present(machine):
    uuids = query(machine, "uuid")
    for minor in (1, 2, 3):
        machine.path(f"/dev/nvidia{minor}").unlink()
    # Minor 0 is the node's third card, and the container's first.
    assert machine.smi("-L").stdout == f"GPU 0: Tesla V100-SXM2-32GB (UUID: {uuids[2]})\n"

    machine.path("/dev/nvidia0").unlink()
    assert (machine.smi("-L").returncode, machine.smi().stdout) == (6, "No devices were found\n")
    machine.path("/dev/nvidiactl").unlink()
    assert machine.smi().returncode == 9


@pytest.mark.parametrize(
    ("model", "row"),
    [
        ("t4", "Tesla T4, 15360, 7.5"),
        ("p4", "Tesla P4, 7680, 6.1"),
        ("p40", "Tesla P40, 23040, 6.1"),
        ("k40", "Tesla K40m, 11441, 3.5"),
        ("v100-16g", "Tesla V100-SXM2-16GB, 16384, 7.0"),
        ("a100-80g", "NVIDIA A100-SXM4-80GB, 81920, 8.0"),
        ("h100", "NVIDIA H100 80GB HBM3, 81559, 9.0"),
    ],
)
def test_models(tmp_path, cache, model, row):
    machine = Machine(tmp_path, cache, f"{model}:16")
    assert query(machine, "name,memory.total,compute_cap") == [row] * 16
    buses = query(machine, "pci.bus_id")
    assert buses == sorted(set(buses))


@pytest.mark.parametrize(("model", "recording"), [("t4", "t4"), ("a100-80g", "a100-mig")])
def test_models_agree_with_recordings_of_real_cards(tmp_path, cache, shared, model, recording):
    real = ET.parse(shared / f"hardware/nvidia/nvidia-smi-q-x-{recording}.xml").find("gpu")
    memory, reserved = (real.findtext(f"fb_memory_usage/{part}").split()[0] for part in ("total", "reserved"))
    assert query(Machine(tmp_path, cache, model), "name,pci.device_id,memory.total,memory.reserved") == [
        f"{real.findtext('product_name')}, 0x{real.findtext('pci/pci_device_id')}, {memory}, {reserved}"
    ]


def test_csv_has_a_header_and_units(machine):
    assert machine.smi("--query-gpu", "index,memory.total,fan.speed", "--format", "csv", "-i", "1").stdout == (
        "index, memory.total [MiB], fan.speed [%]\n1, 32768 MiB, [N/A]\n"
    )


def test_cards_are_selected_by_index_uuid_or_bus(machine):
    uuids, buses = query(machine, "uuid"), query(machine, "pci.bus_id")
    assert query(machine, "index", "-i", f"3,{uuids[0]},{buses[2]}") == ["3", "0", "2"]
    assert machine.smi("-i", "4").returncode == 6


def test_the_table_and_the_version(machine):
    table = machine.smi().stdout
    assert table.count("0MiB /  32768MiB") == 4
    assert len({len(line) for line in table.splitlines()}) == 1
    assert re.search(r"CUDA Version +: 13\.0", machine.smi("--version").stdout)


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        (["topo", "-m"], "topo is not recognized"),
        (["--bogus"], "--bogus is not recognized"),
        (["-i"], "lacks its value"),
        (["--query-gpu=%s%n", "--format=csv"], '"%s%n" is not a valid field'),
        (["--query-gpu=name"], "go together"),
        (["--query-gpu=", "--format=csv"], "needs a field"),
        (["--query-gpu=name", "--format=json"], "not a format"),
        (["--query-gpu=" + "name," * 65, "--format=csv"], "at most 64"),
    ],
)
def test_bad_arguments(machine, args, complaint):
    done = machine.smi(*args)
    assert done.returncode == 2
    assert complaint in done.stdout


def test_a_newer_description_is_refused(machine):
    description = machine.path("/run/drover-hardware/nvidia")
    description.write_text(description.read_text().replace("version 2", "version 3"))
    done = machine.smi()
    assert done.returncode == 9
    assert "has version 3" in done.stderr
