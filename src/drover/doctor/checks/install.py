"""The API server, versions, CRDs, rights, and whether all that was installed is still there."""

from collections.abc import Iterator

from msgspec.structs import astuple

from drover.doctor.findings import Ailment, Severity, Symptom, on_node
from drover.doctor.snapshot import AGENT, CannotTell, Site, Snapshot, Unread, known
from drover.install.checks import NEWEST_KUBERNETES, OLDEST_KUBERNETES, numbers
from drover.objects.refusals import ENFORCE_LABEL

_FINE_GRAINED = "1.33"  # From which a kubelet lists its pods to an agent without the right to nodes/proxy.

_UNANSWERED = Ailment(
    "Unanswered",
    Severity.ERROR,
    "The API server fails some requests, or is too slow.",
    "See: kubectl get --raw '/readyz?verbose'. If the cluster is only large, give a longer --timeout.",
)
_OLD_KUBELET = Ailment(
    "OldKubelet", Severity.WARNING, f"A kubelet is older than {OLDEST_KUBERNETES}.", "Upgrade Kubernetes on the node."
)
_NOT_SERVED = Ailment(
    "MissingCRD", Severity.ERROR, "The API server does not serve a CRD.", "Apply the CRDs with: drover upgrade"
)
_OLD_SCHEMA = Ailment(
    "OldCRD",
    Severity.ERROR,
    "A CRD lacks fields, so the API server drops them. Helm alone upgrades no CRD.",
    "Apply the CRDs with: drover upgrade",
)
_TERMINATING = Ailment(
    "TerminatingCRD",
    Severity.ERROR,
    "A CRD is being deleted, with all its objects.",
    "Save them with kubectl get -A -o yaml. Once it has gone: drover upgrade",
)
_MISSING = Ailment(
    "MissingObject", Severity.ERROR, "An object that the chart made is gone.", "Make it again with: drover upgrade"
)
_NEEDS_PROXY = Ailment(
    "KubeletRefusesAgent",
    Severity.ERROR,
    f"A kubelet older than {_FINE_GRAINED} will not list its pods to the agent.",
    "Upgrade the node, or: drover upgrade --set agent.nodesProxy=true",
)


def answers(snapshot: Snapshot) -> Iterator[Symptom]:
    for part in astuple(snapshot):
        if isinstance(part, Unread) and part.failed:
            yield Symptom(_UNANSWERED, part.why)


def kubernetes(snapshot: Snapshot) -> Iterator[Symptom]:
    version = snapshot.kubernetes
    if numbers(version) < numbers(OLDEST_KUBERNETES):
        message = f"The cluster runs Kubernetes {version}, and Drover needs {OLDEST_KUBERNETES} or later."
        yield Symptom(Ailment("OldKubernetes", Severity.ERROR, message, "Upgrade Kubernetes."))
    elif numbers(version)[:2] > numbers(NEWEST_KUBERNETES):
        message = f"Drover is tested up to Kubernetes {NEWEST_KUBERNETES}, and this is {version}."
        yield Symptom(Ailment("NewKubernetes", Severity.NOTE, message, "Look for a newer Drover."))


def kubelets(snapshot: Snapshot) -> Iterator[Symptom]:
    for node in known(snapshot.nodes):
        if node.kubelet and numbers(node.kubelet) < numbers(OLDEST_KUBERNETES):
            yield on_node(_OLD_KUBELET, node.name, node.kubelet)


def versions(snapshot: Snapshot) -> Iterator[Symptom]:
    site = known(snapshot.site)
    if site is None:
        raise CannotTell("the install does not tell its version")
    if site.version != snapshot.command:
        behind = numbers(snapshot.command) < numbers(site.version)
        fix = f"Install the command of {site.version}." if behind else "Bring the cluster up with: drover upgrade"
        message = f"The cluster has Drover {site.version}, and this command is {snapshot.command}."
        yield Symptom(Ailment("OtherVersion", Severity.WARNING, message, fix))


def presence(snapshot: Snapshot) -> Iterator[Symptom]:
    if snapshot.is_absent:
        fix = f"Install it with: drover install. If it is in another namespace than {snapshot.namespace}, add -n."
        yield Symptom(Ailment("NotInstalled", Severity.ERROR, "Drover is not installed in this cluster.", fix))
    elif not known(snapshot.workloads):
        message = f"Namespace {snapshot.namespace} has none of Drover's components."
        fix = "If they are in another, name it with -n. Otherwise: drover upgrade"
        yield Symptom(Ailment("NoComponents", Severity.ERROR, message, fix))


def record(snapshot: Snapshot) -> Iterator[Symptom]:
    latest = known(snapshot.record)
    if latest.status != "deployed":
        message = f"Helm's revision {latest.revision} is {latest.status}, so the install may be half changed."
        fix = "Unless somebody is changing it now, finish it with: drover upgrade"
        yield Symptom(Ailment("UnfinishedRelease", Severity.WARNING, message, fix))


def objects(snapshot: Snapshot) -> Iterator[Symptom]:
    return (Symptom(_MISSING, name) for name in known(snapshot.missing))


def pod_security(snapshot: Snapshot) -> Iterator[Symptom]:
    level, namespace = known(snapshot.pod_security), snapshot.namespace
    if level not in ("", "privileged") and snapshot.workload(AGENT):
        message = f"Namespace {namespace} enforces the Pod Security level {level}, which refuses each new agent."
        fix = f"kubectl label --overwrite namespace {namespace} {ENFORCE_LABEL}=privileged"
        yield Symptom(Ailment("PodSecurity", Severity.ERROR, message, fix))


def served(snapshot: Snapshot) -> Iterator[Symptom]:
    foreign = set() if isinstance(snapshot.neighbours, Unread) else snapshot.foreign_definitions
    return (Symptom(_NOT_SERVED, name) for name in known(snapshot.unserved) if name not in foreign)


def schemas(snapshot: Snapshot) -> Iterator[Symptom]:
    found = known(snapshot.definitions)
    yield from (Symptom(_TERMINATING, each.name) for each in found if each.terminating)
    if not isinstance(snapshot.site, Site) or snapshot.site.version != snapshot.command:
        raise CannotTell("this command knows only its own version's fields")
    for each in found:
        if each.lacks and each.name not in snapshot.foreign_definitions:
            yield Symptom(_OLD_SCHEMA, each.name, ", ".join(each.lacks))


def rights(snapshot: Snapshot) -> Iterator[Symptom]:
    found = known(snapshot.rights)
    verbs: dict[tuple[str, str], list[str]] = {}
    for right in found.lost:
        resource, slash, subresource = right.resource.partition("/")
        what = f"{resource}{'.' * bool(right.group)}{right.group}{slash}{subresource} {right.name}".rstrip()
        verbs.setdefault((right.account, what + f" in {right.namespace}" * bool(right.namespace)), []).append(
            right.verb
        )
    for (account, what), lost in verbs.items():
        message = f"{account} has lost rights that the chart gave it."
        ailment = Ailment("LostRights", Severity.ERROR, message, "Restore its roles with: drover upgrade")
        yield Symptom(ailment, what, ", ".join(lost))
    if ("drover-agent", "nodes/pods") in {(right.account, right.resource) for right in found.held}:
        agents = {pod.node for pod in snapshot.pods_of(AGENT)}
        for node in known(snapshot.nodes):
            if node.name in agents and node.kubelet and numbers(node.kubelet) < numbers(_FINE_GRAINED):
                yield on_node(_NEEDS_PROXY, node.name, node.kubelet)
