"""Reads teams. A team is a marked namespace, the queue that it names, and a RoleBinding for each role."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from msgspec import field

from drover.errors import Conflict, NotFound
from drover.kube.client import Client, Selection
from drover.model.queues import DEFAULT
from drover.objects.meta import Meta, Named, Wire
from drover.objects.refusals import ENFORCE_LABEL
from drover.objects.resources import NAMESPACES, ROLE_BINDINGS
from drover.objects.schema import suggestion
from drover.objects.terms import named_queue
from drover.sdk.links import Binding, Links, Subject, as_links

TEAM_LABEL, VERSION = "drover.dev/team", "v1"
BINDING_PREFIX = "drover-team:"

Role = Literal["admin", "edit", "view"]  # Kubernetes' own, which the chart extends to jobs.
ROLES: tuple[Role, ...] = get_args(Role)
Roster = Mapping[Subject, Role]


class TeamInfo(Wire, kw_only=True, omit_defaults=False):
    """`drover team get -o json` prints these fields, in camel case."""

    name: str
    queue: str
    pod_security: str | None  # None where the cluster's default holds.
    roles: dict[str, Links]  # Who has each of admin, edit and view.
    changes: list[str] = field(default_factory=list)  # What the call did, or in a dry run would do.
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Team:
    namespace: Meta
    bindings: Mapping[Role, Binding]

    @property
    def queue(self) -> str:
        return named_queue(self.namespace.annotations) or DEFAULT

    @property
    def roster(self) -> dict[Subject, Role]:
        """Each with the highest role that they have."""
        return {each: role for role in reversed(ROLES) for each in self.holders(role)}

    def holders(self, role: Role) -> list[Subject]:
        return self.bindings[role].subjects if role in self.bindings else []

    def describe(self) -> TeamInfo:
        return describe(self.namespace.name, self.queue, self.namespace.labels.get(ENFORCE_LABEL), self.roster)


def describe(name: str, queue: str, pod_security: str | None, roster: Roster) -> TeamInfo:
    roles = {str(role): as_links([each for each in roster if roster[each] == role]) for role in ROLES}
    return TeamInfo(name=name, queue=queue, pod_security=pod_security, roles=roles)


async def list_teams(client: Client) -> list[Team]:
    namespaces = await client.list(NAMESPACES, Selection(labels=TEAM_LABEL), into=Named)
    bindings = await client.list(ROLE_BINDINGS, Selection(labels=TEAM_LABEL), into=Binding)
    return [team_in(each.metadata, bindings) for each in namespaces]


def team_named(teams: Sequence[Team], name: str) -> Team:
    by_name = {each.namespace.name: each for each in teams}
    if name not in by_name:
        hint = suggestion(name, by_name) or "To see them all: drover team list"
        raise NotFound(f"There is no team {name[:80]!r}.", hint)
    return by_name[name]


def team_in(namespace: Meta, bindings: Sequence[Binding]) -> Team:
    own = {each.metadata.name: each for each in bindings if each.metadata.namespace == namespace.name}
    return Team(namespace, {role: own[name] for role in ROLES if (name := BINDING_PREFIX + role) in own})


def check_version(namespace: Meta) -> None:
    if (found := namespace.labels.get(TEAM_LABEL, VERSION)) != VERSION:
        message = f"Namespace {namespace.name} has the label {TEAM_LABEL}={found}, and this release knows {VERSION}."
        raise Conflict(message, "Use the release of Drover that made the team, or remove the label.")
