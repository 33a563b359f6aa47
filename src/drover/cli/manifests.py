"""Manifests on the command line: read from files or stdin, and printed so that they apply as they are."""

import sys
from collections.abc import Sequence

import click
import msgspec
import yaml

from drover.cli.output import note, print_data
from drover.objects.meta import Json
from drover.sdk.manifest import MOST_BYTES

_MOST_APPLIED_BYTES = 250 << 10  # `kubectl apply` keeps a copy of each object in its annotations, which hold 256 KiB.

files_option = click.option(
    "-f", "--filename", "files", metavar="FILE", type=click.Path(), multiple=True, help="YAML or JSON; - is stdin."
)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        """kubectl reads `1e-3`, `0o7` and `y` as numbers and truths, though PyYAML would leave them bare."""
        risky = (data[:1] in "+-.0123456789" and not data.startswith("--")) or data in ("y", "Y", "n", "N")
        style = '"' if risky or not data.replace("\n", "").isprintable() else "|" if "\n" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def read_manifests(files: Sequence[str]) -> list[str | bytes]:
    return [sys.stdin.buffer.read(MOST_BYTES + 1) if name == "-" else name for name in files]


def print_manifests(objects: Sequence[Json], form: str) -> None:
    if form == "json":
        print_data(objects[0] if len(objects) == 1 else {"apiVersion": "v1", "kind": "List", "items": objects}, form)
    else:
        click.echo(yaml.dump_all(objects, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120), nl=False)
    if any(len(msgspec.json.encode(each)) > _MOST_APPLIED_BYTES for each in objects):
        note("This is too large for a plain `kubectl apply`. Add --server-side, or use `drover submit -f`.")
