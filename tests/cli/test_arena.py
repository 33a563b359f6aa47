"""What arena's flags make, with no cluster."""

import shlex
import subprocess

import click
import pytest

from drover.cli.arena import main, manifests
from drover.cli.arena.parsing import GLOBALS
from drover.cli.arena.submit import submit, translate
from drover.errors import InvalidInput
from tests.harness.kinds import Made

GIT = "--sync-mode=git --sync-source=https://git.example.test/team/model.git"


def parsed(kind, flags, command=("true",)):
    words = ["--name=x", "--image=img", *shlex.split(flags), *command]
    return submit.get_command(click.Context(submit), kind).make_context(kind, words)


def documents(kind, flags="", command=("true",)):
    ctx = parsed(kind, flags, command)
    return translate(getattr(manifests, ctx.command.name), ctx.params)


def made(kind, flags="", command=("true",)):
    return Made(documents(kind, flags, command)[-1])


def main_of(pod):
    return pod["spec"]["containers"][0]


@pytest.mark.parametrize(
    ("kind", "flags", "cards"),
    [
        ("mpi", "--workers 2 --gpus 4", {"launcher": 0, "worker-0": 4, "worker-1": 4}),
        ("pytorch", "--workers 2 --gpus 1", {"master-0": 1, "worker-0": 1}),
        ("pytorch", "", {"master-0": 0}),
        ("tf", "--gpus 2", {"chief-0": 2}),
        ("tf", "--workers 2 --chief", {"chief-0": 0, "worker-0": 0, "worker-1": 0}),
        ("tf", "--gpus 2 --ps 1 --evaluator", {"worker-0": 2, "ps-0": 0, "evaluator-0": 2}),
        ("tf", "--ps 1 --ps-gpus 1", {"worker-0": 0, "ps-0": 1}),
    ],
)
def test_the_pods_and_their_cards(kind, flags, cards):
    job = made(kind, flags)
    limits = {name: main_of(pod).get("resources", {}).get("limits", {}) for name, pod in job.pods.items()}
    assert {name[2:]: int(each.get("nvidia.com/gpu", 0)) for name, each in limits.items()} == cards
    for name, count in cards.items():
        assert bool(count) is ("NVIDIA_VISIBLE_DEVICES" not in job.env(f"x-{name}"))


def test_mpirun_needs_no_count_and_the_launchers_log_outlives_the_job():
    job = made("mj", "--workers 2 --gpus 4 --retry 3 --cpu 2 --memory 1Gi", ["mpirun", "python", "train.py"])
    assert "x-worker-1 slots=4" in job.children("ConfigMap")["x-config"]["data"]["hostfile"]
    assert main_of(job.pods["x-launcher"])["command"] == ["sh", "-c", "mpirun python train.py"]
    assert main_of(job.pods["x-worker-0"])["resources"]["requests"].items() >= {"cpu": "2", "memory": "1Gi"}.items()
    assert (job.job.policy.retries, job.job.policy.clean) == (3, "Running")


@pytest.mark.parametrize(("flag", "on_launcher"), [("", False), ("--mounts-on-launcher", True)])
def test_a_launcher_mounts_claims_only_if_asked(flag, on_launcher):
    job = made("mpi", f"-d set:/a -d set:/b --data-dir /host:/c --dataDir /same {flag}")
    paths = {name: {each["mountPath"] for each in main_of(pod)["volumeMounts"]} for name, pod in job.pods.items()}
    assert paths["x-worker-0"] >= {"/a", "/b", "/c", "/same", "/dev/shm"}
    assert ("/a" in paths["x-launcher"]) is on_launcher
    assert sum("persistentVolumeClaim" in each for each in job.pods["x-worker-0"]["spec"]["volumes"]) == 1


def test_the_flags_of_a_pod(tmp_path):
    (tmp_path / "a.ini").write_bytes(b"\xef\xbb\xbf[a]\r\n")
    flags = f"""-a k=v=w -l team=a -e A=b=c -e dropped --selector zone=z --toleration all
        --toleration a=b:NoSchedule,Equal
        --config-file {tmp_path}/a.ini:/etc/a.ini --image-pull-secret s --scheduler mine --hostNetwork true --hostIPC
        --hostPID=false --rdma=true --shell bash --workingDir /w --device huawei.com/Ascend910=2 -p high --gang --queue
        --nproc-per-node 2 --running-timeout 2h --ttl-after-finished 1m30s"""
    job = made("pytorch", flags)
    [pod] = job.pods.values()
    spec, container, env = pod["spec"], main_of(pod), job.env("x-master-0")
    assert (env["A"], env["workers"], env["gpus"], env["PET_NPROC_PER_NODE"]) == ("b=c", "1", "0", "2")
    assert pod["metadata"]["labels"].items() >= {"team": "a", "release": "x", "app": "pytorchjob"}.items()
    assert {"v=w", "\ufeff[a]\r\n"} <= set(pod["metadata"]["annotations"].values())
    assert spec["tolerations"] == [
        {"operator": "Exists"},
        {"key": "a", "value": "b", "effect": "NoSchedule", "operator": "Equal"},
    ]
    assert [spec.get(each) for each in ("hostNetwork", "hostIPC", "hostPID")] == [True, True, None]
    assert (spec["schedulerName"], spec["nodeSelector"]) == ("mine", {"zone": "z"})
    assert (container["command"], container["workingDir"]) == (["bash", "-c", "true"], "/w")
    assert (container["imagePullPolicy"], spec["imagePullSecrets"]) == ("Always", [{"name": "s"}])
    assert container["resources"]["limits"].keys() == {"rdma/hca", "huawei.com/Ascend910"}
    assert (job.job.gang.priority_class, job.job.policy.deadline_seconds, job.job.policy.ttl_seconds) == (
        "high",
        7200,
        90,
    )


def test_the_flags_of_tensorflows_roles():
    flags = """--workers 2 --ps 1 --chief --psImage small --psPort 3000 --workerCpu 1 --worker-cpu-limit 2
        --ChiefMemory 1Gi
        --ps-selector disk=ssd --worker-affinity-policy spread --worker-affinity-constraint required
        --success-policy AllWorkers"""
    job = made("tf", flags)
    ps, worker, chief = (job.pods[f"x-{role}-0"] for role in ("ps", "worker", "chief"))
    assert (main_of(ps)["image"], ps["spec"]["nodeSelector"]) == ("small", {"disk": "ssd"})
    assert "x-ps-0.team.svc:3000" in job.env("x-worker-0")["TF_CONFIG"]
    assert main_of(worker)["resources"] == {"requests": {"cpu": "1"}, "limits": {"cpu": "2"}}
    assert main_of(chief)["resources"]["limits"] == {"memory": "1Gi"}
    [term] = worker["spec"]["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    assert term["labelSelector"]["matchLabels"].items() <= worker["metadata"]["labels"].items()
    assert [pod["spec"]["restartPolicy"] for pod in (chief, worker)] == ["Never", "OnFailure"]


@pytest.mark.parametrize(
    ("flags", "folder"),
    [
        (f"{GIT} -e GIT_SYNC_BRANCH=dev", "/root/code/model"),
        (f"{GIT} --sync-image=git-sync --working-dir=/w", "/w/code"),
        ("--syncMode rsync --syncSource files.example.test::backup/a.zip", "/root/code"),
        ("--sync-mode hdfs --sync-source hdfs://names.example.test:8020/code", "/root/code"),
    ],
)
def test_where_the_code_lands(flags, folder):
    for pod in made("mpi", flags).pods.values():
        assert folder in [each["mountPath"] for each in main_of(pod)["volumeMounts"]]
        fetcher = pod["spec"]["initContainers"][0]
        assert (fetcher["name"], fetcher["image"] == "git-sync") == ("init-code", "sync-image" in flags)


@pytest.mark.parametrize(
    "flags",
    [
        f"{GIT} -e GIT_SYNC_USERNAME=me -e GIT_SYNC_PASSWORD=p@ss -e GIT_SYNC_BRANCH=dev",
        "--sync-mode=git --sync-source=https://me:p%40ss@git.example.test/team/model.git -e GIT_SYNC_REV=dev",
    ],
)
def test_credentials_travel_in_a_secret(flags):
    secret, job = documents("tf", flags)
    assert secret["stringData"] == {"username": "me", "password": "p@ss"}
    wanted = {
        "code": "https://git.example.test/team/model.git",
        "code-ref": "dev",
        "code-secret": secret["metadata"]["name"],
    }
    assert {key: job["metadata"]["annotations"][f"drover.dev/{key}"] for key in wanted} == wanted


def test_tensorboard_has_a_node_port_and_the_image_that_is_named():
    job = made("mpi", "--tensorboard --tensorboard-image boards --logdir /logs -d out:/logs")
    assert job.children("Service")["x-tensorboard"]["spec"]["type"] == "NodePort"
    board = job.children("Deployment")["x-tensorboard"]["spec"]["template"]
    assert main_of(board)["image"] == "boards"
    assert {"claimName": "out"} in [each.get("persistentVolumeClaim") for each in board["spec"]["volumes"]]


def test_a_value_that_looks_like_a_flag_is_left_alone():
    ctx = parsed("tf", "-n=team --trace=true -e --rdma=false", ["--", "a", "--rdma=true", "-n=b"])
    assert (ctx.params["env"], ctx.params["words"]) == (("--rdma=false",), ("a", "--rdma=true", "-n=b"))
    assert ctx.meta[GLOBALS] == {"namespace": "team", "trace": True}


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--name My_Job", "--name 'My_Job' cannot be"),
        ("--workers 0", "--workers is 0"),
        ("--memory lots", "--memory is 'lots'"),
        ("--data nowhere", "CLAIM:/PATH"),
        ("--data-dir relative", "/FOLDER:/PATH"),
        ("--toleration a=b=c", "KEY=VALUE:EFFECT"),
        ("--config-file /no/such/file:/etc/a", "No such file"),
        ("--sync-mode git", "needs --sync-source"),
        ("--sync-source a::b", "needs --sync-mode"),
        ("--sync-mode hdfs --sync-source a::b", "no address for hdfs"),
    ],
)
def test_a_wrong_value_is_named_by_its_flag(flags, said):
    with pytest.raises(InvalidInput, match=said):
        documents("mpi", flags)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("serve list", "not supported. Drover only trains"),
        ("-n team submit horovodjob --name x", "Use: arena submit mpijob"),
        ("lst", "Did you mean list"),
        ("submit tf --name x --queue=team true", "drover submit --queue"),
    ],
)
def test_what_is_not_supported_names_the_alternative(words, said, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["arena", *words.split()])
    with pytest.raises(SystemExit) as ended:
        main.main()
    assert ended.value.code == 1
    assert said in capsys.readouterr().err


def test_a_flag_with_no_effect_is_warned_of(capsys):
    documents("tf", "--role-sequence w,p")
    assert "--role-sequence is not supported, and has no effect." in capsys.readouterr().err


def test_the_script_of_a_sync_image_takes_a_branch_as_text(tmp_path):
    branch, repository = "a;b$(c)", tmp_path / "model.git"
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.test", "-C", repository]
    repository.mkdir()
    (repository / "train.py").touch()
    for words in (["init", "-qb", branch], ["add", "."], ["commit", "-qm", "first"]):
        subprocess.run([*git, *words], check=True)

    flags = f"--sync-mode git --sync-source {repository} --sync-image any -e 'GIT_SYNC_BRANCH={branch}'"
    [fetcher] = made("tf", flags).pods["x-chief-0"]["spec"]["initContainers"]
    env = {each["name"]: each["value"].replace("$$", "$") for each in fetcher["env"]}
    command = [word.replace('"/code/', f'"{tmp_path}/code/') for word in fetcher["command"]]
    subprocess.run(command, env=env | {"PATH": "/usr/bin:/bin"}, check=True, capture_output=True)
    assert (tmp_path / "code/model/train.py").exists()
