"""Who may use a queue. Its links are a ClusterRole with the verb `use` on it, and that role's binding."""

import contextlib
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec
from msgspec import field

from drover.errors import Conflict, Forbidden, InvalidInput, NotFound
from drover.kube.client import Client, Patch, Selection
from drover.objects.installation import OWN_LABELS, OWN_SELECTOR
from drover.objects.meta import Json, Meta, Named, Wire
from drover.objects.queues import LINK_PREFIX
from drover.objects.resources import CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, QUEUES

EVERYONE = "system:authenticated"  # The group of all who can sign in.
TRIES = 8
_ACCOUNT = re.compile(r"(?:system:serviceaccount:)?(?:([a-z0-9][-a-z0-9]*)[/:])?([a-z0-9][-a-z0-9.]*)")


class Links(Wire, kw_only=True, omit_defaults=False):
    users: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    service_accounts: list[str] = field(default_factory=list)  # Each as `NAMESPACE/NAME`.


class Subject(msgspec.Struct, frozen=True, omit_defaults=True):
    kind: str
    name: str
    namespace: str = ""


class Binding(Named):
    subjects: list[Subject] = field(default_factory=list)


class People(NamedTuple):
    users: Sequence[str] = ()
    groups: Sequence[str] = ()
    service_accounts: Sequence[str] = ()

    def subjects(self, namespace: str) -> list[Subject]:
        """`namespace` is that of a service account which names none."""
        users, groups, accounts = ([each] if isinstance(each, str) else each for each in self)
        for name in (*users, *groups):
            if not (name.isprintable() and 0 < len(name) <= 1024 and name == name.strip()):
                raise InvalidInput(f"{name[:80]!r} is not the name of a user or a group.")
        named = [*(Subject("User", name) for name in users), *(Subject("Group", name) for name in groups)]
        return [*named, *(_account(each, namespace) for each in accounts)]


async def read_links(client: Client) -> dict[str, Links] | None:
    """By queue. None if the user may not read them."""
    try:
        ours = Selection(labels=OWN_SELECTOR)
        found = await client.list(CLUSTER_ROLE_BINDINGS, ours, into=Binding)
    except Forbidden:
        return None
    named = ((each.metadata.name, each.subjects) for each in found)
    return {
        name.removeprefix(LINK_PREFIX): as_links(subjects) for name, subjects in named if name.startswith(LINK_PREFIX)
    }


async def link(client: Client, queue: Meta, subjects: Sequence[Subject]) -> None:
    rule = {"apiGroups": [QUEUES.group], "resources": [QUEUES.plural], "resourceNames": [queue.name], "verbs": ["use"]}
    head = {"apiVersion": CLUSTER_ROLES.api_version, "kind": CLUSTER_ROLES.kind, "metadata": _metadata(queue)}
    await client.patch(CLUSTER_ROLES, LINK_PREFIX + queue.name, {**head, "rules": [rule]}, how=Patch.APPLY)
    await _change(client, queue, lambda before: list(dict.fromkeys([*before, *subjects])))


async def unlink(client: Client, queue: Meta, subjects: Sequence[Subject]) -> None:
    def without(before: list[Subject]) -> list[Subject]:
        for each in subjects:
            if each not in before:
                hint = f"To see who is: drover queue get {queue.name}"
                if Subject("Group", EVERYONE) in before:
                    hint = f"Everyone may use it. To end that: drover queue unlink {queue.name} --everyone"
                raise NotFound(f"{each.kind} {_shown(each)} is not linked to queue {queue.name}.", hint)
        return [each for each in before if each not in subjects]

    await _change(client, queue, without)


async def remove_links(client: Client, queue: str) -> None:
    """Kubernetes would collect them in a while. Until then they would count for a new queue of that name."""
    for resource in (CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES):
        with contextlib.suppress(NotFound, Forbidden):
            await client.delete(resource, LINK_PREFIX + queue)


async def _change(client: Client, queue: Meta, change: Callable[[list[Subject]], list[Subject]]) -> None:
    """An empty binding stays: the chart links everyone to `default` only where it finds none."""
    name = LINK_PREFIX + queue.name
    role = {"apiGroup": CLUSTER_ROLES.group, "kind": CLUSTER_ROLES.kind, "name": name}
    for _ in range(TRIES):
        found = None
        with contextlib.suppress(NotFound):
            found = await client.get(CLUSTER_ROLE_BINDINGS, name, into=Binding)
        owners = {owner.uid for owner in found.metadata.owner_references} if found else set()
        before = found.subjects if found and owners <= {queue.uid} else []  # Not those of a deleted namesake.
        body: Json = {"metadata": _metadata(queue), "roleRef": role, "subjects": msgspec.to_builtins(change(before))}
        with contextlib.suppress(Conflict, NotFound):
            if found is None:
                await client.create(CLUSTER_ROLE_BINDINGS, body)
            else:
                body["metadata"]["resourceVersion"] = found.metadata.resource_version
                await client.patch(CLUSTER_ROLE_BINDINGS, name, body)
            return
    raise Conflict(f"The links of queue {queue.name} keep changing.", "Try again.")


def _metadata(queue: Meta) -> Json:
    owner = {"apiVersion": QUEUES.api_version, "kind": QUEUES.kind, "name": queue.name, "uid": queue.uid}
    return {"name": LINK_PREFIX + queue.name, "labels": OWN_LABELS, "ownerReferences": [owner]}


def _account(written: str, namespace: str) -> Subject:
    if (match := _ACCOUNT.fullmatch(written)) is None:
        raise InvalidInput(f"{written[:80]!r} is not a service account.", "Write NAMESPACE/NAME.")
    return Subject("ServiceAccount", match[2], match[1] or namespace)


def as_links(subjects: Sequence[Subject]) -> Links:
    users, groups, accounts = (
        [_shown(each) for each in subjects if each.kind == kind] for kind in ("User", "Group", "ServiceAccount")
    )
    return Links(users=users, groups=groups, service_accounts=accounts)


def spoken(subjects: Sequence[Subject]) -> str:
    return in_words(as_links(subjects))


def in_words(links: Links) -> str:
    groups = ("everyone" if name == EVERYONE else f"group {name}" for name in links.groups)
    accounts = (f"service account {name}" for name in links.service_accounts)
    return ", ".join([*groups, *(f"user {name}" for name in links.users), *accounts])


def _shown(subject: Subject) -> str:
    return f"{subject.namespace}/{subject.name}" if subject.namespace else subject.name
