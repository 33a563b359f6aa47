"""A Volcano Job's networkTopology, and its tasks' partitions as subgroups of the gang."""

from collections.abc import Collection

import msgspec

from drover.kinds.nearness import PARTITION_LABEL
from drover.kinds.volcano.spec import VolcanoSpec
from drover.model.network import Nearness, Subgroups
from drover.model.nodes import Requirement
from drover.objects.meta import Json
from drover.objects.network import NetworkTopology
from drover.objects.pods import ROLE_ANNOTATION
from drover.objects.schema import InvalidField, Path, check, schema_of, without_nulls


def read_nearness(written: Json | None, parent: Path) -> Nearness | None:
    if not written:
        return None
    check(written, schema_of(NetworkTopology), (*parent, "networkTopology"), strict=True)
    return msgspec.convert(without_nulls(written), NetworkTopology).read()


def read_partitions(spec: VolcanoSpec, first: Collection[str]) -> tuple[Subgroups, ...]:
    """The gang waits only for the partitions of the `first` tasks, which depend on no other."""
    subgroups = []
    for index, task in enumerate(spec.tasks):
        if (policy := task.partition_policy) is None or not task.replicas:
            continue
        name, path = task.name or f"default{index}", ("spec", "tasks", index, "partitionPolicy")
        nearness = read_nearness(policy.network_topology, path)
        count, odd = divmod(task.replicas, policy.partition_size)
        if odd and not (nearness or policy.min_partitions):
            continue  # Such partitions only say what restarts together.
        if odd:
            rule = f"is {policy.partition_size}, which does not divide the task's {task.replicas} replicas"
            raise InvalidField((*path, "partitionSize"), rule)
        if policy.min_partitions > count:
            raise InvalidField((*path, "minPartitions"), f"is {policy.min_partitions}, but the task has {count}")
        subgroups.append(
            Subgroups(
                name=name,
                size=policy.partition_size,
                least=policy.min_partitions if name in first else 0,
                labels=(Requirement(ROLE_ANNOTATION, "In", (name,)),),  # A Volcano Job's pods have it as a label too.
                keys=(PARTITION_LABEL,),
                nearness=nearness or Nearness(),
            )
        )
    return tuple(subgroups)
