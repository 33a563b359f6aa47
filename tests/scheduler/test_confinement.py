"""A scheduler that serves only the namespaces and nodes that have moved."""

import itertools

from drover.engine.cluster import Cluster
from drover.engine.cycle import schedule
from drover.objects.moving import ADOPTED_ANNOTATION, MOVED_LABEL
from drover.objects.resources import NAMESPACES, NODES, PODS
from drover.scheduler.feed import Confinement, Feed
from tests.harness.manifests import container, pod
from tests.harness.pages import page_of

MOVED = {MOVED_LABEL: "true"}


class Scene:
    """Two nodes with one card each, which a vendor's plugin serves."""

    def __init__(self, confinement, *pods):
        self.pods, self.cluster, self._versions = pods, Cluster(), itertools.count()
        self.feed = Feed(self, self.cluster, ["drover"], lambda gang: None, confinement)

    async def move(self, *moved):
        def named(*names, **fields):
            labels = ((name, MOVED if name in moved else {}) for name in names)
            version = str(next(self._versions))
            return [{"metadata": {"name": n, "labels": own, "resourceVersion": version}, **fields} for n, own in labels]

        nodes = named("node1", "node2", status={"allocatable": {"pods": "9", "nvidia.com/gpu": "1"}})
        self.listed = {PODS: self.pods, NODES: nodes, NAMESPACES: named("vision", "speech")}
        for cache in (self.feed.pods, self.feed._nodes, self.feed.namespaces):
            await cache.refresh()
        return {each.pod.name: each.pod.node for each in schedule(self.cluster, 0).placements}

    async def pages(self, resource, selection, *, into, cached):
        yield page_of(self.listed[resource], into)


def of(namespace, name, scheduler="drover", **fields):
    made = pod(name, container(gpus=1), schedulerName=scheduler, **fields)
    made["metadata"] |= {"namespace": namespace, "uid": name}
    return made


async def test_a_namespaces_pods_are_placed_once_it_has_moved_and_others_still_take_up_room():
    theirs = of("speech", "running", "volcano", nodeName="node1")
    scene = Scene(Confinement(moved_namespaces=True), theirs, of("speech", "first"), of("vision", "second"))
    assert await scene.move() == {}
    assert await scene.move("vision") == {"second": "node2"}


async def test_only_nodes_that_have_moved_get_pods():
    scene = Scene(Confinement(moved_nodes=True), of("vision", "a"), of("vision", "b"))
    assert await scene.move() == {}
    assert await scene.move("node2") == {"a": "node2"}
    assert await scene.move("node1", "node2") == {"b": "node1"}


async def test_an_adopted_pod_is_ours_until_its_namespace_moves_back():
    adopted = of("vision", "adopted", "volcano", nodeName="node1", annotations={ADOPTED_ANNOTATION: "true"})
    scene = Scene(Confinement(moved_namespaces=True), adopted, of("vision", "plain", "volcano", nodeName="node2"))
    await scene.move("vision")
    assert [each.name for each in scene.cluster.pods.values() if each.ours] == ["adopted"]
    await scene.move()
    assert not any(each.ours for each in scene.cluster.pods.values())
