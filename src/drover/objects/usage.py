"""Usage: what one namespace held and used on one day. The scheduler writes it, and it outlives the pods."""

import sys
from datetime import UTC, date, datetime
from typing import Annotated, NamedTuple

import msgspec
from msgspec import field

from drover.model.usage import Figures, Line, Sheet, date_of, day_of
from drover.objects.meta import Json, Meta, Wire
from drover.objects.resources import USAGES

VERSION = 1
DAY_LABEL = "drover.dev/day"  # Such as 20260131, so that a selector can compare it.

_CardTime = Annotated[int, msgspec.Meta(description="In card-milliseconds.")]


class Row(Wire):
    user: str = ""
    queue: str = ""
    model: str = ""
    held: _CardTime = 0
    measured: _CardTime = 0
    used: _CardTime = 0
    idle: _CardTime = 0
    starts: int = 0
    waited_seconds: int = 0
    longest_wait_seconds: int = 0


class Record(Wire, kw_only=True):
    version: int
    namespace: Annotated[str, msgspec.Meta(description="Whose it is. A deleted namespace's are kept in Drover's own.")]
    namespace_uid: str
    day: Annotated[date, msgspec.Meta(description="In UTC.")]
    through: Annotated[datetime, msgspec.Meta(description="All before this is counted, and nothing after it.")]
    rows: list[Row] = field(default_factory=list)

    def sheet(self) -> Sheet:
        rows = {
            Line(*map(sys.intern, (row.user, row.queue, row.model))): Figures(
                row.held, row.measured, row.used, row.idle, row.starts, row.waited_seconds, row.longest_wait_seconds
            )
            for row in self.rows
        }
        return Sheet(day_of(self.day), int(self.through.timestamp()), rows)


class UsageObject(Wire):
    metadata: Meta
    status: msgspec.Raw = msgspec.Raw(b"null")  # Not a subresource, so one write makes it whole.

    def read(self) -> Record | None:
        """None if a newer release wrote it, or it is damaged."""
        try:
            record = msgspec.json.decode(self.status, type=Record)
        except msgspec.DecodeError:
            return None
        return record if record.version == VERSION else None


class Tenant(NamedTuple):
    """A namespace. One that is made again under an old name is another tenant."""

    name: str
    uid: str


def place_of(tenant: Tenant, day: int, archive: str | None) -> tuple[str, str]:
    """The namespace and the name of a day's object. `archive` is given for a tenant that is being deleted."""
    name = date_of(day).isoformat()
    return (archive, f"{name}.{tenant.name}.{tenant.uid[:8]}") if archive else (tenant.name, name)


def write_usage(tenant: Tenant, sheet: Sheet, archive: str | None) -> Json:
    day = date_of(sheet.day)
    record = Record(
        version=VERSION,
        namespace=tenant.name,
        namespace_uid=tenant.uid,
        day=day,
        through=datetime.fromtimestamp(sheet.through, UTC),
        rows=[Row(*line, *msgspec.structs.astuple(figures)) for line, figures in sheet.rows.items()],
    )
    namespace, name = place_of(tenant, sheet.day, archive)
    return {
        "apiVersion": USAGES.api_version,
        "kind": USAGES.kind,
        "metadata": {"namespace": namespace, "name": name, "labels": {DAY_LABEL: str(_number(day))}},
        "status": record,
    }


def days_selector(first: date, last: date) -> str:
    return f"{DAY_LABEL}>{_number(first) - 1},{DAY_LABEL}<{_number(last) + 1}"


def _number(day: date) -> int:
    return day.year * 10_000 + day.month * 100 + day.day
