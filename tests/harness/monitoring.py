"""The chart's alerts and dashboard, and the queries in them."""

import json

import yaml

from drover.bundled import CHART

MONITORING = CHART / "monitoring"
_VARIABLES = {"$queue": ".*", "$resource": "nvidia.com/gpu", "$__rate_interval": "1m"}


def alerts():
    return [
        rule for group in yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"] for rule in group["rules"]
    ]


def panels():
    return json.loads((MONITORING / "dashboard.json").read_text())["panels"]


def queries_of(panel):
    """As Grafana would send them."""
    queries = [target["expr"] for target in panel.get("targets", ())]
    for variable, value in _VARIABLES.items():
        queries = [query.replace(variable, value) for query in queries]
    return queries
