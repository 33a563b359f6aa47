"""A report as text."""

from collections.abc import Iterator

from drover.doctor.findings import Finding, Report, Severity
from drover.model.words import counted

MOST_SHOWN = 5
_MOST_NAMES = 10
_LONGEST_DETAIL = 200


def lines(report: Report, *, whole: bool) -> Iterator[str]:
    """Unless `whole`, each finding names only its first few subjects."""
    drover = f"Drover {report.installed} in {report.namespace}, on " if report.installed else ""
    sizes = [counted(count, noun) for count, noun in ((report.nodes, "node"), (report.cards, "card")) if count]
    yield f"{drover}Kubernetes {report.kubernetes}{' with ' * bool(sizes)}{' and '.join(sizes)}."
    for finding in report.findings:
        yield ""
        yield f"{finding.severity}: {finding.message} [{finding.code}]"
        yield from (f"    {line}" for line in _subjects(finding, whole))
        yield f"  Fix: {finding.fix}"
    yield ""
    gaps: dict[str, list[str]] = {}
    for each in report.unchecked:
        gaps.setdefault(each.why, []).append(each.check)
    if gaps:
        yield "Not checked, or only in part:"
        yield from (f"  {', '.join(checks)}: {why}." for why, checks in gaps.items())
    if report.passed:
        yield f"Passed: {', '.join(report.passed)}."
    found = [counted(count, severity) for severity in Severity if (count := report.count(severity))]
    yield f"Found {', '.join(found)}." if found else f"Found nothing wrong{' in what could be checked' * bool(gaps)}."


def _subjects(finding: Finding, whole: bool) -> Iterator[str]:
    """Those with the same detail share a line."""
    names: dict[str, list[str]] = {}
    for subject in finding.subjects:
        names.setdefault(subject.detail, []).append(subject.name)
    hidden = len(finding.subjects)
    for detail, alike in list(names.items())[: None if whole else MOST_SHOWN]:
        shown = alike if whole else alike[:_MOST_NAMES]
        hidden -= len(shown)
        brief = detail if whole or len(detail) <= _LONGEST_DETAIL else f"{detail[:_LONGEST_DETAIL]}..."
        yield ", ".join(shown) + f": {brief}" * bool(detail)
    if hidden:
        yield f"and {hidden:,} more, which --all lists"
