"""Gets kube-scheduler to try a refused pod again once cards are free for it.

It retries on changes to pods and nodes. But cards come free when an agent says so, which is often a moment later and
which it does not see. Left alone, the pod would wait five minutes.
"""

import asyncio
import contextlib
import time
from collections.abc import Collection
from datetime import UTC, datetime
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from drover.engine.room import fits
from drover.errors import DroverError
from drover.kube.client import Client
from drover.logs import Logger
from drover.model.pods import Pod
from drover.objects.resources import PODS
from drover.scheduler.extender.accounts import Accounts
from drover.scheduler.extender.advice import cards_only, closures

ANNOTATION = "drover.dev/cards-freed"
_PAUSE_SECONDS = 2  # Long enough for kube-scheduler to retry by itself, as it mostly does.
_MOST_AT_ONCE = 20

log = Logger(__name__)


class Reminders:
    def __init__(self, client: Client, accounts: Accounts, due: asyncio.Event) -> None:
        self._client = client
        self._accounts = accounts
        self._due = due
        self._refused: dict[str, NDArray[np.intp]] = {}  # By UID, the rows of those nodes.

    def note(self, uid: str, refused_on: Collection[str]) -> None:
        """With no nodes, the pod needs no reminder."""
        self._refused.pop(uid, None)
        if refused_on:
            hosts = filter(None, map(self._accounts.nodes.hosts.get, refused_on))
            self._refused[uid] = np.fromiter((host.row for host in hosts), np.intp)

    async def run(self) -> NoReturn:
        while True:
            await self._due.wait()
            self._due.clear()
            await asyncio.sleep(_PAUSE_SECONDS)
            helped = self._helped()
            for pod in helped[:_MOST_AT_ONCE]:
                self._refused.pop(pod.uid, None)
                await self._touch(pod)
            if len(helped) > _MOST_AT_ONCE:
                self._due.set()

    def _helped(self) -> list[Pod]:
        pods, nodes = self._accounts.pods, self._accounts.nodes
        self._refused = {uid: rows for uid, rows in self._refused.items() if uid in pods and not pods[uid].node}
        room = {
            shape: fits(nodes, cards_only(shape), slice(None)) for shape in {pods[uid].shape for uid in self._refused}
        }
        return [
            pods[uid] for uid, rows in self._refused.items() if room[pods[uid].shape][self._open(pods[uid], rows)].any()
        ]

    def _open(self, pod: Pod, rows: NDArray[np.intp]) -> NDArray[np.intp]:
        hosts = self._accounts.nodes.hosts
        closed = [hosts[node].row for node in closures(self._accounts.drains, pod, time.time())]
        return np.setdiff1d(rows, closed) if closed else rows

    async def _touch(self, pod: Pod) -> None:
        change = {"metadata": {"uid": pod.uid, "annotations": {ANNOTATION: datetime.now(UTC).isoformat()}}}
        with contextlib.suppress(DroverError):
            await self._client.patch(PODS, pod.name, change, namespace=pod.namespace, subresource="status")
            log.debug("reminded", pod=f"{pod.namespace}/{pod.name}")
