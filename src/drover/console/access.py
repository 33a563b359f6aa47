"""The SDK, as one signed-in user."""

import copy
from typing import Self

from drover.kube.client import Client as KubeClient
from drover.kube.config import Config
from drover.sdk import AsyncClient, JobInfo, JobSpec
from drover.sdk.intake import Code, Manifest
from drover.sdk.submit import submit


class Access(AsyncClient):
    def __init__(self, config: Config) -> None:
        self._kube = self.kube = KubeClient(config)
        self._chosen_namespace = None
        self.namespace = self.default_namespace = config.namespace

    def within(self, namespace: str) -> Self:
        """The same user and connections, in another namespace."""
        other = copy.copy(self)
        other.namespace = other.default_namespace = namespace
        return other

    async def submit(
        self, *manifests: Manifest, code: Code | None = None, changes: JobSpec | None = None
    ) -> list[JobInfo]:
        return await submit(self.kube, self._take_in(manifests, code, changes), server=True)

    async def ping(self) -> None:
        """Unreachable if the cluster does not answer, and Forbidden if it no longer knows the user."""
        await self.kube.transport.request("GET", "/api")
