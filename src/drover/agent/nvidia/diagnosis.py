"""Which faults stand on an NVIDIA card, from the Xids that it has had and what its driver shows now."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from msgspec.structs import replace

from drover.agent.nvidia import xids
from drover.agent.vendor import Record
from drover.model.faults import Fault, Level

PASSING = timedelta(minutes=1)  # How long an Xid that leaves the card as good as before is shown.
QUIET = timedelta(minutes=10)  # For any other, where the driver cannot tell whether the card is well again.
_MOST_DOUBLINGS = 7
_XID = "Xid"

RESET, REBOOT, DRAIN = "Reset", "Reboot", "DrainAndReset"
_REMEDIES = {
    RESET: (Level.FATAL, "Its driver asks for it to be reset."),
    REBOOT: (Level.FATAL, "Its driver asks for the node to be rebooted."),
    DRAIN: (Level.DRAIN, "Its driver asks for it to be drained and reset."),
}


@dataclass(frozen=True)
class Symptoms:
    xids: Mapping[int, datetime] = field(default_factory=dict)  # When each last came, since the agent started.
    lost: bool = False
    remedy: str = ""  # What the driver asks for.
    remap_pending: bool = False
    remap_failed: bool = False


def diagnose(
    card: str, symptoms: Symptoms, record: Record, levels: Mapping[int, Level], *, now: datetime, booted: datetime
) -> Iterator[Fault]:
    """An Xid that came at `now` is new."""

    def fault(code: str, level: Level, message: str) -> Fault:
        return Fault(card=card, code=code, level=level, message=message, since=now)

    remedy, explained = symptoms.remedy or (REBOOT if symptoms.lost else ""), False
    known = {int(each.code[len(_XID) :]): each for each in record.standing if each.card == card and _XID in each.code}
    for xid in sorted(known.keys() | {xid for xid, came in symptoms.xids.items() if came == now}):
        level = xids.level_of(xid, levels)
        standing = replace(known.get(xid) or fault(f"{_XID}{xid}", level, xids.describe(xid)), level=level)
        came = symptoms.xids.get(xid, standing.since)
        if remedy and (xid in xids.GRAVE or level.withholds):
            explained = True
            yield replace(standing, vendor_level=remedy)
        elif came == now or not (standing.vendor_level or came < booted or now - came >= _hold(standing, record)):
            yield replace(standing, vendor_level="")

    if symptoms.lost:
        yield fault("Lost", Level.FATAL, "Its driver can no longer reach it.")
    elif remedy and not explained:  # The Xid may have come while no agent was running.
        yield fault(f"Needs{remedy}", *_REMEDIES[remedy])
    if symptoms.remap_failed:
        yield fault("RemapFailed", Level.FATAL, "It has no spare row for bad memory, and must be replaced.")
    elif symptoms.remap_pending:
        yield fault("RemapPending", Level.DEGRADED, "It has bad memory, which it sets aside at its next reset.")


def _hold(fault: Fault, record: Record) -> timedelta:
    """Twice as long each time that it comes back."""
    if fault.level in (Level.NOTICE, Level.RESTART):
        return PASSING
    return QUIET * (1 << min(sum(past.key == fault.key for past in record.past), _MOST_DOUBLINGS))
