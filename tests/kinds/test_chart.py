"""The chart must follow the code."""

import re

import yaml

from drover.bundled import CHART
from drover.kinds.crds import render
from drover.kinds.table import KINDS
from drover.version import VERSION


def test_the_crds_are_current():
    stale = [name for name, text in render().items() if (CHART / "crds" / name).read_text() != text]
    assert not stale, "run `make crds`"


def test_rights_are_granted_on_every_kind():
    helpers = (CHART / "templates/_helpers.tpl").read_text()
    granted = yaml.safe_load(re.search(r'define "drover.kinds" -}}(.*?){{-', helpers, re.DOTALL)[1])
    assert {f"{plural}.{group}" for group in granted for plural in granted[group]} == {str(k.resource) for k in KINDS}


def test_the_chart_has_the_packages_version():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == VERSION


def test_no_policy_reads_a_variable_in_the_way_that_can_crash_the_api_server():
    """A typed read looks in a map that all policies share, and that compiling any of them writes to without a lock."""
    texts = {path.name: path.read_text() for path in (CHART / "templates").iterdir()}
    assert any("dyn(variables)." in text for text in texts.values())
    assert [name for name, text in texts.items() if re.search(r"\bvariables\.\w", text)] == []


def test_the_schema_names_every_value_and_no_other():
    def differences(schema, values, path=""):
        described = schema["properties"]
        assert schema["additionalProperties"] is False, f"{path} would take a misspelt name"
        yield from (path + name for name in described.keys() ^ values.keys())
        for name in described.keys() & values.keys():
            if "properties" in described[name] and name != "moveOver":  # Its keys are in comments.
                yield from differences(described[name], values[name], f"{path}{name}.")

    schema, values = (yaml.safe_load((CHART / name).read_text()) for name in ("values.schema.json", "values.yaml"))
    assert set(differences(schema, values)) == {"global", "enabled"}
