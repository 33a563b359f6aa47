"""Builders of jobs written for MindCluster."""

from tests.harness.jobs import role
from tests.harness.manifests import IDLE

NPU = "huawei.com/Ascend910"
TABLE_FOLDER = "/user/serverid/devindex/config"


def npu_role(chips=2, replicas=1, *, script=IDLE, table=None, restart="Never", pod=None):
    """`table` is the source of a volume named `ranktable`."""
    fields = {"resources": {"limits": {NPU: chips}} if chips else {}}
    if table:
        fields["volumeMounts"] = [{"name": "ranktable", "mountPath": TABLE_FOLDER}]
        pod = {"volumes": [{"name": "ranktable", **table}], **(pod or {})}
    made = role(script, replicas, restart=restart, pod=pod, **fields)
    made["template"]["spec"]["containers"][0]["name"] = "ascend"
    return made


def ascend_job(framework="pytorch", name="train", *, labels=None, annotations=None, spec=None, **roles):
    metadata = {"name": name, "labels": {"framework": framework, **(labels or {})}, "annotations": annotations or {}}
    return {
        "apiVersion": "mindxdl.gitee.com/v1",
        "kind": "AscendJob",
        "metadata": metadata,
        "spec": {"replicaSpecs": roles, **(spec or {})},
    }


def ranks_in(table):
    """For each server, its chips' ranks."""
    return [[int(chip["rank_id"]) for chip in server["device"]] for server in table["server_list"]]
