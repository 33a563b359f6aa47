"""What to tell somebody whose values the chart refuses."""

import re

import msgspec

from drover.bundled import CHART
from drover.objects.schema import suggestion

# As Helm words it since 3.18.5, and before.
_UNKNOWN = re.compile(
    r"^- (?:at '([^']*)': additional properties '([^']*)'|(\S+): Additional property (\S+) is not)", re.MULTILINE
)


def advice(complaint: str) -> str:
    guesses = []
    for found in _UNKNOWN.finditer(complaint):
        parent, name = (part for part in found.groups() if part is not None)
        path = re.findall(r"\w+", parent.removeprefix("(root)"))
        schema = msgspec.json.decode((CHART / "values.schema.json").read_bytes())
        for step in path:
            schema = schema.get("properties", {}).get(step, {})
        known = (".".join((*path, each)) for each in schema.get("properties", ()))
        guesses.append(suggestion(".".join((*path, name)), known, likeness=0.85))
    return " ".join(filter(None, (*guesses, f"The chart's values are in {CHART / 'values.yaml'}.")))
