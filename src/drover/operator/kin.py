"""Which jobs wait on which, through chains and sweeps. A change to one wakes only those that it may free."""

import contextlib
import heapq
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import TYPE_CHECKING

from drover.kinds.table import spellings_of
from drover.model.job import Job
from drover.model.progress import Progress, State
from drover.objects.chains import Awaited, read_awaited
from drover.objects.jobs import PROGRESS_FIELD, JobObject
from drover.objects.schema import InvalidField
from drover.objects.sweeps import read_member
from drover.operator import holds
from drover.operator.holds import Standing

if TYPE_CHECKING:
    from drover.operator.view import JobKey

_Index = dict[tuple[str, str], set["JobKey"]]
"""By namespace and name, so that no tenant's job can hold up another's."""


class Kin:
    def __init__(self, touch: Callable[["JobKey"], None]) -> None:
        self._touch = touch
        self._standings: dict[JobKey, Standing] = {}
        self._named: _Index = {}
        self._members: _Index = {}
        self._dependants: _Index = {}  # Only while they have yet to copy the outcome.

    def note(self, key: "JobKey", stored: JobObject | None) -> None:
        old, new = self._standings.get(key), None if stored is None else _standing(key, stored)
        if old and new and old.uid == new.uid and old.runs and new.waits:
            new = new._replace(begun=True)  # It has been given its turn, and the status that says so is on its way.
        if new != old:
            self._change(key, old, new)

    def hold(self, key: "JobKey", job: Job[object], progress: Progress, now: datetime) -> tuple[Progress, bool]:
        """The job's progress with the outcomes that it awaited, and whether it must go on waiting."""
        own = self._standings[key]
        if progress.started_at is not None or progress.state.ended or not (own.awaited or own.member):
            return progress, False
        found = {each.reference: self._outcome(key.namespace, each.reference) for each in own.awaited}
        progress = holds.note_outcomes(progress, found)
        if job.policy.suspended:
            return progress, False
        if (held := holds.await_others(progress, own.awaited, found, now)) is not None:
            return held, not held.state.ended
        if own.member is not None and not own.begun:
            sweep = [self._standings[each] for each in self._members[key.namespace, own.member.sweep]]
            if (held := holds.await_turn(progress, own, sweep)) is not None:
                return held, True
            self._change(key, own, own._replace(begun=True, state=State.PENDING))
        return progress, False

    def is_awaited(self, key: "JobKey") -> bool:
        """Such a job must outlive its time to live, or its outcome would go with it."""
        return any((key.namespace, name) in self._dependants for name in _names(key, self._standings.get(key)))

    def _change(self, key: "JobKey", old: Standing | None, new: Standing | None) -> None:
        namespace = key.namespace
        watched = [name for name in {*_names(key, old), *_names(key, new)} if (namespace, name) in self._dependants]
        before = [self._outcome(namespace, name) for name in watched]
        self._file(key, old, set.discard)
        self._standings.pop(key, None)
        if new is not None:
            self._standings[key] = new
        self._file(key, new, set.add)

        for name, outcome in zip(watched, before, strict=True):
            if name == key.name or self._outcome(namespace, name) is not outcome:
                self._wake(self._dependants.get((namespace, name), ()))
        for name in old.still_awaits if old else ():
            if (namespace, name) not in self._dependants:
                self._wake((*self._named.get((namespace, name), ()), *self._members.get((namespace, name), ())))
        if old and old.member and (old.runs or old.waits) and not (new and (new.runs or new.waits)):
            self._wake_next(namespace, old.member.sweep)

    def _wake_next(self, namespace: str, sweep: str) -> None:
        waiting = [key for key in self._members.get((namespace, sweep), ()) if self._standings[key].waits]
        by_awaited: dict[tuple[Awaited, ...], list[JobKey]] = {}
        for key in waiting:
            by_awaited.setdefault(self._standings[key].awaited, []).append(key)
        most = max((member.at_once or 1 for key in waiting if (member := self._standings[key].member)), default=0)
        for keys in by_awaited.values():
            self._wake(heapq.nsmallest(most, keys, key=lambda key: holds.turn(self._standings[key])))

    def _outcome(self, namespace: str, reference: str) -> State | None:
        written, _, name = reference.rpartition("/")

        def standings(index: _Index) -> list[Standing]:
            keys = index.get((namespace, name), ())
            return [self._standings[key] for key in keys if not written or written in spellings_of(key.kind)]

        return holds.outcome_of(standings(self._named) or standings(self._members))

    def _file(self, key: "JobKey", job: Standing | None, change: Callable[[set["JobKey"], "JobKey"], None]) -> None:
        if job is None:
            return
        places = [(self._named, key.name), *((self._dependants, name) for name in job.still_awaits)]
        for index, name in places + ([(self._members, job.member.sweep)] if job.member else []):
            change(keys := index.setdefault((key.namespace, name), set()), key)
            if not keys:
                del index[key.namespace, name]

    def _wake(self, keys: Iterable["JobKey"]) -> None:
        for key in keys:
            self._touch(key)


def _standing(key: "JobKey", stored: JobObject) -> Standing:
    """Only a few fields are read, since this runs at each change of every job."""
    meta, record = stored.metadata, stored.status.get(PROGRESS_FIELD) or {}
    awaited: list[Awaited] = []
    with contextlib.suppress(InvalidField):  # The job fails for it.
        awaited = read_awaited(meta.annotations)
    known = record.get("state") in tuple(State)
    state = State(record["state"]) if known else key.kind.foreign_state(stored.status)[0]
    if meta.deletion_timestamp is not None and not state.ended:
        state = State.SUSPENDED  # It will never take a turn.
    outcomes = record.get("outcomes")
    return Standing(
        uid=meta.uid,
        state=state,
        begun="startedAt" in record,
        member=read_member(meta.annotations),
        awaited=tuple(awaited),
        outcomes=outcomes if isinstance(outcomes, dict) else {},
    )


def _names(key: "JobKey", job: Standing | None) -> list[str]:
    return [key.name, job.member.sweep] if job and job.member else [key.name]
