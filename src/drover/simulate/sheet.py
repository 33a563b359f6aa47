"""CSV files as people save them: any usual encoding, separator, letter case and line ending."""

import codecs
import csv
import io
import math
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from drover.errors import InvalidInput, NotFound
from drover.objects.duration import read_duration
from drover.objects.quantity import parse
from drover.objects.schema import suggestion
from drover.simulate.dates import is_day_first, read_date

MOST_BYTES = 256 << 20
_LARGEST_NUMBER = 1e12
_SEPARATORS = ",;\t|"
_STATED_SEPARATOR = re.compile(r'"?sep=(.)"?\r?\n', re.IGNORECASE)
_CLOCK = re.compile(r"(?:([0-9]{1,4})-)?([0-9]{1,6}):([0-5][0-9]):([0-5][0-9])")
_DEEPEST_HEADER = 10  # Lines.
_GROUPED = {mark: re.compile(rf"[1-9][0-9]{{0,2}}([{mark}][0-9]{{3}})+([^0-9{mark}][0-9]+)?") for mark in ",."}
_DECIMAL = {  # Where the mark cannot be one that groups thousands.
    mark: re.compile(rf"(?<![0-9.,:])(0[{mark}][0-9]+|[0-9]+[{mark}]([0-9]{{1,2}}|[0-9]{{4,}}))(?![0-9.,])")
    for mark in ",."
}
_TRUTHS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(("false", "no", "n", "0"), False)
_OTHER_FILES = {b"PK\x03\x04": "a workbook or a zip archive", b"\xd0\xcf\x11\xe0": "a workbook", b"\x1f\x8b": "gzipped"}


class Sheet:
    """Its rows can be read once. A title may stand above the header, if that has one of the `marks`."""

    def __init__(self, path: Path, text: str, marks: Collection[str] = ()) -> None:
        self.path = path
        stated = _STATED_SEPARATOR.match(text)
        lines = io.StringIO(text, newline=None).readlines()
        self._skipped = next((n for n, line in enumerate(lines) if _is_header(line) and (n or not stated)), len(lines))
        if self._skipped == len(lines):
            raise InvalidInput(f"{path} is empty.", "Its first row must name the columns.")
        for number, line in enumerate(lines[self._skipped : _DEEPEST_HEADER], self._skipped):
            if any(cell.strip('" \n') in marks for cell in re.split(f"[{_SEPARATORS}]", line.lower())):
                self._skipped = number
                break
        self.separator = stated[1] if stated else max(_SEPARATORS, key=lines[self._skipped].count)
        commas = self.separator != "," and _DECIMAL[","].search(text)
        self.thousands = "." if commas or (self.separator == ";" and not _DECIMAL["."].search(text)) else ","
        self._text = text
        self._day_first: bool | None = None
        self._reader = csv.reader(lines[self._skipped :], delimiter=self.separator, skipinitialspace=True, strict=True)
        names = [re.sub(r"[ -]", "_", name.strip().lower()) for name in next(self._records())[1]]
        self.columns = {name: index for index, name in enumerate(names) if name}
        self._width = len(names)
        if twice := [name for index, name in enumerate(names) if name and self.columns[name] != index]:
            raise InvalidInput(f"{path} has two columns named {twice[0][:64]!r}.", "Remove or rename one.")

    def has(self, *columns: str) -> bool:
        return all(column in self.columns for column in columns)

    def require(self, columns: Iterable[str], what: str) -> None:
        if missing := [column for column in columns if column not in self.columns]:
            raise InvalidInput(
                f"{self.path} has no column {missing[0]!r}, which {what} needs.",
                f"Its first row names: {', '.join(map(repr, self.columns))[:300]}. See docs/simulator.md.",
            )

    def refuse_misspelt(self, known: Collection[str]) -> None:
        """Other columns are passed over, so a slip in a name would go unnoticed."""
        absent = [column for column in known if not self.has(column)]
        for column in self.columns:
            if column not in known and (hint := suggestion(column, absent, likeness=0.8)):
                raise InvalidInput(f"{self.path} has a column {column[:64]!r}, which looks misspelt.", hint)

    def day_first(self, column: str) -> bool:
        if self._day_first is None:
            self._day_first = is_day_first(self._text)
        if self._day_first is None:
            raise InvalidInput(
                f"{self.path}: the dates under {column} do not show whether the day or the month comes first.",
                "Write them with the year first, as in 2025-01-31 14:00:00.",
            )
        return self._day_first

    def rows(self) -> Iterator["Row"]:
        for line, cells in self._records():
            if any(map(str.strip, cells[self._width :])):
                raise InvalidInput(
                    f"{self.path}, line {line}: there are {len(cells)} cells under {self._width} columns.",
                    f"Put quotes round a value that holds {self.separator!r}.",
                )
            if any(map(str.strip, cells)):
                yield Row(self, line, cells)

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        line = self._skipped + self._reader.line_num + 1
        try:
            for cells in self._reader:
                yield line, cells
                line = self._skipped + self._reader.line_num + 1
        except csv.Error as error:
            raise InvalidInput(f"{self.path}, line {line}: {error}.", "Check that its quotes are closed.") from None


@dataclass(frozen=True, slots=True)
class Row:
    """A cell that is blank or absent has the default. With no default, it must be filled."""

    sheet: Sheet
    line: int
    cells: list[str]

    def text(self, column: str, default: str | None = None) -> str:
        index = self.sheet.columns.get(column, len(self.cells))
        if text := self.cells[index].strip() if index < len(self.cells) else "":
            return text
        if default is None:
            raise InvalidInput(
                f"{self.sheet.path}, line {self.line}: {column} is empty.", "Fill it, or remove the row."
            )
        return default

    def number(self, column: str, default: float | None = None, *, least: float = 0) -> float:
        if not (text := self.text(column, None if default is None else "")):
            return default or 0
        number = self._number(text)
        if number is None or not least <= number <= _LARGEST_NUMBER:
            raise self.wrong(column, f"a number from {least:g} to {_LARGEST_NUMBER:g}")
        return number

    def count(self, column: str, default: int | None = None, *, least: int = 0, most: int = 1 << 31) -> int:
        if not (text := self.text(column, None if default is None else "")):
            return default or 0
        number = self._number(text)
        if number is None or not least <= number <= most or number % 1:
            raise self.wrong(column, f"a whole number from {least} to {most}")
        return int(number)

    def seconds(self, column: str, default: float | None = None) -> float:
        if not (text := self.text(column, None if default is None else "")):
            return default or 0
        if (seconds := self._seconds(text)) is None:
            raise self.wrong(column, "a length of time, such as 90, 1h30m or 01:30:00")
        return seconds

    def moment(self, column: str) -> float:
        text = self.text(column)
        seconds = self._seconds(text)
        if seconds is None and (seconds := read_date(text, lambda: self.sheet.day_first(column))) is None:
            raise self.wrong(column, "a number of seconds, or a date such as 2025-01-31 14:00:00")
        return seconds

    def quantity(self, column: str, unit: float = 1) -> float:
        """Such as `500m` or `16Gi`. A bare number counts so many of `unit`."""
        text = self.text(column, "0")
        try:
            number = self._number(text)
            amount = (
                float(parse(_with_points(text).replace(" ", "").removesuffix("B"))) if number is None else number * unit
            )
        except InvalidInput:
            amount = -1
        if not 0 <= amount < 1 << 52:
            raise self.wrong(column, "an amount, such as 4, 500m or 16Gi")
        return amount

    def truth(self, column: str) -> bool | None:
        text = self.text(column, "").lower()
        if text and text not in _TRUTHS:
            raise self.wrong(column, "true or false")
        return _TRUTHS.get(text)

    def wrong(self, column: str, wanted: str) -> InvalidInput:
        found = self.text(column, "")[:64]
        return InvalidInput(f"{self.sheet.path}, line {self.line}: {column} is {found!r}.", f"It must be {wanted}.")

    def _seconds(self, text: str) -> float | None:
        if (number := self._number(text)) is not None:
            return number if 0 <= number <= _LARGEST_NUMBER else None
        if clock := _CLOCK.fullmatch(text):
            days, hours, minutes, seconds = map(int, clock.groups("0"))
            return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
        return read_duration(_with_points(text)) if len(text) < 64 else None

    def _number(self, text: str) -> float | None:
        if not text.isdecimal():
            text, mark = re.sub(r"(?<=[0-9])\s(?=[0-9]{3})", "", text), self.sheet.thousands
            text = (text.replace(mark, "") if _GROUPED[mark].fullmatch(text) else text).replace(",", ".")
        try:
            number = float(text)
        except ValueError:
            return None
        return number if math.isfinite(number) else None


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise NotFound(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MOST_BYTES:
        raise InvalidInput(f"{path} is over {MOST_BYTES >> 20} MiB.", "Simulate a part of it.")
    for mark, what in _OTHER_FILES.items():
        if data.startswith(mark):
            raise InvalidInput(f"{path} is {what}.", "Save it as plain CSV.")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", "replace")  # What a spreadsheet on Windows writes.
    if "\0" in text:
        raise InvalidInput(f"{path} is not text, or is in an encoding that it does not mark.", "Save it as UTF-8.")
    return text


def _with_points(text: str) -> str:
    """Of an amount with units. A comma that might group thousands stays, and so is refused."""
    return _DECIMAL[","].sub(lambda found: found[0].replace(",", "."), text)


def _is_header(line: str) -> bool:
    return bool(line.strip(_SEPARATORS + ' "\n')) and not line.startswith("#")
