"""The CRDs that are made from our own types. `make crds` writes them into the chart."""

import yaml

from drover.kinds.table import KINDS
from drover.objects import crd
from drover.objects.meta import Json
from drover.objects.nodecards import Inventory
from drover.objects.queries import QuerySpec, QueryStatus
from drover.objects.resources import NODE_CARDS, QUERIES, USAGES
from drover.objects.schema import schema_of
from drover.objects.usage import Record

_HEADER = "# Made by `make crds` from the types in src/drover. Change those, not this file.\n"


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def render() -> dict[str, str]:
    """File name to text."""
    return {
        f"{each['metadata']['name']}.yaml": _HEADER
        + yaml.dump(each, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=120)
        for each in (_node_cards(), _queries(), _usages(), *(kind.definition() for kind in KINDS))
    }


def _node_cards() -> Json:
    columns = (crd.column("Model", ".status.cards[0].model"), crd.AGE)
    description = "A node's cards, their health and their holders, as its agent sees them."
    version = crd.version(NODE_CARDS.version, description, {"status": schema_of(Inventory)}, columns, {})
    return crd.definition(NODE_CARDS, [version])


def _queries() -> Json:
    columns = (
        crd.column("Verdict", ".status.outlook.verdict"),
        crd.column("Reason", ".status.outlook.reason"),
        crd.AGE,
    )
    description = "A question to Drover's scheduler, which answers in its status and deletes it within a minute."
    fields = {"spec": schema_of(QuerySpec), "status": schema_of(QueryStatus)}
    return crd.definition(QUERIES, [crd.version(QUERIES.version, description, fields, columns, {"status": {}})])


def _usages() -> Json:
    columns = (crd.column("Of", ".status.namespace"), crd.column("Through", ".status.through"))
    description = "One namespace's card-hours and waits on one day, as Drover's scheduler counted them."
    version = crd.version(USAGES.version, description, {"status": schema_of(Record)}, columns, {})
    return crd.definition(USAGES, [version])
