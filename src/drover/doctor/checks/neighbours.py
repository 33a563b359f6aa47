"""Other programs that do Drover's work in the same cluster, and how the work is divided with them."""

from collections.abc import Iterator, Sequence

from drover.doctor.findings import Ailment, Severity, Symptom, on_node
from drover.doctor.snapshot import OPERATOR, SCHEDULER, Snapshot, Unread, known
from drover.install.neighbours import HAMI, VOLCANO, Role
from drover.model.words import counted

_SCHEDULER_NAMES = {VOLCANO: "volcano", HAMI: "hami-scheduler"}

_NEIGHBOUR = Ailment(
    "Neighbour",
    Severity.NOTE,
    "The cluster has parts of other projects that Drover can replace.",
    "None is needed. Remove each once all has moved over.",
)


def is_of_a_plugin(note: str) -> bool:
    return "device plugin" in note


def plugins(snapshot: Snapshot) -> Iterator[Symptom]:
    others = [] if isinstance(snapshot.neighbours, Unread) else snapshot.neighbours
    named = {node: f"{each.kind} {each.namespace}/{each.name}" for each in others for node in each.nodes}
    fix = "If Drover is to serve these nodes, keep that plugin's DaemonSet off them. The agent takes over in 30 s."
    for node, inventory in known(snapshot.inventories).items():
        for note in filter(is_of_a_plugin, inventory.notes):
            yield on_node(Ailment("OtherPlugin", Severity.WARNING, note, fix), node, named.get(node, ""))


def others(snapshot: Snapshot) -> Iterator[Symptom]:
    return (Symptom(_NEIGHBOUR, each.name, f"{each.project}'s {each.kind}") for each in known(snapshot.neighbours))


def confinement(snapshot: Snapshot) -> Iterator[Symptom]:
    move = snapshot.move_over
    if move.namespaces:
        yield from _confined(move.namespaces, "namespace", known(snapshot.moved_namespaces))
    if move.nodes:
        yield from _confined(move.nodes, "node", [node.name for node in known(snapshot.nodes) if node.moved])


def _confined(parts: Sequence[str], noun: str, moved: Sequence[str]) -> Iterator[Symptom]:
    message = f"Drover is confined to the {counted(len(moved), noun)} that moved over, in its {', '.join(parts)}."
    ailment = Ailment("Confined", Severity.NOTE, message, f"To move another: drover move {noun} NAME")
    return (Symptom(ailment, name) for name in moved or [""])


def rivals(snapshot: Snapshot) -> Iterator[Symptom]:
    move, scheduler = snapshot.move_over, snapshot.workload(SCHEDULER)
    for each in known(snapshot.neighbours):
        if each.role is Role.CONTROLLER and each.account not in move.controllers and snapshot.workload(OPERATOR):
            message = f"{each}, runs the same jobs as Drover's operator, and each undoes the other's work."
            fix = f"Remove it, or: drover upgrade, with {each.account} added to the chart's moveOver.controllers"
            yield from _where_it_serves(snapshot, OPERATOR, Ailment("TwoControllers", Severity.ERROR, message, fix))
        name = _SCHEDULER_NAMES.get(each.project)
        if each.role is Role.SCHEDULER and scheduler and f"--name={name}" in scheduler.flags:
            message = f"{each}, and Drover's both answer to the name {name}."
            fix = f"Remove it, or: drover upgrade, with {name} added to the chart's moveOver.schedulers"
            yield from _where_it_serves(snapshot, SCHEDULER, Ailment("TwoSchedulers", Severity.ERROR, message, fix))
        if each.role is Role.CONTROLLER and each.project == VOLCANO and scheduler and not move.leave_queues:
            message = f"{each}, and Drover's scheduler both write each Queue's status."
            fix = "Remove it, or: drover upgrade --set moveOver.leaveQueues=true"
            yield Symptom(Ailment("TwoQueueWriters", Severity.WARNING, message, fix))


def _where_it_serves(snapshot: Snapshot, part: str, ailment: Ailment) -> Iterator[Symptom]:
    if part not in snapshot.move_over.namespaces:
        return iter([Symptom(ailment, "every namespace")])
    return (Symptom(ailment, f"namespace {name}") for name in known(snapshot.moved_namespaces))
