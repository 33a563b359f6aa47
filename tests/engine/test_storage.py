"""Claims that wait for their first consumer, and claims that only one pod may have."""

import pytest
from msgspec import convert
from msgspec.structs import replace

from drover.engine.cycle import schedule
from drover.engine.orders import volume_orders
from drover.model.nodes import NODE_NAME, Requirement
from drover.model.pods import Phase
from drover.model.volumes import Claim, LateClass, Offer, Space, Volume
from drover.objects.volumes import VolumeObject
from tests.engine.builders import cluster_of, group, node, pod, put, shape, where, why

WANTS = Offer(size=10, access_modes=frozenset({"ReadWriteOnce"}))
CLAIM = Claim(storage_class="late", wants=WANTS, selector=(Requirement("broken", "DoesNotExist"),))
STATIC = LateClass(provisions=False)


def only(name):
    return ((Requirement(NODE_NAME, "In", (name,)),),)


def volume(on, **gives):
    return Volume(reach=only(on), storage_class="late", gives=replace(WANTS, **gives), available=True)


def cluster_with(late, *pods, **volumes):
    cluster = cluster_of(node("a"), node("b"), pods or pod("x", claims=("one",)))
    cluster.storage.put_class("late", late)
    for name in ("one", "two"):
        cluster.storage.put_claim("team", name, CLAIM)
    for name, each in volumes.items():
        cluster.storage.put_volume(name, each)
    return cluster


def orders(cluster):
    placed = [placement.pod for placement in schedule(cluster).placements]
    return [(order.claim, order.node, order.volume) for order in volume_orders(cluster, placed)]


def test_a_volume_is_ordered_within_the_allowed_topology():
    assert orders(cluster_with(LateClass(reach=only("b")))) == [("one", "b", "")]


def test_the_smallest_volume_in_reach_is_preferred_to_a_new_one():
    volumes = {"far": volume("b"), "large": volume("a", size=30), "snug": volume("a", size=20)}
    assert orders(cluster_with(LateClass(), **volumes)) == [("one", "a", "snug")]


@pytest.mark.parametrize(
    "unsuitable",
    [
        volume("a", size=9),
        volume("a", volume_mode="Block"),
        volume("a", access_modes=frozenset({"ReadOnlyMany"})),
        replace(volume("a"), available=False),
        replace(volume("a"), storage_class="other"),
        replace(volume("a"), labels={"broken": "yes"}),
    ],
)
def test_a_pod_goes_to_the_volume_that_suits_it(unsuitable):
    assert orders(cluster_with(STATIC, near=unsuitable, far=volume("b"))) == [("one", "b", "far")]


@pytest.mark.parametrize("second", ["one", "two"])
def test_neither_a_claim_nor_a_volume_is_ordered_twice(second):
    members = [pod("x", claims=("one",), group="g"), pod("y", claims=(second,), group="g")]
    assert orders(cluster_with(STATIC, group("g", 2), members, disk=volume("a"))) == [("one", "a", "disk")]


def test_a_claim_that_has_been_promised_a_volume_waits_for_it():
    promised = replace(volume("a"), available=False, promised_to=("team", "one"))
    assert "not bound to a volume" in why(schedule(cluster_with(LateClass(), disk=promised)))["x"]


def test_several_claims_with_no_provisioner_are_unsupported():
    cluster = cluster_with(STATIC, pod("x", claims=("one", "two")), near=volume("a"), far=volume("b"))
    assert why(schedule(cluster))["x"].startswith("Unsupported: Pod x mounts several unbound")


def test_pods_take_turns_with_a_claim_that_only_one_may_have():
    cluster = cluster_with(None, pod("x", claims=("one",)), pod("y", claims=("one",)), disk=Volume())
    cluster.storage.put_claim(
        "team", "one", Claim(volume="disk", wants=Offer(access_modes=frozenset({"ReadWriteOncePod"})))
    )
    plan = schedule(cluster)
    assert where(plan) == {"x": "a"}
    assert "ReadWriteOncePod, and pod x" in why(plan)["y"]
    put(cluster, pod("x", claims=("one",), node="a", terminating=True))
    assert why(schedule(cluster))["y"].endswith("pod x uses it.")
    put(cluster, pod("x", claims=("one",), node="a", phase=Phase.SUCCEEDED))
    assert where(schedule(cluster)) == {"y": "a"}
    cluster.remove_pod("y")
    assert not cluster.storage.users


@pytest.mark.parametrize(
    ("labels", "reached"),
    [
        ({"topology.kubernetes.io/zone": "one"}, {"one", "older", "unplaced"}),
        ({"failure-domain.beta.kubernetes.io/zone": "two__three"}, {"two", "unplaced"}),
        ({"topology.kubernetes.io/zone": "one", "topology.kubernetes.io/region": "far"}, {"unplaced"}),
        ({}, {"one", "two", "older", "unplaced"}),
    ],
)
def test_a_volumes_zone_labels_say_which_nodes_reach_it(labels, reached):
    zones = [node(zone, labels={"topology.kubernetes.io/zone": zone}) for zone in ("one", "two")]
    cluster = cluster_of(
        zones, node("older", labels={"failure-domain.beta.kubernetes.io/zone": "one"}), node("unplaced")
    )
    cluster.storage.put_volume("disk", convert({"metadata": {"labels": labels}}, VolumeObject).read())
    cluster.storage.put_claim("team", "data", Claim(volume="disk"))
    put(cluster, (pod(f"p{index}", shape(8), claims=("data",)) for index in range(4)))
    assert set(where(schedule(cluster)).values()) == reached


def test_a_volume_is_made_only_where_its_driver_reports_space():
    cluster = cluster_with(LateClass(driver="csi"))
    cluster.storage.put_driver("csi", reports_space=True)
    cluster.storage.put_space("system", "small", Space("late", only("a"), 9))
    assert why(schedule(cluster)) == {
        "x": "Volume: Pod x mounts the claim one, for which the class late has too little space left."
    }
    cluster.storage.put_space("system", "large", Space("late", only("b"), 10))
    assert orders(cluster) == [("one", "b", "")]
