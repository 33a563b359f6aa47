import re

import pytest
from msgspec.structs import fields, replace

from drover.agent.neighbours import Neighbour
from drover.doctor import reading, wording
from drover.doctor.examination import CHECKS, diagnose
from drover.doctor.release import granted
from drover.doctor.snapshot import (
    Definition,
    Event,
    Fault,
    Lease,
    Record,
    Right,
    Rights,
    Site,
    Unread,
    Webhook,
)
from drover.install import definitions, neighbours
from drover.install.standing import Standing
from drover.model.faults import Level, Scope
from tests.doctor.clinic import GPU, ago, found, healthy, inventory, node, own_pod, spoilt, tenant, workload
from tests.harness.manual import ROOT

AGENT2, OPERATOR, SCHEDULER = "drover-agent-n2", "drover-operator-n1", "drover-scheduler-n1"
NEEDS_DRIVER = {"drover.dev/needs-nvidia-driver": "ubuntu22.04"}


def agent(**fields):
    return own_pod("agent", "n2", **fields)


def with_fault(code, level, scope=Scope.CARD, *, since=600, ended=None, counted=None):
    it = inventory("n2", faults=[Fault("n2-1", code, level, scope, ago(since), ended)])
    it.cards[1].healthy = bool(ended) or not level.withholds or scope is Scope.NETWORK
    return spoilt(node("n2", counted or 1 + it.cards[1].healthy), cards={"n2": it})


def with_notes(*notes):
    return spoilt(cards={"n2": inventory("n2", notes=list(notes))})


def with_firmware(version, wanted):
    return spoilt(cards={"n2": inventory("n2", model="ascend910b", vbios="", firmware=version, firmware_wanted=wanted)})


def holding(holders, *tenants):
    return spoilt(*tenants, cards={"n1": inventory("n1", holders=holders)})


def beside(role, project, *changed, moved=(), move=None, **fields):
    other = neighbours.Neighbour(role=neighbours.Role(role), project=project, kind="Kind", name="it", account="a/b")
    site = Site("1.2.0", "", move or Standing())
    return spoilt(*changed, neighbours=[other], site=site, moved_namespaces=list(moved), **fields)


OTHER = {"Neighbour": ["it"]}
SCENARIOS = {
    "a read that fails": (spoilt(nodes=Unread("it broke", failed=True)), {"Unanswered": ["it broke"]}),
    "an old Kubernetes": (spoilt(kubernetes="v1.29.9-eks-1"), {"OldKubernetes": []}),
    "an untested Kubernetes": (spoilt(kubernetes="v1.99.0"), {"NewKubernetes": []}),
    "a later patch of the newest": (spoilt(kubernetes="v1.34.20+k3s1"), {}),
    "an old kubelet": (spoilt(node("n2", kubelet="v1.29.0"), rights=Rights([], [])), {"OldKubelet": ["n2"]}),
    "a kubelet that needs the wide grant": (spoilt(node("n2", kubelet="v1.32.4")), {"KubeletRefusesAgent": ["n2"]}),
    "another version, whose fields are not known": (
        spoilt(site=Site("1.1.0", ""), definitions=[Definition("a", ["spec.new"])]),
        {"OtherVersion": []},
    ),
    "only the chart's trimmings": (spoilt(workloads=[], pods=[], inventories={}), {"NoComponents": []}),
    "an upgrade that failed": (spoilt(record=Record(2, "failed")), {"UnfinishedRelease": []}),
    "a deleted object": (spoilt(missing=["Service drover-webhook"]), {"MissingObject": ["Service drover-webhook"]}),
    "a strict namespace": (spoilt(pod_security="baseline"), {"PodSecurity": []}),
    "no CRD": (spoilt(unserved=["a"]), {"MissingCRD": ["a"]}),
    "an old CRD": (spoilt(definitions=[Definition("a", ["status.drover"])]), {"OldCRD": ["a"]}),
    "a CRD on its way out": (spoilt(definitions=[Definition("a", [], True)]), {"TerminatingCRD": ["a"]}),
    "lost rights": (
        spoilt(rights=Rights([], [Right("it", verb, "x.io", "jobs/status", "team") for verb in ("get", "patch")])),
        {"LostRights": ["jobs.x.io/status in team"]},
    ),
    "pods that are refused": (spoilt(workload("agent", 4, made=3)), {"PodsNotMade": ["3 of 4"]}),
    "no replicas": (
        spoilt(workload("scheduler", 0), Lease("drover-scheduler", "", 12, ago(1)), without=[SCHEDULER]),
        {"NoReplicas": [], "NoLeader": ["Lease drover-scheduler"]},
    ),
    "a scheduler that is turned off": (spoilt(without=[SCHEDULER, "drover-scheduler"]), {}),
    "an extender with no node": (spoilt(workload("extender", 0)), {"NoNodes": []}),
    "a driver that no node needs": (spoilt(workload("nvidia-driver-ubuntu22-04", 0)), {}),
    "no image": (spoilt(agent(ready_since=None, waiting="ImagePullBackOff")), {"NoImage": [AGENT2]}),
    "a crash loop": (spoilt(agent(ready_since=None, waiting="CrashLoopBackOff")), {"Restarts": [AGENT2]}),
    "too little memory": (spoilt(agent(last_end="OOMKilled", last_ended=ago(60))), {"OutOfMemory": [AGENT2]}),
    "restarts of long ago": (spoilt(agent(restarts=9, last_end="OOMKilled", last_ended=ago(9000))), {}),
    "a pod that starts": (spoilt(agent(ready_since=None, created=ago(9))), {"Starting": [AGENT2]}),
    "a pod that is stuck": (spoilt(agent(ready_since=None)), {"NotReady": [AGENT2]}),
    "a standby with no node": (spoilt(own_pod("operator", "", ready_since=None)), {"Unplaced": ["drover-operator-"]}),
    "half a rollout": (spoilt(agent(image="old")), {"OldImage": [AGENT2]}),
    "a lease that ran out": (
        spoilt(Lease("drover-operator", "x", 12, ago(13))),
        {"NoLeader": ["Lease drover-operator"]},
    ),
    "a leader elsewhere": (
        spoilt(Lease("drover-operator", "x", 12, ago(1))),
        {"StrangeLeader": ["Lease drover-operator"]},
    ),
    "a leader that has just gone": (spoilt(Lease("drover-operator", "x", 12, ago(6))), {}),
    "a silent webhook": (spoilt(webhook=Webhook(True, False)), {"SilentWebhook": []}),
    "a webhook that is turned off": (spoilt(webhook=None), {}),
    "a node that is down, and nothing that follows from it": (
        spoilt(node("n1", 0, ready=False), own_pod("agent", "n1", ready_since=None), tenants=[]),
        {"NodeDown": ["n1"]},
    ),
    "a quarantine": (spoilt(node("n2", quarantined=True)), {"Quarantined": ["n2"]}),
    "cards whose agent has left": (spoilt(without=[AGENT2]), {"NoAgent": ["n2"]}),
    "a node without cards": (spoilt(node("n2", 0), cards={"n2": None}), {}),
    "no cards at all": (spoilt(inventories={}), {"NoCards": []}),
    "no driver": (spoilt(node("n2", labels=NEEDS_DRIVER), cards={"n2": None}), {"NoDriver": ["n2"]}),
    "a driver from a container": (spoilt(node("n2", labels=NEEDS_DRIVER)), {}),
    "GPUs that are not found": (
        spoilt(node("n2", labels={"feature.node.kubernetes.io/pci-0302_10de.present": "true"}), cards={"n2": None}),
        {"NoCardsFound": ["n2"]},
    ),
    "NPUs that are not found": (
        spoilt(node("n2", labels={"accelerator": "huawei-Ascend910"}), cards={"n2": None}),
        {"NoCardsFound": ["n2"]},
    ),
    "one node with its own driver": (spoilt(cards={"n2": inventory("n2", driver="999.1")}), {"MixedDrivers": ["n2"]}),
    "another model with its own driver": (spoilt(cards={"n2": inventory("n2", driver="470.1", model="k80")}), {}),
    "other firmware": (spoilt(cards={"n3": inventory("n3", vbios="90.02")}), {"MixedFirmware": ["n3"]}),
    "firmware too new": (with_firmware("7.5.0.1.129", "[7.0.0,7.2.99]"), {"WrongFirmware": ["n2"]}),
    "firmware in the second range": (with_firmware("7.10.0.1.1", "[6.4.0,6.4.99], [7.9.0,7.10.0]"), {}),
    "a driver that names no firmware": (with_firmware("7.5.0.1.129", "[V100R001C30]"), {}),
    "half a driver": (with_notes("The node has no /dev/nvidia-uvm."), {"DriverTrouble": ["n2"]}),
    "a model left out": (with_notes("Its k80 cards are not served: --gpu-type names t4."), {"ModelLeftOut": ["n2"]}),
    "the vendor's plugin": (with_notes(Neighbour("nvidia", GPU, False).note), {"OtherPlugin": ["n2"]}),
    "a plugin that shares": (with_notes(Neighbour("nvidia", GPU, True).note), {"OtherPlugin": ["n2"]}),
    "a dead card": (with_fault("Xid79", Level.FATAL), {"CardFault": ["n2"]}),
    "a fault that has ended": (with_fault("Xid79", Level.FATAL, ended=ago(60)), {}),
    "an application's error": (with_fault("Xid13", Level.NOTICE), {}),
    "a slow card": (with_fault("RemapPending", Level.DEGRADED), {"CardDegraded": ["n2"]}),
    "a dead port": (with_fault("81078603", Level.FATAL, Scope.NETWORK), {"CardCutOff": ["n2"]}),
    "a cordon": (with_fault("Cordoned", Level.DRAIN), {"CardCordoned": ["n2"]}),
    "a kubelet that lost the plugin": (spoilt(node("n2", 0)), {"KubeletMiscounts": ["n2"]}),
    "a kubelet that has yet to hear of an agent": (spoilt(node("n2", 0), agent(ready_since=ago(5))), {}),
    "or of a fault": (with_fault("Lost", Level.FATAL, since=5, counted=2), {"CardFault": ["n2"]}),
    "a pod that the ledger lacks": (holding({}), {"NotInLedger": ["team/a"]}),
    "a pod that has yet to start": (holding({}, tenant("a", running=False)), {}),
    "a pod of another plugin's cards": (holding({}, tenant("a", pools=["huawei.com/npu"])), {}),
    "a holder that is gone": (holding({"n1-0": ["a"], "n1-1": ["gone"]}), {"HeldByNobody": ["n1"]}),
    "an edited annotation": (holding({"n1-1": ["a"]}), {"WrongAnnotation": ["team/a"]}),
    "one card twice": (holding({"n1-0": ["a", "b"]}, tenant("b", "n1-0", whole=False)), {"HeldTwice": ["n1"]}),
    "the next pod waiting for a card": (holding({"n1-0": ["a", "b"]}, tenant("b", "n1-0", running=False)), {}),
    "two shares": (holding({"n1-0": ["a", "b"]}, *(tenant(name, "n1-0", whole=False) for name in "ab")), {}),
    "another controller": (beside("Controller", "Kubeflow"), OTHER | {"TwoControllers": ["every namespace"]}),
    "one in a namespace that has moved": (
        beside("Controller", "Kubeflow", moved=["team"], move=Standing(namespaces=["operator"])),
        OTHER | {"Confined": ["team"], "TwoControllers": ["namespace team"]},
    ),
    "one that is kept out": (
        beside("Controller", "Volcano", move=Standing(controllers=["a/b"], leave_queues=True)),
        OTHER,
    ),
    "but not from the queues": (
        beside("Controller", "Volcano", move=Standing(controllers=["a/b"])),
        OTHER | {"TwoQueueWriters": []},
    ),
    "two schedulers of one name": (
        beside("Scheduler", "Volcano", workload("scheduler", flags=["--name=drover", "--name=volcano"])),
        OTHER | {"TwoSchedulers": ["every namespace"]},
    ),
    "two of different names": (beside("Scheduler", "Volcano", workload("scheduler", flags=["--name=drover"])), OTHER),
    "another project's CRD": (
        beside("CRD", "Kubeflow", definitions=[Definition("it", ["status.drover"])], unserved=["it"]),
        OTHER,
    ),
    "an agent to which no node has moved": (
        beside(
            "DevicePlugin",
            "NVIDIA",
            workload("agent", 0, node_selector={"drover.dev/moved": "true"}),
            move=Standing(nodes=["agent"]),
            without=[f"drover-agent-n{i}" for i in (1, 2, 3)],
        ),
        OTHER | {"Confined": []},
    ),
    "no Drover": (spoilt(site=None, workloads=[], pods=[], unserved=["a"]), {"NotInstalled": []}),
    "no Drover, and no rights": (
        spoilt(site=Unread("no"), workloads=Unread("no"), unserved=["nodecards.drover.dev"]),
        {"NotInstalled": []},
    ),
}


def test_a_healthy_cluster_passes_every_check():
    report = diagnose(healthy())
    assert (report.findings, report.unchecked, report.passed) == ([], [], list(CHECKS))


@pytest.mark.parametrize(("snapshot", "expected"), SCENARIOS.values(), ids=SCENARIOS)
def test_scenario(snapshot, expected):
    assert found(snapshot) == expected


def test_the_manual_lists_the_codes_that_the_scenarios_find():
    rows = re.findall(r"^\| \w+ \| (`.*)", (ROOT / "docs/doctor.md").read_text(), re.MULTILINE)
    listed = set(re.findall(r"`([A-Z][A-Za-z]+)`", " ".join(rows)))
    assert listed == {code for _, expected in SCENARIOS.values() for code in expected}


@pytest.mark.parametrize("part", [each.name for each in fields(healthy()) if "Unread" in str(each.type)])
def test_a_part_that_cannot_be_read_is_named_and_raises_no_alarm(part):
    report = diagnose(replace(healthy(), **{part: Unread("you may not")}))
    assert report.findings == []
    assert not {each.check for each in report.unchecked} & set(report.passed)
    assert part in ("events", "moved_namespaces") or "you may not" in "\n".join(wording.lines(report, whole=False))


def test_what_may_be_fleeting_counts_only_if_it_was_there_before():
    assert found(holding({}), earlier=healthy()) == {}
    assert found(holding({}), earlier=holding({})) == {"NotInLedger": ["team/a"]}
    assert found(spoilt(unserved=["a"]), earlier=healthy()) == {"MissingCRD": ["a"]}


def test_a_leader_whose_clock_is_behind_is_seen_to_renew():
    first, second = (spoilt(Lease("drover-operator", f"uid-{OPERATOR}", 12, ago(age))) for age in (300, 296))
    assert found(second, earlier=first) == {}


def test_the_cause_comes_from_the_latest_event_that_has_one():
    events = [Event(AGENT2, "Failed", cause, "") for cause in ("no such host", "401 Unauthorized", "")]
    (finding,) = diagnose(spoilt(agent(ready_since=None, waiting="ErrImagePull"), events=events)).findings
    assert finding.subjects[0].detail == "on n2; 401 Unauthorized"


def test_a_thousand_ailing_nodes_fit_on_a_screen():
    snapshot = healthy(1000)
    for each in snapshot.nodes:
        each.quarantined, each.allocatable = True, {GPU: 0}
    report = diagnose(snapshot)
    brief, whole = ("\n".join(wording.lines(report, whole=whole)) for whole in (False, True))
    assert [len(finding.subjects) for finding in report.findings] == [1000, 1000]
    assert brief.count("and 990 more") == 2
    assert len(brief.splitlines()) < 24
    assert "n1000" in whole
    assert "n1000" not in brief


def test_a_definition_lacks_only_what_its_schema_would_drop():
    wanted, live = ([it for it in definitions.chosen() if "nodecards" in it["metadata"]["name"]][0] for _ in "ab")  # noqa: RUF015
    assert reading.definition(wanted, live).lacks == []
    status = live["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]
    del status["properties"]["holders"], status["properties"]["cards"]["items"]["properties"]["model"]
    assert reading.definition(wanted, live).lacks == ["status.cards.model", "status.holders"]
    status["x-kubernetes-preserve-unknown-fields"] = True
    assert reading.definition(wanted, live).lacks == ["status.cards.model"]


def test_only_the_rights_of_drovers_own_accounts_are_asked_about():
    rule = {"apiGroups": [""], "resources": ["pods"], "resourceNames": ["one"], "verbs": ["get", "patch"]}
    subjects = [{"name": "ours", "namespace": "own"}, {"name": "theirs", "namespace": "other"}, {"name": "a-group"}]
    metadata, ref = {"name": "it", "namespace": "team"}, {"kind": "Role", "name": "it"}
    objects = [
        {"kind": "Role", "metadata": metadata, "rules": [rule]},
        {"kind": "RoleBinding", "metadata": metadata, "roleRef": ref, "subjects": subjects},
    ]
    assert list(granted(objects, "own")) == [Right("ours", verb, "", "pods", "team", "one") for verb in rule["verbs"]]
