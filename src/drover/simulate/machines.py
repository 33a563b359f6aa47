"""Lists of nodes: Drover's own CSV, and Alibaba's."""

import math
from collections.abc import Iterator
from pathlib import Path

from drover.errors import InvalidInput
from drover.model.cards import plain_model
from drover.simulate.sheet import Row, Sheet, read_text
from drover.simulate.site import CARD_MIB, Machine, Site, make_machine
from drover.simulate.traces import MOST_CARDS

MOST_NODES = 20_000
AMPLE_CPU, AMPLE_MEMORY = 1_000_000, 1 << 44  # Where a list gives none, neither is ever short.
_MIB, _GIB = 1 << 20, 1 << 30


def read_site(path: Path, text: str | None = None) -> Site:
    sheet = Sheet(path, read_text(path) if text is None else text, ("cards", "sn"))
    alibaba = sheet.has("sn") or sheet.has("cpu_milli")
    sheet.require(("sn", "cpu_milli", "memory_mib", "gpu") if alibaba else ("name", "cards"), "a list of nodes")
    if sheet.has("arrival", "duration"):
        raise InvalidInput(f"{path} is a list of jobs, not of nodes.", "Give it with --jobs.")
    if not alibaba:
        sheet.refuse_misspelt(("name", "cards", "count", "model", "card_memory", "cpu", "memory"))
    machines: dict[str, Machine] = {}
    for row in sheet.rows():
        for machine in _alibaba(row) if alibaba else _own(row):
            if machines.setdefault(machine.node.name, machine) is not machine:
                raise row.wrong("sn" if alibaba else "name", "a name that no earlier row has")
        if len(machines) > MOST_NODES:
            raise InvalidInput(f"{path} lists over {MOST_NODES:,} nodes.", "Simulate a part of them.")
    if not machines:
        raise InvalidInput(f"{path} lists no nodes.", "Add a row for each, under the names of the columns.")
    return Site(machines=tuple(machines.values()))


def _alibaba(row: Row) -> Iterator[Machine]:
    cpu, memory = row.count("cpu_milli"), row.count("memory_mib") * _MIB
    yield make_machine(row.text("sn"), row.count("gpu", 0, most=MOST_CARDS), _model(row), cpu=cpu, memory=memory)


def _own(row: Row) -> Iterator[Machine]:
    name, count = row.text("name"), row.count("count", 1, most=MOST_NODES)
    for number in range(count):
        yield make_machine(
            name if count == 1 else f"{name}-{number + 1}",
            row.count("cards", most=MOST_CARDS),
            _model(row),
            cpu=round(row.quantity("cpu") * 1000) or AMPLE_CPU,
            memory=round(row.quantity("memory", _GIB)) or AMPLE_MEMORY,
            card_mib=math.ceil(row.quantity("card_memory", _GIB) / _MIB) or CARD_MIB,
        )


def _model(row: Row) -> str:
    return plain_model(row.text("model", "gpu"))
