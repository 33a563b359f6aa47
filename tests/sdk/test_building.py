"""A spec becomes a manifest that its kind accepts, and a manifest is changed by one."""

import pytest

from drover import InvalidInput, InvalidSpec, JobSpec, RoleSpec, render
from drover.kinds.table import kind_of
from drover.sdk.building.draft import open_draft
from drover.sdk.building.job import build
from drover.sdk.building.layouts import KIND_WORDS

GPU = "nvidia.com/gpu"
TRAIN = ["python", "train.py"]


class Built:
    def __init__(self, body):
        self.body, self.draft = body, open_draft(kind_of(body["apiVersion"], body["kind"]), body)
        self.sizes = {role: self.draft.count(role) for role in self.draft.roles()}
        self.first = self.draft.main(next(iter(self.sizes)))

    def limits(self, role):
        return self.draft.main(role).get("resources", {}).get("limits", {})

    def changed(self, **changes):
        return Built(render(self.body, changes=JobSpec(**changes))[-1])


def built(**fields):
    return Built(render(JobSpec(**{"name": "job", "image": "image", "command": TRAIN, **fields}))[-1])


@pytest.mark.parametrize(
    ("kind", "framework", "sizes", "with_cards"),
    [
        ("pytorch", None, {"master": 1, "worker": 2}, {"master", "worker"}),
        ("tensorflow", None, {"worker": 3}, {"worker"}),
        ("mpi", None, {"launcher": 1, "worker": 3}, {"worker"}),
        ("mxnet", None, {"scheduler": 1, "server": 1, "worker": 3}, {"worker"}),
        ("paddle", None, {"worker": 3}, {"worker"}),
        ("xgboost", None, {"master": 1, "worker": 2}, {"master", "worker"}),
        ("jax", None, {"worker": 3}, {"worker"}),
        ("ascend", None, {"master": 1, "worker": 2}, {"master", "worker"}),
        ("ascend", "mindspore", {"scheduler": 1, "worker": 3}, {"worker"}),
        ("ascend", "tensorflow", {"chief": 1, "worker": 2}, {"chief", "worker"}),
        ("volcano", None, {"worker": 3}, {"worker"}),
        ("volcano", "pytorch", {"master": 1, "worker": 2}, {"master", "worker"}),
    ],
)
def test_workers_count_the_leader_and_only_they_get_cards(kind, framework, sizes, with_cards):
    cards, name = ({"npus": 2}, "huawei.com/Ascend910") if kind == "ascend" else ({"gpus": 2}, GPU)
    job = built(kind=kind, framework=framework, workers=3, **cards)
    assert job.sizes == sizes
    assert {role: job.limits(role) for role in sizes} == {r: {name: 2} if r in with_cards else {} for r in sizes}


@pytest.mark.parametrize("kind", KIND_WORDS)
def test_terms_mean_the_same_in_every_kind(kind):
    from drover.kinds.addons import terms
    from drover.sdk.intake import take_in

    said = {"queue": "vision", "priority": "high", "overcommit": True, "delay_tolerance": 90, "time_limit": "1h30m"}
    spec = JobSpec(kind=kind, image="image", command=TRAIN, retries=2, ttl="1d", **said)
    [item] = take_in([spec], namespace=None, default_namespace="default")
    read = terms.read(item.job)
    assert (read.queue, read.priority_class, read.preemptable) == ("vision", "high", True)
    assert (read.delay_tolerance, read.time_limit) == (90, 5400)
    assert (item.job.policy.retries, item.job.policy.ttl_seconds) == (2, 86400)
    assert item.name.startswith("train-")


def test_a_role_differs_only_in_what_it_says():
    roles = {"PS": RoleSpec(replicas=2, cpu=8, env={"B": "ps"}), "chief": RoleSpec(image="other")}
    job = built(kind="tfjob", workers=3, gpus=1, env={"A": "1", "B": "2"}, roles=roles)
    assert job.sizes == {"worker": 2, "ps": 2, "chief": 1}
    assert (job.limits("ps"), job.limits("chief")) == ({"cpu": "8"}, {GPU: 1})
    assert job.draft.main("ps")["env"] == [{"name": "A", "value": "1"}, {"name": "B", "value": "ps"}]
    assert [job.draft.main(role)["image"] for role in job.sizes] == ["image", "image", "other"]


@pytest.mark.parametrize(
    ("fields", "limits"),
    [
        ({"gpus": 0}, {}),
        ({"gpu_memory": "8Gi"}, {"card": 1, "card-memory": 8192}),
        ({"gpus": 2, "gpu_memory": "1.5 GB", "gpu_compute": 30}, {"card": 2, "card-memory": 1536, "card-compute": 30}),
        ({"gpu_memory": "25%"}, {"card": 1, "card-memory-percent": 25}),
        ({"gpus": 0.5}, {"card": 1, "card-memory-percent": 50, "card-compute": 50}),
        ({"npus": 1, "models": ["Ascend310P"]}, {"huawei.com/Ascend310P": 1}),
    ],
)
def test_cards(fields, limits):
    assert {k.removeprefix("drover.dev/"): v for k, v in built(**fields).limits("master").items()} == limits


@pytest.mark.parametrize(
    ("fields", "command"),
    [
        ({"gpus": 1}, "python train.py"),
        ({"workers": 2}, "python train.py"),
        ({"gpus": 4}, "torchrun --nproc_per_node=4 train.py"),
        ({"gpus": 1, "workers": 2}, "torchrun --nproc_per_node=1 train.py"),
        ({"gpus": 4, "torchrun": False}, "python train.py"),
        ({"processes": 2}, "torchrun --nproc_per_node=2 train.py"),
        (
            {"gpus": 2, "command": ["python3", "-u", "t.py", "--log", "x"]},
            "torchrun --nproc_per_node=2 -- t.py --log x",
        ),
        ({"gpus": 2, "command": ["python", "-m", "pkg"]}, "torchrun --nproc_per_node=2 --module pkg"),
        ({"gpus": 2, "command": ["python", "-c", "1"]}, "torchrun --nproc_per_node=2 --no_python -- python -c 1"),
        ({"gpus": 2, "command": ["/v/python", "t.py"]}, "/v/python -m torch.distributed.run --nproc_per_node=2 t.py"),
        ({"gpus": 2, "command": ["python", "-m", "torch.distributed.run", "t"]}, "python -m torch.distributed.run t"),
        ({"gpus": 2, "command": ["bash", "run.sh"]}, "bash run.sh"),
        ({"gpus": 2, "command": ["./t"], "torchrun": True}, "torchrun --nproc_per_node=2 --no_python ./t"),
        ({"gpus": 2, "kind": "jax"}, "python train.py"),
        (
            {"npus": 8, "workers": 2, "kind": "ascend"},
            "torchrun --nproc_per_node=8 --nnodes=2 --node_rank=$(RANK) --master_addr=$(MASTER_ADDR) "
            "--master_port=$(MASTER_PORT) train.py",
        ),
    ],
)
def test_torchrun(fields, command):
    job = built(**fields)
    assert job.first["command"] == command.split()
    assert (
        job.changed(env={"A": "1"}, roles={"worker": RoleSpec(cpu=1, replicas=job.sizes.get("worker", 0))}).first[
            "command"
        ]
        == command.split()
    )


def test_changes_reach_the_launch():
    one = built(gpus=1, command=["python", "-m", "pkg", "--lr=1"])
    four = one.changed(gpus=4, workers=2)
    assert four.sizes == {"master": 1, "worker": 1}
    assert four.first["command"] == ["torchrun", "--nproc_per_node=4", "--module", "--", "pkg", "--lr=1"]
    assert four.changed(gpus=8).draft.main("worker")["command"][1] == "--nproc_per_node=8"
    assert four.changed(torchrun=False).first["command"] == one.first["command"]
    assert built(command=["python", "t", "$$"]).changed(gpus=2).changed(torchrun=False).first["command"][2] == "$$$$"
    assert built(gpus=0.5).changed(gpu_memory="all").limits("master") == {GPU: 1}
    assert built(gpus=4, torchrun=False).changed(gpus=8).first["command"] == TRAIN
    assert built(kind="mpi", gpus=2).changed(gpus=4).body["spec"]["slotsPerWorker"] == 4
    assert built(gpus=2, command=["torchrun", "t.py"]).changed(gpus=4).body["spec"]["nprocPerNode"] == "4"


def test_a_change_leaves_the_rest():
    job = built(gpu_memory="4Gi", gpu_compute=20, env={"A": "1", "B": "2"}, data=["a:/a", "b:/b:ro"])
    changed = job.changed(gpu_memory="50%", env={"A": "3"}, data=["temp:/b"])
    assert changed.limits("master") == {
        "drover.dev/card": 1,
        "drover.dev/card-memory-percent": 50,
        "drover.dev/card-compute": 20,
    }
    assert [each["value"] for each in changed.first["env"]] == ["3", "2"]
    assert changed.body["metadata"]["annotations"]["drover.dev/data"] == "claim:a:/a,temp:/b"


@pytest.mark.slow
def test_public_manifests_can_be_changed(shared):
    files = [each for each in (shared / "manifests").glob("*/*.yaml") if each.parent.name != "trainjob"]
    changed = 0
    for file in files:
        try:
            render(file)
        except InvalidInput:
            continue
        *_, body = render(file, changes=JobSpec(image="new", queue="q", retries=1, cpu=3, env={"A": "1"}))
        job = Built(body)
        assert {job.draft.main(role)["image"] for role in job.sizes} == {"new"}, file
        changed += 1
    assert changed > len(files) // 2


def test_the_command_runs_inside_its_code():
    job = built(code="https://git.invalid/model.git", working_dir="src")
    assert job.first["workingDir"] == job.body["metadata"]["annotations"]["drover.dev/code-path"] + "/src"


@pytest.mark.parametrize(
    ("fields", "path", "words"),
    [
        ({"kind": "pytroch"}, ("kind",), "Did you mean pytorch?"),
        ({"image": None}, ("image",), "is required"),
        ({"name": "My_Run"}, ("name",), "such as my-run"),
        ({"workers": 0}, ("workers",), "from 1 to"),
        ({"workers": "2"}, ("workers",), "must be a whole number, not text"),
        ({"gpus": 1.5}, ("gpus",), "a share sits on one card"),
        ({"gpus": float("nan")}, ("gpus",), "from 0 to"),
        ({"gpus": 1, "npus": 1}, ("npus",), "cannot stand beside"),
        ({"gpu_memory": "8"}, ("gpu_memory",), "like 8Gi"),
        ({"gpu_compute": 50}, ("gpu_compute",), "memory too"),
        ({"memory": "16"}, ("memory",), "with its unit"),
        ({"memory": "16GB"}, ("memory",), "has no B"),
        ({"time_limit": "soon"}, ("time_limit",), "not a length of time"),
        ({"env": {"SEED": 1}}, ("env",), "must hold only text"),
        ({"env": {"A": "\udcff"}}, ("env",), "not UTF-8"),
        ({"data": "a:/a"}, ("data",), "must be a list"),
        ({"data": ["imagenet"]}, ("data",), "does not start with a kind of data"),
        ({"tensorboard": "logs"}, ("tensorboard",), "absolute path"),
        ({"working_dir": "src"}, ("working_dir",), "must be absolute"),
        ({"roles": {"wroker": RoleSpec()}}, ("roles",), "Did you mean worker?"),
        ({"roles": {"worker": RoleSpec(gpus=-1)}}, ("roles", "worker", "gpus"), "from 0 to"),
        ({"kind": "jax", "torchrun": True}, ("torchrun",), "only for PyTorch"),
        ({"kind": "ascend", "framework": "jax"}, ("framework",), "pytorch or mindspore"),
        ({"at_once": 2}, ("at_once",), "for a sweep"),
        ({"after": ["a:fialed"]}, ("after",), "Did you mean failed?"),
        ({"after": ["job"]}, ("after",), "wait for itself"),
    ],
)
def test_an_error_names_the_field(fields, path, words):
    with pytest.raises(InvalidSpec) as caught:
        built(**fields)
    assert caught.value.path == path
    assert words in str(caught.value)


def test_a_stall_timeout_becomes_annotations_and_a_restart_needs_a_retry():
    spec = JobSpec(image="i", command="true", stall_timeout=900, heartbeat_file="/beat/step", on_stall="restart")
    assert build(spec.replace(retries=2))["metadata"]["annotations"] == {
        "drover.dev/stall-timeout": "15m",
        "drover.dev/heartbeat-file": "/beat/step",
        "drover.dev/on-stall": "restart",
    }
    with pytest.raises(InvalidSpec, match="each restart after a stall spends one"):
        build(spec)
