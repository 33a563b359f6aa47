"""The annotations that give work its terms, on a job, a PodGroup or a pod; and the one that records them."""

from collections.abc import Mapping
from functools import lru_cache

import msgspec

from drover.model.terms import Terms, Ticket
from drover.objects.duration import read_duration
from drover.objects.schema import InvalidField

QUEUE_ANNOTATION = "scheduling.volcano.sh/queue-name"  # On a namespace, it names the queue of work that names none.
SUBMITTER_ANNOTATION = "drover.dev/submitter"
PREEMPTABLE = "volcano.sh/preemptable"  # An annotation or a label.
COOLDOWN = "volcano.sh/cooldown-time"
DELAY_TOLERANCE = "drover.dev/delay-tolerance"
TIME_LIMIT = "drover.dev/time-limit"
TICKET_ANNOTATION = "drover.dev/ticket"
TERM_ANNOTATIONS = frozenset(
    (QUEUE_ANNOTATION, SUBMITTER_ANNOTATION, PREEMPTABLE, COOLDOWN, DELAY_TOLERANCE, TIME_LIMIT)
)
"""`read_terms` is shown no others of a pod's."""

USUAL_DELAY_SECONDS = 300
_TICKET_VERSION = 1
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def check_terms(annotations: Mapping[str, str], labels: Mapping[str, str]) -> Terms:
    """Raises InvalidField."""
    delay = annotations.get(DELAY_TOLERANCE, "").strip().lower()
    usual = {"true": USUAL_DELAY_SECONDS, "false": 0}
    said_in, section = (annotations, "annotations") if PREEMPTABLE in annotations else (labels, "labels")
    return Terms(
        queue=named_queue(annotations),
        submitter=annotations.get(SUBMITTER_ANNOTATION, ""),
        preemptable=truth_of(said_in, PREEMPTABLE, section),
        delay_tolerance=usual[delay] if delay in usual else seconds_of(annotations, DELAY_TOLERANCE) or 0,
        time_limit=seconds_of(annotations, TIME_LIMIT) or None,
        least_run_time=seconds_of(annotations, COOLDOWN) or 0,
    )


def read_terms(annotations: Mapping[str, str], labels: Mapping[str, str]) -> Terms:
    """Never raises: terms that cannot be read carry that as their fault."""
    try:
        return check_terms(annotations, labels)
    except InvalidField as error:
        queue, submitter = named_queue(annotations), annotations.get(SUBMITTER_ANNOTATION, "")
        return Terms(queue=queue, submitter=submitter, fault=f"{error.message} {error.hint}".strip())


def named_queue(annotations: Mapping[str, str]) -> str:
    return annotations.get(QUEUE_ANNOTATION, "").strip()


def truth_of(values: Mapping[str, str], key: str, section: str = "annotations") -> bool | None:
    text = values.get(key, "").strip().lower()
    if text and text not in _TRUTHS:
        raise InvalidField(("metadata", section, key), f'is {text[:40]!r}, but must be "true" or "false"')
    return _TRUTHS.get(text)


def seconds_of(annotations: Mapping[str, str], key: str) -> float | None:
    text = annotations.get(key, "").strip()
    seconds = read_duration(text) if 0 < len(text) <= 64 else None
    if text and seconds is None:
        rule = f"is {text[:40]!r}, which is not a length of time of up to ten years"
        raise InvalidField(("metadata", "annotations", key), rule, "Write it like 90s, 30m, 1h30m or 7d.")
    return seconds


class _Version(msgspec.Struct):
    version: int


def write_ticket(ticket: Ticket) -> str:
    return msgspec.json.encode({"version": _TICKET_VERSION, **msgspec.to_builtins(ticket)}).decode()


@lru_cache(maxsize=1024)
def read_ticket(text: str) -> Ticket | None:
    """None if it is unreadable or newer than this release. The pod then counts as protected and without a limit."""
    try:
        known = msgspec.json.decode(text, type=_Version).version == _TICKET_VERSION
        return msgspec.json.decode(text, type=Ticket) if known else None
    except (msgspec.DecodeError, RecursionError):
        return None
