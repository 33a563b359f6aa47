"""What each Xid, the number that NVIDIA's driver gives an error, means for a card."""

from collections.abc import Mapping

from drover.model.faults import Level

# Those for which NVIDIA's catalogue asks for a reset or a reboot, or that break a card's memory or links.
GRAVE = {
    46: "it stopped processing",
    48: "a double-bit error in its memory",
    62: "its internal controller halted",
    64: "it could not remap a bad row of memory",
    74: "an NVLink error",
    79: "it has fallen off the bus",
    95: "a memory error that it could not contain",
    109: "a context switch timed out",
    110: "a security fault",
    119: "its system processor did not answer",
    120: "an error of its system processor",
    136: "a link could not be trained",
    140: "a memory error that it could not recover from",
    143: "it could not be initialised",
    155: "an NVLink error",
    156: "part of it was retired",
    158: "a fatal timeout",
}
_MILD = {
    13: "an application's kernel raised an exception",
    31: "an application used a bad address",
    43: "an application was stopped after an error",
    45: "an application's work was cleaned up",
    63: "it remapped a bad row of memory",
    68: "an error of its video decoder",
    92: "many corrected memory errors",
    154: "its driver asks for a recovery",
}
_CONTAINED = 94  # The card is well, but the job's own memory was hit.


def level_of(xid: int, overrides: Mapping[int, Level]) -> Level:
    """An Xid that the table lacks leaves the card in service, unless the driver itself asks for a reset."""
    default = Level.FATAL if xid in GRAVE else Level.RESTART if xid == _CONTAINED else Level.NOTICE
    return overrides.get(xid, default)


def describe(xid: int) -> str:
    meaning = {**GRAVE, **_MILD, _CONTAINED: "a memory error that it contained"}.get(xid)
    return f"The driver reported Xid {xid}: {meaning}." if meaning else f"The driver reported Xid {xid}."
