"""When a node that has stopped answering counts as lost. Pure.

Two witnesses must agree: Kubernetes has marked the node unreachable, and its Lease has stood still for long enough.
Both are in the API server, so an operator that takes over in time comes to the same verdict at the same moment.
"""

from bisect import bisect
from collections.abc import Mapping
from datetime import datetime, timedelta
from enum import Enum, auto

_OVERDUE = timedelta(seconds=20)  # A kubelet renews its Lease every 10 s.
_TOGETHER = timedelta(seconds=60)


class Silence(Enum):
    DOUBTED = auto()  # Its kubelet did not answer the operator, and Kubernetes has not noticed anything yet.
    UNREACHABLE = auto()
    OUTAGE = auto()  # Most nodes went with it, which speaks of the network or the control plane.
    LOST = auto()


def reconnecting(lost_after: timedelta) -> timedelta:
    """Time for kubelets to come back to an API server that was away."""
    return min(lost_after / 4, timedelta(seconds=15))


def judge(
    unreachable: Mapping[str, datetime],
    heard: Mapping[str, datetime],
    now: datetime,
    *,
    lost_after: timedelta,
    outages: Mapping[str, datetime],
    in_touch_since: datetime,
) -> dict[str, Silence]:
    """By node, `unreachable` has when Kubernetes marked it so, `heard` when it last renewed its Lease, and `outages`
    when it was last found to be part of one. Nodes come back one by one, and the last must not be taken for dead."""
    quiet = sorted(moment for moment in heard.values() if now - moment > _OVERDUE)
    answering = len(heard) - len(quiet)
    verdicts = {}
    for node, marked in unreachable.items():
        last = heard.get(node, marked)
        # Nodes that died long before say nothing about this one, so they count on neither side.
        together = bisect(quiet, last + _TOGETHER) - bisect(quiet, last - _TOGETHER)
        later = len(quiet) - bisect(quiet, last + _TOGETHER)
        # If its time ran out while nobody was looking, the operator may have been cut off by the same outage.
        counts_from = max(in_touch_since if last + lost_after < in_touch_since else last, outages.get(node, last))
        if together > max(1, answering + later):
            verdicts[node] = Silence.OUTAGE
        elif now >= max(counts_from + lost_after, marked + reconnecting(lost_after)):
            verdicts[node] = Silence.LOST
        else:
            verdicts[node] = Silence.UNREACHABLE
    return verdicts
