"""The commands that need no running cluster, as a user meets them."""

import json
import os
import subprocess

import pytest
from click.testing import CliRunner

from drover.cli.cluster import command
from drover.errors import Conflict, InvalidInput, Misconfigured, NotFound, Unreachable
from drover.local import manage, versions
from drover.local.home import FORMAT, Home, Settings


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("DROVER_HOME", str(tmp_path / "it's $(a) `home`"))
    umask = os.umask(0o022)
    yield Home.from_environment()
    os.umask(umask)


@pytest.fixture
def stopped(home):
    with home.changing(print):
        home.lay_out()
    home.save(Settings(nodes=("t4:1",), offline=True))
    home.kubeconfig.touch()
    return home


def run(*arguments):
    return CliRunner().invoke(command, arguments, catch_exceptions=False).stdout


def test_looking_at_no_cluster_makes_nothing(home):
    assert json.loads(run("status", "-o", "json"))["state"] == "Absent"
    assert "No cluster was running" in run("down", "--purge")
    for arguments in (["env"], ["logs", "etcd"], ["restart", "etcd"]):
        with pytest.raises(NotFound, match="drover cluster up"):
            run(*arguments)
    assert not home.path.exists()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["up", "--node", "v200"], "no such model"),
        (["up", *["--node=cpu"] * 33], "at most 32"),
        (["up", "--set", "verbose"], "KEY=VALUE"),
        (["up", "--kubernetes", "1.29"], "It has: 1.30, "),
        (["image", "add", "fine", "Not Fine"], "not an image name"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_made(home, arguments, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        run(*arguments)
    assert not home.path.exists()


@pytest.mark.parametrize("arguments", [["up", "--offline"], ["down", "--purge"], ["image", "add", "a"]])
def test_somebody_elses_folder_is_left_alone(home, arguments):
    home.logs.mkdir(parents=True)
    mode = home.path.stat().st_mode
    with pytest.raises(Misconfigured, match="not a Drover cluster's folder"):
        run(*arguments)
    assert (list(home.path.iterdir()), home.path.stat().st_mode) == ([home.logs], mode)


@pytest.mark.parametrize("name", ["a:b", "a\nb"])
def test_a_folder_that_cannot_stand_in_a_path_list_is_refused(name, tmp_path, monkeypatch):
    monkeypatch.setenv("DROVER_HOME", str(tmp_path / name))
    with pytest.raises(InvalidInput, match="DROVER_HOME"):
        run("status")


def test_a_file_in_place_of_the_folder_is_refused(home):
    home.path.touch()
    for verb in ("status", "up", "down"):
        with pytest.raises(Misconfigured, match="Cannot use"):
            run(verb)


def test_a_newer_format_is_refused_even_by_purge(stopped):
    stopped.save(Settings(format=FORMAT + 1))
    for arguments in (["up"], ["down", "--purge"]):
        with pytest.raises(Misconfigured, match=f"format {FORMAT + 1}"):
            run(*arguments)
    assert stopped.kubeconfig.exists()


def test_a_folder_from_before_the_flag_ran_1_34_and_never_goes_back(stopped):
    (stopped.path / "etcd/data").mkdir()
    assert json.loads(run("status", "-o", "json"))["kubernetes"] == "1.34"
    with pytest.raises(Conflict, match=r"has run Kubernetes 1\.34"):
        run("up", "--kubernetes", "v1.30")


@pytest.mark.parametrize(
    ("wanted", "ran", "chosen"),
    [(None, "", "1.34"), ("1.30", "", "1.30"), (None, "1.30", "1.30"), ("1.31", "1.30", "1.31")],
)
def test_the_version_stays_or_rises(wanted, ran, chosen):
    assert versions.choose(wanted, ran) == chosen


def test_damaged_settings_fall_back_to_the_defaults(stopped):
    next(stopped.path.glob("*.json")).write_text('{"form')
    assert stopped.settings() == Settings()


def test_a_lock_file_that_nobody_holds_means_stopped(stopped):
    stopped.alive.write_text(str(os.getpid()))
    assert manage.status(stopped).state == "Stopped"
    assert "node1 (t4:1)" in run("status")
    with pytest.raises(Unreachable, match="is stopped"):
        run("restart", "etcd")


def test_env_survives_a_shell_and_adds_to_the_path_once(stopped, monkeypatch):
    monkeypatch.setenv("PATH", f"/usr/bin:{stopped.bin}:/bin")
    script = f'{run("env")}printf "%s\\n" "$KUBECONFIG" "$PATH"'
    shown = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout
    assert shown.splitlines() == [str(stopped.kubeconfig), f"{stopped.bin}:/usr/bin:/bin"]


def test_logs_outlive_the_cluster_and_following_ends(stopped):
    stopped.log("etcd").write_text("last words\n")
    assert run("logs", "etcd", "-f") == "last words\n"


def test_purge_removes_the_folder_but_follows_no_link(stopped, tmp_path):
    (tmp_path / "precious").mkdir()
    (tmp_path / "precious/file").touch()
    (stopped.volumes / "link").symlink_to(tmp_path / "precious")
    (stopped.nodes / "locked/in").mkdir(parents=True)
    (stopped.nodes / "locked").chmod(0)
    run("down", "--purge")
    assert not stopped.path.exists()
    assert (tmp_path / "precious/file").exists()


def test_purge_spares_a_users_own_file_and_the_folder_stays_usable(stopped):
    (stopped.path / "notes").touch()
    run("down", "--purge")
    assert (stopped.path / "notes").exists()
    assert not stopped.kubeconfig.exists()
    assert stopped.settings() == Settings()


def test_other_systems_are_pointed_to_linux(home, monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    with pytest.raises(Misconfigured, match="WSL2"):
        run("up")
