"""Whatever users write on an object is read or refused in words, and never stops the scheduler or the operator."""

import contextlib
from datetime import UTC, datetime
from decimal import Decimal
from fractions import Fraction

import msgspec
from kubernetes.utils import parse_quantity

from drover.engine.cycle import schedule
from drover.errors import InvalidInput
from drover.kinds import addons
from drover.kinds.group import pod_group
from drover.kinds.pods import build_pod
from drover.kinds.table import kind_of, read_job
from drover.model.progress import Progress
from drover.objects import cordons, drains, quantity
from drover.objects.demands import template_demands
from drover.objects.duration import read_duration, write_duration
from drover.objects.jobs import JobObject
from drover.objects.meta import Meta
from drover.objects.podgroups import PodGroupObject, read_group
from drover.objects.pods import read_pod
from drover.objects.podspec import PodObject
from drover.objects.quarantine import read_quarantine
from drover.objects.queues import QueueObject, read_queue
from drover.objects.respelling import countable
from drover.objects.schema import InvalidField
from drover.operator import lifecycle
from drover.operator.snapshot import Snapshot
from tests.engine.servers import add, asking, manifest, share
from tests.fuzz import samples
from tests.fuzz.mutants import NUMBERS, fuzz, made_by, spoil_data, spoil_text
from tests.harness.kinds import SITE, Made

NOW = datetime(2030, 1, 1, tzinfo=UTC)


@fuzz(300, made_by(lambda chance: spoil_text(chance, chance.choice(samples.QUANTITIES))))
def test_a_quantity_means_what_kubernetes_own_client_says(text):
    with contextlib.suppress(InvalidInput):
        ours = quantity.parse(text)
        assert abs(ours - Fraction(Decimal(parse_quantity(text.strip())))) <= abs(ours) / 10**25


@fuzz(200, made_by(lambda chance: spoil_text(chance, chance.choice(("90", "1.5h", "1d12h30m", "250ms")))))
def test_a_duration_is_bounded_and_can_be_written_back(text):
    if (seconds := read_duration(text)) is not None:
        assert 0 <= seconds < 11 * 365 * 86400
        assert read_duration(write_duration(seconds)) == round(seconds)


def limits(chance):
    names = chance.choice(samples.RESOURCES)
    names = chance.sample(names, chance.randint(1, len(names)))
    names += chance.choice(samples.RESOURCES)[:1] if chance.random() < 0.1 else ()
    amounts = (*samples.QUANTITIES[:4] * 10, *samples.QUANTITIES, *map(str, NUMBERS), "9e99")
    return {name: chance.choice(amounts) for name in names}


def some(chance, annotations):
    chosen = chance.sample(sorted(annotations), chance.randint(0, 3))
    return {key: spoil_text(chance, annotations[key]) if chance.random() < 0.6 else annotations[key] for key in chosen}


@fuzz(300, made_by(lambda chance: manifest("pod", limits(chance), init=[limits(chance)][: chance.randint(0, 1)])))
def test_a_demand_is_possible_and_respelling_keeps_it(pod):
    def meaning(demands):
        return sorted(
            (d.container, d.count, d.memory_mib, d.memory_percent, d.memory_units, d.compute) for d in demands
        )

    try:
        demands = template_demands(pod)
    except InvalidInput:
        return
    assert all(1 <= each.count <= 1024 and 0 <= each.compute <= 100 for each in demands)
    respelt = countable(pod["spec"])
    assert meaning(template_demands({"spec": respelt})) == meaning(demands)
    assert countable(respelt) == respelt


def scene(chance):
    """Of what the API server would store: it checks the types of fields, and nothing in an annotation."""
    pod = manifest("odd", chance.choice((limits(chance), share(1024))), annotations=some(chance, samples.OF_PODS))
    if chance.random() < 0.4:
        pod["spec"]["nodeName"] = "t4"
        pod["metadata"]["annotations"] |= {
            key: spoil_text(chance, samples.OF_PODS[key]) if chance.random() < 0.5 else samples.OF_PODS[key]
            for key in ("drover.dev/cards", "drover.dev/ticket")
        }
    group = {"minMember": 1, "minTaskMember": {"a": 0}, "networkTopology": {"mode": "hard", "highestTierAllowed": 1}}
    queue = {"weight": 1, "priority": 1, "deserved": {"nvidia.com/gpu": "2"}, "capability": {"cpu": "64"}}

    def stored(name, annotations, spec):
        meta = {"namespace": "team", "name": name, "annotations": some(chance, annotations)}
        return {"metadata": meta, "spec": spoil_data(chance, spec, keep_types=True) if chance.random() < 0.5 else spec}

    return pod, stored("gang", samples.OF_PODS, group), stored("default", samples.OF_QUEUES, queue)


@fuzz(200, made_by(scene))
def test_no_pod_group_or_queue_stops_the_scheduler(objects):
    pod, group, queue = objects
    cluster = samples.small_cluster()
    with contextlib.suppress(msgspec.ValidationError):  # A cache skips what does not decode.
        cluster.put_queue("default", read_queue(msgspec.convert(queue, QueueObject)))
    with contextlib.suppress(msgspec.ValidationError):
        cluster.put_group(read_group(msgspec.convert(group, PodGroupObject)))
    sound = asking("sound", share(1024))
    add(cluster, read_pod(msgspec.convert(pod, PodObject), ["drover"]), sound)
    plan = schedule(cluster, NOW.timestamp())
    assert "sound" in [each.pod.name for each in plan.placements] or plan.reasons[sound.gang].code


@fuzz(200, made_by(lambda chance: {key: spoil_text(chance, text) for key, text in samples.OF_NODES.items()}))
def test_what_is_read_from_a_node_can_be_written_back(annotations):
    if order := drains.read_order(annotations):
        assert order.read().by > 0
        assert drains.read_order({drains.DRAIN_ANNOTATION: drains.write_order(order)}) == order
    if orders := cordons.read_orders(annotations):
        assert cordons.read_orders({cordons.CORDONS_ANNOTATION: cordons.write_orders(orders)}) == orders
    if quarantine := read_quarantine(Meta(annotations=annotations)):
        assert all(each.at - NOW is not None for each in quarantine.evidence)
        assert (quarantine.released or quarantine.since) - NOW is not None


def spoilt_job(chance):
    job = chance.choice(samples.JOBS)
    meta = {**job["metadata"], "namespace": "team", "uid": "0123abcd-uid"}
    if chance.random() < 0.5:
        return job | {"metadata": meta, "spec": spoil_data(chance, job["spec"])}
    annotations = dict(chance.choice(samples.OF_JOBS))
    key = chance.choice(sorted(annotations))
    annotations[key] = spoil_text(chance, annotations[key])
    return job | {"metadata": meta | {"annotations": annotations}}


def test_the_samples_themselves_are_taken():
    job = samples.JOBS[-2]
    for annotations in samples.OF_JOBS:
        assert Made(job | {"metadata": {"name": "sample", "annotations": annotations}}).pods


@fuzz(500, made_by(spoilt_job))
def test_a_job_is_refused_by_a_field_or_can_be_carried_out(stored):
    kind = kind_of(stored["apiVersion"], stored["kind"])
    try:
        job = read_job(kind, msgspec.convert(stored, JobObject))
    except InvalidField as error:
        assert error.path[0] in ("spec", "metadata")  # noqa: PT017
        return
    progress = lifecycle.advance(snapshot := Snapshot(job=job, progress=Progress.new(), now=NOW, pods=[]))
    lifecycle.next_moment(snapshot, progress)
    first_of_each_role = {replica.role: replica for replica in job.members() if replica.number == 0}
    pods = [build_pod(kind, job, replica, progress, SITE) for replica in first_of_each_role.values()]
    children = [pod_group(kind, job), *kind.children(job, [], SITE), *addons.children(job, progress, SITE)]
    assert pods
    assert msgspec.json.encode([pods, [child.fields for child in children]])
