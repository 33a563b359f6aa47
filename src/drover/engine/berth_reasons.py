"""What berths add to the reason why a gang waits: its own, or those of others."""

from drover.engine.admission import admit, would_start
from drover.engine.bids import Bid
from drover.engine.cluster import Cluster
from drover.engine.quantities import moment
from drover.model.reasons import Code, Reason
from drover.model.words import counted, listed


def with_berths(cluster: Cluster, bid: Bid, reason: Reason) -> Reason:
    """A remedy would be to submit the job anew, and that would lose it its berths."""
    nodes, mooring = cluster.nodes, cluster.berths.of[bid.key]
    kept = [
        pod for pod, _ in mooring.kept.values() if nodes.eligibility(pod.shape.rules).allowed[nodes.hosts[pod.node].row]
    ]
    if not (kept and mooring.until):
        return reason
    cards = len({card for pod in kept for card in pod.cards})
    what, where = counted(cards, "card") if cards else "room", listed(sorted({pod.node for pod in kept}))
    keeps = f"It keeps its {what} on {where}, until {moment(mooring.until + 59)} at the latest."
    return Reason(reason.code, f"{reason.message} {keeps}")


def behind_berths(cluster: Cluster, bid: Bid) -> Reason | None:
    """None unless others' berths are all that is in its way."""
    if would_start(admit(cluster, bid, {})):
        return None
    with cluster.berths.all_opened():
        if not would_start(admit(cluster, bid, {})):
            return None
    until = max(each.until or bid.now for each in cluster.berths.of.values())
    message = "It would fit now, but that room is kept for a job that is restarting"
    return Reason(Code.TURN, f"{message}, until {moment(until + 59)} at the latest.")
