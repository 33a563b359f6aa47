"""The extender's verbs, over HTTP."""

import asyncio
import ipaddress
import os
import time
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass

import msgspec
from aiohttp import web

from drover.engine.ranking import Ranking
from drover.errors import DroverError, InvalidInput, Misconfigured
from drover.kube.client import Client
from drover.kube.readiness import livez
from drover.logs import Logger
from drover.metrics import counter, histogram
from drover.model.pods import Shape
from drover.objects.demands import read_demands
from drover.objects.pods import read_pod
from drover.objects.podspec import PodObject
from drover.scheduler.extender import advice, protocol, tls
from drover.scheduler.extender.accounts import Accounts, Reach
from drover.scheduler.extender.binding import Binder
from drover.scheduler.extender.bookings import Bookings
from drover.scheduler.extender.configuration import Endpoint, unmanaged
from drover.scheduler.extender.reminders import Reminders

_SECONDS = histogram("extender_seconds", "How long an answer took.", verb=("filter", "prioritize", "preempt", "bind"))
_BIND_FAILURES = counter("extender_bind_failures_total", "Pods that kube-scheduler placed, and that were not bound.")

log = Logger(__name__)


@dataclass(frozen=True)
class Settings:
    endpoint: Endpoint
    lease_namespace: str
    reach: Reach
    managed: Collection[str]  # Empty if kube-scheduler asks about every pod, or if that is not known.


class Extender:
    def __init__(self, client: Client, settings: Settings) -> None:
        changed = asyncio.Event()
        self._settings = settings
        self._accounts = accounts = Accounts(client, settings.reach, changed.set)
        self._ranking = Ranking(accounts.nodes)
        self._binder = Binder(client, accounts, Bookings(client, settings.lease_namespace))
        self._reminders = Reminders(client, accounts, changed)
        self._verbs: dict[str, Callable[[bytes], Awaitable[object]]] = {
            "filter": self._filter,
            "prioritize": self._prioritize,
            "preempt": self._preempt,
            "bind": self._bind,
        }

    async def run(self) -> None:
        endpoint = self._settings.endpoint
        application = web.Application(client_max_size=protocol.MOST_BYTES)
        application.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=5)
        await runner.setup()
        try:
            await self._listen(runner)
            async with asyncio.TaskGroup() as tasks:
                await self._accounts.start(tasks)
                log.info("serving", url=endpoint.url, nodes=int(self._accounts.nodes.present.sum()))
                if names := unmanaged(self._accounts.nodes.capacity, self._settings.managed):
                    log.warning("pods that use only these names will bypass the extender", names=",".join(names))
                await self._reminders.run()
        except* DroverError as failures:
            raise failures.exceptions[0] from None
        finally:
            await runner.cleanup()

    async def _listen(self, runner: web.AppRunner) -> None:
        endpoint = self._settings.endpoint
        context = tls.server_context(endpoint.tls_folder) if endpoint.tls_folder else None
        if context is None and not ipaddress.ip_address(endpoint.address).is_loopback:
            log.warning("anyone who can reach this port can bind pods", remedy="see docs/extender.md")
        try:
            await web.TCPSite(runner, endpoint.address, endpoint.port, ssl_context=context).start()
        except OSError as error:
            message = f"Cannot listen on {endpoint.address} port {endpoint.port}: {os.strerror(error.errno or 0)}."
            raise Misconfigured(message, "Pass another --port or --address.") from None

    async def _handle(self, request: web.Request) -> web.Response:
        if request.path == "/livez":
            return await livez(request)
        if self._settings.endpoint.tls_folder and request.path != "/readyz" and not request.get_extra_info("peercert"):
            return _refusal(401, "Show the extender's certificate, as `drover extender --print-config` sets up.")
        path = self._settings.endpoint.path
        verb = self._verbs.get(name := request.path.removeprefix(f"{path}/"))
        if verb is None and request.path != "/readyz":
            return _refusal(404, f"There is no such path. POST to {path}/VERB, with one of {', '.join(self._verbs)}.")
        if not self._accounts.complete:
            return _refusal(503, "The extender has not listed the cluster yet. See its log.")
        if verb is None:
            return web.Response(text="ok\n")
        if request.method != "POST":
            return _refusal(405, "Send this as a POST.")
        try:
            with _SECONDS.labels(name).time():
                return _answer(200, await verb(await request.read()))
        except web.HTTPRequestEntityTooLarge:
            return _refusal(413, f"The request is over {protocol.MOST_BYTES >> 20} MiB. Set nodeCacheCapable: true.")
        except InvalidInput as error:
            log.warning("bad request", path=request.path, error=error.message)
            return _refusal(400, error.message)

    async def _filter(self, body: bytes) -> object:
        offer = protocol.read_offer(body)
        try:
            shape = _shape(offer.pod)
        except InvalidInput as error:
            return offer.filtered({}, dict.fromkeys(offer.names, f"{error.message} {error.hint}".rstrip(". ")))
        refused, hopeless = advice.refusals(self._accounts.nodes, shape, offer.names) if shape.demands else ({}, {})
        if shape.demands and self._accounts.drains.by_node:
            closed = advice.closures(self._accounts.drains, read_pod(offer.pod, ()), time.time())
            hopeless |= {name: closed[name] for name in offer.names if name in closed}
            refused = {name: why for name, why in refused.items() if name not in closed}
        out = refused | hopeless
        self._reminders.note(offer.pod.metadata.uid, out if out.keys() >= set(offer.names) else ())
        log.debug("filtered", pod="/".join(offer.pod.metadata.key), offered=len(offer.names), refused=len(out))
        return offer.filtered(refused, hopeless)

    async def _prioritize(self, body: bytes) -> object:
        offer = protocol.read_offer(body)
        shape = _shape(offer.pod)
        scores = advice.scores(self._accounts.nodes, self._ranking, shape, offer.names) if shape.demands else {}
        return [{"Host": name, "Score": scores.get(name, 0)} for name in offer.names]

    async def _preempt(self, body: bytes) -> object:
        """kube-scheduler picks victims by its sums. Where their going would free no card, it must not evict them."""
        pod, victims = protocol.read_preemption(body)
        shape, nodes = _shape(pod), self._accounts.nodes
        helping = (node for node, each in victims.items() if advice.would_help(nodes, shape, node, each.uids))
        return {"NodeNameToMetaVictims": {node: victims[node].written() for node in helping}}

    async def _bind(self, body: bytes) -> object:
        request = protocol.read_bind(body)
        pod = f"{request.namespace}/{request.name}"
        try:
            await self._binder.bind(request)
        except DroverError as error:
            _BIND_FAILURES.inc()
            log.info("not bound", pod=pod, node=request.node, error=error.message)
            return {"Error": f"{error.message} {error.hint}".strip()}
        log.debug("bound", pod=pod, node=request.node)
        return {"Error": ""}


def _shape(pod: PodObject) -> Shape:
    """Raises InvalidInput for a demand that no card could meet."""
    read_demands(pod.spec.init_containers, pod.spec.containers, pod.metadata.annotations)
    return advice.cards_only(read_pod(pod, ()).shape)


def _answer(status: int, body: object) -> web.Response:
    return web.Response(status=status, body=msgspec.json.encode(body), content_type="application/json")


def _refusal(status: int, message: str) -> web.Response:
    return _answer(status, {"Error": message})
