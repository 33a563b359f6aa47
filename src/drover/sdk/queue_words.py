"""A queue in the words that the command line and the console share."""

from collections.abc import Iterator

from drover.objects.duration import write_duration
from drover.objects.quantity import parse
from drover.objects.queues import write_amounts
from drover.sdk.queues import QueueInfo


def limited(queue: QueueInfo) -> set[str]:
    """The resources on which it has a bound of any sort."""
    return {*queue.guarantee, *queue.deserved, *queue.capability, *queue.user_limit}


def borrowed(queue: QueueInfo, key: str) -> str:
    """What it holds beyond its quota. Empty if nothing."""
    over = parse(queue.allocated.get(key, "0")) - parse(queue.deserved[key]) if key in queue.deserved else 0
    return write_amounts({key: int(over * 1000)})[key] if over > 0 else ""


def policies(queue: QueueInfo) -> Iterator[tuple[str, str]]:
    """Each with its title. One that is not set is empty."""
    yield "Work that does not say", "may be preempted" if queue.preemptable else "is protected"
    yield "What it borrows", "can be taken back" if queue.reclaimable else "is not taken back"
    yield "Order", "strict" if queue.strict else ""
    for name in ("default_time_limit", "longest_time_limit", "least_run_time", "checkpoint_grace"):
        yield name.replace("_", " ").capitalize(), write_duration(seconds) if (seconds := getattr(queue, name)) else ""
    for name in ("priorities", "node_groups", "preferred_node_groups", "barred_node_groups", "shunned_node_groups"):
        yield name.replace("_", " ").capitalize(), ", ".join(getattr(queue, name))
