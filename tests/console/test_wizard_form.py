"""The wizard's form, with no browser and no cluster."""

import copy
import random
import subprocess
from pathlib import Path
from unittest import mock

import pytest
import yaml
from click.testing import CliRunner

import drover
from drover.cli.submit import command as submit
from drover.console.wizard import lines
from drover.console.wizard.checks import problems
from drover.console.wizard.form import CardKind, Cards, Code, CodeKind, Form, Mount, Pair, Role
from drover.console.wizard.frameworks import BY_KEY, FRAMEWORKS
from drover.console.wizard.reading import from_objects, from_text
from drover.console.wizard.specs import full_spec
from drover.console.wizard.views import views
from drover.console.wizard.writing import manifests
from drover.errors import InvalidInput
from drover.objects.uploads import NO_UPLOAD_YET

EXAMPLES = Path(__file__).parents[2] / "examples"


def least(framework="mxnet", distributed=True):
    form = Form(
        name="train", namespace="team", command="python train.py", roles={"worker": Role(image="mx", replicas="2")}
    )
    form.follow(BY_KEY[framework], distributed=distributed)
    return form


def fullest():
    form = least()
    form.name, form.queue, form.priority, form.overcommit, form.delay_tolerance = "a" * 65, "vision", "high", True, "5m"
    form.code = Code(CodeKind.GIT, "https://git.example.com/model", "v1", "token")
    form.data = [Mount("dataset", "mnist", "/data", True), Mount("temp", "", "/scratch"), Mount("host", "/mnt", "/mnt")]
    form.roles["worker"] = Role(
        replicas="2",
        restart="OnFailure",
        image="registry:5000/mx",
        version="1.9",
        cpu="2",
        memory="4Gi",
        cards=Cards(CardKind.SHARE, "1", "v100-32g", "4Gi", "20"),
        env=[Pair("LIST", "a,b 'c'")],
        args="--layers 2,3 --note 'it is'",
        post_start="touch /tmp/up",
        pre_stop="kill -10 `pidof python`, && sleep 1",
    )
    form.roles["evaluator"] = Role(command="python evaluate.py | tee log")
    form.roles["server"].command = "python -c 'import mxnet'"
    form.pull_secrets, form.labels, form.annotations = ["registry"], [Pair("team", "a")], [Pair("note", "x: $y")]
    form.tensorboard, form.tensorboard_path, form.tensorboard_service = True, "/logs", "NodePort"
    return form


def main(job, role):
    [roles] = [value for key, value in job["spec"].items() if key.endswith("ReplicaSpecs")]
    return roles[role]["template"]["spec"]["containers"][0]


def test_every_field_reaches_the_manifest():
    assert problems(fullest()) == {}
    [job] = manifests(fullest())
    assert job["metadata"]["annotations"] == {
        "drover.dev/code": "https://git.example.com/model",
        "drover.dev/code-ref": "v1",
        "drover.dev/code-secret": "token",
        "drover.dev/code-path": "/workspace/code",
        "drover.dev/data": "dataset:mnist:/data:ro,temp:/scratch,host:/mnt:/mnt",
        "drover.dev/delay-tolerance": "5m",
        "drover.dev/pull-secrets": "registry",
        "drover.dev/tensorboard": "/logs",
        "drover.dev/tensorboard-service": "NodePort",
        "volcano.sh/preemptable": "true",
        "note": "x: $y",
    }
    policy = {"backoffLimit": 3, "schedulingPolicy": {"queue": "vision", "priorityClass": "high"}}
    assert job["spec"]["runPolicy"] == policy
    roles = {name: (role["replicas"], role["restartPolicy"]) for name, role in job["spec"]["mxReplicaSpecs"].items()}
    assert roles == dict.fromkeys(("Scheduler", "Server", "Evaluator"), (1, "Never")) | {"Worker": (2, "OnFailure")}
    worker = main(job, "Worker")
    assert worker["image"] == main(job, "Scheduler")["image"] == "registry:5000/mx:1.9"
    assert [*worker["command"], *worker["args"]] == ["python", "train.py", "--layers", "2,3", "--note", "it is"]
    share = {"drover.dev/card": 1, "drover.dev/card-memory": 4096, "drover.dev/card-compute": 20}
    assert worker["resources"]["limits"] == {"cpu": "2", "memory": "4Gi", **share}
    assert worker["lifecycle"]["postStart"] == {"exec": {"command": ["sh", "-c", "touch /tmp/up"]}}
    assert main(job, "Evaluator")["command"] == ["sh", "-c", "python evaluate.py | tee log"]
    assert "resources" not in main(job, "Scheduler")


@pytest.mark.parametrize("framework", FRAMEWORKS, ids=lambda each: each.key)
@pytest.mark.parametrize("distributed", [False, True])
def test_a_name_and_an_image_make_a_job_of_any_framework(framework, distributed):
    form = least(framework.key, distributed)
    assert problems(form) == {}
    again = from_objects(manifests(form))
    assert (again.framework, again.distributed, again.command) == (framework, form.distributed, "python train.py")
    assert again.used_roles().keys() == form.used_roles().keys()
    assert {lines.join_image(each.image, each.version) for each in again.used_roles().values()} == {"mx:latest"}


def piped():
    form = from_objects(manifests(fullest()))
    form.name = "other"
    return form


@pytest.mark.parametrize("make", [fullest, piped, lambda: least("mpi"), lambda: least("mxnet", False)])
def test_the_yaml_the_command_and_the_python_are_one_job(make, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shown, expected = views(make()), manifests(make())
    assert list(yaml.safe_load_all(shown.yaml)) == expected

    script = 'drover() { printf "%s\\0" "$@"; cat; }\n' + shown.command
    *words, stdin = subprocess.run(["sh", "-c", script], input="", capture_output=True, text=True).stdout.split("\0")
    printed = CliRunner().invoke(submit, ["--dry-run", "-o", "yaml", *words[1:]], input=stdin, catch_exceptions=False)
    assert list(yaml.safe_load_all(printed.stdout)) == expected
    assert ("-f" in words) == (make is piped)

    with mock.patch.object(drover, "Client") as client:
        submitted = client.return_value.__enter__.return_value.submit
        submitted.return_value = [None]
        exec(shown.python, {})
    assert drover.render(*submitted.call_args.args, **client.call_args.kwargs) == expected


def test_all_mistakes_are_told_at_once_each_at_its_field():
    form = fullest()
    worker = form.roles["worker"]
    form.name, form.delay_tolerance, form.command, form.tensorboard_path = "My_Job", "soon", "python 'x", ""
    form.code.address, form.data[1].path, form.labels[0].value = "../../etc", "scratch", "a b"
    worker.replicas, worker.image, worker.cpu, worker.memory, worker.cards.memory = "0", "", "x", "4", "lots"
    worker.env.append(Pair("LIST", "again"))
    of_worker = ("replicas", "image", "cpu", "memory", "cards.memory", "env.1")
    assert problems(form).keys() == {
        *("name", "delay_tolerance", "command", "tensorboard_path", "code", "data.1", "labels.0"),
        *(f"roles.worker.{each}" for each in of_worker),
    }
    assert "my-job" in problems(form)["name"]


@pytest.mark.parametrize(
    ("field", "spoil"),
    [
        ("roles.scheduler.replicas", lambda form: setattr(form.roles["scheduler"], "replicas", "2")),
        ("code.ref", lambda form: setattr(form.code, "ref", "a b")),
        ("tensorboard_path", lambda form: setattr(form, "tensorboard_path", "logs")),
        ("data.3", lambda form: form.data.append(Mount("temp", "", "/data"))),
        ("annotations.1", lambda form: form.annotations.append(Pair("drover.dev/rdmaa", "true"))),
        ("annotations.1", lambda form: form.annotations.append(Pair("drover.dev/code", "./secrets"))),
        ("name", lambda form: setattr(form, "name", "a" * 66)),
    ],
)
def test_a_rule_of_the_whole_job_is_told_at_its_field(field, spoil):
    spoil(form := fullest())
    assert list(problems(form)) == [field]


def assert_nothing_is_lost(path):
    form = from_text(path.read_text(encoding="utf-8-sig"))
    form.code.earlier_upload = form.code.earlier_upload or NO_UPLOAD_YET
    expected = [*copy.deepcopy(form.origin.beside), copy.deepcopy(form.origin.job)]
    assert manifests(form) == expected, path
    form.name = expected[-1]["metadata"]["name"] = "renamed"
    form.labels.append(Pair())
    renamed = manifests(form)[-1]
    assert (renamed["metadata"]["name"], renamed["spec"]) == ("renamed", expected[-1]["spec"]), path
    form.namespace = "team"
    assert problems(form) == {}, path


def test_the_examples_pass_through_whole():
    for path in sorted(set(EXAMPLES.glob("*.yaml")) - {EXAMPLES / "ascend-pod.yaml"}):
        assert_nothing_is_lost(path)
    mxnet = (EXAMPLES / "mxnet.yaml").read_text()
    assert manifests(from_text("\ufeff" + mxnet.replace("\n", "\r\n"))) == list(yaml.safe_load_all(mxnet))


@pytest.mark.slow
def test_other_peoples_manifests_pass_through_whole(shared):
    read = 0
    for path in sorted([*shared.glob("manifests/**/*.yaml"), *shared.glob("acceptance/*.yaml")]):
        try:
            from_text(path.read_text())
        except InvalidInput:
            continue  # Not one job that Drover runs.
        assert_nothing_is_lost(path)
        read += 1
    assert read > 20


def test_an_edit_of_a_pasted_job_changes_that_field_alone():
    [job] = manifests(fullest())
    secret = {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}
    main(job, "Worker")["env"] += [secret, {"name": "ME", "value": "$(DMLC_ROLE)"}]
    main(job, "Worker")["resources"]["limits"] = {"baidu.com/v100_32g_cgpu": 1, "baidu.com/v100_32g_cgpu_memory": 4}
    main(job, "Server")["securityContext"] = {"runAsUser": 7}
    form, expected = from_objects([job]), copy.deepcopy(job)
    worker = form.roles["worker"]
    assert worker.cards == Cards(CardKind.SHARE, "1", "v100-32g", "4Gi")

    worker.env, worker.pre_stop, worker.cards.memory = [Pair("ME", "$(DMLC_ROLE)-1")], "", "8Gi"
    form.roles["evaluator"].used, form.tensorboard, form.priority = False, False, ""
    main(expected, "Worker")["env"] = [secret, {"name": "ME", "value": "$(DMLC_ROLE)-1"}]
    main(expected, "Worker")["resources"]["limits"] = {"drover.dev/card": 1, "drover.dev/card-memory": 8192}
    del main(expected, "Worker")["lifecycle"]["preStop"], expected["spec"]["mxReplicaSpecs"]["Evaluator"]
    del expected["spec"]["runPolicy"]["schedulingPolicy"]["priorityClass"]
    for key in ("drover.dev/tensorboard", "drover.dev/tensorboard-service"):
        del expected["metadata"]["annotations"][key]
    assert manifests(form) == [expected]


ROLE_VALUES = {
    "used": [True, False],
    "replicas": ["1", "3"],
    "restart": ["Never", "OnFailure"],
    "version": ["", "2"],
    "cpu": ["", "500m"],
    "memory": ["", "1Gi"],
    "command": ["", "run it", "a && b"],
    "args": ["", "--x 'y z'"],
    "pre_stop": ["", "sleep 1"],
    "env": [[], [Pair("A", "1")], [Pair("A", "2"), Pair("B", "")]],
    "cards": [
        *(Cards(), Cards(CardKind.GPU, "2", "a100"), Cards(CardKind.SHARE, "1", "", "50%", "30")),
        *(Cards(CardKind.SHARE, "2", "t4", "4Gi"), Cards(CardKind.NPU, "8"), Cards(CardKind.NPU, "1", "ascend310p")),
        Cards(CardKind.SLICE, resource="nvidia.com/mig-1g.10gb"),
    ],
}
JOB_VALUES = {
    "queue": ["", "default", "vision"],
    "priority": ["", "low"],
    "overcommit": [None, True, False],
    "time_limit": ["", "2h"],
    "command": ["", "train --fast"],
    "retries": ["", "5"],
    "code": [Code(), Code(CodeKind.STORE, "bos://bucket/key", secret="keys"), Code(CodeKind.GIT, "git://h/r", "v1")],
    "data": [[], [Mount("nfs", "server:/export", "/data")]],
    "labels": [[], [Pair("a", "b")]],
    "pull_secrets": [[], ["a", "b"]],
}


def meaning(form):
    """But for what the builder adds: retries for a role that restarts, an AscendJob's labels, mpirun's variables."""
    spec = full_spec(form)
    for role in spec.roles.values():
        role.env.pop("OMPI_ALLOW_RUN_AS_ROOT", None)
        role.env.pop("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", None)
    return spec.replace(retries=None, labels={"a": spec.labels.get("a", "")})


@pytest.mark.slow
@pytest.mark.parametrize("framework", FRAMEWORKS, ids=lambda each: each.key)
def test_whatever_is_edited_in_a_new_job_or_a_copy_reads_back(framework):
    chance, form, read = random.Random(framework.key), least(framework.key), 0
    for _ in range(16):
        edited = copy.deepcopy(form)
        for _ in range(4):
            owner, values = chance.choice(
                [(edited, JOB_VALUES), *((each, ROLE_VALUES) for each in edited.roles.values())]
            )
            name = chance.choice(list(values))
            setattr(owner, name, copy.deepcopy(chance.choice(values[name])))
        if not problems(edited):
            form, read = from_objects(manifests(edited)), read + 1
            assert meaning(form) == meaning(edited)
    assert read > 3


def test_a_copy_that_grows_keeps_its_torchrun_in_step():
    form = least("pytorch", False)
    form.roles["worker"].cards = Cards(CardKind.GPU, "2")
    form = from_objects(manifests(form))
    assert form.command == "python train.py"
    form.roles["worker"].cards.count, form.command = "4", "python other.py"
    assert main(manifests(form)[0], "Master")["command"] == ["torchrun", "--nproc_per_node=4", "other.py"]


def test_a_pasted_path_names_nothing_on_the_consoles_machine():
    form = from_text((EXAMPLES / "code-and-tensorboard.yaml").read_text())
    form.namespace = "team"
    assert form.code == Code(CodeKind.UPLOAD)
    assert problems(form) == {"code": "Choose the files to upload."}


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ("python a.py --x 'b c' '$HOME;'", ["python", "a.py", "--x", "b c", "$HOME;"]),
        ("python a.py \\\n  --x", ["python", "a.py", "--x"]),
        *((line, line) for line in ("a && b", 'echo "$HOME"', "A=1 b", "a\nb", "cat *.txt")),
    ],
)
def test_a_shell_runs_only_a_line_that_needs_one(line, command):
    assert lines.command(line) == command
