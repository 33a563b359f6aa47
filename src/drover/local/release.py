"""Installs Drover in the cluster, as `drover install` does in any other."""

import hashlib
from collections.abc import Sequence

from drover.bundled import CHART
from drover.install import change, definitions, helm, history, images
from drover.kube.client import Client
from drover.local import host_image
from drover.local.home import Home
from drover.local.programs import Programs
from drover.objects.meta import Json

RELEASE = helm.Release()
_NO_STANDBYS = ("operator.replicas=1", "scheduler.replicas=1")  # They would share the leader's machine, and its cores.


class Release:
    def __init__(self, home: Home, programs: Programs, values: Sequence[str]) -> None:
        # None of the user's own Helm settings, plugins or caches.
        environment = {"HOME": str(home.run), "KUBECONFIG": str(home.kubeconfig)}
        self._helm = helm.Helm(programs.find("helm"), major=4, environment=environment)
        self._values = [*images.as_values(host_image.NAME), *(f"--set={value}" for value in (*_NO_STANDBYS, *values))]
        self._installed = home.run / "chart-digest"

    async def check(self, kubernetes: str) -> None:
        """Refuse values that the chart cannot take, before anything starts."""
        await self._helm.render(RELEASE, self._values, kubernetes)

    def is_current(self) -> bool:
        """Whether the running cluster was given the chart as it is now."""
        return self._installed.exists() and self._installed.read_text() == _chart_digest()

    async def install(self, client: Client, secrets: Sequence[Json]) -> None:
        digest, past = _chart_digest(), await history.read(client, RELEASE)
        flags = ("--take-ownership", "--history-max=3")
        await change.put(
            client, self._helm, past, definitions.chosen(), self._values, secrets=secrets, helm_flags=flags
        )
        self._installed.write_text(digest)


def _chart_digest() -> str:
    digest = hashlib.sha256()
    for file in sorted(filter(lambda path: path.is_file(), CHART.rglob("*"))):
        digest.update(file.read_bytes())
    return digest.hexdigest()
