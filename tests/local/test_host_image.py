import sys
from pathlib import Path

import pytest

import drover
from drover.local import host_image, runc_hook


def test_the_environment_holds_python_and_drover_but_no_working_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    environment = host_image.find_environment(Path("/usr"))

    def shown(path):
        return any(Path(path).is_relative_to(folder) for folder in (*environment.system, *environment.folders))

    assert all(map(shown, (sys.executable, Path(sys.executable).resolve(), drover.__file__)))
    assert not any(map(shown, (tmp_path, Path.home(), __file__)))


def test_a_python_installed_straight_into_a_home_does_not_bring_the_home(monkeypatch, tmp_path):
    for name in ("bin", "lib", ".ssh"):
        (tmp_path / name).mkdir(0o700)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("sys.base_prefix", str(tmp_path))
    environment = host_image.find_environment(Path("/usr"))
    assert [folder for folder in environment.folders if folder.startswith(str(tmp_path))] == [
        f"{tmp_path}/bin",
        f"{tmp_path}/lib",
    ]
    assert environment.private


@pytest.mark.parametrize(("mode", "is_seen"), [(0o600, True), (0o644, False)])
def test_one_package_that_others_cannot_read_is_noticed(tmp_path, mode, is_seen):
    (tmp_path / "click").mkdir()
    (tmp_path / "click/__init__.py").touch()
    (tmp_path / "click/__init__.py").chmod(mode)
    assert any(map(host_image.is_private, host_image._modules([tmp_path]))) == is_seen


@pytest.fixture
def edit(tmp_path):
    (tmp_path / "rootfs").mkdir()
    (tmp_path / "venv").mkdir()

    def edited(*volumes, host=True, uid=0, devices=None, **changes):
        if host:
            (tmp_path / "rootfs" / runc_hook.MARKER).touch()
        spec = {
            "annotations": {"io.kubernetes.cri.container-type": "container"},
            "root": {},
            "linux": {"cgroupsPath": "/pods/a", "resources": {}} | ({"devices": devices} if devices else {}),
            "process": {"cwd": "/", "user": {"uid": uid}},
            "mounts": [{"type": "bind", "destination": str(path), "options": [mode]} for path, mode in volumes],
        }
        settings = {
            "container_mounts": {"/run/cards": "/run/cards"},
            "system": [str(tmp_path / "usr")],
            "folders": [str(tmp_path / "venv")],
            "library_folders": [],
            "hidden": {},
            "private": False,
            "single_id": False,
        }
        (tmp_path / "usr/lib").mkdir(parents=True)
        runc_hook.edit(spec, settings | changes, str(tmp_path))
        return spec

    return edited


def targets(spec):
    return [Path(mount["destination"]).name for mount in spec["mounts"]]


def test_a_real_image_gets_only_the_hardware_and_no_cgroup(edit):
    spec = edit(host=False, uid=1, private=True)
    assert targets(spec) == ["cards"]
    assert spec["linux"] == {}
    assert "capabilities" not in spec["process"]


def test_a_pods_volumes_go_under_the_environment_and_over_the_system(edit, tmp_path):
    spec = edit((tmp_path / "usr/lib/a/b.so", "ro"), (tmp_path / "venv/inner", "rw"), (tmp_path, "rw"))
    order = targets(spec).index
    assert order(tmp_path.name) < order("venv") < order("inner")
    assert order("usr") < order("b.so")
    assert Path(f"{tmp_path}/upper{tmp_path}/usr/lib/a").is_dir()


def test_a_device_under_another_name_is_bound_from_the_nodes(edit):
    same, renamed = ({"path": path, "major": 1, "minor": 3} for path in ("/dev/null", "/dev/slice7"))
    spec = edit(host=False, devices=[same, renamed])
    assert spec["linux"]["devices"] == [same]
    [source] = [mount["source"] for mount in spec["mounts"] if mount["destination"] == "/dev/slice7"]
    assert Path(source).stat().st_rdev == Path("/dev/null").stat().st_rdev


def test_a_read_only_volume_hides_the_environment_rather_than_failing(edit, tmp_path):
    assert "venv" not in targets(edit((tmp_path, "ro")))


@pytest.mark.parametrize(("uid", "private", "raised"), [(1, True, True), (1, False, False), (0, True, False)])
def test_only_a_private_environment_lets_other_users_past_permissions(edit, uid, private, raised):
    assert ("capabilities" in edit(uid=uid, private=private)["process"]) is raised
