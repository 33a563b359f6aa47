"""Reads what a sweep ranges over: indices, or rows of parameters from a table, YAML or JSON."""

import csv
import io
import itertools
import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from drover.errors import InvalidInput
from drover.sdk.building.checks import InvalidSpec
from drover.sdk.building.spec import Array
from drover.sdk.manifest import read_text, read_values

MOST_JOBS = 1000
MOST_INDEX = 999_999
INDEX = "index"

Row = dict[str, str]

_MOST_PARAMETERS = 64
_LONGEST_VALUE = 4096
_RANGE = re.compile(r"([0-9]{1,6})(?:-([0-9]{1,6})(?::([0-9]{1,6}))?)?")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,62}")
_NUMBER = re.compile(r"[-+]?[0-9.]+([eE][-+]?[0-9]+)?")
_SEPARATORS = ",\t;|"


def read_array(array: Array) -> dict[int, Row]:
    """The parameters of each job, by its index."""
    if isinstance(array, int):
        return _indexed(range(array))
    if isinstance(array, str) and re.fullmatch(r"[-0-9,:\s]*", array):
        return _indexed(range(int(array)) if array.strip().isdecimal() and len(array) < 9 else _read_ranges(array))
    if isinstance(array, str | os.PathLike):
        return dict(enumerate(_read_file(Path(array))))
    if isinstance(array, Mapping):
        return dict(enumerate(_rows(_grid(array, "array"), "array")))
    if not isinstance(array, Iterable):
        raise InvalidSpec(("array",), "must be a count, indices, a file, or a list of parameters")
    items: list[object] = list(itertools.islice(array, MOST_JOBS + 1))
    if len(indices := [each for each in items if isinstance(each, int)]) == len(items):
        return _indexed(indices)
    return dict(enumerate(_rows(((f"array[{at}]", row) for at, row in enumerate(items)), "array")))


def _read_ranges(text: str) -> Iterator[int]:
    for part in filter(None, re.sub(r"\s", "", text).split(",")):
        match = _RANGE.fullmatch(part)
        if re.search(r"[1-9][0-9]{6}", part):
            raise InvalidSpec(("array",), f"must make at most {MOST_JOBS:,} jobs, with indices up to {MOST_INDEX:,}")
        if not match or int(match[2] or match[1]) < int(match[1]) or int(match[3] or 1) == 0:
            hint = "Write a count such as 10, indices such as 0-9 or 1,4,10-20:5, or the name of a file."
            raise InvalidSpec(("array",), f"has {part[:40]!r}, which is not a range of indices", hint)
        yield from range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1))


def _indexed(indices: Iterable[int]) -> dict[int, Row]:
    found = list(itertools.islice(indices, MOST_JOBS + 1))
    if not 1 <= len(found) <= MOST_JOBS:
        raise InvalidSpec(("array",), f"must make from 1 to {MOST_JOBS:,} jobs")
    if min(found) < 0 or max(found) > MOST_INDEX:
        raise InvalidSpec(("array",), f"must have indices from 0 to {MOST_INDEX:,}")
    return {index: {} for index in sorted(found)}


def _read_file(path: Path) -> list[Row]:
    text, source = read_text(path), str(path)
    suffix, start = path.suffix.lower(), text.lstrip()[:1]
    if suffix in (".jsonl", ".ndjson") and start != "[":
        return _rows(_json_lines(text, source), source)
    if suffix not in (".yaml", ".yml", ".json") and start not in ("[", "{"):
        table = list(itertools.islice(_table(text, source), MOST_JOBS + 1))
        _refuse_gaps(table)
        return _rows(table, source)
    documents = [(value, lines) for value, lines in read_values(text, source, as_text=True) if value is not None]
    if len(documents) == 1 and isinstance(whole := documents[0][0], list):
        lines = documents[0][1]
        return _rows(((f"{source}:{lines.get((at,), 1)}", row) for at, row in enumerate(whole)), source)
    grids = (_grid(value, f"{source}:{lines.get((), 1)}") for value, lines in documents)
    return _rows(itertools.chain.from_iterable(grids), source)


def _json_lines(text: str, source: str) -> Iterator[tuple[str, object]]:
    for number, line in enumerate(text.split("\n"), start=1):
        try:
            if line.strip():
                yield f"{source}:{number}", json.loads(line, parse_float=str, parse_int=str)
        except (ValueError, RecursionError) as error:
            raise InvalidInput(
                f"{source}:{number}: this is not valid JSON: {getattr(error, 'msg', 'too deep')}."
            ) from None


def _table(text: str, source: str) -> Iterator[tuple[str, Row]]:
    """With a first row of names, and whichever separator that row has. Rows that are blank or comments do not count."""
    lines = [line for line in text.split("\n") if line.strip() and not line.lstrip().startswith("#")]
    told = re.fullmatch(r'"?sep=(.)"?', lines[0]) if lines else None  # Excel's way to name the separator.
    separator = told[1] if told else max(_SEPARATORS, key="".join(lines[:1]).count)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    names: list[str] = []
    try:
        for cells in ([cell.strip() for cell in row] for row in reader):
            where = f"{source}:{reader.line_num}"
            if not any(cells) or cells[0].startswith("#" if names else ("#", "sep=")):
                continue
            if not names:
                names = _header(cells, where)
            elif cells[: len(names)] != names:  # Files that were joined each bring their first row.
                if len(cells) < len(names) or any(cells[len(names) :]):
                    hint = f"Put quotes round a value that holds {separator!r}."
                    raise InvalidInput(f"{where}: this row has {len(cells)} values for {len(names)} names.", hint)
                _refuse_decimal_commas(cells, separator, where)
                yield where, {name: cell for name, cell in zip(names, cells, strict=False) if name}
    except csv.Error as error:
        raise InvalidInput(
            f"{source}:{reader.line_num}: this is not a valid table: {error}.", "Check its quotes."
        ) from None


def _header(cells: list[str], where: str) -> list[str]:
    """A first column with no name holds the row numbers that pandas and R write."""
    while not cells[-1]:
        cells.pop()
    for name in cells[not cells[0] :]:
        _check_name(name, where, "The first row must name the parameters.")
        if cells.count(name) > 1:
            raise InvalidInput(f"{where}: two columns are named {name}.")
    return cells


def _refuse_gaps(table: list[tuple[str, Row]]) -> None:
    """Among numbers, an empty cell is a slip, or part of a row of units or totals."""
    for name in table[0][1] if table else ():
        filled = [row[name] for _, row in table if row[name] not in ("", "-")]
        if 0 < len(filled) < len(table) and all(map(_NUMBER.fullmatch, filled)):
            where = next(where for where, row in table if row[name] in ("", "-"))
            raise InvalidInput(
                f"{where}: {name} has no value, but is a number in other rows.", "Fill it in, or drop the row."
            )


def _refuse_decimal_commas(cells: list[str], separator: str, where: str) -> None:
    """A spreadsheet that sets values apart by semicolons writes 0,01, and few programs read that as a number."""
    for cell in cells if separator == ";" else ():
        if re.fullmatch(r"-?[0-9]+,[0-9]+([eE][-+]?[0-9]+)?", cell):
            hint = f"Write {cell.replace(',', '.')}. If it is a list, save the table with commas or tabs."
            raise InvalidInput(f"{where}: {cell} looks like a number with a decimal comma.", hint)


def _grid(value: object, where: str) -> Iterator[tuple[str, object]]:
    """Every combination of the values that each name lists."""
    if not isinstance(value, Mapping):
        raise InvalidInput(f"{where}: this is neither a list of parameters, nor names with lists of values.")
    axes = [list(each) if isinstance(each, list | tuple | range) else [each] for each in value.values()]
    if (size := math.prod(map(len, axes))) > MOST_JOBS:
        raise InvalidInput(f"{where}: these values make {size:,} jobs, and the limit is {MOST_JOBS:,}.")
    for values in itertools.product(*axes):
        yield where, dict(zip(value, values, strict=True))


def _rows(located: Iterable[tuple[str, object]], source: str) -> list[Row]:
    rows: list[Row] = []
    for where, row in located:
        if len(rows) == MOST_JOBS:
            raise InvalidInput(f"{where}: a sweep can have at most {MOST_JOBS:,} jobs.")
        if not isinstance(row, Mapping) or not 1 <= len(row) <= _MOST_PARAMETERS:
            raise InvalidInput(f"{where}: each job needs from 1 to {_MOST_PARAMETERS} names with their values.")
        if rows and (odd := rows[0].keys() ^ row.keys()):
            raise InvalidInput(
                f"{where}: either this or the first lacks {min(map(str, odd))[:63]}.", "Give all the same names."
            )
        rows.append({_check_name(name, where): _text(name, value, where) for name, value in row.items()})
    if not rows:
        raise InvalidInput(f"{source} has no parameters.", "A table has a first row of names, and then a row a job.")
    return rows


def _check_name(name: object, where: str, hint: str = "") -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        rule = "A name starts with a letter, and has only letters, digits, _, . and -."
        raise InvalidInput(f"{where}: {str(name)[:63]!r} is not the name of a parameter.", f"{hint} {rule}".strip())
    return name


def _text(name: str, value: object, where: str) -> str:
    if value is None or isinstance(value, Mapping | list | tuple | set):
        what = "has no value" if value is None else "must be one value"
        raise InvalidInput(f"{where}: {name} {what}.", "Put it in quotes to pass it as it is written.")
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if len(text) > _LONGEST_VALUE:
        raise InvalidInput(f"{where}: {name} is longer than {_LONGEST_VALUE:,} characters, which is the limit.")
    return text
