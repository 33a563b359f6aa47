"""Leader election through a Lease, compatible with client-go's."""

import asyncio
import contextlib
import math
import os
import socket
import time
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from drover.errors import Conflict, DroverError, NotFound
from drover.kube.client import Client, decode
from drover.kube.fence import Moment
from drover.kube.vitals import LIVENESS
from drover.logs import Logger
from drover.objects.meta import Json
from drover.objects.resources import LEASES

_STOP_SECONDS = 60
_IN_TOUCH_SECONDS = 60  # A restart of the API server must not take the webhook's replicas out of their Service.
_LANDING_POLL_SECONDS = 0.01

log = Logger(__name__)


@dataclass(frozen=True)
class Terms:
    lease_seconds: int = 12
    write_seconds: float = 9.0  # The rest of the lease is for writes in flight, and clocks that drift.
    renew_seconds: float = 2.0
    poll_seconds: float = 0.5


def own_identity() -> str:
    """A pod runs one copy of a container at a time, so a restarted one may take its own lease straight back."""
    return os.environ.get("DROVER_POD_UID") or f"{socket.gethostname()}_{uuid.uuid4()}"


class Election:
    def __init__(self, client: Client, name: str, namespace: str, identity: str, terms: Terms) -> None:
        self._fence = client.fence
        self._client = Client(client.config)  # The lease is written outside the fence that it opens.
        self._name, self._namespace, self._identity, self._terms = name, namespace, identity, terms
        self._lease: Json = {}
        self._last_seen: Json = {}  # The lease's spec. It outlives the lease: its holder may not know of a deletion.
        self._seen_at = 0.0
        self._writes_landed = True
        self._stood_at = -math.inf

    @property
    def stands(self) -> bool:
        """Whether it has lately held the lease, or seen another hold it: a standby is as ready as a leader."""
        return time.monotonic() - self._stood_at < _IN_TOUCH_SECONDS

    async def lead(self, work: Callable[[], Awaitable[object]]) -> None:
        """Run `work` whenever this process leads, until `work` returns or this is cancelled.

        When the lease is lost `work` is cancelled, and it is called anew if the lease is won again. So it must
        build its state from the cluster each time. The client starts no write outside the lease.
        """
        self._fence.close()
        async with self._client:
            try:
                while not await self._one_term(work):
                    log.warning("lost the lead", lease=self._name)
            finally:
                self._fence.close()
                if self._writes_landed:  # One that lands after the next leader has listed could overbook a card.
                    await self._release()

    async def _one_term(self, work: Callable[[], Awaitable[object]]) -> bool:
        while not await self._claim(self._is_open):  # noqa: ASYNC110 - expiry is the absence of an event
            await asyncio.sleep(self._terms.poll_seconds)
        log.info("leading", lease=self._name, identity=self._identity)
        working, renewing = asyncio.ensure_future(work()), asyncio.create_task(self._renew())
        try:
            done, _ = await asyncio.wait((working, renewing), return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
            return working in done
        finally:
            renewing.cancel()
            self._fence.close()
            with LIVENESS.step("giving up the lead", within=_STOP_SECONDS):
                try:
                    await self._let_writes_land()
                finally:
                    working.cancel()
                    await asyncio.wait((working, renewing))

    async def _renew(self) -> None:
        """Return once the lease can no longer be counted on."""
        pause = self._terms.renew_seconds
        while (left := self._fence.seconds_left) > 0:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(left):
                    await asyncio.sleep(pause)
                    renewed = await self._claim(self._is_still_ours)
                    pause = self._terms.renew_seconds if renewed else self._terms.poll_seconds

    async def _claim(self, may: Callable[[], bool]) -> bool:
        """Take or renew the lease, if `may` says so of what it now holds."""
        started = Moment.now()
        try:
            async with asyncio.timeout(self._terms.write_seconds / 2):  # A dead connection leaves time for another.
                await self._read()
                if not may():
                    self._fence.close()
                    self._stood_at = time.monotonic()
                    return False
                await self._write(self._identity)
        except Conflict:
            return False
        except (DroverError, TimeoutError) as error:
            why = error.message if isinstance(error, DroverError) else "The API server did not answer in time."
            log.warning("cannot claim the lease", lease=self._name, error=why)
            return False
        self._fence.open(started, self._terms.write_seconds)
        self._stood_at = time.monotonic()
        return True

    def _is_open(self) -> bool:
        # Expiry is judged by our own clock, from when we last saw the lease change: the holder's may differ.
        expired = time.monotonic() - self._seen_at > self._last_seen.get("leaseDurationSeconds", 0)
        return expired or self._last_seen.get("holderIdentity", "") in ("", self._identity)

    def _is_still_ours(self) -> bool:
        """One that is free will not do: another may have led meanwhile, and then this term's state is stale."""
        if not self._lease:
            return self._fence.seconds_left > 0
        return self._last_seen.get("holderIdentity") == self._identity

    async def _read(self) -> None:
        try:
            self._lease = await self._client.get(LEASES, self._name, namespace=self._namespace, into=dict)
        except NotFound:
            self._lease = {}
        else:
            if (spec := self._lease.get("spec", {})) != self._last_seen:
                self._last_seen, self._seen_at = spec, time.monotonic()

    async def _write(self, holder: str) -> None:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {
            **self._lease.get("spec", {}),
            "renewTime": now,
            "leaseDurationSeconds": self._terms.lease_seconds,
        }
        if holder and holder != spec.get("holderIdentity"):
            spec |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        body = {"metadata": {"name": self._name}, **self._lease, "spec": {**spec, "holderIdentity": holder}}
        if self._lease:
            answer = await self._client.replace(LEASES, self._name, body, namespace=self._namespace)
        else:
            answer = await self._client.create(LEASES, body, namespace=self._namespace)
        self._lease = decode(answer, dict)

    async def _let_writes_land(self) -> None:
        self._writes_landed = False
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._terms.lease_seconds - self._terms.write_seconds):
                while self._fence.writes_in_flight:  # noqa: ASYNC110 - an event would cost every write
                    await asyncio.sleep(_LANDING_POLL_SECONDS)
                self._writes_landed = True

    async def _release(self) -> None:
        """Spare the next leader the wait for expiry."""
        with contextlib.suppress(DroverError, TimeoutError):
            async with asyncio.timeout(self._terms.renew_seconds):
                await self._read()
                if self._lease.get("spec", {}).get("holderIdentity") == self._identity:
                    await self._write("")
