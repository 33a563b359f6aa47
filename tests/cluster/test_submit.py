"""From a folder to a running job, as a user whose rights end at one namespace."""

import json
import re
import signal
import subprocess
import sys

import pytest

from drover import Conflict, JobSpec, NotFound, RoleSpec, TimedOut
from drover.sdk.building.layouts import KIND_WORDS
from tests.harness.cluster import DROVER, HOST_IMAGE
from tests.harness.jobs import reaches
from tests.harness.manual import ROOT
from tests.harness.users import user_kubeconfig
from tests.harness.waiting import until

AWKWARD = ["a,b=c", "$(HOME) $$ `id` $PATH", 'it\'s "so"\n\ttwo lines ', "", "1e-3", "y", "0o17", "模型"]
STUCK = {"node_selector": {"no": "where"}}

TRAIN = """
import json, os, sys, torch, torch.distributed as dist
dist.init_process_group("gloo")
dist.all_reduce(total := torch.ones(1))
print(json.dumps([dist.get_rank(), total.item(), open("data.txt").read(), sys.argv[1:], os.environ["FROM"]]))
dist.destroy_process_group()
"""


@pytest.fixture
def drover(cluster, namespace, tmp_path, monkeypatch):
    (tmp_path / "drover.toml").write_text(f'image = "{HOST_IMAGE}"\n[env]\nFROM = "toml"\n[pod]\n{_QUICK}')
    monkeypatch.chdir(tmp_path)
    config = user_kubeconfig(cluster, namespace, "engineer")

    def run(command, *args, **options):
        return cluster.drover(command, "--kubeconfig", config, *args, **options)

    return run


_QUICK = "terminationGracePeriodSeconds = 1\n"


def with_interrupts():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_a_folder_trains_on_two_workers_under_torchrun(drover, client, tmp_path):
    (tmp_path / "train.py").write_text(TRAIN)
    (tmp_path / "data.txt").write_text("here")
    arguments = ["--log", "x", *AWKWARD[:3]]
    flags = ["--gpus", "1", "--workers", "2", "--code", ".", "--follow"]
    done = drover("submit", "pytorch", *flags, "--", "python", "train.py", *arguments)
    said = sorted(
        json.loads(line.partition(" ")[2]) for line in done.stdout.splitlines() if "] [" in line and line.endswith("]")
    )
    assert said == [[rank, 2, "here", arguments, "toml"] for rank in (0, 1)]
    [job] = client.list()
    assert (job.name[:6], job.cards, job.state) == ("train-", 2, "Succeeded")


def test_a_dry_run_applies_as_it_is_and_runs_again_with_changes(cluster, namespace, drover, client, tmp_path):
    (tmp_path / "show.py").write_text(
        "import json, os, sys\n"
        "print(json.dumps([sys.argv[1:], os.environ['TEXT']]))\n"
        "sys.exit(int(os.environ['CODE']))\n"
    )
    flags = ["--name", "show", "--code", ".", "-e", f"TEXT={AWKWARD[1] + AWKWARD[2]}", "-e", "CODE=7"]
    manifest = drover(
        "submit", "volcano", *flags, "--dry-run", "-o", "yaml", "--", "python", "show.py", *AWKWARD
    ).stdout
    assert "would start now" in drover("submit", "volcano", *flags, "--dry-run", "--", "python", "show.py").stdout
    assert "would never start" in drover("submit", "jax", "--gpus", "9", "--dry-run").stdout
    [answer] = json.loads(drover("submit", "jax", "--gpus", "9", "--preview", "-o", "json").stdout)
    assert (answer["verdict"], answer["reason"]) == ("Never", "NeverFits")
    assert client.list() == []

    cluster.kubectl("apply", "-n", namespace, "-f", "-", stdin=manifest)
    assert client.wait("show").exit_code == 7
    assert [json.loads(line.text) for line in client.logs("show")] == [[AWKWARD, AWKWARD[1] + AWKWARD[2]]]

    taken = drover("submit", "jax", "--name", "show", "--", "true", check=False)
    assert (taken.returncode, "drover resubmit" in taken.stderr, "drover delete" in taken.stderr) == (73, True, True)

    (tmp_path / "show.py").unlink()  # The copy has the code that the first had.
    again = drover("resubmit", "show", "-e", "CODE=0", "--follow", "--", "python", "show.py", "again")
    assert ('[["again"], ' in again.stdout, client.get("show-r2").state) == (True, "Succeeded")

    assert "job/show deleted" in drover("delete", "-f", "-", stdin=manifest).stdout
    assert [job.name for job in client.list()] == ["show-r2"]
    assert len(client.submit(*client.copy_of("show-r2", JobSpec(after=["show-r2:ended"], **STUCK)))) == 1


def test_the_server_accepts_every_kind_with_every_option(client):
    spec = JobSpec(
        image=HOST_IMAGE,
        command=["python", "train.py"],
        workers=2,
        gpu_memory="4Gi",
        gpu_compute=25,
        models=["v100"],
        cpu=0.5,
        memory="1Gi",
        queue="default",
        priority="low",
        overcommit=True,
        delay_tolerance="1m",
        time_limit="1h",
        retries=1,
        ttl="1d",
        data=["imagenet:/data:ro", "temp:/scratch"],
        files={"/etc/settings.ini": "a = 1"},
        secrets=["tokens"],
        tensorboard="/logs",
        rdma=True,
        labels={"team": "vision"},
        roles={"worker": RoleSpec(memory="2Gi")},
    )
    claim, secret = client.check(*(spec.replace(kind=kind) for kind in KIND_WORDS))
    assert ("has no claim imagenet" in claim, "has no Secret tokens" in secret) == (True, True)


@pytest.mark.parametrize(("flag", "meant"), [("--queue=defualt", "default"), ("--priority=hihg", "high")])
def test_a_mistyped_name_is_refused_with_the_likely_one(drover, flag, meant):
    done = drover("submit", "pytorch", flag, "--", "true", check=False)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (66, f"Did you mean {meant}?")


def test_a_missing_secret_is_a_warning(cluster, namespace, client):
    cluster.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "wandb"}}, namespace)
    [warning] = client.check(JobSpec(image=HOST_IMAGE, secrets=["wandb", "wanbd"]))
    assert warning.endswith("has no Secret wanbd, so the job will wait for it. Did you mean wandb?")


def test_whoever_interrupts_following_is_told_that_the_job_goes_on(cluster, namespace, client):
    flags = ["-n", namespace, "--name=stuck", "--image=i", "--node-selector=no=where", "--follow"]
    with subprocess.Popen(
        [DROVER, "submit", "jax", *flags],
        env=cluster.env,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=with_interrupts,
    ) as following:
        assert any(line.startswith("stuck: Pending") for line in following.stderr)
        following.send_signal(signal.SIGINT)
        assert f"To stop it: drover delete -n {namespace} stuck" in following.stderr.read()
    assert following.returncode == 130
    with pytest.raises(TimedOut, match="still Pending after 1 s"):
        client.wait("stuck", timeout="1s")


def test_a_function_runs_and_its_error_comes_back(client):
    def train(steps):
        print("steps", steps * 2)
        raise ValueError("the loss is NaN")

    [job] = client.submit(JobSpec(kind="jax", image=HOST_IMAGE, function=train, arguments={"steps": 21}))
    assert client.wait(job).exit_code == 1
    lines = [line.text.strip() for line in client.logs(job)]
    assert {"steps 42", 'raise ValueError("the loss is NaN")', "ValueError: the loss is NaN"} <= set(lines)


@pytest.mark.parametrize("kind", ["jax", "volcano", "mpi"])
def test_suspend_and_resume(cluster, namespace, drover, client, kind):
    [job] = client.submit(JobSpec(kind=kind, name="nap", image=HOST_IMAGE, command="true", **STUCK))
    until(lambda: cluster.list("Pod", namespace))
    assert drover("suspend", "nap").stdout.endswith("/nap suspended\n")
    reaches(client, "nap", "Suspended")
    until(lambda: not cluster.list("Pod", namespace))
    client.resume(job)
    until(lambda: cluster.list("Pod", namespace))
    assert (client.get(job).attempt, client.get(job).retries) == (2, 0)


def test_a_sweep_keeps_its_cap_and_a_chain_follows_its_rerun(cluster, namespace, drover, client, tmp_path):
    (tmp_path / "runs.csv").write_text("word,code\nit's; $(a),0\nb,3\n")
    script = "echo $DROVER_INDEX {word}; exit $((code * ${BREAK:-1}))"
    drover("submit", "jax", "--name", "lr", "--array", "runs.csv", "--at-once", "1", "--", "sh", "-c", script)
    drover("submit", "jax", "--name", "never", "--after", "lr", "--", "true")

    waited = drover("wait", "lr", check=False)
    assert (waited.returncode, "1 failed, 1 succeeded" in waited.stderr) == (3, True)
    why = client.why("lr")
    assert (why.name, why.state, "The first to fail was lr-1" in why.message) == ("lr", "Failed", True)
    first, second = client.sweep("lr")
    assert first.ended_at <= second.started_at
    assert [line.text for line in client.logs(first)] == ["0 it's; $(a)"]
    never = client.wait("never")
    assert (never.reason, never.queue) == ("DependencyFailed", "default")
    assert "would never start" in drover("submit", "jax", "--after", "lr", "--", "true", check=False).stderr
    with pytest.raises(NotFound, match="Did you mean never"):
        client.submit(JobSpec(image=HOST_IMAGE, after=["nevre"]))
    with pytest.raises(Conflict, match="Sweep lr already exists"):
        client.submit(JobSpec(image=HOST_IMAGE, name="lr"))

    gate = JobSpec(kind="jax", name="gate", image=HOST_IMAGE, command="true", ttl=0, **STUCK)
    client.submit(gate)
    rerun = drover("resubmit", "lr", "--failed", "-e", "BREAK=0", "--after", "gate:ended", "--ttl", "0")
    assert rerun.stdout == "jaxjob/lr-1-r2 created\n"
    drover("resubmit", "never", "--name", "report", "--node-selector", "no=where")
    until(lambda: client.get("report").reason == "AwaitingJobs")
    assert not [pod for pod in cluster.list("Pod", namespace) if "report" in pod["metadata"]["name"]]
    cluster.patch("JAXJob", "gate", {"spec": {"runPolicy": {"activeDeadlineSeconds": 1}}}, namespace)
    until(lambda: client.get("report").started_at)
    until(lambda: {job.name for job in client.list()} == {"lr-0", "lr-1", "never", "report"})
    assert drover("delete", "lr").stdout == "jaxjob/lr-0 deleted\njaxjob/lr-1 deleted\n"


def test_the_manuals_python_runs(cluster, namespace, tmp_path):
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/python.md").read_text(), re.MULTILINE | re.DOTALL)
    (tmp_path / "manual.py").write_text("\n".join(blocks))
    config = f"KUBECONFIG={user_kubeconfig(cluster, namespace, 'engineer')}"
    said = cluster.run("env", config, sys.executable, tmp_path / "manual.py").stdout
    assert re.fullmatch(r"Now .*\nmaster-0 GPU 0: .*\nSucceeded\n\['loss 1.0'\]\n", said), said


_IN_PYTHON = """
import sys, drover
with drover.Client(namespace=sys.argv[1]) as client:
    client.submit(drover.JobSpec(name="many", image="i", code=".", array=1000, after=["first"]))
"""


@pytest.mark.parametrize(("stop", "in_python"), [(signal.SIGTERM, False), (signal.SIGINT, True)])
def test_an_interrupted_submit_leaves_nothing(cluster, namespace, client, tmp_path, stop, in_python):
    (tmp_path / "train.py").touch()
    client.submit(JobSpec(kind="jax", name="first", image=HOST_IMAGE, command="true", **STUCK))
    flags = ["-n", namespace, "--name=many", "--image=i", "--code=.", "--array=1000", "--after=first"]
    command = [sys.executable, "-c", _IN_PYTHON, namespace] if in_python else [DROVER, "submit", "pytorch", *flags]

    with subprocess.Popen(command, env=cluster.env, cwd=tmp_path, preexec_fn=with_interrupts) as submitting:
        until(lambda: cluster.get("PyTorchJob", "many-1", namespace))
        submitting.send_signal(stop)
    assert submitting.returncode in (130, -signal.SIGINT)
    assert [job.name for job in client.list()] == ["first"]
    until(lambda: not [each for each in cluster.list("ConfigMap", namespace) if "code" in each["metadata"]["name"]])
