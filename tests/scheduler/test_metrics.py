from msgspec.structs import replace

from drover.engine.cycle import schedule
from drover.metrics import collecting, render
from drover.model.nodes import CORDON, Drain, Taint
from drover.model.quarantine import QUARANTINED
from drover.model.queues import Queue
from drover.model.terms import Terms
from drover.scheduler.metrics import collect
from tests.engine.builders import GPU, cards, cluster_of, gang, node, pod, put, running, shape


async def figures(cluster, name):
    schedule(cluster, 1000)
    (family,) = (each for each in await collect(cluster, lambda: 1000) if each.name == f"drover_{name}")
    return {tuple(sample.labels.values()): sample.value for sample in family.samples}


async def test_each_card_is_in_one_state():
    cluster = cluster_of(
        node("a", taints=[Taint("dedicated")]), node("b", 2, taints=[CORDON]), node("c", 4), pod("p", shape(3))
    )
    cluster.put_cards("a", cards("a", faulty=[0]), {})
    states = {state: count for (_, state), count in (await figures(cluster, "cards")).items()}
    assert states == {"free": 8, "shared": 0, "held": 3, "faulty": 1, "unschedulable": 2}


async def test_each_node_is_in_one_state():
    lost = Taint("node.kubernetes.io/unreachable")
    cluster = cluster_of(node("a", taints=[CORDON]), node("b", taints=[lost]), node("c", taints=[QUARANTINED, CORDON]))
    for name, by, taints in (("soon", 2000, []), ("off", 900, [lost])):
        put(cluster, replace(node(name, taints=taints), drain=Drain(by)))
    once = dict.fromkeys(("open", "lost", "quarantined", "maintenance", "cordoned"), 1)
    assert {state: count for (state,), count in (await figures(cluster, "nodes")).items()} == once
    assert (await figures(cluster, "cards"))["v100-32g", "free"] == 8


async def test_a_gang_waits_as_long_as_its_pods_have_and_only_for_its_minimum():
    group, *members = gang("restarted", shape(8), shape(8), shape(8))
    cluster = cluster_of(node("a"), group, [replace(each, created=900) for each in members])
    put(cluster, gang("elastic", shape(8), shape(8), minimum=1), pod("later", shape(9), created=950))
    assert await figures(cluster, "gangs_waiting") == {("default", "NeverFits"): 2}
    assert await figures(cluster, "gang_longest_wait_seconds") == {("default", "NeverFits"): 100}


async def test_made_up_queues_share_one_label():
    cluster = cluster_of(node("a"), [pod(f"p{n}", shape(1), terms=Terms(queue=f"typo-{n}")) for n in range(600)])
    assert await figures(cluster, "gangs_waiting") == {("(missing)", "QueueRule"): 600}


async def test_a_queue_holds_what_those_below_it_do():
    cluster = cluster_of(node("a"), pod("p", shape(3), terms=Terms(queue="vision")))
    cluster.put_queue("lab", Queue(name="lab", capability={GPU: 6000}))
    cluster.put_queue("vision", Queue(name="vision", parent="lab"))
    cluster.put_queue("idle", Queue(name="idle", deserved={GPU: 1500}))
    held = {queue: amount for (queue, key), amount in (await figures(cluster, "queue_held")).items() if key == GPU}
    assert held == {"root": 3, "lab": 3, "vision": 3, "idle": 0}
    assert await figures(cluster, "queue_quota") == {("idle", GPU): 1.5}
    assert await figures(cluster, "queue_ceiling") == {("lab", GPU): 6}


async def test_a_drain_is_counted_by_how_far_it_has_come():
    times = {"soon": 2000, "busy": 0, "done": 0}
    cluster = cluster_of([replace(node(name), drain=Drain(by)) for name, by in times.items()], running("busy", 1))
    assert await figures(cluster, "node_drains") == {("planned",): 1, ("draining",): 1, ("drained",): 1}
    assert (await figures(cluster, "cards"))["v100-32g", "unschedulable"] == 15


async def test_a_collector_that_fails_costs_only_its_own_metrics():
    cluster = cluster_of(node("a"))
    with collecting(lambda: collect(None)), collecting(lambda: collect(cluster)):
        assert b'drover_cards{model="v100-32g",state="free"} 8.0' in await render()
    assert b"drover_cards" not in await render()
