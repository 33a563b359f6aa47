"""Other programs that do Drover's work in the same cluster."""

from collections.abc import Iterator

from drover.doctor.findings import Ailment, Severity, Symptom, on_node
from drover.doctor.snapshot import Snapshot, known


def is_of_a_plugin(note: str) -> bool:
    return "device plugin" in note


def plugins(snapshot: Snapshot) -> Iterator[Symptom]:
    fix = "If Drover is to serve these nodes, keep that plugin's DaemonSet off them. The agent takes over in 30 s."
    for node, inventory in known(snapshot.inventories).items():
        for note in filter(is_of_a_plugin, inventory.notes):
            yield on_node(Ailment("OtherPlugin", Severity.WARNING, note, fix), node)
