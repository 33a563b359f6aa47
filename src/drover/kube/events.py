"""Events, written in the background on a budget of their own, so that they never delay real work."""

import asyncio
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Literal, NamedTuple, NoReturn

from drover.errors import DroverError
from drover.kube.client import Client
from drover.logs import Logger
from drover.objects.meta import Json, Meta, timestamp
from drover.objects.resources import EVENTS, Resource

WRITES_PER_SECOND = 50
BACKLOG = 2000
_LONGEST_MESSAGE = 1024

log = Logger(__name__)


class _Event(NamedTuple):
    resource: Resource
    about: Meta
    reason: str
    message: str
    severity: str
    moment: float


class Recorder:
    def __init__(self, client: Client, component: str, budget: Callable[[], float] = lambda: WRITES_PER_SECOND) -> None:
        """`budget` says how many writes a second it may make just now."""
        self._client = client
        self._component = component
        self._budget = budget
        self._backlog: asyncio.Queue[_Event] = asyncio.Queue(BACKLOG)

    def record(
        self,
        resource: Resource,
        about: Meta,
        reason: str,
        message: str,
        severity: Literal["Normal", "Warning"] = "Normal",
    ) -> None:
        """Call when something changes, not each time that it is seen. With a full backlog the oldest is lost."""
        if self._backlog.full():
            self._backlog.get_nowait()
        self._backlog.put_nowait(_Event(resource, about, reason, message[:_LONGEST_MESSAGE], severity, time.time()))

    async def run(self) -> NoReturn:
        while True:
            event = await self._backlog.get()
            body = self._body(event)
            try:
                await self._client.create(EVENTS, body, namespace=body["metadata"]["namespace"])
            except DroverError as error:
                log.debug("event lost", reason=event.reason, error=error.message)
            await asyncio.sleep(1 / self._budget())

    def _body(self, event: _Event) -> Json:
        about, moment = event.about, timestamp(datetime.fromtimestamp(event.moment, UTC))
        return {
            "metadata": {
                "name": f"{about.name[:200].rstrip('.-')}.{uuid.uuid4().hex[:16]}",
                "namespace": about.namespace or "default",
            },
            "involvedObject": {
                "apiVersion": event.resource.api_version,
                "kind": event.resource.kind,
                "namespace": about.namespace,
                "name": about.name,
                "uid": about.uid,
            },
            "type": event.severity,
            "reason": event.reason,
            "message": event.message,
            "source": {"component": self._component},
            "firstTimestamp": moment,
            "lastTimestamp": moment,
            "count": 1,
        }
