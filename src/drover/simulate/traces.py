"""Lists of jobs: Drover's own CSV, and the Alibaba, Philly and ThetaGPU traces as they are published."""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from drover.engine.weights import CARD
from drover.errors import InvalidInput
from drover.model.cards import plain_model
from drover.model.terms import Terms
from drover.simulate.sheet import Row, Sheet, read_text
from drover.simulate.workload import Job, Piece

MOST_PODS = 4096
MOST_CARDS = 64  # On a node.
_SERVER = 8  # The cards of a server, in Philly and ThetaGPU.
_MIB, _GIB = 1 << 20, 1 << 30
_SERIAL_DAYS = 40_000, 55_000  # The years 2009 to 2050.
_OWN_COLUMNS = (
    *("name", "arrival", "duration", "pods", "cards", "card_memory", "cpu", "memory", "models"),
    *("queue", "user", "priority", "preemptable", "time_limit", "delay_tolerance"),
)

_piece = lru_cache(maxsize=4096)(Piece)
_terms = lru_cache(maxsize=4096)(Terms)


class _Format(NamedTuple):
    title: str
    marks: tuple[str, ...]  # Columns that only it has.
    columns: tuple[str, ...]
    times: tuple[str, ...]  # Which a fill can do without.
    read: Callable[[Row, int], Job]
    read_times: Callable[[Row], tuple[float, float]]


def read_jobs(path: Path, *, timed: bool = True) -> list[Job]:
    """In the file's order. Arrivals count from the first."""
    text = read_text(path)
    if text.startswith("{"):
        raise InvalidInput(f"{path} is JSON, and a list of jobs is CSV.", "Give a snapshot with --nodes.")
    sheet = Sheet(path, text, ("cards", *(mark for form in _FORMATS for mark in form.marks)))
    form = _OWN if sheet.has("cards") else next((form for form in _FORMATS if any(map(sheet.has, form.marks))), _OWN)
    if form is _OWN:
        sheet.refuse_misspelt(_OWN_COLUMNS)
    sheet.require(form.columns, form.title)
    if timed:
        sheet.require(form.times, "a replay (but not --fill)")
    jobs = []
    for number, row in enumerate(sheet.rows()):
        job = form.read(row, number)
        arrival, duration = form.read_times(row) if timed else (0, math.inf)
        jobs.append(replace(job, arrival=arrival, duration=duration))
    if not jobs:
        raise InvalidInput(f"{path} lists no jobs.", "Add a row for each, under the names of the columns.")
    if all(_SERIAL_DAYS[0] < job.arrival < _SERIAL_DAYS[1] for job in jobs) and any(job.arrival % 1 for job in jobs):
        raise InvalidInput(
            f"{path}: the arrivals, such as {jobs[0].arrival:g}, look like a spreadsheet's numbers for dates.",
            "Format the column as dates. If they are seconds, count them from the first.",
        )
    first = min(job.arrival for job in jobs)
    return [replace(job, arrival=job.arrival - first) for job in jobs] if first else jobs


def _own(row: Row, number: int) -> Job:
    cards, card_mib = round(row.number("cards") * CARD), math.ceil(row.quantity("card_memory", _GIB) / _MIB)
    if (cards > CARD and cards % CARD) or cards > MOST_CARDS * CARD or (row.number("cards") and not cards):
        raise row.wrong("cards", f"a fraction of one card from 0.001, or up to {MOST_CARDS} whole ones for each pod")
    if card_mib and cards != CARD:
        raise row.wrong("cards", "1 where card_memory is given")
    piece = _piece(
        cards=cards,
        card_mib=card_mib,
        cpu=round(row.quantity("cpu") * 1000),
        memory=round(row.quantity("memory", _GIB)),
        models=_models(row.text("models", "")),
    )
    terms = _terms(
        queue=row.text("queue", ""),
        submitter=row.text("user", ""),
        preemptable=row.truth("preemptable"),
        time_limit=row.seconds("time_limit", 0) or None,
        delay_tolerance=row.seconds("delay_tolerance", 0),
    )
    return Job(
        name=row.text("name", str(number)),
        pods=(piece,) * row.count("pods", 1, least=1, most=MOST_PODS),
        terms=terms,
        priority=row.count("priority", 0, least=-(1 << 31)),
    )


def _alibaba(row: Row, _: int) -> Job:
    count = row.count("num_gpu", most=MOST_CARDS)
    part = row.count("gpu_milli", least=1, most=CARD) if count else 0
    if count > 1 and part < CARD:
        raise row.wrong("gpu_milli", "1000 for a pod of several cards")
    piece = _piece(
        cards=count * part,
        cpu=row.count("cpu_milli"),
        memory=row.count("memory_mib") * _MIB,
        models=_models(row.text("gpu_spec", "")),
    )
    return Job(
        name=row.text("name"), pods=(piece,), terms=_terms(preemptable=row.text("qos", "").upper() == "BE" or None)
    )


def _alibaba_times(row: Row) -> tuple[float, float]:
    """A pod that was never scheduled is taken to have wanted all of its life."""
    created = row.number("creation_time")
    return created, max(0.0, row.number("deletion_time") - row.number("scheduled_time", created))


def _philly(row: Row, number: int) -> Job:
    servers, rest = divmod(row.count("num_gpus", least=1, most=MOST_PODS * _SERVER), _SERVER)
    pods = (_piece(cards=_SERVER * CARD),) * servers + ((_piece(cards=rest * CARD),) if rest else ())
    return Job(name=str(number), pods=pods, terms=_terms(queue=row.text("cluster", "")))


def _theta(row: Row, _: int) -> Job:
    """Its users are left out, since most rows have none."""
    limit = row.number("wall_time", 0)
    return Job(
        name=row.text("job").removesuffix(".0"),
        pods=(_piece(cards=_SERVER * CARD),) * row.count("node_num", least=1, most=MOST_PODS),
        terms=_terms(time_limit=limit or None),
        overrun=max(0.0, row.number("run_time", 0) - limit),
    )


@lru_cache(maxsize=1024)
def _models(text: str) -> tuple[str, ...]:
    return tuple(sorted({plain_model(name) for name in re.split(r"[|,;]", text) if name.strip()}))


_OWN = _Format(
    "a list of jobs",
    (),
    ("cards",),
    ("arrival", "duration"),
    _own,
    lambda row: (row.moment("arrival"), row.seconds("duration")),
)
_FORMATS = (
    _Format(
        "the Alibaba trace",
        ("gpu_milli", "num_gpu"),
        ("name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli"),
        ("creation_time", "deletion_time"),
        _alibaba,
        _alibaba_times,
    ),
    _Format(
        "the Philly trace",
        ("num_gpus",),
        ("num_gpus",),
        ("timestamp", "duration"),
        _philly,
        lambda row: (row.moment("timestamp"), row.seconds("duration")),
    ),
    _Format(
        "the ThetaGPU trace",
        ("node_num",),
        ("job", "node_num"),
        ("submit_time", "run_time"),
        _theta,
        lambda row: (row.moment("submit_time"), row.number("run_time")),
    ),
)
