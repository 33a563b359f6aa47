"""Data goes to stdout and news to stderr. Colour is added only for a terminal, and users' text stays text."""

import re
from collections.abc import Iterable, Sequence

import click
import msgspec
import yaml

from drover.errors import DroverError
from drover.sdk import JobInfo
from drover.sdk.words import cards_asked as cards_asked
from drover.sdk.words import memory as memory
from drover.sdk.words import portion as portion
from drover.sdk.words import span as span

_COLOURS = {"Succeeded": "green", "Running": "cyan", "Failed": "red", "Stalled": "magenta"}
_COLOURS |= dict.fromkeys(("Pending", "Restarting"), "yellow")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")

output_option = click.option("-o", "--output", type=click.Choice(["json", "yaml"]), help="Print data, not a table.")


def print_data(value: object, form: str) -> None:
    if form == "json":
        click.echo(msgspec.json.format(msgspec.json.encode(value)).decode())
    else:
        click.echo(yaml.safe_dump(msgspec.to_builtins(value), sort_keys=False, allow_unicode=True), nl=False)


class Table:
    """Columns are two spaces apart and never wrapped, so `awk` and `grep` can read them. They only ever widen."""

    def __init__(self, header: Sequence[str], *, indent: str = "") -> None:
        self._unprinted, self._indent = [header], indent
        self._widths = [0] * len(header)

    def print(self, rows: Iterable[Sequence[object]]) -> None:
        table = [*self._unprinted, *([str(cell) if cell not in (None, "") else "-" for cell in row] for row in rows)]
        if table:
            columns = zip(self._widths, zip(*table, strict=True), strict=True)
            self._widths = [max(width, *map(_width, set(cells))) for width, cells in columns]
            click.echo("\n".join(map(self._line, table)))
        self._unprinted = []

    def _line(self, row: Sequence[str]) -> str:
        padded = [cell + " " * (width - _width(cell)) for cell, width in zip(row, self._widths, strict=True)]
        return self._indent + "  ".join(padded).rstrip()


def _width(cell: str) -> int:
    return len(click.unstyle(cell) if "\x1b" in cell else cell)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, indent: str = "") -> None:
    Table(header, indent=indent).print(rows)


def note(message: str) -> None:
    click.echo(message, err=True)


def complain(error: DroverError) -> None:
    """Of an error that does not end the command."""
    note(f"{click.style('warning:', fg='yellow')} {plain(error.message)}")


def plain(text: str) -> str:
    """Text from a job cannot move the cursor or forge a line."""
    return _CONTROL.sub(" ", click.unstyle(text))


def state(name: str) -> str:
    return click.style(str(name), fg=_COLOURS.get(name))


def headline(job: JobInfo) -> str:
    reason = f" ({plain(job.reason)})" if job.reason and job.reason != job.state else ""
    return f"{state(job.state)}{reason}: {plain(job.message)}"
