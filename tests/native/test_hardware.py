import os
import subprocess

import pytest

from drover.bundled import NATIVE
from drover.errors import InvalidInput, Misconfigured
from drover.local.hardware import Hardware, NodeSpec, compiler, install, nvidia, parse_node
from tests.native.machine import Machine


@pytest.mark.parametrize(
    ("text", "spec", "resources"),
    [
        ("v100-32g:4", NodeSpec("v100-32g", 4), {"nvidia.com/gpu": 4}),
        ("T4", NodeSpec("t4", 1), {"nvidia.com/gpu": 1}),
        ("h100:16", NodeSpec("h100", 16), {"nvidia.com/gpu": 16}),
        ("cpu", NodeSpec("cpu", 0), {}),
    ],
)
def test_nodes_are_read(text, spec, resources):
    assert parse_node(text) == parse_node(str(spec)) == spec
    assert spec.resources == resources
    assert spec.cpus >= 48
    assert spec.memory_gib >= 224


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "no such model"),
        ("v100:8", "no such model"),
        ("cpu:2", "no count"),
        ("host:1", "no count"),
        *((f"t4:{count}", "from 1 to 16") for count in ("", "0", "17", "-1", "two", "1:1", "²", "9" * 5000)),
    ],
    ids=lambda value: value[:16],
)
def test_bad_nodes_are_refused(text, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        parse_node(text)


def test_a_host_node_gets_this_machines_devices(tmp_path, monkeypatch):
    monkeypatch.setattr(nvidia, "_DEV", tmp_path)
    with pytest.raises(Misconfigured, match="no NVIDIA card"):
        parse_node("host")

    devices = [tmp_path / name for name in ("nvidia0", "nvidia1", "nvidiactl")]
    for device in devices:
        device.symlink_to("/dev/null")
    (tmp_path / "nvidia-caps").mkdir()
    spec = parse_node("host")
    assert (spec.cards, spec.cpus, spec.memory_gib) == (2, None, None)
    with pytest.raises(Misconfigured, match="no /dev/nvidia-uvm"):
        install(spec, "node1", tmp_path, tmp_path)
    devices.append(tmp_path / "nvidia-uvm")
    devices[-1].symlink_to("/dev/null")
    assert install(spec, "node1", tmp_path, tmp_path).mounts[tmp_path / "outer-proc"] == nvidia.OUTER_PROC
    assert install(spec, "node1", tmp_path, tmp_path).devices == {device: device for device in devices}


def test_a_cpu_node_gets_nothing(tmp_path):
    assert install(parse_node("cpu"), "node1", tmp_path, tmp_path) == Hardware()


def test_cards_stay_the_same_on_a_node_and_differ_between_nodes(tmp_path, cache):
    def uuids(machine):
        return set(machine.smi("--query-gpu=uuid", "--format=csv,noheader").stdout.split())

    first = Machine(tmp_path / "1", cache)
    before = uuids(first)
    install(parse_node("v100-32g:4"), "node1", tmp_path / "1/state", cache)
    assert uuids(first) == before
    assert len(before | uuids(Machine(tmp_path / "2", cache, name="node2"))) == 8


def test_any_user_can_read_the_driver_whatever_the_umask(tmp_path, cache):
    usual = os.umask(0o077)
    try:
        hardware = install(parse_node("t4"), "node1", tmp_path, cache)
    finally:
        os.umask(usual)
    assert all(path.stat().st_mode & 0o004 for folder in hardware.mounts for path in (folder, *folder.rglob("*")))


def test_a_build_is_kept_until_its_sources_change_and_a_failed_one_leaves_nothing(tmp_path, monkeypatch):
    sources, built, outputs = tmp_path / "sources", tmp_path / "built", {"a.o": ("-c", "a.c")}
    sources.mkdir()
    (sources / "a.c").write_text("int a;")
    first = compiler.build(sources, outputs, built)
    with monkeypatch.context() as without_compiler:
        without_compiler.setenv("PATH", "")
        assert compiler.build(sources, outputs, built) == first
        (sources / "a.c").write_text("not C")
        with pytest.raises(Misconfigured, match="Install a C compiler"):
            compiler.build(sources, outputs, built)
    with pytest.raises(Misconfigured, match=r"could not build a\.o"):
        compiler.build(sources, outputs, built)
    assert list(built.iterdir()) == [first]


@pytest.mark.slow
def test_the_c_compiles_without_a_warning(tmp_path):
    done = subprocess.run(
        ["cc", *compiler.FLAGS, "-c", *NATIVE.glob("*/*.c")], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
