"""Tentative placements, which take room at once and can be taken back."""

from msgspec import Struct
from msgspec.structs import replace

from drover.engine.cluster import Cluster
from drover.model.cards import Assignment, pod_use
from drover.model.pods import Pod
from drover.model.terms import Ticket


class Placement(Struct, frozen=True):
    pod: Pod  # With its node.
    cards: Assignment | None  # None if it needs none, or its node has no agent.


class Transaction:
    """End it with `commit` or `roll_back` before the cluster gets its next event."""

    def __init__(self, cluster: Cluster, ticket: Ticket | None = None) -> None:
        self.cluster = cluster
        self.ticket = ticket
        self.placements: list[Placement] = []

    def place_best(self, pod: Pod) -> bool:
        row = self.cluster.ranking.best(pod.shape)
        if row is not None:
            self.place(pod, row)
        return row is not None

    def place(self, pod: Pod, row: int) -> None:
        """The pod must fit there."""
        host = self.cluster.nodes.rows[row]
        cards = self.cluster.ranking.cards(host, pod.shape)
        use = pod_use(cards, pod.shape.demands) if cards else {}
        placed = replace(pod, node=host.name, cards=use, reserved=True, ticket=self.ticket)
        self.cluster.nodes.add_pod(placed)
        self.placements.append(Placement(placed, cards))

    def roll_back(self, keep: int = 0) -> None:
        while len(self.placements) > keep:
            self.cluster.nodes.remove_pod(self.placements.pop().pod)

    def commit(self) -> list[Placement]:
        placements, self.placements = self.placements, []
        for placement in placements:
            self.cluster.reserve(placement.pod)
        return placements
