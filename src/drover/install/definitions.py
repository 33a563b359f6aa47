"""The chart's CRDs. Helm neither upgrades nor deletes any, so they are applied here."""

import asyncio
import time
from collections.abc import Sequence

from drover.bundled import CHART
from drover.errors import TimedOut
from drover.install.helm import read_objects
from drover.kube.client import Client, Patch
from drover.kube.discovery import discover
from drover.objects.meta import Json
from drover.objects.resources import DEFINITIONS

_SERVED_WITHIN_SECONDS = 60


def chosen() -> list[Json]:
    """All of them. An install or upgrade leaves out those in whose place the cluster has another project's."""
    return [each for file in sorted((CHART / "crds").glob("*.yaml")) for each in read_objects(file.read_bytes())]


async def apply(client: Client, definitions: Sequence[Json]) -> None:
    """Return when they are served, since the chart holds a Queue."""
    for definition in definitions:
        await client.patch(DEFINITIONS, definition["metadata"]["name"], definition, how=Patch.APPLY)
    deadline = time.monotonic() + _SERVED_WITHIN_SECONDS
    for spec in (definition["spec"] for definition in definitions):
        version, kind = f"{spec['group']}/{spec['versions'][0]['name']}", spec["names"]["kind"]
        while not await discover(client, version, kind):
            if time.monotonic() > deadline:
                raise TimedOut(
                    f"The API server has not begun to serve {kind} in {_SERVED_WITHIN_SECONDS} s.",
                    f"See: kubectl describe crd {spec['names']['plural']}.{spec['group']}",
                )
            await asyncio.sleep(0.05)
