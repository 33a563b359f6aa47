"""Why Drover stops a pod: the reasons that it gives in the pod's `DisruptionTarget` condition."""

from datetime import datetime

from drover.objects.meta import Json, timestamp

CONDITION = "DisruptionTarget"

# The scheduler's.
PREEMPTED = "PreemptionByScheduler"  # As kube-scheduler has it.
RELEASED = "GangReleased"
DRAINED = "NodeDrained"
OUT_OF_TIME = "TimeLimit"

# An agent's.
CARD_FAULT = "CardFault"  # Never for the operator's pods: their jobs say what a fault should do to them.
CARD_TAKEN = "CardTaken"  # The vendor's own device plugin gave its card to another pod.
OVER_CARD_SHARE = "OverCardShare"
CARDS_NOT_SERVED = "CardsNotServed"  # It asks in a way that no device plugin hears of.


def condition(reason: str, message: str, now: datetime) -> Json:
    return {
        "type": CONDITION,
        "status": "True",
        "reason": reason,
        "message": message,
        "lastTransitionTime": timestamp(now),
    }
