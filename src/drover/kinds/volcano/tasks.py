"""A Volcano Job's tasks as roles, and what they make of its gang and its success."""

import graphlib
from collections.abc import Mapping
from dataclasses import replace

from drover.kinds.templates import MOST_REPLICAS, check_template
from drover.kinds.volcano.partitions import read_nearness, read_partitions
from drover.kinds.volcano.policies import read_rules
from drover.kinds.volcano.spec import Task, VolcanoSpec
from drover.model.job import Action, Event, GangPolicy, Goal, Prerequisite, RestartPolicy, Role
from drover.objects.names import is_dns_label
from drover.objects.schema import InvalidField, Path, suggestion

DEFAULT_RETRIES = 3
MOST_TASKS = 256
_RESTART_POLICIES = (RestartPolicy.ALWAYS, RestartPolicy.ON_FAILURE, RestartPolicy.NEVER)


def read_roles(spec: VolcanoSpec) -> dict[str, Role]:
    if len(spec.tasks) > MOST_TASKS:
        raise InvalidField(("spec", "tasks"), f"has {len(spec.tasks):,} entries, but may have {MOST_TASKS} at most")
    tasks: dict[str, Task] = {}
    for index, task in enumerate(spec.tasks):
        name, path = task.name or f"default{index}", ("spec", "tasks", index, "name")
        if not is_dns_label(name):
            raise InvalidField(path, f"is {name[:80]!r}", "Use up to 63 lower-case letters, digits and dashes.")
        if tasks.setdefault(name, task) is not task:
            raise InvalidField(path, f"is {name}, as an earlier task's is")
    if not 1 <= (size := sum(task.replicas for task in spec.tasks)) <= MOST_REPLICAS:
        raise InvalidField(("spec", "tasks"), f"have {size:,} replicas, but must have from 1 to {MOST_REPLICAS:,}")
    for name, count in (("minAvailable", spec.min_available), ("minSuccess", spec.min_success or 0)):
        if count > size:
            raise InvalidField(("spec", name), f"is {count}, but the job has only {size} replicas")

    roles = [_read_role(spec, name, tasks, ("spec", "tasks", index)) for index, name in enumerate(tasks)]
    try:
        graphlib.TopologicalSorter({role.name: role.after.ready for role in roles if role.after}).prepare()
    except graphlib.CycleError as error:
        raise InvalidField(("spec", "tasks"), f"depend on each other: {' -> '.join(error.args[1])}") from None
    return {role.name: role for role in roles if role.replicas}


def quorum(spec: VolcanoSpec) -> int:
    return spec.min_available or sum(map(_least, spec.tasks)) or 1


def read_gang(spec: VolcanoSpec, roles: Mapping[str, Role]) -> GangPolicy:
    """Tasks that depend on others are no part of what must start together, or nothing ever would."""
    first = {name: role for name, role in roles.items() if role.after is None}
    by_role = {name: count for name, count in _least_by_task(spec, roles).items() if name in first}
    later = sum(_least_by_task(spec, roles).values()) - sum(by_role.values())
    least = max(min(quorum(spec) - later, sum(role.replicas for role in first.values())), 1)
    return GangPolicy(
        least=least,
        least_by_role=by_role,
        queue=spec.queue,
        priority_class=spec.priority_class_name,
        nearness=read_nearness(spec.network_topology, ("spec",)),
        subgroups=read_partitions(spec, first),
    )


def read_goals(spec: VolcanoSpec, roles: Mapping[str, Role]) -> tuple[Goal, ...]:
    everyone = [replica for role in roles.values() for replica in role.members()]
    by_policy = [Goal.all_of(*role.members()) for role in roles.values() if _completes_the_job(role)]
    if spec.min_success:
        return (*by_policy, Goal(everyone, spec.min_success))
    return (*by_policy, Goal(everyone, quorum(spec), _least_by_task(spec, roles), once_all_ended=True))


def without_completion_rules(role: Role) -> Role:
    """For a role whose completion has become one of the job's goals."""
    if not _completes_the_job(role):
        return role
    return replace(
        role, rules=tuple(replace(rule, events=set(rule.events) - {Event.ROLE_COMPLETED}) for rule in role.rules)
    )


def _read_role(spec: VolcanoSpec, name: str, tasks: Mapping[str, Task], path: Path) -> Role:
    task = tasks[name]
    check_template(task.template, (*path, "template"))
    if _least(task) > task.replicas:
        raise InvalidField(
            (*path, "minAvailable"), f"is {task.min_available}, but the task has {task.replicas} replicas"
        )
    restart = task.template["spec"].get("restartPolicy") or RestartPolicy.ALWAYS
    if restart not in _RESTART_POLICIES:
        where = (*path, "template", "spec", "restartPolicy")
        raise InvalidField(where, f"is {restart[:40]!r}, but must be one of {', '.join(_RESTART_POLICIES)}")
    return Role(
        name=name,
        replicas=task.replicas,
        restart=RestartPolicy(restart),
        template=task.template,
        path=(*path, "template"),
        container=task.template["spec"]["containers"][0]["name"],
        rejoins=True,
        dispensable=True,
        after=_prerequisite(task, tasks, (*path, "dependsOn", "name")),
        rules=(*read_rules(task.policies, (*path, "policies")), *read_rules(spec.policies, ("spec", "policies"))),
        most_crashes=None if task.max_retry < 0 else task.max_retry or DEFAULT_RETRIES,
        partition_size=task.partition_policy.partition_size if task.partition_policy else task.replicas,
    )


def _prerequisite(task: Task, tasks: Mapping[str, Task], path: Path) -> Prerequisite | None:
    if task.depends_on is None:
        return None
    for index, name in enumerate(task.depends_on.name):
        if name not in tasks:
            raise InvalidField((*path, index), f"is {name[:80]!r}, which is no task's name", suggestion(name, tasks))
    ready = {name: _least(tasks[name]) for name in task.depends_on.name if tasks[name].replicas}
    return Prerequisite(ready, 1 if task.depends_on.iteration == "any" else len(ready)) if ready else None


def _least(task: Task) -> int:
    if task.min_available is not None:
        return task.min_available
    policy = task.partition_policy
    return (
        min(task.replicas, policy.min_partitions * policy.partition_size)
        if policy and policy.min_partitions
        else task.replicas
    )


def _least_by_task(spec: VolcanoSpec, roles: Mapping[str, Role]) -> dict[str, int]:
    """The tasks' own minimums hold only where the job's leaves room for them all."""
    if quorum(spec) < sum(map(_least, spec.tasks)):
        return {}
    return dict(zip(roles, (_least(task) for task in spec.tasks if task.replicas), strict=True))


def _completes_the_job(role: Role) -> bool:
    first = next((rule for rule in role.rules if Event.ROLE_COMPLETED in rule.events), None)
    return first is not None and first.action is Action.COMPLETE
