"""Manifests on the command line: read from files or stdin, and printed so that they apply as they are."""

import sys
from collections.abc import Sequence

import click
import msgspec

from drover.cli.output import note, print_data
from drover.objects.meta import Json
from drover.sdk.manifest import MOST_BYTES
from drover.sdk.yaml_text import as_yaml

_MOST_APPLIED_BYTES = 250 << 10  # `kubectl apply` keeps a copy of each object in its annotations, which hold 256 KiB.

files_option = click.option(
    "-f", "--filename", "files", metavar="FILE", type=click.Path(), multiple=True, help="YAML or JSON; - is stdin."
)


def read_manifests(files: Sequence[str]) -> list[str | bytes]:
    return [sys.stdin.buffer.read(MOST_BYTES + 1) if name == "-" else name for name in files]


def print_manifests(objects: Sequence[Json], form: str) -> None:
    if form == "json":
        print_data(objects[0] if len(objects) == 1 else {"apiVersion": "v1", "kind": "List", "items": objects}, form)
    else:
        click.echo(as_yaml(objects), nl=False)
    if any(len(msgspec.json.encode(each)) > _MOST_APPLIED_BYTES for each in objects):
        note("This is too large for a plain `kubectl apply`. Add --server-side, or use `drover submit -f`.")
