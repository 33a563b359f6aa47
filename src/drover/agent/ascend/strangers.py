"""Processes that belong to no pod, such as a plain Docker container's. A pod would be refused the chips they have."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime

from drover.agent.processes import is_leftover, owner_of
from drover.agent.vendor import Host, Process, Reading
from drover.model.faults import Fault, Level

OCCUPIED = "Occupied"


def occupations(host: Host, readings: Mapping[str, Reading], now: datetime) -> Iterator[Fault]:
    for card, reading in readings.items():
        if (pid := _stranger(host, reading.processes)) is not None:
            message = f"Process {pid} of the node, which is in no pod, has it open."
            yield Fault(card=card, code=OCCUPIED, level=Level.DRAIN, message=message, since=now)


def _stranger(host: Host, processes: Iterable[Process]) -> int | None:
    """A pod's process has no owner either while it exits, so that is asked afterwards."""
    ownerless = (process.pid for process in processes if owner_of(host, process.pid) is None)
    return next(
        (pid for pid in ownerless if not is_leftover(host, pid, ()) and host.path(f"/proc/{pid}").exists()), None
    )
