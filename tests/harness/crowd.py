"""Jobs, nodes and pods as a busy cluster would hold them, for a console to show with nothing running."""

import json
from datetime import UTC, datetime, timedelta

import msgspec

from drover.model.cards import Card, Grant
from drover.model.usage import DAY, Sheet
from drover.objects.assignment import CARDS_ANNOTATION, write_assignment
from drover.objects.jobpods import JOB_UID_LABEL, ROLE_LABEL
from drover.objects.jobs import PROGRESS_FIELD
from drover.objects.terms import SUBMITTER_ANNOTATION
from drover.objects.usage import Tenant, write_usage

CARDS = 8


def ago(seconds):
    return f"{datetime.now(UTC) - timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"


def job(name, state="Running", *, message="", reason="", submitter="owner", age=60, cards=CARDS):
    container = {
        "name": "pytorch",
        "image": "drover.local/host",
        "command": ["python", "train.py", f"--run={name}"],
        "resources": {"limits": {"nvidia.com/gpu": cards}},
    }
    progress = {"version": 1, "state": state, "attempt": {"number": 1}, "reason": reason, "message": message}
    progress |= {} if state == "Pending" else {"attempt": {"number": 1, "runningSince": ago(age * 0.9)}}
    progress |= {"endedAt": ago(age * 0.2)} if state in ("Succeeded", "Failed") else {}
    annotations = {SUBMITTER_ANNOTATION: submitter}
    return {
        "apiVersion": "kubeflow.org/v1",
        "kind": "PyTorchJob",
        "metadata": {"name": name, "namespace": "default", "annotations": annotations, "creationTimestamp": ago(age)},
        "spec": {"pytorchReplicaSpecs": {"Master": {"template": {"spec": {"containers": [container]}}}}},
        "status": {PROGRESS_FIELD: progress},
    }


def node_cards(name, *, model="a100-80g", use=(), faulty=(), idle=()):
    """`use` is the percentage of each card, from the first."""
    alike = {"vendor": "nvidia", "model": model, "product": model, "resource": "nvidia.com/gpu", "memory_mib": 81920}
    cards = [
        Card(id=f"GPU-{name}-{index}", index=index, tenants=20, fault="Xid 79" if index in faulty else None, **alike)
        for index in range(CARDS)
    ]
    status = {
        "cards": json.loads(msgspec.json.encode(cards)),
        "use": {
            card.id: {"computePercent": part, "memoryMib": part * 700} for card, part in zip(cards, use, strict=False)
        },
        "measured": {"at": ago(-3600), "idleSince": {cards[index].id: ago(7200) for index in idle}},
        "topologies": [{"resource": "nvidia.com/gpu", "closeness": [[1200] * CARDS] * CARDS}],
    }
    return {"apiVersion": "drover.dev/v1", "kind": "NodeCards", "metadata": {"name": name}, "status": status}


def pod(owner, node, indices=range(CARDS), *, memory_mib=0):
    """The master of `owner`, a job that has its UID."""
    name, uid = owner["metadata"]["name"], owner["metadata"]["uid"]
    grants = tuple(Grant(index=index, id=f"GPU-{node}-{index}", memory_mib=memory_mib) for index in indices)
    metadata = {
        "name": f"{name}-master-0",
        "namespace": "default",
        "labels": {JOB_UID_LABEL: uid, ROLE_LABEL: "master"},
        "annotations": {CARDS_ANNOTATION: write_assignment({"pytorch": grants})},
        "ownerReferences": [
            {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid, "controller": True}
        ],
    }
    spec = {"nodeName": node, "containers": [{"name": "pytorch", "image": "drover.local/host"}]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": {"phase": "Running"}}


def usage(days_ago, rows):
    day = int(datetime.now(UTC).timestamp()) // DAY - days_ago
    return msgspec.to_builtins(write_usage(Tenant("default", "uid-default"), Sheet(day, (day + 1) * DAY, rows), None))
