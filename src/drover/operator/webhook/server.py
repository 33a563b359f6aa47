"""Answers the API server's AdmissionReviews."""

import asyncio
import base64
import ssl
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NoReturn

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from drover.errors import DroverError, Misconfigured
from drover.kube.client import Client
from drover.kube.config import Config
from drover.metrics import histogram
from drover.objects.meta import Json, Wire
from drover.operator.webhook import mutations
from drover.operator.webhook.evictions import lengthen_grace
from drover.operator.webhook.joining import join
from drover.operator.webhook.mutations import Patch, Request
from drover.operator.webhook.trust import Trust

_MOST_BYTES = 7 << 20  # An update holds the object twice, and the API server takes 3 MiB of one.
_DRAIN_SECONDS = 3  # The Service sends calls to a pod for a moment after it is told to stop.

_SECONDS = histogram("webhook_seconds", "How long the webhook took to answer a review.")

Mutation = Callable[[Request], Patch | Awaitable[Patch]]


class _Review(Wire):
    request: Request


class Webhook:
    def __init__(self, port: int, scheduler: str) -> None:
        self._port, self._scheduler = port, scheduler
        self._trust: Trust | None = None
        self._is_draining = False

    def is_serving(self) -> bool:
        return self._trust is not None and self._trust.has_certificate

    async def run(self, config: Config) -> NoReturn:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        async with Client(config) as client:  # Its own, since the leader's writes only inside the lease.
            application = _application(client, self._scheduler)
            application.middlewares.append(self._hang_up_while_draining)
            runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
            await runner.setup()
            try:
                await self._listen(runner, context)
                self._trust = Trust(client, context)
                await self._trust.run()
            except asyncio.CancelledError:
                if self.is_serving():
                    self._is_draining = True
                    await asyncio.sleep(_DRAIN_SECONDS)
                raise
            finally:
                await runner.cleanup()

    @web.middleware
    async def _hang_up_while_draining(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """The API server would keep its connection to this replica to the end."""
        response = await handler(request)
        if self._is_draining:
            response.force_close()
        return response

    async def _listen(self, runner: web.AppRunner, context: ssl.SSLContext) -> None:
        try:
            await web.TCPSite(runner, port=self._port, ssl_context=context).start()
        except OSError as error:
            message = f"Cannot listen on port {self._port}: {error.strerror}."
            raise Misconfigured(message, "Pass another --webhook-port.") from None


def _application(client: Client, scheduler: str) -> web.Application:
    by_path: dict[str, Mutation] = {
        "/stamp": mutations.stamp,
        "/join": partial(join, client),
        "/evict": partial(lengthen_grace, client),
        "/respell": mutations.respell,
        "/guard": partial(mutations.guard_cards, strict=False),
        "/guard-strictly": partial(mutations.guard_cards, strict=True),
        "/route": partial(mutations.route, scheduler),
        "/unpin": partial(mutations.unpin, scheduler),
    }
    made = web.Application(client_max_size=_MOST_BYTES)
    made.add_routes(web.post(path, partial(_answer, mutation)) for path, mutation in by_path.items())
    return made


async def _answer(mutation: Mutation, call: web.Request) -> web.Response:
    try:
        return await _review(mutation, msgspec.json.decode(await call.read(), type=_Review).request)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        return web.Response(status=400, text=f"This is not an AdmissionReview: {error}\n")


async def _review(mutation: Mutation, request: Request) -> web.Response:
    response: Json = {"uid": request.uid, "allowed": True}
    try:
        with _SECONDS.time():
            made = mutation(request)
            patch = made if isinstance(made, list) else await made
        if patch:
            response |= {"patchType": "JSONPatch", "patch": base64.b64encode(msgspec.json.encode(patch)).decode()}
    except DroverError as error:
        response["warnings"] = [f"{error.message} {error.hint}".strip()]
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
    return web.Response(body=msgspec.json.encode(review), content_type="application/json")
