"""The cards that each job holds, and how busy they are. A pod that holds cards outside any job is listed too."""

import asyncio
from collections import defaultdict
from datetime import datetime

from drover.kube.client import Client, Selection
from drover.objects.jobpods import JOB_UID_LABEL, LIVE_PODS, JobPod
from drover.objects.meta import Wire
from drover.objects.resources import PODS
from drover.sdk.listing import Sieve, select
from drover.sdk.nodes import CardInfo, describe_card, holder_of, loads_of, read_inventories


class HeldCard(Wire, kw_only=True):
    node: str
    card: CardInfo  # Its one holder here is the pod of this job.


class UsageInfo(Wire, kw_only=True):
    name: str
    namespace: str
    kind: str  # A job's, or Pod.
    state: str
    created_at: datetime | None
    cards: int  # That it asks for.
    held: list[HeldCard]


async def list_usage(client: Client, sieve: Sieve) -> list[UsageInfo]:
    jobs = await select(client, sieve)
    inventories, pods = await asyncio.gather(
        read_inventories(client), client.list(PODS, Selection(sieve.namespace, fields=LIVE_PODS), into=JobPod)
    )
    cards = {card.id: (card, inventory) for inventory in inventories.values() for card in inventory.cards}

    def held_by(pod: JobPod) -> list[HeldCard]:
        known = ((*cards[card], [holder_of(pod, load)]) for card, load in loads_of(pod).items() if card in cards)
        held = (HeldCard(node=pod.spec.node_name, card=describe_card(*each)) for each in known)
        return sorted(held, key=lambda each: each.card.index)

    uids = {job.uid for job in jobs}
    by_job: dict[str, list[HeldCard]] = defaultdict(list)
    lone = []
    for pod in sorted(pods, key=lambda pod: (pod.replica, pod.metadata.key)):
        meta, held = pod.metadata, held_by(pod)
        if (uid := meta.labels.get(JOB_UID_LABEL, "")) in uids:
            by_job[uid] += held
        elif held:
            about = {"name": meta.name, "namespace": meta.namespace, "kind": "Pod", "state": pod.status.phase}
            lone.append(UsageInfo(**about, created_at=meta.creation_timestamp, cards=len(held), held=held))
    return [
        UsageInfo(
            name=job.name,
            namespace=job.namespace,
            kind=job.kind,
            state=job.state,
            created_at=job.created_at,
            cards=job.cards,
            held=by_job[job.uid],
        )
        for job in jobs
        if by_job[job.uid] or not job.state.ended
    ] + lone
