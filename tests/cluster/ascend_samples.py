"""Huawei's sample jobs, with the edit that its quick start gives for a cluster without NFS."""

import json
import re
from typing import NamedTuple

import yaml

from tests.cluster.cards import cards_of
from tests.harness.ascend_jobs import TABLE_FOLDER
from tests.harness.waiting import until

# In place of Huawei's, which needs ImageNet. It reads the table once, so that one must be complete already.
START_SCRIPT = f"""
echo "table=$(cat {TABLE_FOLDER}/hccl.json 2>/dev/null)"
echo "devices=$(ls /dev | sed -n 's/^davinci\\([0-9]*\\)$/\\1/p' | sort -n | xargs)"
echo "address=$(tail -n 1 /etc/hosts | cut -f 1)"  # Kubernetes 1.30 forgets that of a pod that has ended.
env
echo done=yes
"""


class Ran(NamedTuple):
    node: str
    pod: dict
    env: dict
    chips: list
    table: dict | None


def run_sample(cluster, namespace, path, node_selector=None):
    """What each pod saw, by its name."""
    documents = list(yaml.safe_load_all(path.read_text()))
    job = documents[-1]
    for document in documents:
        document["metadata"]["namespace"] = namespace
    roles = job["spec"].get("tasks") or job["spec"]["replicaSpecs"].values()
    specs = [role["template"]["spec"] for role in roles]
    for spec in specs:
        spec.update({"nodeSelector": node_selector} if node_selector else {})
        for volume in (each for each in spec["volumes"] if "nfs" in each):
            volume["hostPath"] = {"path": volume.pop("nfs")["path"]}
        _upload_script(cluster, next(each["hostPath"]["path"] for each in spec["volumes"] if each["name"] == "code"))
    cluster.drover("cluster", "image", "add", *{spec["containers"][0]["image"] for spec in specs})
    cluster.kubectl("apply", "-f", "-", stdin=yaml.safe_dump_all(documents))

    name = job["metadata"]["name"]
    ended = cluster.drover("wait", "-n", namespace, name, "--timeout", "100s", check=False)
    assert ended.returncode == 0, ended.stderr + cluster.kubectl("describe", "pods", "-n", namespace).stdout
    return {pod["metadata"]["name"]: _ran(cluster, pod) for pod in cluster.list("Pod", namespace)}


def check_table(cluster, ranked):
    """Every pod has the same table, and each server in it is the pod of that rank, with that pod's own chips."""
    table = ranked[0].table
    assert (table["status"], table["version"], table["server_count"]) == ("completed", "1.0", str(len(ranked)))
    for ran, server in zip(ranked, table["server_list"], strict=True):
        addresses = {each["index"]: each["details"]["deviceIP"] for each in cards_of(cluster, ran.node)}
        assert ran.table == table
        assert server["host_ip"] == ran.pod["status"]["hostIP"]
        assert [(int(each["device_id"]), each["device_ip"]) for each in server["device"]] == [
            (chip, addresses[chip]) for chip in ran.chips
        ]


def _upload_script(cluster, code):
    for node in (cluster.home / "nodes").iterdir():
        folder = node / "root" / code.lstrip("/") / "scripts"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "train_start.sh").write_text(START_SCRIPT)


def _ran(cluster, pod):
    def whole_log():
        log = cluster.log(pod["metadata"]["name"], pod["metadata"]["namespace"])
        assert "done=yes" in log, log
        return log

    said = dict(re.findall(r"^([\w-]+)=(.*)$", until(whole_log), re.MULTILINE))
    chips = [int(chip) for chip in said["devices"].split()]
    assert re.findall(r"(\d+)(?:,|$)", said.get("ASCEND_VISIBLE_DEVICES", "")) == list(map(str, chips))
    return Ran(pod["spec"]["nodeName"], pod, said, chips, json.loads(said["table"] or "null"))
