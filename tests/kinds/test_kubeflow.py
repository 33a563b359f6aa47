import json

import pytest

from drover.kinds.kind import Site
from drover.objects.schema import InvalidField
from tests.harness.jobs import job, role
from tests.harness.kinds import Made

PREFIX = "training.kubeflow.org"


def test_pytorch_pods_and_services():
    made = Made(job(Master=role(restart=None), Worker=role(replicas=2, restart="ExitCode"), spec={"nprocPerNode": "4"}))

    assert list(made.pods) == list(made.children("Service")) == ["train-master-0", "train-worker-0", "train-worker-1"]
    assert made.env("train-worker-1") == {
        "PYTHONUNBUFFERED": "1",
        "MASTER_ADDR": "train-master-0",
        "PET_MASTER_ADDR": "train-master-0",
        "MASTER_PORT": "23456",
        "PET_MASTER_PORT": "23456",
        "RANK": "2",
        "PET_NODE_RANK": "2",
        "WORLD_SIZE": "12",
        "PET_NPROC_PER_NODE": "4",
        "PET_NNODES": "3",
        "DROVER_ATTEMPT": "1",
    }
    selector = {
        f"{PREFIX}/job-name": "train",
        f"{PREFIX}/operator-name": "pytorchjob-controller",
        f"{PREFIX}/replica-type": "master",
        f"{PREFIX}/replica-index": "0",
    }
    ports = [{"name": "pytorchjob-port", "port": 23456, "protocol": "TCP"}]
    assert made.children("Service")["train-master-0"]["spec"] == {
        "clusterIP": "None",
        "selector": selector,
        "ports": ports,
        "publishNotReadyAddresses": True,
    }
    master, worker = made.pods["train-master-0"], made.pods["train-worker-0"]
    assert master["metadata"]["labels"].items() >= {**selector, f"{PREFIX}/job-role": "master"}.items()
    assert f"{PREFIX}/job-role" not in worker["metadata"]["labels"]
    assert (master["spec"]["restartPolicy"], worker["spec"]["restartPolicy"]) == ("OnFailure", "Never")
    assert [(each["name"], each["image"]) for each in worker["spec"]["initContainers"]] == [
        ("init-pytorch", "drover:test")
    ]


def test_the_users_port_scheduler_and_unknown_fields_are_kept_and_our_variables_win():
    ports = [{"name": "pytorchjob-port", "containerPort": 7000}, {"containerPort": 8080}]
    master = role(ports=ports, env=[{"name": "RANK", "value": "9"}], pod={"schedulerName": "other", "future": {"x": 1}})
    made = Made(job(master=master))

    assert (made.env("train-master-0")["MASTER_PORT"], made.env("train-master-0")["RANK"]) == ("7000", "0")
    assert made.pods["train-master-0"]["spec"].items() >= {"schedulerName": "other", "future": {"x": 1}}.items()
    assert [port["name"] for port in made.children("Service")["train-master-0"]["spec"]["ports"]] == [
        "pytorchjob-port",
        "tcp-8080",
    ]


def test_elastic_pytorch():
    elastic = {"minReplicas": 2, "maxReplicas": 5, "maxRestarts": 0, "rdzvConf": [{"key": "a", "value": "1"}]}
    metrics = [{"type": "Resource"}]
    made = Made(
        job(Worker=role(replicas=3, gpus=2), spec={"elasticPolicy": {**elastic, "nProcPerNode": 2, "metrics": metrics}})
    )

    assert made.env("train-worker-2") == {
        "PYTHONUNBUFFERED": "1",
        "PET_NPROC_PER_NODE": "2",
        "PET_RDZV_ENDPOINT": "train-worker-0:23456",
        "PET_RDZV_BACKEND": "c10d",
        "PET_NNODES": "2:5",
        "PET_MAX_RESTARTS": "0",
        "PET_RDZV_CONF": "a=1",
        "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
        "DROVER_ATTEMPT": "1",
    }
    group = {"minMember": 2, "minTaskMember": {"worker": 2}, "minResources": {"nvidia.com/gpu": "4"}}
    assert made.children("PodGroup") == {
        "train": {"spec": group, "metadata": {"annotations": {"drover.dev/keeps-room": "true"}}}
    }
    scaler = made.children("HorizontalPodAutoscaler")["train"]["spec"]
    assert (scaler["minReplicas"], scaler["maxReplicas"], scaler["scaleTargetRef"]["kind"]) == (2, 5, "PyTorchJob")


def test_tf_config():
    manifest = job("TFJob", Ps=role(), Worker=role(replicas=2), Evaluator=role())
    assert json.loads(Made(manifest).env("train-worker-1")["TF_CONFIG"]) == {
        "cluster": {
            "ps": ["train-ps-0.team.svc:2222"],
            "worker": ["train-worker-0.team.svc:2222", "train-worker-1.team.svc:2222"],
            "evaluator": ["train-evaluator-0.team.svc:2222"],
        },
        "task": {"type": "worker", "index": 1},
        "environment": "cloud",
    }
    custom = Made(manifest, Site(image="x", cluster_domain="corp.local"))
    assert "train-ps-0.team.svc.corp.local:2222" in custom.env("train-ps-0")["TF_CONFIG"]
    assert "TF_CONFIG" not in Made(job("TFJob", Worker=role())).env("train-worker-0")


def test_tf_config_with_dynamic_workers():
    made = Made(job("TFJob", PS=role(replicas=2), Worker=role(replicas=2), spec={"enableDynamicWorker": True}))
    servers = ["train-ps-0.team.svc:2222", "train-ps-1.team.svc:2222"]
    assert json.loads(made.env("train-worker-1")["TF_CONFIG"]) == {
        "cluster": {"worker": {"1": "train-worker-1.team.svc:2222"}, "ps": servers},
        "task": {"type": "worker", "index": 1},
    }
    assert json.loads(made.env("train-ps-1")["TF_CONFIG"])["cluster"]["ps"] == servers[1:]


def test_an_mxnet_evaluator_is_no_part_of_the_store():
    made = Made(job("MXJob", Scheduler=role(), Server=role(), Worker=role(), Evaluator=role()))
    assert made.env("train-evaluator-0") == {"DROVER_ATTEMPT": "1"}
    assert made.env("train-worker-0")["DMLC_NUM_WORKER"] == "1"
    assert "evaluator" not in made.env("train-worker-0")["MX_CONFIG"]


def test_mxnet():
    made = Made(job("MXJob", Scheduler=role(), Server=role(replicas=2), Worker=role()))
    env = made.env("train-worker-0")
    assert json.loads(env.pop("MX_CONFIG")) == {
        "cluster": {
            "scheduler": [{"url": "train-scheduler-0", "port": 9091}],
            "server": [{"url": "train-server-0", "port": 9091}, {"url": "train-server-1", "port": 9091}],
            "worker": [{"url": "train-worker-0", "port": 9091}],
        },
        "labels": {"scheduler": "", "server": "", "worker": ""},
        "task": {"type": "worker", "index": 0},
    }
    assert env == {
        "DMLC_PS_ROOT_URI": "train-scheduler-0",
        "DMLC_PS_ROOT_PORT": "9091",
        "DMLC_NUM_SERVER": "2",
        "DMLC_NUM_WORKER": "1",
        "DMLC_ROLE": "worker",
        "DMLC_USE_KUBERNETES": "1",
        "DMLC_WORKER_ID": "0",
        "DROVER_ATTEMPT": "1",
    }
    leaders = [name for name, pod in made.pods.items() if f"{PREFIX}/job-role" in pod["metadata"]["labels"]]
    assert leaders == ["train-server-0", "train-server-1"]
    alone = Made(job("MXJob", Worker=role())).env("train-worker-0")
    assert (alone["DMLC_PS_ROOT_URI"], alone["DMLC_PS_ROOT_PORT"]) == ("", "0")


@pytest.mark.parametrize(
    ("kind", "roles", "pod", "env"),
    [
        (
            "PaddleJob",
            {"Worker": 2},
            "worker-0",
            {"POD_IP_DUMMY": {"fieldRef": {"fieldPath": "status.podIP"}}, "PADDLE_MASTER": "$(POD_IP_DUMMY):36543"}
            | {"PADDLE_JOB_ID": "train", "PADDLE_NNODES": "2"},
        ),
        (
            "PaddleJob",
            {"Master": 1, "Worker": 2},
            "worker-0",
            {
                "PADDLE_MASTER": "train-master-0:36543",
                "PADDLE_TRAINER_NUM": "1",
                "PADDLE_JOB_ID": "train",
                "PADDLE_NNODES": "3",
            },
        ),
        (
            "XGBoostJob",
            {"Master": 1, "Worker": 2},
            "worker-1",
            {"MASTER_ADDR": "train-master-0", "MASTER_PORT": "9999", "WORLD_SIZE": "3", "RANK": "2"}
            | {"WORKER_PORT": "9999", "WORKER_ADDRS": "train-worker-0,train-worker-1"},
        ),
        (
            "JAXJob",
            {"Worker": 2},
            "worker-1",
            {
                "COORDINATOR_ADDRESS": "train-worker-0",
                "COORDINATOR_PORT": "6666",
                "NUM_PROCESSES": "2",
                "PROCESS_ID": "1",
            },
        ),
    ],
)
def test_environments(kind, roles, pod, env):
    made = Made(job(kind, **{name: role(replicas=count) for name, count in roles.items()}))
    assert made.env(f"train-{pod}") == env | {"PYTHONUNBUFFERED": "1", "DROVER_ATTEMPT": "1"}


def test_a_tuner_servers_key_in_the_older_place():
    made = Made(job("MXJob", Tuner=role(), TunerServer=role() | {"label": "2080ti"}, spec={"jobMode": "MXTune"}))
    assert json.loads(made.env("train-tuner-0")["MX_CONFIG"])["labels"] == {"tunerserver": "2080ti", "tuner": ""}


def test_the_older_layout_of_policies_yields_to_the_newer():
    spec = {"cleanPodPolicy": "All", "backoffLimit": 9, "runPolicy": {"backoffLimit": 0}}
    policy = Made(job("TFJob", Worker=role(), spec=spec)).job.policy
    assert (policy.clean, policy.retries) == ("All", 0)


def renamed(manifest):
    manifest["spec"]["pytorchReplicaSpecs"]["Master"]["template"]["spec"]["containers"][0]["name"] = "main"
    return manifest


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (job(), "spec.pytorchReplicaSpecs has 0 replicas, but must have from 1 to 10,000."),
        (
            job(Master=role(replicas=2)),
            "spec.pytorchReplicaSpecs.Master.replicas is 2, but a job has at most one Master.",
        ),
        (job(Worker=role(replicas=10**6)), "Worker.replicas is 1000000, but must be from 0 to 10,000."),
        (job(Worker=role(replicas="2")), "Worker.replicas must be a whole number, but is text."),
        (job(Wroker=role()), "Wroker is not a replica type of this kind.\nDid you mean Worker?"),
        (job(Worker=role(), worker=role()), "worker is the same replica type as Worker."),
        (job(Worker=role(restart="onfailure")), "Did you mean OnFailure?"),
        (renamed(job(Master=role())), "containers has no container named pytorch."),
        (job(Master=role(image=None)), "containers[0].image is required."),
        (
            job(Master=role(env=[{"name": "N", "value": 4}])),
            "env[0].value must be text, but is a whole number.\nPut it in quotes.",
        ),
        (job(Master=role(resources={"limits": {"gpu": 1}})), "Write nvidia.com/gpu."),
        (job(Master=role(gpus=0.5)), "limits.nvidia.com/gpu is 0.5, but must be a whole number of cards."),
        (job(Master=role(resources={"requests": {"memory": "4GB"}})), "memory is '4GB', which is not a quantity."),
        (job(Master=role(), spec={"nprocPerNode": "0"}), "spec.nprocPerNode is '0', but must be auto"),
        (job(Master=role(), spec={"runPolicy": {"backofLimit": 1}}), "Did you mean backoffLimit?"),
        (job(Master=role(), spec={"elasticPolicy": {}}), "spec.elasticPolicy needs at least one Worker."),
        (job(Worker=role(), spec={"elasticPolicy": {"minReplicas": 3, "maxReplicas": 2}}), "above maxReplicas, 2."),
        (job(Worker=role(), spec={"schedulingPolicy": {"minAvailable": 2}}), "so it could never start."),
        (job("TFJob", Chief=role(), Master=role()), "has both a Chief and a Master."),
        (job("TFJob", PS=role()), "has only parameter servers"),
        (job("MXJob", Server=role()), "has no Worker"),
        (job("MXJob", Server=role(), spec={"jobMode": "MXTune"}), "has no Tuner"),
        (job("XGBoostJob", Worker=role()), "spec.xgbReplicaSpecs.Master is required."),
    ],
)
def test_an_invalid_job_is_told_the_field_and_the_rule(manifest, message):
    with pytest.raises(InvalidField) as refusal:
        Made(manifest)
    assert message in str(refusal.value)
