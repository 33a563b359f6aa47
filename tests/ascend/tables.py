"""Reads what npu-smi prints, by tokens: its columns move between versions. It serves recordings and the stand-in."""

import re
from typing import NamedTuple


class Row(NamedTuple):
    card: int
    chip: int
    name: str
    health: str
    watts: float | None
    bus_id: str
    other_id: int | None  # The physical ID on an A3, the logic ID on a 310P.
    ddr_mib: int
    hbm_mib: int


def chips_in(output):
    rows = [line.strip("| ").split("|") for line in output.splitlines() if re.match(r"\| *[0-9]", line)]
    pairs = zip(*[iter(cells for cells in rows if len(cells) == 3)] * 2, strict=True)
    return [_chip(*pair) for pair in pairs]


def _chip(first, second):
    (card, name), power, (chip, *other) = first[0].split(), first[2].split()[0], map(int, second[0].split())
    ddr, hbm, *_ = *map(int, re.findall(r"/ *([0-9]+)", second[2])), 0
    watts = None if power in ("NA", "-") else float(power)
    return Row(int(card), chip, name, first[1].strip(), watts, second[1].strip(), next(iter(other), None), ddr, hbm)


def processes_in(output):
    """Each is (card, process ID, MB)."""
    rows = (line.strip("| ").split("|") for line in output.splitlines() if re.match(r"\| *[0-9]", line))
    return [(int(cells[0].split()[0]), int(cells[1]), int(cells[3])) for cells in rows if len(cells) == 4]


def mapping_in(output):
    """Of `info -m`: each row's numbers as text, and then its name."""
    rows = (re.split(r"\s{2,}|\t", line.strip()) for line in output.splitlines())
    return [tuple(cells) for cells in rows if re.fullmatch(r"-?[0-9]+", cells[0])]


def links_in(output):
    """Of `info -t topo`: a row for each chip."""
    rows = (line.split() for line in output.splitlines())
    return [cells[1:-1] for cells in rows if cells and cells[0].startswith("NPU") and "X" in cells]
