"""Whether Drover's own pods run, lead and answer."""

from collections.abc import Iterator
from datetime import timedelta

from drover.doctor.findings import Ailment, Severity, Symptom
from drover.doctor.snapshot import OPERATOR, SCHEDULER, OwnPod, Snapshot, Unread, known
from drover.install.rollout import NO_IMAGE
from drover.objects.moving import MOVED_LABEL

DRIVER = "nvidia-driver-"  # And a system: the component that runs NVIDIA's driver container.

_STARTING = timedelta(minutes=2)
_LATELY = timedelta(hours=1)
_MANY_RESTARTS = 3
_WITHOUT = {OPERATOR: "no job starts or ends", SCHEDULER: "no pod is placed"}


def workloads(snapshot: Snapshot) -> Iterator[Symptom]:
    for each in known(snapshot.workloads):
        describe = f"kubectl -n {snapshot.namespace} describe {each.kind.lower()} {each.name}"
        if each.made < each.wanted:
            message = f"Kubernetes does not make the pods of {each.name}."
            ailment = Ailment("PodsNotMade", Severity.ERROR, message, f"See what refuses them: {describe}", True)
            yield Symptom(ailment, f"{each.made} of {each.wanted}", _cause(snapshot, each.name, "FailedCreate"))
        elif not each.wanted and each.kind == "Deployment":
            fix = f"kubectl -n {snapshot.namespace} scale deployment {each.name} --replicas=1"
            yield Symptom(Ailment("NoReplicas", Severity.ERROR, f"{each.name} is scaled to 0.", fix))
        elif not each.wanted and not each.component.startswith(DRIVER) and MOVED_LABEL not in each.node_selector:
            fix = f"Label a node for it, or change the chart's {each.component}.nodeSelector. See: {describe}"
            yield Symptom(Ailment("NoNodes", Severity.ERROR, f"{each.name} selects no node.", fix))


def pods(snapshot: Snapshot) -> Iterator[Symptom]:
    """Those on a node that is down are that node's finding."""
    nodes = [] if isinstance(snapshot.nodes, Unread) else snapshot.nodes
    down = {node.name for node in nodes if not node.ready}
    for pod in known(snapshot.pods):
        if not pod.leaving and pod.node not in down and (ailment := _ailment_of(pod, snapshot)):
            restarts = f"{pod.restarts} restarts" if pod.restarts > 1 else ""
            facts = (pod.node and f"on {pod.node}", restarts, "" if pod.ready_since else _cause(snapshot, pod.name))
            yield Symptom(ailment, pod.name, "; ".join(filter(None, facts)), pod.node)


def _ailment_of(pod: OwnPod, snapshot: Snapshot) -> Ailment | None:
    kubectl, name, values = f"kubectl -n {snapshot.namespace}", f"drover-{pod.component}", pod.component
    lately = pod.last_ended is not None and snapshot.at - pod.last_ended < _LATELY
    severity = Severity.WARNING if pod.ready_since else Severity.ERROR
    if pod.waiting in NO_IMAGE:
        fix = "Name an image that the nodes can pull: drover upgrade --image NAME [--registry-user USER]"
        return Ailment("NoImage", Severity.ERROR, f"{name} cannot pull {pod.image}.", fix)
    if lately and pod.last_end == "OOMKilled":
        fix = f"Give it more: drover upgrade --set {values}.resources.limits.memory=SIZE"
        return Ailment("OutOfMemory", severity, f"{name} was killed for its memory in the last hour.", fix)
    if pod.waiting == "CrashLoopBackOff" or (lately and pod.restarts >= _MANY_RESTARTS):
        return Ailment("Restarts", severity, f"{name} keeps restarting.", f"See why: {kubectl} logs --previous POD")
    if pod.ready_since:
        return None
    if not pod.node:
        fix = f"Make room, or change the chart's {values}.nodeSelector or tolerations. See: {kubectl} describe pod POD"
        return Ailment("Unplaced", Severity.ERROR, f"No node takes {name}.", fix, fleeting=True)
    if snapshot.at - pod.created < _STARTING:
        return Ailment("Starting", Severity.WARNING, f"{name} is still starting.", "Look again shortly.", fleeting=True)
    fix = f"See why: {kubectl} logs POD, and {kubectl} describe pod POD"
    return Ailment("NotReady", Severity.ERROR, f"{name} is not ready.", fix)


def _cause(snapshot: Snapshot, subject: str, reason: str = "") -> str:
    """From the latest event that tells one. A Deployment's are on its ReplicaSets, whose names begin with its own."""
    events = [] if isinstance(snapshot.events, Unread) else snapshot.events
    about = (each for each in reversed(events) if each.subject.startswith(subject) and reason in ("", each.reason))
    return next((each.gist for each in about if each.gist), "")


def images(snapshot: Snapshot) -> Iterator[Symptom]:
    for workload in known(snapshot.workloads):
        fix = f"Follow it with: kubectl -n {snapshot.namespace} rollout status {workload.kind.lower()} {workload.name}"
        if workload.component.startswith(DRIVER):
            fix = "Drain each node, and then delete its pod."
        message = f"{workload.name} has not rolled out to {workload.image}."
        ailment = Ailment("OldImage", Severity.WARNING, message, fix)
        for pod in snapshot.pods_of(workload.component):
            if pod.image != workload.image:
                yield Symptom(ailment, pod.name, pod.image, pod.node)


def leaders(snapshot: Snapshot) -> Iterator[Symptom]:
    """The time of renewal is in the symptom. So a leader whose clock is behind is cleared by the second look."""
    leases = {lease.name: lease for lease in known(snapshot.leases)}
    for component, consequence in _WITHOUT.items():
        if not (workload := snapshot.workload(component)):
            continue
        name, lease = f"drover-{component}", leases.get(f"drover-{component}")
        if not (lease and lease.holder and lease.renewed):
            detail = "nobody holds it"
        elif (silence := (snapshot.at - lease.renewed).total_seconds()) > lease.seconds:
            detail = f"last renewed at {lease.renewed:%Y-%m-%d %H:%M:%S} UTC"
        else:
            is_alive = silence < lease.seconds / 3  # A pod that has just been replaced may have left its name behind.
            if is_alive and lease.holder not in {pod.uid for pod in known(snapshot.pods)}:
                message = f"The {component} that leads is no pod of {name}."
                fix = f"Stop the `drover {component}` that runs elsewhere, unless it is meant to."
                yield Symptom(Ailment("StrangeLeader", Severity.WARNING, message, fix, True), f"Lease {name}")
            continue
        fix = f"Save its log with --bundle, and then: kubectl -n {snapshot.namespace} rollout restart deploy/{name}"
        if not workload.wanted:
            fix = f"Scale {name} up."
        ailment = Ailment("NoLeader", Severity.ERROR, f"No {component} leads, so {consequence}.", fix, fleeting=True)
        yield Symptom(ailment, f"Lease {name}", detail)


def webhook(snapshot: Snapshot) -> Iterator[Symptom]:
    found = known(snapshot.webhook)
    if found is None or found.answers:
        return
    if not any(pod.ready_since for pod in snapshot.pods_of(OPERATOR)):
        fix = "The operator serves it, so mend that first."
    elif not found.has_certificate:
        fix = f"It has no certificate. See why: kubectl -n {snapshot.namespace} logs deploy/drover-operator"
    else:
        fix = "Let the API server reach webhook.port on the operator's pods: check firewalls and NetworkPolicies."
    message = "The webhook does not answer the API server, so new jobs and pods go without what it adds."
    yield Symptom(Ailment("SilentWebhook", Severity.ERROR, message, fix, fleeting=True))
