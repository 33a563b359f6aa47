"""What to tell somebody whose values the chart refuses."""

import re
from collections.abc import Sequence

import msgspec

from drover.bundled import CHART
from drover.objects.meta import Json
from drover.objects.schema import suggestion

# Both as Helm words it since 3.18.5, and before.
_UNKNOWN = re.compile(
    r"^- (?:at '([^']*)': additional properties '([^']*)'|(\S+): Additional property (\S+) is not)", re.MULTILINE
)
_MISMATCH = re.compile(r"^- (?:at '([^']*)': .* does|(\S+): Does) not match pattern", re.MULTILINE)
_FORMS = {
    "#/definitions/number": "a number with no unit",
    "#/definitions/whole": "a whole number with no unit",
    "#/definitions/duration": "a length of time, such as 90s or 1h30m",
}


def advice(complaint: str) -> str:
    told = []
    for found in _UNKNOWN.finditer(complaint):
        parent, name = (part for part in found.groups() if part is not None)
        path = re.findall(r"\w+", parent.removeprefix("(root)"))
        known = (".".join((*path, each)) for each in _schema_at(path).get("properties", ()))
        told.append(suggestion(".".join((*path, name)), known, likeness=0.85))
    for found in _MISMATCH.finditer(complaint):
        path = re.findall(r"\w+", found[1] or found[2] or "")
        if form := _FORMS.get(_schema_at(path).get("$ref", "")):
            told.append(f"{'.'.join(path)} takes {form}.")
    return " ".join(filter(None, (*told, f"The chart's values are in {CHART / 'values.yaml'}.")))


def _schema_at(path: Sequence[str]) -> Json:
    schema: Json = msgspec.json.decode((CHART / "values.schema.json").read_bytes())
    for step in path:
        schema = schema.get("properties", {}).get(step, {})
    return schema
