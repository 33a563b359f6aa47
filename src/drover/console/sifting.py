"""Which jobs a list's address asks for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from drover.console.watches import Jobs
from drover.sdk import JobInfo

PAGE_SIZE = 50
ORDERS: dict[str, Callable[[JobInfo], Any]] = {
    "name": lambda job: job.name,
    "state": lambda job: job.state,
    "cards": lambda job: -job.cards,
}


@dataclass(frozen=True)
class Sifted:
    rows: list[JobInfo]
    page: int
    total: int

    @property
    def first(self) -> int:
        return (self.page - 1) * PAGE_SIZE + 1


def sift(jobs: Jobs, query: Mapping[str, str], user: str) -> Sifted:
    """Newest first. A sweep is one row, unless it is the one asked for or a state or a search picks among its jobs."""
    chosen = jobs.all if query.keys() & {"sweep", "state", "q"} else jobs.folded
    for field in ("state", "kind", "queue"):
        if wanted := query.get(field, "").lower():
            choices = wanted.split(",")
            chosen = [job for job in chosen if (getattr(job, field) or "").lower() in choices]
    if query.get("mine"):
        chosen = [job for job in chosen if job.submitter == user]
    if sweep := query.get("sweep"):
        chosen = [job for job in chosen if job.sweep and job.sweep.sweep == sweep]
    for word in query.get("q", "").lower().split():
        chosen = [job for job in chosen if _mentions(job, word)]
    chosen = chosen[::-1]
    if order := ORDERS.get(query.get("sort", "")):
        chosen.sort(key=order)
    asked, last = query.get("page", "")[:9], max(-(-len(chosen) // PAGE_SIZE), 1)
    page = min(max(int(asked), 1), last) if asked.isdecimal() else 1
    return Sifted(chosen[(page - 1) * PAGE_SIZE : page * PAGE_SIZE], page, len(chosen))


def _mentions(job: JobInfo, word: str) -> bool:
    if "=" in word:
        return any(f"{key}={value}".lower() == word for key, value in job.labels.items())
    return word in f"{job.name} {job.namespace} {job.submitter or ''} {job.queue or ''} {job.reason or ''}".lower()
