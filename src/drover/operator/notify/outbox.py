"""A job's next Outbox: less what has been delivered, and with what has just happened. Pure."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from msgspec.structs import replace
from yarl import URL

from drover.errors import Forbidden
from drover.model.notices import Notice, Occasion, Outbox
from drover.model.progress import Progress
from drover.objects.meta import Meta
from drover.objects.notify import USUAL_OCCASIONS, read_occasions, read_receivers
from drover.objects.schema import InvalidField
from drover.operator.notify.occasions import news_of
from drover.operator.notify.receivers import Allowed

MOST_NOTICES = 8  # The oldest gives way.
_LONGEST_MESSAGE = 1000

Errand = tuple[int, str]
"""A notice's number, and the label of one of its receivers."""


@dataclass(frozen=True)
class Audience:
    receivers: dict[str, URL] = field(default_factory=dict)  # By label.
    occasions: Collection[Occasion] = ()
    refused: tuple[str, ...] = ()


def audience_of(job: Meta, namespace: Meta, allowed: Allowed, named: Mapping[str, str]) -> Audience:
    """Where the job does not say whom or of what, its namespace does."""
    written, occasions = None, None
    for whose, meta in (("job", job), ("namespace", namespace)):
        try:
            written = read_receivers(meta.annotations) if written is None else written
            occasions = occasions or (read_occasions(meta.annotations) if written != [] else None)
        except InvalidField as error:
            return Audience(refused=(f"Nobody is notified: the {whose}'s {error.message} {error.hint}".strip(),))
    receivers, refused = {}, []
    for each in written or ():
        try:
            label, receivers[label] = allowed.receiver(each, job.namespace, named)
        except Forbidden as error:
            refused.append(f"{error.message} {error.hint}".strip())
    return Audience(receivers, occasions or USUAL_OCCASIONS, tuple(dict.fromkeys(refused)))


def next_outbox(
    before: Progress,
    after: Progress,
    audience: Audience,
    done: Collection[Errand],
    faults: Mapping[str, str],
    now: datetime,
) -> Outbox | None:
    """`faults` has, by label, how the latest try went since the last look. It is empty for one that went well."""
    old, labels = before.outbox or Outbox(), tuple(audience.receivers)
    notices = [
        replace(notice, to=to)
        for notice in old.notices
        if (to := tuple(label for label in notice.to if label in labels and (notice.number, label) not in done))
    ]
    news = [each for each in news_of(before, after) if labels and each.occasion in audience.occasions]
    notices += (
        Notice(
            number=number,
            occasion=str(each.occasion),
            at=now,
            state=str(after.state),
            attempt=after.attempt.number,
            reason=str(each.reason),
            message=each.message[:_LONGEST_MESSAGE],
            to=labels,
        )
        for number, each in enumerate(news, old.count + 1)
    )
    outbox = Outbox(
        count=old.count + len(news),
        notices=tuple(notices[-MOST_NOTICES:]),
        refused=old.refused if before.state.ended else audience.refused,
        failed={label: fault for label, fault in {**old.failed, **faults}.items() if fault and label in labels},
    )
    return None if outbox == Outbox() else outbox
