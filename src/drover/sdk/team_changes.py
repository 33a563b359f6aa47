"""Makes, changes and disbands teams. Each change is first planned as steps, which a dry run only tells of."""

import asyncio
import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import msgspec

from drover.errors import Conflict, Forbidden, InvalidInput, NotFound
from drover.kube.client import Client, Selection
from drover.model.queues import DEFAULT, ROOT
from drover.objects.installation import OWN_LABELS, USUAL_NAMESPACE
from drover.objects.meta import Json, Meta, Named
from drover.objects.names import DNS_LABEL_HINT, is_dns_label
from drover.objects.refusals import ENFORCE_LABEL
from drover.objects.resources import (
    CLAIMS,
    CLUSTER_ROLE_BINDINGS,
    CLUSTER_ROLES,
    NAMESPACES,
    PODS,
    QUEUES,
    ROLE_BINDINGS,
)
from drover.objects.terms import QUEUE_ANNOTATION, named_queue
from drover.sdk import queues, teams
from drover.sdk.jobs import list_jobs
from drover.sdk.links import EVERYONE, Binding, Links, Subject, as_links, spoken
from drover.sdk.namespaces import may_change, usual_queues
from drover.sdk.pod_security import LEVELS
from drover.sdk.queue_settings import QueueSettings
from drover.sdk.queues import QueueInfo
from drover.sdk.steps import Step, carry_out
from drover.sdk.teams import BINDING_PREFIX, ROLES, TEAM_LABEL, VERSION, Role, Roster, Team, TeamInfo

_USUAL_ROLE: Role = "edit"
_USUAL_LEVEL = "baseline"  # Below it, a pod can take over its node, and with that every other team's pods.


@dataclass(frozen=True)
class Wish:
    """What is None stays as it is."""

    name: str
    people: Sequence[Subject]
    role: Role | None
    queue: str | None
    pod_security: str | None
    settings: QueueSettings


async def add_team(client: Client, wish: Wish, *, dry_run: bool) -> TeamInfo:
    _check(wish)
    await _check_rights(client)
    found = await _existing(client, wish.name)
    before = found or Team(Meta(name=wish.name), {})
    known = {each.name: each for each in await queues.list_queues(client)}
    name = wish.queue or named_queue(before.namespace.annotations) or wish.name
    queue = known.get(name)
    if name == ROOT or (queue and queue.children):
        raise Conflict(f"Queue {name} is a parent, and runs no work itself.", "Name another with --queue.")
    differs = await queues.would_change(client, name, wish.settings)

    roster = before.roster
    roster |= {each: wish.role or roster.get(each, _USUAL_ROLE) for each in wish.people}
    # Only those who are named get a link: a team's own admins can add anyone to its RoleBindings.
    working = [each for each in wish.people if roster[each] != "view"]
    demoted = [each for each in wish.people if roster[each] == "view" and before.roster.get(each, "view") != "view"]
    level = wish.pod_security or (before.namespace.labels.get(ENFORCE_LABEL) if found else _USUAL_LEVEL)
    new = Step(f"create queue {name}", partial(_create_queue, client, name, wish), partial(_drop_queue, client, name))
    steps = [
        *(() if queue else (new,)),
        *_linking(client, name, [each for each in working if not _is_linked(queue, each)], linked=True),
        *_unlinking(client, await teams.list_teams(client), before, known, demoted),
        *_marking(client, found, wish.name, name, level),
        *_binding(client, before, roster),
    ]
    if queue and differs:  # Last, so that it never needs taking back.
        steps.append(Step(f"change queue {name}", partial(queues.set_queue, client, name, wish.settings)))
    info = teams.describe(wish.name, name, level, roster)
    info.warnings += _doubts(info, found, wish, known.get(DEFAULT))
    return await _finish(info, steps, dry_run=dry_run)


async def remove_people(client: Client, name: str, people: Sequence[Subject], *, dry_run: bool) -> TeamInfo:
    if not people:
        raise InvalidInput("Nobody is named.", f"Name who is to leave. To end the team: drover team delete {name[:63]}")
    team, everyone, known = await _for_a_change(client, name)
    for each in people:
        if each not in team.roster and not _is_linked(known.get(team.queue), each):
            raise NotFound(f"Team {name} has no {spoken([each])}.", f"To see who it has: drover team get {name}")
    roster = {each: role for each, role in team.roster.items() if each not in people}
    steps = [*_unlinking(client, everyone, team, known, people), *_binding(client, team, roster)]
    info = teams.describe(name, team.queue, team.describe().pod_security, roster)
    return await _finish(info, steps, dry_run=dry_run)


async def delete_team(client: Client, name: str, *, purge: bool, force: bool, dry_run: bool) -> TeamInfo:
    team, everyone, known = await _for_a_change(client, name)
    info, queue = team.describe(), known.get(team.queue)
    if purge and not force and (held := await _contents(client, name)):
        raise Conflict(f"Namespace {name} still has {held}.", "Save what is needed, and add --force to delete them.")
    unmark = partial(_patch_namespace, client, name, {"labels": {TEAM_LABEL: None}})
    steps = [
        *_unlinking(client, everyone, team, known, [*team.roster]),
        *_binding(client, team, {}),
        Step(f"take the label {TEAM_LABEL} off namespace {name}", unmark),
    ]
    if not purge:
        info.warnings.append(f"Namespace {name} stays, with its jobs and data, and so does queue {team.queue}.")
        return await _finish(info, steps, dry_run=dry_run)

    remove = partial(client.delete, NAMESPACES, name, uid=team.namespace.uid)
    steps[-1] = Step(f"delete namespace {name}, with all that is in it", remove)
    if queue and (why := _why_kept(queue, team, await usual_queues(client, None))):
        info.warnings.append(f"Queue {queue.name} stays, because {why}.")
    elif queue:
        steps.append(Step(f"delete queue {queue.name}", partial(_drop_queue, client, queue.name)))
    return await _finish(info, steps, dry_run=dry_run)


async def _finish(info: TeamInfo, steps: Sequence[Step], *, dry_run: bool) -> TeamInfo:
    if not dry_run:
        await carry_out(steps)
    info.changes += [step.words for step in steps]
    return info


def _check(wish: Wish) -> None:
    if not is_dns_label(wish.name):
        raise InvalidInput(f"{wish.name[:80]!r} cannot be the name of a team.", DNS_LABEL_HINT)
    if wish.name.startswith("kube-") or wish.name == USUAL_NAMESPACE:
        raise _reserved(wish.name)
    for what, given, allowed in (("role", wish.role, ROLES), ("level of Pod Security", wish.pod_security, LEVELS)):
        if given is not None and given not in allowed:
            raise InvalidInput(f"{str(given)[:80]!r} is not a {what}.", f"Choose one of {', '.join(allowed)}.")
    if wish.role and not wish.people:
        raise InvalidInput(f"Nobody is named to get the role {wish.role}.", "Name a user, group or service account.")


def _reserved(name: str) -> InvalidInput:
    message = f"Namespace {name} is the cluster's own, and rights there reach far beyond it."
    return InvalidInput(message, "Give the team another name.")


async def _check_rights(client: Client) -> None:
    needed = (NAMESPACES, QUEUES, ROLE_BINDINGS, CLUSTER_ROLES, CLUSTER_ROLE_BINDINGS)
    allowed = await asyncio.gather(*(may_change(client, each) for each in needed))
    if lacking := [each.plural for each, may in zip(needed, allowed, strict=True) if not may]:
        message = f"You may not change {', '.join(lacking)} throughout the cluster."
        raise Forbidden(message, "Teams are an administrator's to change.")


async def _existing(client: Client, name: str) -> Team | None:
    """The namespace, whether or not it is a team's yet."""
    try:
        namespace = (await client.get(NAMESPACES, name, into=Named)).metadata
    except NotFound:
        return None
    teams.check_version(namespace)
    if namespace.deletion_timestamp:
        raise Conflict(f"Namespace {name} is being deleted.", "Try again once it has gone.")
    bindings = await client.list(ROLE_BINDINGS, Selection(name), into=Binding)
    if any(OWN_LABELS.items() <= each.metadata.labels.items() for each in bindings):  # The chart's.
        raise _reserved(name)
    return teams.team_in(namespace, bindings)


async def _for_a_change(client: Client, name: str) -> tuple[Team, list[Team], dict[str, QueueInfo]]:
    await _check_rights(client)
    everyone = await teams.list_teams(client)
    team = teams.team_named(everyone, name)
    teams.check_version(team.namespace)
    return team, everyone, {each.name: each for each in await queues.list_queues(client)}


def _marking(client: Client, found: Team | None, name: str, queue: str, level: str | None) -> Iterator[Step]:
    marks: dict[str, dict[str, str]] = {"labels": {TEAM_LABEL: VERSION}, "annotations": {QUEUE_ANNOTATION: queue}}
    marks["labels"] |= {ENFORCE_LABEL: level} if level else {}
    terms = f"queue {queue}" + (f" and Pod Security {level}" if level else "")
    if found is None:
        create = partial(client.create, NAMESPACES, {"metadata": {"name": name, **marks}})
        yield Step(f"create namespace {name}, with {terms}", create, partial(client.delete, NAMESPACES, name))
        return
    old = {side: {key: getattr(found.namespace, side).get(key) for key in marks[side]} for side in marks}
    if old != marks:
        write = partial(_patch_namespace, client, name)
        yield Step(f"make namespace {name} the team's, with {terms}", partial(write, marks), partial(write, old))


async def _patch_namespace(client: Client, name: str, metadata: Mapping[str, object]) -> None:
    await client.patch(NAMESPACES, name, {"metadata": metadata})


def _binding(client: Client, team: Team, roster: Roster) -> Iterator[Step]:
    for role in ROLES:
        before, after = team.holders(role), [each for each in roster if roster[each] == role]
        come, gone = [each for each in after if each not in before], [each for each in before if each not in after]
        words = [f"give the role {role} to {spoken(come)}"] * bool(come)
        words += [f"take the role {role} from {spoken(gone)}"] * bool(gone)
        if words:
            write = partial(_write_binding, client, team.namespace.name, role)
            version = team.bindings[role].metadata.resource_version if role in team.bindings else None
            yield Step(", and ".join(words), partial(write, after, version), partial(write, before, None))


async def _write_binding(client: Client, namespace: str, role: Role, who: list[Subject], version: str | None) -> None:
    """With a version, only if nobody has changed it since."""
    name = BINDING_PREFIX + role
    if not who:
        await client.delete(ROLE_BINDINGS, name, namespace=namespace, version=version)
        return
    body: Json = {
        "metadata": {"name": name, "labels": {TEAM_LABEL: VERSION}} | ({"resourceVersion": version} if version else {}),
        "roleRef": {"apiGroup": CLUSTER_ROLES.group, "kind": CLUSTER_ROLES.kind, "name": role},
        "subjects": msgspec.to_builtins(who),
    }
    with contextlib.suppress(NotFound):
        await client.patch(ROLE_BINDINGS, name, body, namespace=namespace)
        return
    await client.create(ROLE_BINDINGS, body, namespace=namespace)


def _linking(client: Client, queue: str, people: Sequence[Subject], *, linked: bool) -> Iterator[Step]:
    if people := [*dict.fromkeys(people)]:
        words = f"link {spoken(people)} to" if linked else f"unlink {spoken(people)} from"
        write = partial(queues.relink, client, queue, people)
        yield Step(f"{words} queue {queue}", partial(write, linked=linked), partial(write, linked=not linked))


def _unlinking(
    client: Client, everyone: Sequence[Team], team: Team, known: Mapping[str, QueueInfo], people: Sequence[Subject]
) -> Iterator[Step]:
    """But for those who work in another team that has the same queue."""
    others = [each for each in everyone if each.queue == team.queue and each.namespace.name != team.namespace.name]
    staying = {each for other in others for each, role in other.roster.items() if role != "view"}
    leaving = [each for each in people if each not in staying and _is_linked(known.get(team.queue), each)]
    return _linking(client, team.queue, leaving, linked=False)


def _is_linked(queue: QueueInfo | None, person: Subject) -> bool:
    return queue is not None and _names(as_links([person])) <= _names(queue.links)


def _names(links: Links | None) -> set[tuple[str, str]]:
    return {(kind, name) for kind, names in msgspec.structs.asdict(links or Links()).items() for name in names}


async def _create_queue(client: Client, name: str, wish: Wish) -> None:
    await queues.create_queue(client, name, wish.settings, ())


async def _drop_queue(client: Client, name: str) -> None:
    await queues.delete_queue(client, name, force=False)


async def _contents(client: Client, namespace: str) -> str:
    selection = Selection(namespace, metadata_only=True)
    counts = {
        "job": len(await list_jobs(client, namespace)),
        "pod": len(await client.list(PODS, selection, into=Named)),
        "volume claim": len(await client.list(CLAIMS, selection, into=Named)),
    }
    return ", ".join(f"{count} {what}{'s' * (count > 1)}" for what, count in counts.items() if count)


def _why_kept(queue: QueueInfo, team: Team, by_namespace: Mapping[str, str]) -> str:
    sharing = [name for name, named in by_namespace.items() if named == queue.name and name != team.namespace.name]
    reasons = {
        "other namespaces use it": queue.name == DEFAULT or sharing,
        "others are linked to it": _names(queue.links) - _names(as_links([*team.roster])),
        "it has children": queue.children,
        f"it has work. Once that has gone: drover queue delete {queue.name}": (
            queue.running or queue.waiting or queue.allocated
        ),
    }
    return next((why for why, holds in reasons.items() if holds), "")


def _doubts(info: TeamInfo, found: Team | None, wish: Wish, default: QueueInfo | None) -> Iterator[str]:
    if found and found.queue != info.queue:
        yield f"Whoever else works in namespace {info.name} needs a link to queue {info.queue}: name them here too."
    if info.pod_security in (None, "privileged"):
        yield f"Namespace {info.name} may allow pods that take over their node. To stop that: --pod-security baseline"
    is_open = default and EVERYONE in (default.links or Links()).groups and not default.capability
    if is_open and (wish.settings.get("deserved") or wish.settings.get("capability")):
        yield "Everyone may also use queue default, with no limit. To end that: drover queue unlink default --everyone"
