import re
import subprocess
import sys
from types import SimpleNamespace

import click
import pytest
from click.testing import CliRunner

from drover.agent.settings import Sharing
from drover.cli.agent import command
from drover.errors import InvalidInput
from drover.model.faults import Level
from drover.objects.policyfile import read_policy


def test_the_agent_does_without_numpy():
    """It would cost memory on every node."""
    script = "import sys, drover.cli.agent, drover.agent.agent; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_paths_on_the_node_must_be_absolute(tmp_path):
    result = CliRunner().invoke(command, ["--node=a", f"--host-root={tmp_path}", "--nvidia-driver-root=run/nvidia"])
    assert result.exit_code == 2
    assert "'run/nvidia' is not an absolute path" in result.output


@pytest.fixture
def settings_of(tmp_path, monkeypatch):
    def parse(*flags):
        found = []
        monkeypatch.setattr("drover.agent.agent.run_agent", lambda _, settings, __: found.append(settings))
        monkeypatch.setattr(
            "drover.cli.agent.serve",
            lambda work, **options: (work(SimpleNamespace(config=None)), found.append(options)),
        )
        command.main([f"--host-root={tmp_path}", "--node=a", *flags], standalone_mode=False)
        return found

    return parse


def test_the_flags_of_baidus_plugin(settings_of):
    settings, options = settings_of(
        *("--logtostderr", "--mps=false", "--core=100", "--health-check=true", "--memory-unit=GiB", "--v=1"),
        *("--mem-quota-env-name=GPU_MEMORY", "--compute-quota-env-name=GPU_COMPUTATION"),
        "--gpu-type=baidu.com/gpu_k40_4,baidu.com/gpu_k40_16,baidu.com/gpu_p40_8,baidu.com/gpu_v100_8",
    )
    assert (settings.sharing, settings.health_check, options["verbose"]) == (Sharing(), True, False)
    assert settings.nvidia_models == ("k40", "p40", "v100")

    settings, options = settings_of(
        *("--mps", "--core", "80", "--health-check=False", "--memory-unit=mib", "--v=6", "--gpu-type=T4; v100_32G"),
        *("--xid=109=notice", "--xid", "144-145 = Fatal"),
    )
    assert (settings.sharing, settings.health_check) == (Sharing(mps=True, compute=80, memory_unit_mib=1), False)
    assert (settings.nvidia_models, options["verbose"]) == (("t4", "v100-32g"), True)
    assert settings.xid_levels == {109: Level.NOTICE, 144: Level.FATAL, 145: Level.FATAL}


@pytest.mark.parametrize(
    "flag", ["--xid=79", "--xid=9-1=Fatal", "--xid=1=Bad", "--core=0", "--mem-quota-env-name=A=B", "--gpu-type=$(x)"]
)
def test_a_wrong_value_is_named(settings_of, flag):
    with pytest.raises((click.BadParameter, InvalidInput), match=re.escape(flag.partition("=")[2])):
        settings_of(flag)


POLICY = """{"kind": "Policy",\r\n\t"Extenders": [
{"urlPrefix": "http://127.0.0.1:1/nets", "managedResources": [{"name": "x/y"}]},
{"urlPrefix": "http://127.0.0.1:4000/share/", "managedResources": [{"name": "baidu.com/p4_cgpu_core"}]}]}"""
CONFIGURATION = """---
extenders:
  - urlPrefix: http://localhost:4000/share
    managedResources: [{name: baidu.com/p4_cgpu_core}]
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", [POLICY, CONFIGURATION], ids=["policy", "configuration"])
def test_a_policy_file_as_people_save_it(settings_of, tmp_path, text, encoding):
    (path := tmp_path / "policy").write_text(text, encoding)
    assert read_policy(path.read_bytes(), "policy") == (4000, "/share", ("baidu.com/p4_cgpu_core",))
    assert settings_of(f"--policy-config-file={path}")[0].sharing.resources == {"baidu.com/p4_cgpu_core"}


BAD_POLICIES = {
    "names no extender": b"",
    "not UTF-8": b"\xe9",
    "line 1 column": b'{"extenders": [}',
    "past the limit": b"[" * 100_000,
    "nested too deeply": b"- " * 5000,
    "must be a list": b"extenders: 3",
    "no urlPrefix": b"extenders: [{urlPrefix: 'http://a:b/'}]",
    "needs a name": b"extenders: [{urlPrefix: 'http://a/', managedResources: [x]}]",
    "manages a resource of cards": b"extenders: [{urlPrefix: 'http://a/', managedResources: [{name: x/y}]}]",
}


@pytest.mark.parametrize(("words", "content"), BAD_POLICIES.items(), ids=BAD_POLICIES)
def test_a_wrong_policy_file_says_why(words, content):
    with pytest.raises(InvalidInput, match=words):
        read_policy(content, "policy")
