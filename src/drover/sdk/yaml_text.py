"""Writes manifests as YAML that kubectl reads back to the same values."""

from collections.abc import Sequence

import yaml

from drover.objects.meta import Json


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        """kubectl reads `1e-3`, `0o7` and `y` as numbers and truths, though PyYAML would leave them bare."""
        risky = (data[:1] in "+-.0123456789" and not data.startswith("--")) or data in ("y", "Y", "n", "N")
        style = '"' if risky or not data.replace("\n", "").isprintable() else "|" if "\n" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def as_yaml(objects: Sequence[Json]) -> str:
    return yaml.dump_all(objects, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
