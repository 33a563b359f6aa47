"""Flags and drover.toml, as far as the manifest that they give. No cluster is needed for that."""

import pytest
import yaml
from click.testing import CliRunner

from drover import InvalidInput, render
from drover.cli.submit import command


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project/.git").mkdir(parents=True)
    (tmp_path / "project/src").mkdir()
    (tmp_path / "project/src/train.py").write_text("print(1)")
    monkeypatch.chdir(tmp_path / "project/src")
    return tmp_path / "project"


def run(*args):
    return CliRunner().invoke(command, ["--dry-run", "-o", "yaml", *args], catch_exceptions=False)


def job(*args):
    done = run(*args)
    assert done.exit_code == 0, done.output
    return list(yaml.safe_load_all(done.stdout))[-1]


def main_of(body, role="Master"):
    roles = next(value for key, value in body["spec"].items() if key.endswith("ReplicaSpecs"))
    return roles[role]["template"]["spec"]["containers"][0]


def test_flags_go_over_the_projects_defaults(project):
    text = (
        'kind = "pytorch"\nimage = "base"\nqueue = "vision"\ncode = "."\nGPU-Memory = "4Gi"\n'
        'data = ["imagenet:/data", "results:/out"]\n[env]\nSEED = 1\nMODE = "fast"\n[roles.master]\ncpu = 2\n'
    )
    (project / "drover.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    body = job("--image", "mine", "-d", "temp:/out", "-e", "MODE=a,b=c", "--", "python", "src/train.py", "--gpus", "9")
    main = main_of(body)
    assert (main["image"], main["command"]) == ("mine", ["python", "src/train.py", "--gpus", "9"])
    assert main["env"] == [{"name": "SEED", "value": "1"}, {"name": "MODE", "value": "a,b=c"}]
    assert main["resources"]["limits"] == {"drover.dev/card": 1, "drover.dev/card-memory": 4096, "cpu": "2"}
    assert body["metadata"]["annotations"]["drover.dev/data"] == "claim:imagenet:/data,temp:/out"
    assert body["spec"]["runPolicy"]["schedulingPolicy"] == {"queue": "vision"}
    whole = job("--code", "..")["metadata"]["annotations"]["drover.dev/code"]
    assert body["metadata"]["annotations"]["drover.dev/code"] == whole


def test_defaults_above_the_repository_do_not_count(project):
    (project.parent / "drover.toml").write_text('image = "base"')
    with pytest.raises(InvalidInput, match="--image is required"):
        run("pytorch")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('queue = "a"\nimgae = "b"', r"drover.toml:2: imgae is not a known setting.\nDid you mean image\?"),
        ('# gpus = 1\ngpus = "two"', "drover.toml:2: gpus must be a number, not text"),
        ("\nimage = base", "drover.toml:2: this is not valid TOML"),
        ('image =\u00a0"base"', "drover.toml:1: this line has a special space"),
        ('cpu = 1\n[roles.ps]\n\ncpu = "lots"', "drover.toml:4: roles.ps.cpu is 'lots'"),
        ('[env]\nA = "1"\nimage = "base"', "drover.toml:3: env.image has the name of a setting"),
        ("[env]\nV = 3.10", "Put it in quotes"),
        ('name = "a"', "belongs to one job"),
        ('code = "../.."', "drover.toml:1: code leads out of this file's folder"),
        ("pod = " + "[" * 5000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_default_names_its_line(project, text, words):
    (project / "drover.toml").write_text(text)
    with pytest.raises(InvalidInput, match=words):
        run("pytorch", "--image", "i")


def test_roles():
    body = job("tf", "--image", "i", "--role", "ps=2,cpu=8,command=serve a,b", "--role", "evaluator,gpus=1")
    assert body["spec"]["tfReplicaSpecs"]["PS"]["replicas"] == 2
    assert main_of(body, "PS")["command"] == ["sh", "-c", "serve a,b"]
    assert main_of(body, "Evaluator")["resources"] == {"limits": {"nvidia.com/gpu": 1}}


def test_flags_change_a_manifest_and_its_code_travels_in_it(project):
    (project / "job.yaml").write_text(run("jax", "--name", "a", "--image", "i", "--code", ".", "--", "ls | wc").stdout)
    chunk, *jobs = yaml.safe_load_all(run("-f", "../job.yaml", "--gpus", "2", "--array", "2").stdout)
    assert [each["metadata"]["name"] for each in jobs] == ["a-0", "a-1"]
    assert main_of(jobs[1], "Worker")["command"] == ["sh", "-c", "ls | wc"]
    assert main_of(jobs[1], "Worker")["resources"] == {"limits": {"nvidia.com/gpu": 2}}
    assert chunk == render(project / "job.yaml")[0]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ([], "Name a kind of job"),
        (["job.yaml"], "drover submit -f job.yaml"),
        (["pytorch", "python", "train.py", "--lr", "1"], "put -- before the command"),
        (["pytorch", "-e", "NOT_SET_HERE"], "is not set here"),
        (["tf", "--role", "ps=2,memroy=1Gi"], "Did you mean memory?"),
        (["pytorch", "--follow"], "choose one"),
    ],
)
def test_wrong_flags(args, words):
    done = run(*args)
    assert (done.exit_code, words in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        (
            'value: "1"',
            "value: 1",
            r"job.yaml:17: .*env\[0\].value must be text, but is a whole number.\nPut it in quotes",
        ),
        ("backoffLimit", "backofLimit", r"job.yaml:19: .*\nDid you mean backoffLimit\?"),
    ],
)
def test_a_wrong_manifest_names_its_line_even_with_changes(project, right, wrong, words):
    (project / "job.yaml").write_text(run("jax", "--image", "i", "-e", "A=1").stdout.replace(right, wrong))
    with pytest.raises(InvalidInput, match=words):
        run("-f", "../job.yaml", "--gpus", "2")


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--gpu-memory=8", "^--gpu-memory is '8', which"),
        ("--gpus=-1", "^--gpus is -1, but"),
        ("--data=./images:/data", "^--data .* cannot mount a folder of this machine"),
        ("--array=1-99999999999", "^--array must make at most 1,000 jobs"),
    ],
)
def test_a_wrong_value_is_told_by_its_flag(flag, words):
    with pytest.raises(InvalidInput, match=words):
        run("pytorch", "--image", "i", flag)
