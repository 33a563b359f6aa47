"""The command line where no cluster answers."""

import os
import socket
import subprocess
import sys

import pytest
import yaml

from drover.cli import main
from drover.cli.main import SECTIONS
from drover.cli.output import plain
from drover.errors import Forbidden
from tests.harness.cluster import DROVER
from tests.harness.jobs import job, role


@pytest.fixture
def drover(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        cluster = {"name": "c", "cluster": {"server": f"https://127.0.0.1:{unused.getsockname()[1]}"}}
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "clusters": [cluster],
        }
        (tmp_path / "config").write_text(yaml.safe_dump(config))
        env = {**os.environ, "KUBECONFIG": str(tmp_path / "config")}
        yield lambda *args, stdin="": subprocess.run(
            [DROVER, *args], env=env, input=stdin, capture_output=True, text=True
        )


def test_an_unreachable_cluster_is_one_clear_error(drover):
    done = drover("list")
    assert (done.returncode, done.stdout) == (69, "")
    assert done.stderr.startswith("error: Cannot reach the cluster at https://127.0.0.1:")
    assert len(done.stderr.splitlines()) == 2


def test_a_manifest_is_judged_before_any_cluster_is_asked(drover):
    text = yaml.safe_dump(job(Master=role(), spec={"runPolicy": {"backofLimit": 1}}))
    line = 1 + text.splitlines().index("    backofLimit: 1")
    done = drover("submit", "-f", "-", stdin=text)
    assert done.returncode == 65
    assert (
        done.stderr
        == f"error: <input>:{line}: spec.runPolicy.backofLimit is not a known field.\nDid you mean backoffLimit?\n"
    )


def test_help_names_every_command_and_imports_none():
    script = (
        "import sys\nfrom drover.cli.main import drover\ndrover(['--help'], standalone_mode=False)\nprint(*sys.modules)"
    )
    words = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {name for section in SECTIONS.values() for name in section} <= set(words)
    assert not {"aiohttp", "msgspec", "drover.sdk"} & set(words)


def test_a_jobs_text_cannot_steer_the_terminal():
    assert plain("a\x1b[2Jb\x1b]0;title\x07\r\nc") == "ab ]0;title   c"


@pytest.mark.parametrize("value", [None, "/etc/own-authorities.pem"])
def test_loading_a_command_leaves_the_users_authorities_as_they_were(monkeypatch, value):
    monkeypatch.setenv("SSL_CERT_FILE", value) if value else monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    assert main.drover.get_command(None, "list")
    assert os.environ.get("SSL_CERT_FILE") == value


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("lgos x", "Did you mean logs?"),
        ("--kubeconfig other scheduler", "takes no flag before its name"),
        ("exec x nvidia-smi -L", "put -- before the command"),
        ("resubmit x python train.py --lr 1", "put -- before the command"),
        ("cp a b", "one side must be JOB:PATH"),
        ("port-forward x 70000", "is not a port"),
    ],
)
def test_a_wrong_line_is_refused_before_any_cluster_is_asked(drover, line, words):
    done = drover(*line.split())
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr


@pytest.mark.slow
def test_the_users_commands_load_nothing_that_only_linux_has():
    script = """
import sys, asyncio, click, aiohttp, tarfile, shutil, dulwich.ignore  # These choose by platform themselves.
sys.modules.update(dict.fromkeys("fcntl termios tty pty pwd grp resource uvloop grpc numpy".split()))
import drover.cli.arena.main, drover.sdk.blocking
from drover.cli.main import EXTRAS, drover
print(*(name for name in drover.list_commands(None) if name not in EXTRAS and drover.get_command(None, name)))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "attach" in done.stdout.split(), done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("command", "extra"), [("simulate", "server"), ("snapshot", "server"), ("console", "console")])
def test_a_command_names_the_extra_that_it_lacks(command, extra):
    script = """
import sys
sys.modules.update(dict.fromkeys(["numpy", "uvloop", "uvicorn"]))
from drover.cli.main import main
main()
"""
    done = subprocess.run([sys.executable, "-c", script, command], capture_output=True, text=True)
    assert done.stderr.startswith(f"error: `drover {command}` needs"), done.stderr
    assert f"[{extra}] extra" in done.stderr


@pytest.mark.parametrize(
    ("message", "hint", "last_words"),
    [
        ('jobs "a" is forbidden: User "ann" cannot delete resource "jobs"', "", "drover whoami"),
        ('nodes is forbidden: User "ann" cannot list resource "nodes"', "Ask an administrator.", "administrator."),
        ('pods "a" is forbidden: exceeded quota', "", "exceeded quota"),
    ],
)
def test_a_user_who_lacks_a_role_is_told_where_to_look(monkeypatch, capsys, message, hint, last_words):
    def refuse(**_):
        raise Forbidden(message, hint)

    monkeypatch.setattr(main, "drover", refuse)
    with pytest.raises(SystemExit, match="77"):
        main.main()
    assert capsys.readouterr().err.rstrip().endswith(last_words)
