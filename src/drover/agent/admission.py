"""Answers `Allocate`: finds the container, settles its pod's cards, records them, and hands them over."""

import asyncio
import dataclasses
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from drover.agent.adoption import adopt
from drover.agent.choose import Claims, choose, claims_of_others, is_complete
from drover.agent.equipment import Equipment
from drover.agent.identify import Candidate, candidates
from drover.agent.inventory import Inventory
from drover.agent.kubelet.api import KubeletApi
from drover.agent.kubelet.checkpoint import Allocation, read_checkpoint
from drover.agent.ledger import Ledger
from drover.agent.nodepods import NodePods
from drover.agent.pods import Pod
from drover.agent.stamp import is_stamped, stamp
from drover.agent.vendor import Access
from drover.errors import DroverError, NotFound, TimedOut, Unreachable
from drover.kube.events import Recorder
from drover.logs import Logger
from drover.model.cards import Assignment, Card, Demand, cards_needed
from drover.objects.assignment import CARDS_ANNOTATION
from drover.objects.resources import PODS
from drover.objects.spellings import spelling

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
        allocations = read_checkpoint(self.plugin_folder)
        pod, container = self._identify(resource, count, pods.values(), known, allocations)
        adopt([each for each in allocations if not is_stamped(each)], pods, self.inventory, self.ledger)
        assignment = self._settle(pod, pods)
        await self._annotate(pod, assignment)

        # A share may be spelt in several resources, each with a call of its own. The kubelet merges equal answers.
        pool = found.pool if (found := spelling(resource)) else resource
        in_pool = {card.id for card in self.inventory.cards if card.resource == pool}
        grants = [grant for grant in assignment.get(container, ()) if grant.id in in_pool]
        if not grants:
            raise DroverError(f"The node no longer has the cards of container {container}.", "Create the pod again.")
        access = self.equipment.access(pod, container, grants)
        cards = [grant.index for grant in grants]
        log.info("cards handed over", pod=pod.full_name, container=container, resource=resource, cards=cards)
        return dataclasses.replace(access, env={**access.env, **stamp(pod.uid, container, grants)})

    def _identify(
        self, resource: str, count: int, pods: Iterable[Pod], known: frozenset[str], allocations: Iterable[Allocation]
    ) -> Candidate:
        served = {(each.pod_uid, each.container) for each in allocations if each.resource == resource}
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
        inventory, requests = self.inventory, pod.requests
        theirs = {name for name, asked in requests.items() if not inventory.yielded.isdisjoint(asked)}
        demands = [demand for demand in pod.checked_demands() if demand.container not in theirs]
        recorded = self.ledger.pods.get(pod.uid, {})
        if is_complete(recorded, demands, inventory.cards):
            return recorded
        adopted = {name: grants for name, grants in recorded.items() if name in theirs}
        wanted = pod.annotated and {name: grants for name, grants in pod.annotated.items() if name not in theirs}
        claims = claims_of_others(pod.uid, pods, self.ledger.uses, adopted)
        chosen = choose(demands, wanted, inventory.cards, claims, inventory.topologies)
        if chosen is None:
            raise Unsettled(_shortage(demands, inventory.cards, claims))
        self.ledger.record({pod.uid: {**adopted, **chosen}}, {pod.uid: pod.demands})
        return self.ledger.pods[pod.uid]

    async def _annotate(self, pod: Pod, assignment: Assignment) -> None:
        changed = CARDS_ANNOTATION in pod.metadata.annotations and pod.annotated != assignment
        if missing := self.equipment.missing_annotations(pod, assignment):
            await self.pods.annotate(pod, missing)
        if changed:
            indices = sorted({grant.index for grants in assignment.values() for grant in grants})
            message = f"The cards in {CARDS_ANNOTATION} could not all be given, so the pod has cards {indices}."
            self.events.record(PODS, pod.metadata, "CardsChanged", message)


def _shortage(demands: Sequence[Demand], cards: Sequence[Card], claims: Claims) -> str:
    faulty = sum(not card.healthy for card in cards)
    for demand in demands:
        suitable = [card for card in cards if demand.admits(card)]
        if not suitable and not faulty:
            return f"This node has no card of the kind that container {demand.container} asks for."
        if demand.shared and suitable:
            load = demand.load_on(suitable[0])
            left = "; ".join(claims.left_on(card) for card in suitable)
            return (
                f"The pod's shares do not fit. Container {demand.container} needs {load.memory_mib} MiB and"
                f" {load.compute}% of compute on {demand.count} of these: {left}."
            )
    return (
        f"The pod needs {sum(cards_needed(demands).values())} of this node's {len(cards)} cards, but other"
        f" pods hold {len(claims.held)} and {faulty} are out of service."
    )
