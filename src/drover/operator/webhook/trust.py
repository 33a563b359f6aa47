"""Keeps one certificate in three places: the Secret that replicas share, this process, and the API server's trust."""

import asyncio
import contextlib
import ssl
from datetime import UTC, datetime
from typing import NoReturn

from msgspec import field

from drover.errors import Conflict, DroverError
from drover.kube.cache import Cache
from drover.kube.certificate import Pair
from drover.kube.client import Client, Patch, Selection
from drover.logs import Logger
from drover.objects.meta import Named, Wire
from drover.objects.resources import SECRETS, WEBHOOKS

NAME = "drover-webhook"  # Of the Secret, the Service and the MutatingWebhookConfiguration.
_RETRY_SECONDS, _REST_SECONDS = 2, 86400

log = Logger(__name__)


class _Secret(Named):
    data: dict[str, str] = field(default_factory=dict)


class _ClientConfig(Wire):
    ca_bundle: str = ""


class _Hook(Wire):
    name: str
    client_config: _ClientConfig


class _Configuration(Named):
    webhooks: list[_Hook] = field(default_factory=list)


class Trust:
    """Replicas may race. Every write is conditional, and the loser follows the winner's certificate."""

    def __init__(self, client: Client, context: ssl.SSLContext) -> None:
        self._client, self._context = client, context
        self._namespace = client.config.namespace
        self._news = asyncio.Event()
        named = f"metadata.name={NAME}"
        secret = Selection(self._namespace, fields=named)
        self._secrets = Cache(client, SECRETS, secret, into=_Secret, on_change=self._nudge)
        self._configurations = Cache(
            client, WEBHOOKS, Selection(fields=named), into=_Configuration, on_change=self._nudge
        )
        self.has_certificate = False

    async def run(self) -> NoReturn:
        async with asyncio.TaskGroup() as tasks:
            for cache in (self._secrets, self._configurations):
                tasks.create_task(cache.run())
            await self._secrets.synced.wait()
            while True:
                self._news.clear()
                pause = _RETRY_SECONDS
                try:
                    await self._publish(await self._certificate())
                    pause = _REST_SECONDS
                except Conflict:
                    pass
                except DroverError as error:
                    log.warning("cannot keep the webhook's certificate", error=error.message)
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._news.wait(), pause)

    async def _certificate(self) -> Pair:
        host, now = f"{NAME}.{self._namespace}.svc", datetime.now(UTC)
        secret = self._secrets.get(NAME, self._namespace)
        pair = Pair.read(secret.data, host, now) if secret else None
        if pair is None:
            pair = Pair.issue(host, now)
            if secret is None:
                body = {"metadata": {"name": NAME}, "type": "kubernetes.io/tls", "data": pair.data}
                await self._client.create(SECRETS, body, namespace=self._namespace)
            else:
                body = {"metadata": {"resourceVersion": secret.metadata.resource_version}, "data": pair.data}
                await self._client.patch(SECRETS, NAME, body, namespace=self._namespace)
            log.info("issued the webhook's certificate", host=host)
        pair.load_into(self._context)
        self.has_certificate = True
        return pair

    async def _publish(self, pair: Pair) -> None:
        found = self._configurations.get(NAME)
        if found is None or all(hook.client_config.ca_bundle == pair.bundle for hook in found.webhooks):
            return
        hooks = [{"name": hook.name, "clientConfig": {"caBundle": pair.bundle}} for hook in found.webhooks]
        body = {"metadata": {"resourceVersion": found.metadata.resource_version}, "webhooks": hooks}
        await self._client.patch(WEBHOOKS, NAME, body, how=Patch.STRATEGIC)

    def _nudge(self, *_: object) -> None:
        self._news.set()
