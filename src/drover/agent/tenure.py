"""How long a pod holds its cards: until nothing of it runs, which can be after it has left the API server."""

import contextlib
import time
from collections.abc import Mapping, Set
from typing import NoReturn

from drover.agent.changes import Changes
from drover.agent.equipment import Equipment
from drover.agent.kubelet.api import KubeletApi
from drover.agent.ledger import Ledger
from drover.agent.nodepods import NodePods
from drover.agent.pods import Pod
from drover.errors import Conflict, DroverError, NotFound
from drover.logs import Logger
from drover.model.cards import Assignment

RUNNING_LAG_SECONDS = 4.0  # The kubelet caches its list of running pods, so a new one can be missing this long.
UNVERIFIED_SECONDS = 60.0  # What a pod that is gone is given to exit, where the kubelet does not serve that list.
_POLL_SECONDS = 0.5
_RETRY_SECONDS = 2.0

log = Logger(__name__)


def has_ended(uid: str, running: Set[str] | None, *, since_start: float, since_leaving: float) -> bool:
    """For a pod that is gone or terminal without the kubelet having reported that its containers exited."""
    if running is None:
        return since_leaving > UNVERIFIED_SECONDS
    return uid not in running and since_start > RUNNING_LAG_SECONDS


class Tenure:
    """Releases the cards of pods that have ended, and keeps the others' annotations true to the ledger."""

    def __init__(
        self, ledger: Ledger, pods: NodePods, kubelet: KubeletApi, equipment: Equipment, changes: Changes
    ) -> None:
        self._equipment = equipment
        self._ledger = ledger
        self._pods = pods
        self._kubelet = kubelet
        self._changes = changes
        self._watched: dict[str, Pod] = {}
        self._exited: set[str] = set()
        self._left_at: dict[str, float] = {}
        self._started_at: dict[str, float] = {}
        self._born = time.monotonic()  # An earlier agent may have let a container start just before.

    def on_pod_change(self, old: Pod | None, new: Pod | None) -> None:
        if new is not None:
            self._watched[new.uid] = new
            if new.exited:
                self._exited.add(new.uid)  # Noted now: the pod may be deleted before `run` looks.
        elif old is not None:
            del self._watched[old.uid]
        self._changes.announce()

    @property
    def pods(self) -> Mapping[str, Pod]:
        """The node's, by UID, as last watched."""
        return self._watched

    def holders(self) -> list[tuple[Pod, Assignment]]:
        """The live pods that have cards."""
        held = ((self._watched.get(uid), assignment) for uid, assignment in self._ledger.pods.items())
        return [(pod, assignment) for pod, assignment in held if pod and pod.live]

    def holds(self, uid: str) -> bool:
        """The pod has cards and is not on its way out."""
        return uid in self._ledger.pods and uid not in self._left_at

    def note_start(self, uid: str) -> None:
        self._started_at[uid] = time.monotonic()

    async def run(self) -> NoReturn:
        self._equipment.sweep(self._ledger.pods.keys())
        while True:
            change = self._changes.next()
            try:
                await self._release_ended()
                await self._correct_annotations()
            except DroverError as error:
                log.warning("cannot bring the ledger up to date", error=error.message)
                await change.wait(_RETRY_SECONDS)
            else:
                await change.wait(_POLL_SECONDS if self._left_at else None)

    async def _release_ended(self) -> None:
        self._release(self._exited)
        await self._notice_leavers()
        if not self._left_at:
            return
        now = time.monotonic()
        running = await self._kubelet.running_pods()
        self._release(
            {
                uid
                for uid, left_at in self._left_at.items()
                if has_ended(
                    uid, running, since_start=now - self._started_at.get(uid, self._born), since_leaving=now - left_at
                )
            }
        )

    async def _notice_leavers(self) -> None:
        live = {uid for uid, pod in self._watched.items() if pod.live}
        doubtful = self._ledger.pods.keys() - live - self._left_at.keys()
        if not doubtful:
            return
        pods = await self._pods.fresh()  # The watch may merely not have shown a new pod yet.
        if leaving := doubtful - {uid for uid, pod in pods.items() if pod.live}:
            self._left_at.update(dict.fromkeys(leaving, time.monotonic()))
            self._changes.announce()

    def _release(self, uids: Set[str]) -> None:
        if held := uids & self._ledger.pods.keys():
            self._ledger.release(held)
            self._equipment.sweep(self._ledger.pods.keys())
            log.debug("cards released", pods=sorted(held))
        for uid in list(uids):
            self._left_at.pop(uid, None)
            self._started_at.pop(uid, None)
            self._exited.discard(uid)

    async def _correct_annotations(self) -> None:
        """The scheduler counts cards by annotation, and a pod's owner may have edited it."""
        for pod, assignment in self.holders():
            # Until the kubelet has admitted the pod, `Admission` is the one to write it.
            if pod.status.start_time and (missing := self._equipment.missing_annotations(pod, assignment)):
                with contextlib.suppress(NotFound, Conflict):
                    await self._pods.annotate(pod, missing)
                    log.info("annotation corrected", pod=pod.full_name)
