from datetime import UTC, datetime
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest

from drover.agent import verdicts
from drover.agent.monitor import Usage
from drover.agent.processes import Owner
from drover.agent.warden import Warden
from drover.model.cards import WHOLE, Load
from drover.model.faults import Fault, Level, Scope
from drover.objects.jobpods import JOB_UID_LABEL
from drover.objects.meta import OwnerReference
from tests.agent.builders import card, pod, share, shares

CARDS = {"GPU-0": card(0)}
BEFORE, AFTER = datetime(2025, 1, 1, tzinfo=UTC), datetime(2027, 1, 1, tzinfo=UTC)  # Than pods start.


@pytest.mark.parametrize(
    ("owner", "level", "scope", "since", "evicted"),
    [
        ("ReplicaSet", Level.FATAL, Scope.CARD, BEFORE, [True]),
        ("ReplicaSet", Level.FATAL, Scope.NODE, AFTER, [True]),
        ("ReplicaSet", Level.RESTART, Scope.CARD, AFTER, [True]),
        ("ReplicaSet", Level.RESTART, Scope.CARD, BEFORE, []),  # Or each replacement would be evicted too.
        ("ReplicaSet", Level.DRAIN, Scope.CARD, AFTER, []),
        ("ReplicaSet", Level.FATAL, Scope.NETWORK, AFTER, []),
        (None, Level.FATAL, Scope.CARD, AFTER, [False]),
        ("PyTorchJob", Level.FATAL, Scope.CARD, AFTER, []),
    ],
)
def test_who_leaves_a_faulty_card(owner, level, scope, since, evicted):
    holder = pod("a", started=True)
    holder.metadata.owner_references = [OwnerReference(kind=owner, controller=True)] if owner else []
    holder.metadata.labels = {JOB_UID_LABEL: "1"} if owner == "PyTorchJob" else {}
    faults = [Fault(card="GPU-0", code="X", level=level, scope=scope, message="", since=since)]
    holders = [(holder, {"GPU-0": WHOLE}), (pod("b", started=True), {"GPU-1": WHOLE})]
    assert [each.evict for each in verdicts.on_faulty_cards(holders, CARDS, faults)] == evicted


@pytest.mark.parametrize(
    ("load", "own", "neighbour", "over"),
    [
        (Load(2000, 20, 1), [Usage(2500, 40)], Usage(0, 60), False),
        (Load(2000, 20, 1), [Usage(1300), Usage(1300)], Usage(), True),
        (Load(2000, 20, 1), [Usage(0, 100)], Usage(), False),  # Nobody else wants it.
        (Load(2000, 20, 1), [Usage(0, 60)], Usage(0, 40), True),
        (Load(2000, 0, 1), [Usage(0, 60)], Usage(0, 40), False),
        (Load(2000, 20, 1), [Usage()], Usage(9000, 100), False),
        (WHOLE, [Usage(16000, 100)], Usage(), False),
    ],
)
def test_who_is_over_its_share(load, own, neighbour, over):
    usage = {"GPU-0": {Owner("b"): neighbour} | {Owner("a", f"c{n}"): used for n, used in enumerate(own)}}
    assert bool(list(verdicts.over_their_shares([(pod("a"), {"GPU-0": load})], CARDS, usage))) == over


@pytest.mark.parametrize(("patience", "evicted_at"), [(30, [90]), (0, [])])
async def test_only_a_pod_that_stays_over_is_evicted(patience, evicted_at):
    inventory = SimpleNamespace(cards=(card(0),), faults=(), yielded=frozenset())
    ledger = SimpleNamespace(pods={"a": shares(main=(0, 1000))}, uses={"a": {"GPU-0": Load(1000, 0, 1)}})
    tenure, monitor = SimpleNamespace(pods={"a": pod("a", started=True, main=share(1000))}), SimpleNamespace()
    pods, events, found = AsyncMock(), Mock(), []
    warden = Warden(inventory, ledger, tenure, monitor, pods, events, Mock(), patience)
    for now, mib in ((0, 5000), (29, 5000), (31, 900), (60, 5000), (89, 5000), (90, 5000), (92, 5000)):
        monitor.usage = {"GPU-0": {Owner("a"): Usage(mib)}}
        await warden.act(now)
        found += [now] * (pods.evict.await_count - len(found))
    assert found == evicted_at
    assert events.record.call_count == 2 + len(evicted_at)
