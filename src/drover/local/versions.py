"""The releases of Kubernetes that a local cluster can run, and which of them a start may take."""

from drover.errors import Conflict, InvalidInput

RELEASES = {"1.30": "1.30.3", "1.31": "1.31.4", "1.32": "1.32.3", "1.33": "1.33.4", "1.34": "1.34.3"}
DEFAULT = "1.34"
UNRECORDED = "1.34"
"""What a cluster ran before its folder told."""


def parse(text: str) -> str:
    spelt = text.strip().lower().removeprefix("v")
    for minor, release in RELEASES.items():
        if spelt in (minor, release):
            return minor
    raise InvalidInput(f"The local cluster has no Kubernetes {text[:100]!r}.", f"It has: {', '.join(RELEASES)}.")


def choose(wanted: str | None, ran: str) -> str:
    """`ran` is empty for a cluster that has stored nothing yet."""
    order = list(RELEASES)
    if ran and ran not in RELEASES:
        raise Conflict(
            f"This cluster has run Kubernetes {ran[:100]}, which this Drover does not have. Nothing was changed.",
            "Use the Drover that made it, or set DROVER_HOME to another folder.",
        )
    if wanted and ran and order.index(wanted) < order.index(ran):
        raise Conflict(
            f"This cluster has run Kubernetes {ran}, whose objects {wanted} may not read. Nothing was changed.",
            "Set DROVER_HOME to another folder, or start afresh with: drover cluster down --purge",
        )
    return wanted or ran or DEFAULT
