"""What the checks find, and how like symptoms become one finding."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from drover.objects.meta import Wire


class Severity(StrEnum):
    ERROR = "error"  # Something does not work.
    WARNING = "warning"  # It works, but not as it should.
    NOTE = "note"  # Somebody may have chosen it.


class Ailment(NamedTuple):
    """The same words for every subject, so that a thousand nodes make one finding."""

    code: str
    severity: Severity
    message: str
    fix: str
    fleeting: bool = False  # A cluster at work shows it for a moment, so it counts only if it lasts.


class Symptom(NamedTuple):
    ailment: Ailment
    subject: str = ""
    detail: str = ""
    node: str = ""


class Subject(Wire):
    name: str
    detail: str = ""
    node: str = ""


class Finding(Wire, omit_defaults=False):
    check: str
    code: str
    severity: Severity
    message: str
    fix: str
    subjects: list[Subject]


class Unchecked(Wire):
    check: str
    why: str


class Report(Wire, kw_only=True, omit_defaults=False):
    at: datetime
    command: str
    kubernetes: str
    installed: str | None
    namespace: str
    nodes: int | None
    cards: int | None
    passed: list[str]
    unchecked: list[Unchecked]
    findings: list[Finding]

    def count(self, severity: Severity) -> int:
        return sum(finding.severity is severity for finding in self.findings)


def on_node(ailment: Ailment, node: str, detail: str = "") -> Symptom:
    return Symptom(ailment, node, detail, node)


def grouped(check: str, symptoms: Iterable[Symptom]) -> list[Finding]:
    subjects: dict[Ailment, list[Subject]] = {}
    for ailment, name, detail, node in dict.fromkeys(symptoms):
        subjects.setdefault(ailment, []).extend([Subject(name, detail, node)] if name else ())
    return [Finding(check, it.code, it.severity, it.message, it.fix, found) for it, found in subjects.items()]
