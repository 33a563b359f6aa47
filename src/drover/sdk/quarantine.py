"""The nodes that the operator has quarantined, and their release."""

from collections.abc import Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from drover.errors import Conflict, Forbidden, NotFound
from drover.kube.client import Client
from drover.model.quarantine import Quarantine
from drover.objects.nodehealth import NodeHealth
from drover.objects.quarantine import is_quarantined, quarantine_patch, read_quarantine
from drover.objects.resources import NODES
from drover.objects.schema import suggestion

_TRIES = 5


async def release(client: Client, names: Sequence[str]) -> list[str]:
    """Returns those that were quarantined."""
    try:
        nodes = {node.metadata.name: node for node in await client.list(NODES, into=NodeHealth)}
        for name in names:
            if name not in nodes:
                hint = suggestion(name, nodes) or "See: drover node quarantined"
                raise NotFound(f"There is no node {name[:253]!r}.", hint)
        quarantined = [name for name in dict.fromkeys(names) if is_quarantined(nodes[name].spec.taints)]
        for name in quarantined:
            await _release(client, nodes[name])
    except Forbidden as error:
        raise Forbidden(error.message, error.hint or "Nodes are an administrator's to release.") from None
    return quarantined


async def _release(client: Client, node: NodeHealth) -> None:
    """The record stays, so that the failures before now are not held against the node again."""
    for tries_left in reversed(range(_TRIES)):
        now = datetime.now(UTC)
        ended = replace(read_quarantine(node.metadata) or Quarantine(since=now, evidence=()), released=now)
        try:
            await client.patch(NODES, node.metadata.name, quarantine_patch(node, ended))
            return
        except Conflict:
            if not tries_left:
                raise
            node = await client.get(NODES, node.metadata.name, into=NodeHealth)
