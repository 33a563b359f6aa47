"""A healthy cluster's snapshot, and the parts with which a test spoils it."""

from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from drover.doctor import snapshot as parts
from drover.doctor.examination import diagnose

NOW = datetime(2026, 1, 1, 12, tzinfo=UTC)
GPU = "nvidia.com/gpu"
IMAGE = "registry.example.com/drover:1.2.0"


def ago(seconds):
    return NOW - timedelta(seconds=seconds)


def node(name, cards=2, **fields):
    return replace(parts.Node(name, True, "v1.34.0", {}, {GPU: cards}, {}), **fields)


def inventory(name, *, driver="580.65.06", model="t4", vbios="90.01", size=2, **fields):
    cards = [parts.Card(f"{name}-{i}", i, "nvidia", model, GPU, True, vbios) for i in range(size)]
    return replace(parts.Inventory(cards, {"nvidia": driver}, {}, [], []), **fields)


def own_pod(component, on, **fields):
    name = f"drover-{component}-{on}"
    return replace(parts.OwnPod(name, component, component, f"uid-{name}", on, IMAGE, ago(900), ago(800)), **fields)


def workload(component, wanted=1, **fields):
    kind = "Deployment" if component in ("operator", "scheduler") else "DaemonSet"
    return replace(parts.Workload(kind, f"drover-{component}", component, wanted, wanted, IMAGE, [], {}), **fields)


def tenant(name, *cards, **fields):
    return replace(parts.Tenant(f"team/{name}", name, "n1", True, [GPU], True, list(cards)), **fields)


def healthy(size=3):
    names = [f"n{i}" for i in range(1, size + 1)]
    return parts.Snapshot(
        at=NOW,
        command="1.2.0",
        kubernetes="v1.34.0",
        namespace="drover-system",
        site=parts.Site("1.2.0", IMAGE),
        unserved=[],
        definitions=[parts.Definition("tfjobs.kubeflow.org", [])],
        record=parts.Record(1, "deployed"),
        missing=[],
        rights=parts.Rights([parts.Right("drover-agent", "get", "", "nodes/pods")], []),
        pod_security="privileged",
        workloads=[workload("operator"), workload("scheduler"), workload("agent", size)],
        pods=[own_pod("operator", "n1"), own_pod("scheduler", "n1"), *(own_pod("agent", name) for name in names)],
        events=[],
        leases=[parts.Lease(f"drover-{it}", f"uid-drover-{it}-n1", 12, ago(1)) for it in ("operator", "scheduler")],
        webhook=parts.Webhook(True, True),
        nodes=[node(name) for name in names],
        inventories={name: inventory(name) for name in names} | {"n1": inventory("n1", holders={"n1-0": ["a"]})},
        tenants=[tenant("a", "n1-0")],
        neighbours=[],
        moved_namespaces=[],
    )


def spoilt(*changed, cards=None, without=(), **fields):
    """Each of `changed` takes the place of the part of its name, or is added. `without` names parts to leave out."""
    snapshot = healthy()
    for field, kind in {
        "nodes": parts.Node,
        "pods": parts.OwnPod,
        "workloads": parts.Workload,
        "leases": parts.Lease,
        "tenants": parts.Tenant,
    }.items():
        named = {each.name: each for each in (*getattr(snapshot, field), *changed) if isinstance(each, kind)}
        setattr(snapshot, field, [each for name, each in named.items() if name not in without])
    snapshot.inventories = {name: each for name, each in (snapshot.inventories | (cards or {})).items() if each}
    return replace(snapshot, **fields)


def found(snapshot, earlier=None):
    """The subjects of each code."""
    findings = diagnose(snapshot, earlier).findings
    return {
        it.code: [each.name for same in findings if same.code == it.code for each in same.subjects] for it in findings
    }
