"""Answers `Allocate`: finds the container, settles its pod's cards, records them, and hands them over."""

import asyncio
import dataclasses
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from drover.agent.choose import Claims, choose, meets
from drover.agent.equipment import Equipment
from drover.agent.identify import Candidate, candidates
from drover.agent.inventory import Inventory
from drover.agent.kubelet.api import KubeletApi
from drover.agent.kubelet.checkpoint import read_checkpoint
from drover.agent.ledger import Ledger
from drover.agent.nodepods import NodePods
from drover.agent.pods import Pod
from drover.agent.stamp import stamp
from drover.agent.vendor import Access
from drover.errors import DroverError, NotFound, TimedOut, Unreachable
from drover.kube.events import Recorder
from drover.logs import Logger
from drover.model.cards import Assignment, Grant, card_ids, cards_needed
from drover.objects.assignment import CARDS_ANNOTATION
from drover.objects.resources import PODS

PATIENCE_SECONDS = 3.0  # For the API server to show what the kubelet already knows: a pod refused, or ended.
DEADLINE_SECONDS = 10.0  # The kubelet sets none, and attends to no other pod while it waits.
_PAUSE_SECONDS = 0.05

log = Logger(__name__)


class Unsettled(DroverError):
    """Reading again in a moment may give another answer."""


@dataclass(frozen=True)
class Admission:
    inventory: Inventory
    equipment: Equipment
    ledger: Ledger
    pods: NodePods
    kubelet: KubeletApi
    plugin_folder: Path
    events: Recorder

    async def allocate(self, resource: str, count: int) -> Access:
        """A refusal fails the pod for good, so whatever may pass is tried again first."""
        impatient_at = time.monotonic() + PATIENCE_SECONDS
        obstacle = "The API server or the kubelet did not answer."
        try:
            async with asyncio.timeout(DEADLINE_SECONDS):
                while True:
                    try:
                        return await self._attempt(resource, count)
                    except (Unsettled, Unreachable) as error:
                        if isinstance(error, Unsettled) and time.monotonic() > impatient_at:
                            raise
                        obstacle = error.message
                        log.debug("allocation must wait", why=obstacle)
                    await asyncio.sleep(_PAUSE_SECONDS)
        except TimeoutError:
            raise TimedOut(f"Drover's agent gave up after {DEADLINE_SECONDS:g} s. {obstacle}") from None

    async def _attempt(self, resource: str, count: int) -> Access:
        known, pods = await asyncio.gather(self.kubelet.known_pods(), self.pods.fresh())
        pod, container = self._identify(resource, count, pods.values(), known)
        assignment = self._settle(pod, pods)
        if pod.annotated != assignment:
            await self._annotate(pod, assignment)

        by_id = {card.id: card for card in self.inventory.cards}
        cards = [by_id[grant.id] for grant in assignment[container] if by_id[grant.id].resource == resource]
        access = self.equipment.access(pod, container, [Grant(card.index, card.id) for card in cards])
        log.info("cards handed over", pod=pod.full_name, container=container, cards=[card.index for card in cards])
        return dataclasses.replace(access, env={**access.env, **stamp(pod.uid, container, cards)})

    def _identify(self, resource: str, count: int, pods: Iterable[Pod], known: frozenset[str]) -> Candidate:
        served = {(a.pod_uid, a.container) for a in read_checkpoint(self.plugin_folder) if a.resource == resource}
        found = candidates(resource, count, pods=pods, known_to_kubelet=known, served=served)
        if not found:
            raise NotFound(
                f"No pod of this node in the API server waits for {count} of {resource}.",
                "The pod was deleted meanwhile, or is a static pod, which cannot have cards.",
            )
        if len(found) > 1:
            raise Unsettled(
                f"Cannot tell which of {len(found)} pods the kubelet is admitting.", "Create the pod again."
            )
        return found[0]

    def _settle(self, pod: Pod, pods: Mapping[str, Pod]) -> Assignment:
        """All of a pod's containers are decided at the first call. Nothing is awaited, so no two calls interleave."""
        cards, demands = self.inventory.cards, pod.demands
        recorded = self.ledger.pods.get(pod.uid)
        if recorded is not None and meets(recorded, demands, {card.id: card for card in cards}):
            return recorded
        claims = claims_of_others(pod.uid, pods, self.ledger.pods)
        assignment = choose(demands, pod.annotated, cards, claims)
        if assignment is None:
            raise Unsettled(
                f"The pod needs {sum(cards_needed(demands).values())} of this node's {len(cards)} cards, but other"
                f" pods hold {len(claims.held)} and {sum(not card.healthy for card in cards)} are out of service."
            )
        self.ledger.record({pod.uid: assignment})
        return assignment

    async def _annotate(self, pod: Pod, assignment: Assignment) -> None:
        await self.pods.annotate(pod, assignment)
        if CARDS_ANNOTATION in pod.metadata.annotations:
            indices = sorted({grant.index for grants in assignment.values() for grant in grants})
            message = f"The cards in {CARDS_ANNOTATION} could not all be given, so the pod has cards {indices}."
            self.events.record(PODS, pod.metadata, "CardsChanged", message)


def claims_of_others(uid: str, pods: Mapping[str, Pod], ledger: Mapping[str, Assignment]) -> Claims:
    live = {other for other, pod in pods.items() if pod.live} - {uid}
    return Claims(
        held=_union(ledger[other] for other in live & ledger.keys()),
        promised=_union(pods[other].annotated or {} for other in live - ledger.keys() if pods[other].demands),
        draining=_union(ledger[other] for other in ledger.keys() - live - {uid}),
    )


def _union(assignments: Iterable[Assignment]) -> frozenset[str]:
    return frozenset(card for assignment in assignments for card in card_ids(assignment))
