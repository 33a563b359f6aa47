"""Nodes that are down or have no agent, and cards with faults."""

from collections.abc import Iterator

from drover.doctor.findings import Ailment, Severity, Symptom, on_node
from drover.doctor.snapshot import AGENT, Inventory, Snapshot, known
from drover.model.faults import Level, Scope
from drover.objects.cordons import CORDONED

_DOWN = Ailment(
    "NodeDown",
    Severity.WARNING,
    "A node is not Ready.",
    "See its conditions with kubectl describe node NODE, and check its kubelet. If it is gone for good, delete it.",
)
_QUARANTINED = Ailment(
    "Quarantined",
    Severity.WARNING,
    "A node is quarantined, since jobs kept failing on it.",
    "See why with drover node quarantined. Once it is mended: drover node release NODE",
)
_NO_AGENT = Ailment(
    "NoAgent",
    Severity.ERROR,
    "A node lists cards, and has no agent to hand them to containers.",
    "Let the chart's agent.nodeSelector and agent.tolerations take it in, or: kubectl delete nodecards NODE",
    fleeting=True,
)
_NO_CARDS = Ailment(
    "NoCards",
    Severity.WARNING,
    "No node has a card that Drover knows of.",
    "Check that nvidia-smi or npu-smi works on a node. The agent's log there says what it waits for.",
)
_CORDONED = Ailment(
    "CardCordoned", Severity.NOTE, "A card is cordoned.", "To give it back: drover node uncordon-card NODE CARD"
)
_SEE = "See what its driver asks for: drover node faults NODE"
_OUT = Ailment("CardFault", Severity.WARNING, "A card is out of service.", _SEE)
_CUT_OFF = Ailment(
    "CardCutOff", Severity.WARNING, "A card's network is down, so it takes no job of several pods.", _SEE
)
_DEGRADED = Ailment("CardDegraded", Severity.WARNING, "A card is degraded.", _SEE)


def readiness(snapshot: Snapshot) -> Iterator[Symptom]:
    for node in known(snapshot.nodes):
        if not node.ready:
            yield on_node(_DOWN, node.name)
        if node.quarantined:
            yield on_node(_QUARANTINED, node.name)


def agents(snapshot: Snapshot) -> Iterator[Symptom]:
    inventories, present = known(snapshot.inventories), {pod.node for pod in snapshot.pods_of(AGENT)}
    for node in known(snapshot.nodes):
        served = node.ready and (node.moved or AGENT not in snapshot.move_over.nodes)
        if served and node.name not in present and node.name in inventories and inventories[node.name].cards:
            yield on_node(_NO_AGENT, node.name)
    if present and not inventories:
        yield Symptom(_NO_CARDS)


def faults(snapshot: Snapshot) -> Iterator[Symptom]:
    for node, inventory in known(snapshot.inventories).items():
        cards: dict[tuple[Ailment, str], set[int]] = {}
        for ailment, code, index in _faults_of(inventory):
            cards.setdefault((ailment, code), set()).add(index)
        for (ailment, code), indices in cards.items():
            which = f"card{'s' * (len(indices) > 1)} {','.join(map(str, sorted(indices)))}"
            yield on_node(ailment, node, which if code == CORDONED else f"{code} on {which}")


def _faults_of(inventory: Inventory) -> Iterator[tuple[Ailment, str, int]]:
    indices = {card.id: card.index for card in inventory.cards}
    for fault in inventory.faults:
        if fault.ended or fault.card not in indices:
            continue
        if fault.code == CORDONED:
            yield _CORDONED, fault.code, indices[fault.card]
        elif fault.level.withholds:
            yield _CUT_OFF if fault.scope is Scope.NETWORK else _OUT, fault.code, indices[fault.card]
        elif fault.level is Level.DEGRADED:
            yield _DEGRADED, fault.code, indices[fault.card]
