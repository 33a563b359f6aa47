"""Keeps track of which nodes have stopped answering.

Leases are read only while some node is in question: watching them would bring an event a node every 10 s.
"""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NoReturn

from drover.errors import DroverError, Unreachable
from drover.kube.cache import Cache
from drover.kube.client import Client, Selection
from drover.logs import Logger
from drover.objects.nodehealth import LEASE_NAMESPACE, NodeHealth, NodeLease
from drover.objects.resources import LEASES, NODES
from drover.operator.silence import Silence, judge, reconnecting

_POLL_SECONDS = 2.0
_SECONDS_A_NODE = 0.002  # Each look lists every node's Lease.
_REPORTED_WITHIN = timedelta(seconds=4)  # A kubelet that has restarted renews its Lease before it speaks of its pods.

log = Logger(__name__)


@dataclass
class _Doubt:
    renewal: datetime | None = None  # The first that was seen. Any other is a sign of life, whatever the node's clock.
    ends: datetime | None = None


class NodeWatch:
    """Calls `touch` with each node whose entry in `silent` has changed."""

    def __init__(self, client: Client, lost_after: timedelta, touch: Callable[[str], None]) -> None:
        self._client, self._lost_after, self._touch = client, lost_after, touch
        self.cache = Cache(client, NODES, into=NodeHealth, on_change=self._on_node)
        self.silent: dict[str, Silence] = {}
        self._unreachable: dict[str, datetime] = {}
        self._doubts: dict[str, _Doubt] = {}
        self._cleared: dict[str, datetime] = {}  # When the last doubt of each node ended.
        self._outages: dict[str, datetime] = {}  # When each node was last found to be part of one.
        self._in_question = asyncio.Event()

    def doubt(self, nodes: Iterable[str], since: datetime) -> None:
        """These count as silent until they give a sign of life, unless they have given one `since` then."""
        for node in nodes:
            if node not in self.silent and self._cleared.get(node, since) <= since and self.cache.get(node):
                self._doubts[node] = _Doubt()
                self._set(node, Silence.DOUBTED)

    async def run(self) -> NoReturn:
        # An operator most often starts because the API server was away, and then so were all the kubelets.
        in_touch_since = datetime.now(UTC)
        while True:
            await self._in_question.wait()
            try:
                leases = await self._client.list(LEASES, Selection(LEASE_NAMESPACE), into=NodeLease)
            except DroverError as error:
                log.warning("cannot read the nodes' leases", error=error.message)
                in_touch_since = datetime.now(UTC)
                if not isinstance(error, Unreachable):  # No sign of life will ever be seen.
                    self._review_doubts({}, in_touch_since)
            else:
                heard = {each.metadata.name: each.spec.renew_time for each in leases if each.spec.renew_time}
                now = datetime.now(UTC)
                self._review_doubts(heard, now)
                if now - in_touch_since >= reconnecting(self._lost_after):
                    self._review_unreachable(heard, now, in_touch_since)
            if all(silence is Silence.LOST for silence in self.silent.values()):
                self._in_question.clear()
            await asyncio.sleep(max(_POLL_SECONDS, _SECONDS_A_NODE * len(self.cache.values())))

    def _review_doubts(self, heard: Mapping[str, datetime], now: datetime) -> None:
        for node, doubt in list(self._doubts.items()):
            doubt.renewal = doubt.renewal or heard.get(node)
            if doubt.ends is None and (node not in heard or heard[node] != doubt.renewal):
                doubt.ends = now + _REPORTED_WITHIN
            if doubt.ends is not None and now >= doubt.ends:
                del self._doubts[node]
                self._cleared[node] = now
                self._set(node, None)

    def _review_unreachable(self, heard: Mapping[str, datetime], now: datetime, in_touch_since: datetime) -> None:
        self._outages.update((node, now) for node, silence in self.silent.items() if silence is Silence.OUTAGE)
        undecided = {node: since for node, since in self._unreachable.items() if self.silent[node] is not Silence.LOST}
        verdicts = judge(
            undecided, heard, now, lost_after=self._lost_after, outages=self._outages, in_touch_since=in_touch_since
        )
        for node, silence in verdicts.items():
            self._set(node, silence)

    def _on_node(self, old: NodeHealth | None, new: NodeHealth | None) -> None:
        if new is None:
            assert old is not None
            for table in (self._unreachable, self._doubts, self._cleared, self._outages):
                table.pop(old.metadata.name, None)
            self._set(old.metadata.name, None)
        elif (since := new.unreachable_since) is not None:
            self._doubts.pop(new.metadata.name, None)
            if self._unreachable.get(new.metadata.name) != since:
                self._unreachable[new.metadata.name] = since
                self._set(new.metadata.name, Silence.UNREACHABLE)
        elif self._unreachable.pop(new.metadata.name, None):
            self._doubts[new.metadata.name] = _Doubt(ends=datetime.now(UTC) + _REPORTED_WITHIN)
            self._set(new.metadata.name, Silence.DOUBTED)

    def _set(self, node: str, silence: Silence | None) -> None:
        if self.silent.get(node) is silence:
            return
        if silence is None:
            del self.silent[node]
        else:
            self.silent[node] = silence
            self._in_question.set()
        if silence in (Silence.LOST, Silence.OUTAGE):
            log.warning("node does not answer", node=node, verdict=silence.name.lower())
        self._touch(node)
