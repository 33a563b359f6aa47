"""Runs the checks, and makes a report of what they find."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator

from drover.doctor.checks import components, drivers, install, ledger, neighbours, nodes
from drover.doctor.findings import Report, Severity, Symptom, Unchecked, grouped
from drover.doctor.snapshot import CannotTell, Site, Snapshot, Unread

Check = Callable[[Snapshot], Iterator[Symptom]]

CHECKS: dict[str, tuple[Check, ...]] = {
    "API": (install.answers,),
    "versions": (install.kubernetes, install.kubelets, install.versions),
    "install": (install.presence, install.record, install.objects, install.pod_security),
    "CRDs": (install.served, install.schemas),
    "rights": (install.rights,),
    "components": (components.workloads, components.pods, components.images),
    "leaders": (components.leaders,),
    "webhook": (components.webhook,),
    "nodes": (nodes.readiness, nodes.agents),
    "drivers": (drivers.absent, drivers.mixed, drivers.notes),
    "firmware": (drivers.firmware,),
    "cards": (nodes.faults,),
    "plugins": (neighbours.plugins,),
    "neighbours": (neighbours.others, neighbours.confinement, neighbours.rivals),
    "ledger": (ledger.counts, ledger.holders),
}
_BEFORE_AN_INSTALL = {
    install.answers,
    install.kubernetes,
    install.kubelets,
    install.presence,
    nodes.readiness,
    neighbours.others,
}
SECOND_LOOK_SECONDS = 5.0  # Over two renewals of a lease, and what an agent waits before it frees a card.


async def examine(take: Callable[[], Awaitable[Snapshot]], say: Callable[[str], None]) -> tuple[Snapshot, Report]:
    """A snapshot's parts are read at different moments, so what may be fleeting must show in a second one too."""
    first = await take()
    if not any(symptom.ailment.fleeting for symptom in _symptoms(first)):
        return first, diagnose(first)
    say(f"Looking again in {SECOND_LOOK_SECONDS:g} s, to tell what lasts.")
    await asyncio.sleep(SECOND_LOOK_SECONDS)
    second = await take()
    return second, diagnose(second, first)


def diagnose(snapshot: Snapshot, earlier: Snapshot | None = None) -> Report:
    before = set(_symptoms(earlier or snapshot))
    findings, passed, unchecked = [], [], []
    for name in CHECKS:
        seen, gaps = _run(name, snapshot)
        lasting = [each for each in seen if not each.ailment.fleeting or each in before]
        findings += grouped(name, lasting)
        unchecked += [Unchecked(name, why) for why in gaps]
        if not gaps and all(each.ailment.severity is Severity.NOTE for each in lasting):
            passed.append(name)
    inventories = snapshot.inventories
    return Report(
        at=snapshot.at,
        command=snapshot.command,
        kubernetes=snapshot.kubernetes,
        installed=snapshot.site.version if isinstance(snapshot.site, Site) else None,
        namespace=snapshot.namespace,
        nodes=None if isinstance(snapshot.nodes, Unread) else len(snapshot.nodes),
        cards=None if isinstance(inventories, Unread) else sum(len(each.cards) for each in inventories.values()),
        passed=passed,
        unchecked=unchecked,
        findings=sorted(findings, key=lambda finding: list(Severity).index(finding.severity)),
    )


def _symptoms(snapshot: Snapshot) -> list[Symptom]:
    return [symptom for name in CHECKS for symptom in _run(name, snapshot)[0]]


def _run(name: str, snapshot: Snapshot) -> tuple[list[Symptom], list[str]]:
    """The symptoms, and why there may be more."""
    symptoms: list[Symptom] = []
    gaps: list[str] = []
    for check in CHECKS[name]:
        try:
            if snapshot.is_absent and check not in _BEFORE_AN_INSTALL:
                raise CannotTell("Drover is not installed")
            for symptom in check(snapshot):
                symptoms.append(symptom)
        except CannotTell as error:
            gaps.append(str(error))
    return symptoms, list(dict.fromkeys(gaps))
