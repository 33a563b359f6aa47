"""Good input, to be spoilt."""

from pathlib import Path

from drover.objects.spellings import DIALECTS, MODEL
from drover.sdk.manifest import read_file
from tests.engine.servers import cluster_with, gpus, manifest, npus, share
from tests.harness.jobs import job, role, task, volcano_job

QUANTITIES = ("1", "2", "50", "1024", "500m", "1.5Gi", "2e3", "12E-2", "+.5k", "8Ei")
RESOURCES = (
    *([name.replace(MODEL, "t4") for name in dialect.names.values()] for dialect in DIALECTS),
    ["huawei.com/Ascend910", "huawei.com/Ascend910-4c", "nvidia.com/mig-1g.10gb"],
    ["cpu", "memory", "hugepages-2Mi", "rdma/hca", "nvidia.com/gpu"],
)

OF_PODS = {
    "drover.dev/cards": '{"version":2,"containers":{"c0":[{"index":0,"id":"t4/0","memoryMib":1024,"compute":10}]}}',
    "drover.dev/ticket": '{"version":1,"queue":"a","priority":1,"preemptable":true,"start":1,"safeUntil":2,"end":9}',
    "drover.dev/card-models": "t4,v100",
    "drover.dev/barred-card-models": "a100-80g",
    "drover.dev/card-layout": "module",
    "drover.dev/time-limit": "1h30m",
    "drover.dev/delay-tolerance": "20m",
    "nvidia.com/use-gputype": "T4",
    "nvidia.com/use-gpuuuid": "t4/0",
    "volcano.sh/preemptable": "true",
    "volcano.sh/cooldown-time": "600s",
    "scheduling.k8s.io/group-name": "gang",
    "scheduling.volcano.sh/queue-name": "default",
    "scheduling.volcano.sh/group-min-member": "2",
}
# Each of these holds all that must stand together.
OF_JOBS = (
    *({"drover.dev/code": each} for each in ("rsync://host:873/module", "s3://bucket/a.zip", "hdfs://host:8020/a")),
    {"drover.dev/code": f"upload:v1:{'a' * 64}:2000", "drover.dev/code-path": "/work/1"},
    {"drover.dev/code": "git@host:team/a.git", "drover.dev/code-ref": "v1.2", "drover.dev/code-secret": "key-1"},
    {"drover.dev/data": "dataset:images/v1:/data/1:ro,temp:/tmp/2,host:/mnt/1:/a,nfs:server:/export/1:/b"},
    {
        "drover.dev/data": "claim:logs:/logs",
        "drover.dev/tensorboard": "/logs/run-1",
        "drover.dev/tensorboard-image": "a:1",
    },
    {"drover.dev/stall-timeout": "10m", "drover.dev/heartbeat-file": "/tmp/beat", "drover.dev/on-stall": "restart"},
    {"drover.dev/notify": "slack,https://hooks.example.com:443/1", "drover.dev/notify-on": "start,end"},
    {"drover.dev/after": "prepare,pytorchjob/other-1:failed"},
    {"drover.dev/sweep-member": '{"version":1,"sweep":"a","index":1,"run":2,"atOnce":2,"parameters":{"lr":"0.1"}}'},
    {"drover.dev/shared-memory": "2Gi"},
    {"drover.dev/rdma": "true", "drover.dev/pull-secrets": "a,b", "drover.dev/suspend": "false"},
    {"drover.dev/mpi-wait-seconds": "60", "drover.dev/mpi-elastic": "true"},
    {"volcano.sh/network-topology-mode": "hard", "volcano.sh/network-topology-highest-tier": "2"},
    {"sp-block": "16", "huawei.com/schedule_policy": "chip8-node8", "huawei.com/recover_policy_path": "pod"},
    {key: OF_PODS[key] for key in ("drover.dev/time-limit", "drover.dev/delay-tolerance", "volcano.sh/preemptable")},
)
OF_QUEUES = {
    "drover.dev/user-limit": "nvidia.com/gpu=4,cpu=64",
    "drover.dev/default-time-limit": "2h",
    "drover.dev/longest-time-limit": "7d",
    "drover.dev/priorities": "low,normal",
    "drover.dev/checkpoint-grace": "90s",
    "volcano.sh/hierarchy": "root/a/default",
    "volcano.sh/hierarchy-weights": "1/2/3",
}
OF_NODES = {
    "drover.dev/drain": '{"version":1,"by":"2030-01-01T18:00:00Z","since":"2030-01-01T09:00:00+01:00","reason":"a"}',
    "drover.dev/card-cordons": '{"version":1,"cards":{"a":{"cordoned":true,"at":"2030-01-01T00:00:00Z"}}}',
    "drover.dev/quarantine": '{"version":1,"since":"2030-01-01T00:00:00Z","evidence":'
    '[{"namespace":"a","job":"b","replica":"worker-0","at":"2030-01-01T00:00:00Z","exitCode":1}]}',
}

_EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.yaml"))
JOBS = (
    *(each.content for path in _EXAMPLES for each in read_file(path) if each.content["kind"].endswith("Job")),
    job(Master=role(gpus=1), Worker=role(replicas=2), spec={"runPolicy": {"activeDeadlineSeconds": 60}}),
    volcano_job(task("a", replicas=2), minAvailable=1, policies=[{"event": "PodFailed", "action": "RestartJob"}]),
)

POD = manifest("pod", {"nvidia.com/gpu": "1", "nvidia.com/gpumem": "1024", "cpu": "1"}, init=[share(1024)])
POD["kind"] = "Pod"
POD["metadata"]["annotations"] = {"scheduling.k8s.io/group-name": "gang", "drover.dev/card-models": "t4"}
POD["spec"]["containers"][0] |= {
    "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}, {"name": "A", "valueFrom": {"fieldRef": {}}}],
    "securityContext": {"privileged": False},
}
_TERM = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["t4"]}]}
POD["spec"]["affinity"] = {
    "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [_TERM]}}
}


def small_cluster():
    return cluster_with(gpus("t4", count=2), npus("npu"))
