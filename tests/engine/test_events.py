"""Which changes give a waiting gang another turn, and how reservations meet the watch."""

import pytest
from msgspec.structs import replace

from drover.engine.cycle import schedule
from drover.engine.line import REFRESH_SECONDS
from drover.model.pods import Phase
from drover.model.reasons import Code, Reason
from drover.model.volumes import Claim, Volume
from tests.engine.builders import cards, cluster_of, gang, key, node, pod, put, running, shape, where, why


def gives_no_turn(plan):
    return not (plan.placements or plan.reasons)


@pytest.fixture
def full():
    cluster = cluster_of(node("a"), running("a", 8), running("a", name="cpu-only", cpu=1), pod("p", shape(8)))
    assert list(why(schedule(cluster))) == ["p"]
    return cluster


@pytest.mark.parametrize(
    "change",
    [
        lambda cluster: None,
        lambda cluster: cluster.put_node(node("a")),
        lambda cluster: cluster.remove_pod("cpu-only"),
        lambda cluster: cluster.put_pod(running("a", name="another")),
        lambda cluster: cluster.put_pod(replace(running("a", 8), terminating=True)),
        lambda cluster: cluster.put_pod(pod("p", shape(8))),
        lambda cluster: cluster.put_cards("a", cards("a"), {"a/0": ["on-a"]}),
        lambda cluster: cluster.storage.put_claim("team", "data", Claim()),
    ],
)
def test_a_change_that_cannot_help_gives_no_turn(full, change):
    change(full)
    assert gives_no_turn(schedule(full))


@pytest.mark.parametrize(
    "change",
    [
        lambda cluster: cluster.remove_pod("on-a"),
        lambda cluster: cluster.put_pod(replace(running("a", 8), phase=Phase.FAILED)),
        lambda cluster: cluster.put_node(node("b")),
        lambda cluster: cluster.put_pod(pod("p", shape(0))),
    ],
)
def test_a_change_that_helps_starts_it(full, change):
    change(full)
    assert list(where(schedule(full))) == ["p"]


def test_reasons_are_refreshed_only_after_room_changes_hands(full):
    assert schedule(full, 100).wake_at is None
    full.remove_pod("cpu-only")
    assert schedule(full, 200).wake_at == 200 + REFRESH_SECONDS
    refreshed = schedule(full, 200 + REFRESH_SECONDS)
    assert list(why(refreshed)) == ["p"]
    assert schedule(full, refreshed.wake_at).wake_at is None


def test_a_claim_that_binds_starts_its_pod():
    cluster = cluster_of(node("a"), pod("p", claims=("data",)))
    schedule(cluster)
    cluster.storage.put_claim("team", "data", Claim(volume="disk"))
    assert not schedule(cluster).placements
    cluster.storage.put_volume("disk", Volume())
    assert where(schedule(cluster)) == {"p": "a"}


def test_an_event_from_before_the_binding_leaves_the_room_reserved():
    cluster = cluster_of(node("a"), pod("p", shape(8)))
    schedule(cluster)
    put(cluster, pod("p", shape(8), role="edited"), pod("q", shape(1)))
    assert not schedule(cluster).placements


def test_a_reserved_pod_that_someone_else_binds_elsewhere_is_charged_there():
    cluster = cluster_of(node("a"), node("b"), pod("p", shape(8)))
    assert where(schedule(cluster)) == {"p": "a"}
    put(cluster, pod("p", shape(8), node="b"), pod("q", shape(8)), pod("r", shape(8)))
    assert where(schedule(cluster)) == {"q": "a"}


def test_a_paused_gang_leaves_its_room_to_others_and_returns():
    cluster = cluster_of(node("a"), gang("x", shape(8)), pod("q", shape(8)))
    schedule(cluster)
    cluster.unreserve("x-0")
    with cluster.paused(key("x"), Reason(Code.BIND_FAILED, "Refused.")):
        plan = schedule(cluster)
        assert (where(plan), why(plan)) == ({"q": "a"}, {"x": "BindFailed: Refused."})
        cluster.remove_pod("q")
        assert gives_no_turn(schedule(cluster))
    assert where(schedule(cluster)) == {"x-0": "a"}


def test_a_restarted_gang_is_all_or_nothing_again():
    _, first, second = members = gang("x", shape(8), shape(8))
    cluster = cluster_of(node("a"), node("b"), members)
    schedule(cluster)
    cluster.remove_pod(first.uid)
    cluster.remove_pod(second.uid)
    put(cluster, replace(first, uid="again-0"))
    assert not schedule(cluster).placements
    put(cluster, replace(second, uid="again-1"))
    assert len(schedule(cluster).placements) == 2
