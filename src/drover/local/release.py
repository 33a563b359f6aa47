"""Installs Drover in the cluster, with Helm and the chart that production uses."""

import asyncio
import hashlib
import subprocess
import time
from collections.abc import Sequence

import yaml

from drover.bundled import CHART
from drover.errors import DroverError, InvalidInput
from drover.kube.client import Client, Patch, Selection
from drover.kube.discovery import discover
from drover.local import host_image
from drover.local.home import Home
from drover.local.programs import Programs
from drover.objects.meta import Named
from drover.objects.resources import QUEUES, SECRETS, Resource

NAME = "drover"
NAMESPACE = "drover-system"
_SERVED_WITHIN_SECONDS = 60
_DEFINITIONS = Resource("apiextensions.k8s.io", "v1", "customresourcedefinitions", "CustomResourceDefinition", False)


class Release:
    def __init__(self, home: Home, programs: Programs, values: Sequence[str]) -> None:
        self._home = home
        self._programs = programs
        self._values = values
        self._installed = home.run / "chart-digest"

    def check(self, kubernetes: str) -> None:
        """Refuse values that the chart cannot take, before anything starts."""
        if self._values and (failure := self._helm("template", f"--kube-version={kubernetes}")):
            raise InvalidInput(
                f"The chart refuses these --set values: {failure}", f"Its values are in {CHART}/values.yaml."
            )

    def is_current(self) -> bool:
        """Whether the running cluster was given the chart as it is now."""
        return self._installed.exists() and self._installed.read_text() == _chart_digest()

    async def install(self, client: Client) -> None:
        digest = _chart_digest()
        # Helm never upgrades definitions.
        for file in sorted((CHART / "crds").glob("*.yaml")):
            for definition in filter(
                None, yaml.load_all(file.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
            ):
                await client.patch(_DEFINITIONS, definition["metadata"]["name"], definition, how=Patch.APPLY)
        deadline = time.monotonic() + _SERVED_WITHIN_SECONDS  # The chart holds a Queue. Helm says if it is too late.
        while time.monotonic() < deadline and not await discover(client, QUEUES.api_version, QUEUES.kind):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        # An interrupted Helm leaves a record that would stop every later one.
        pending = f"owner=helm,name={NAME},status in (pending-install,pending-upgrade,pending-rollback)"
        for record in await client.list(SECRETS, Selection(NAMESPACE, labels=pending), into=Named):
            await client.delete(SECRETS, record.metadata.name, namespace=NAMESPACE)
        flags = (
            "--install",
            "--create-namespace",
            "--skip-crds",
            "--take-ownership",
            "--force-conflicts",
            "--reset-values",
        )
        if failure := await asyncio.to_thread(self._helm, "upgrade", *flags, "--history-max=3"):
            raise DroverError(f"Helm could not install Drover: {failure}", "Check the --set values.")
        self._installed.write_text(digest)

    def _helm(self, verb: str, *flags: str) -> str | None:
        """Returns Helm's complaint, if it failed."""
        repository, tag = host_image.NAME.split(":")
        values = (f"image.repository={repository}", f"image.tag={tag}", *self._values)
        command = [self._programs.find("helm"), verb, NAME, str(CHART), f"--namespace={NAMESPACE}", *flags]
        # None of the user's own Helm settings, plugins or caches.
        environment = {"HOME": str(self._home.run), "KUBECONFIG": str(self._home.kubeconfig)}
        command += (f"--set={value}" for value in values)
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        return (
            (done.stderr.strip().removeprefix("Error: ") or f"exit code {done.returncode}") if done.returncode else None
        )


def _chart_digest() -> str:
    digest = hashlib.sha256()
    for file in sorted(filter(lambda path: path.is_file(), CHART.rglob("*"))):
        digest.update(file.read_bytes())
    return digest.hexdigest()
