"""Which volumes placed pods need before they can be bound."""

from collections.abc import Iterable

from drover.engine.cluster import Cluster
from drover.engine.eligibility import Rule
from drover.model.nodes import Affinity, Rules
from drover.model.pods import Pod
from drover.model.volumes import VolumeOrder


def volume_orders(cluster: Cluster, pods: Iterable[Pod]) -> list[VolumeOrder]:
    """A claim gets none if earlier ones took the last volumes on its node. Its pod's next turn looks elsewhere."""
    storage = cluster.storage
    orders: dict[tuple[str, str], VolumeOrder] = {}
    taken: set[str] = set()
    for pod in pods:
        for name, claim in storage.unbound(pod).items():
            late = storage.late_classes.get(claim.storage_class)
            if late is None or (pod.namespace, name) in orders:
                continue
            free = (each for each in storage.candidates(claim) if each not in taken)
            volume = next((each for each in free if _reaches(cluster, pod.node, storage.volumes[each].reach)), "")
            if volume or (late.provisions and _reaches(cluster, pod.node, storage.provisionable(claim))):
                orders[pod.namespace, name] = VolumeOrder(pod.namespace, name, pod.node, volume)
                taken.add(volume)
    return list(orders.values())


def _reaches(cluster: Cluster, node: str, reach: Affinity | None) -> bool:
    if reach is None:
        return True
    nodes = cluster.nodes
    barred = nodes.eligibility(Rules(volumes=(reach,))).barred.get(Rule.VOLUME)
    return barred is None or not barred[nodes.hosts[node].row]
