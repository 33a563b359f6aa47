"""Each agent's ledger, against what its node's kubelet reports: its counts of cards, and the pods that it runs."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import timedelta

from drover.doctor.findings import Ailment, Severity, Symptom, on_node
from drover.doctor.snapshot import Inventory, Snapshot, Tenant, known

_KUBELET_LAG = timedelta(seconds=30)  # It tells the API server of its devices every ten.

_RESTART_AGENT = "Delete the agent's pod on the node: the next one reads the kubelet's checkpoint, and registers anew."
_MISCOUNTED = Ailment(
    "KubeletMiscounts",
    Severity.ERROR,
    "A kubelet offers another number of cards than its agent has in service.",
    "Delete the pod of the node's agent, or of the vendor's plugin if it has one, so that it registers anew.",
    fleeting=True,
)
_UNRECORDED = Ailment(
    "NotInLedger",
    Severity.ERROR,
    "A pod runs with cards that the ledger does not have, so another may be given them too.",
    f"{_RESTART_AGENT} If that does not help, delete the pod.",
    fleeting=True,
)
_ABANDONED = Ailment(
    "HeldByNobody",
    Severity.WARNING,
    "The ledger holds a card for a pod that has ended or is gone, so the next pod on it must wait.",
    "It is freed once the container has exited. Look for one that hangs, with crictl ps on the node.",
    fleeting=True,
)
_MISNAMED = Ailment(
    "WrongAnnotation",
    Severity.ERROR,
    "A pod's annotation names other cards than the ledger, so the scheduler counts the wrong ones.",
    "The agent corrects it, unless something refuses or undoes that. See the agent's log on the node.",
    fleeting=True,
)
_DOUBLED = Ailment(
    "HeldTwice",
    Severity.ERROR,
    "A card that one pod has whole is in use by another too.",
    "Delete the newer pod, and keep other device plugins off the node.",
    fleeting=True,
)


def counts(snapshot: Snapshot) -> Iterator[Symptom]:
    inventories, agents = known(snapshot.inventories), snapshot.ready_agents()
    for node in known(snapshot.nodes):
        if node.name not in agents or not (inventory := inventories.get(node.name)):
            continue
        changed = max([agents[node.name], *(fault.ended or fault.since for fault in inventory.faults)])
        if snapshot.at - changed < _KUBELET_LAG:
            continue
        healthy = Counter(card.resource for card in inventory.cards if card.healthy)
        for pool in sorted({card.resource for card in inventory.cards}):
            if (offered := node.allocatable.get(pool, 0)) != healthy[pool]:
                yield on_node(_MISCOUNTED, node.name, f"{offered} {pool}, not {healthy[pool]}")


def holders(snapshot: Snapshot) -> Iterator[Symptom]:
    by_node: dict[str, dict[str, Tenant]] = {}
    for tenant in known(snapshot.tenants):
        by_node.setdefault(tenant.node, {})[tenant.uid] = tenant
    agents = snapshot.ready_agents()
    for node, inventory in known(snapshot.inventories).items():
        if node in agents and inventory.cards:
            yield from _of_node(node, inventory, by_node.get(node, {}))


def _of_node(node: str, inventory: Inventory, tenants: Mapping[str, Tenant]) -> Iterator[Symptom]:
    indices, held = {card.id: card.index for card in inventory.cards}, dict[str, list[str]]()
    for card, uids in inventory.holders.items():
        which = f"card {indices.get(card, card)}"
        for uid in uids:
            held.setdefault(uid, []).append(card)
            if uid not in tenants:
                yield on_node(_ABANDONED, node, f"{which}, for the pod of UID {uid}")
        running = [tenants[uid] for uid in uids if uid in tenants and tenants[uid].running]
        if len(running) > 1 and any(each.whole for each in running):
            yield on_node(_DOUBLED, node, f"{which}, by {' and '.join(each.name for each in running)}")
    pools = {card.resource for card in inventory.cards}
    for tenant in (each for each in tenants.values() if each.running):
        if tenant.uid not in held:
            if pools.intersection(tenant.pools):
                yield Symptom(_UNRECORDED, tenant.name, f"on {node}", node)
        elif indices.keys() & held[tenant.uid] != indices.keys() & tenant.annotated:
            yield Symptom(_MISNAMED, tenant.name, f"on {node}", node)
