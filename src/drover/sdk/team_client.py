"""The client's methods for teams. They all take an administrator's rights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

from drover import sdk
from drover.kube.client import Client as KubeClient
from drover.sdk.links import People
from drover.sdk.queue_settings import QueueSettings

if TYPE_CHECKING:
    from drover.sdk import team_changes, teams  # noqa: F401 - so that a checker finds them


class TeamMethods:
    _kube: KubeClient

    async def teams(self) -> list[sdk.TeamInfo]:
        return [each.describe() for each in await sdk.teams.list_teams(self._kube)]

    async def team(self, name: str) -> sdk.TeamInfo:
        return sdk.teams.team_named(await sdk.teams.list_teams(self._kube), name).describe()

    async def add_team(
        self,
        name: str,
        *,
        users: Sequence[str] = (),
        groups: Sequence[str] = (),
        service_accounts: Sequence[str] = (),
        role: sdk.teams.Role | None = None,
        queue: str | None = None,
        pod_security: str | None = None,
        dry_run: bool = False,
        **settings: Unpack[QueueSettings],
    ) -> sdk.TeamInfo:
        """Make what the team lacks, and change only what is named. After an error, nothing new is left."""
        people = People(users, groups, service_accounts).subjects(name)
        wish = sdk.team_changes.Wish(name, people, role, queue, pod_security, settings)
        return await sdk.team_changes.add_team(self._kube, wish, dry_run=dry_run)

    async def remove_from_team(
        self,
        name: str,
        *,
        users: Sequence[str] = (),
        groups: Sequence[str] = (),
        service_accounts: Sequence[str] = (),
        dry_run: bool = False,
    ) -> sdk.TeamInfo:
        """They lose their role and their link. Their jobs stay."""
        people = People(users, groups, service_accounts).subjects(name)
        return await sdk.team_changes.remove_people(self._kube, name, people, dry_run=dry_run)

    async def delete_team(
        self, name: str, *, purge: bool = False, force: bool = False, dry_run: bool = False
    ) -> sdk.TeamInfo:
        """With `purge` its namespace and its queue go too, and with `force` even if that has jobs, pods or claims."""
        return await sdk.team_changes.delete_team(self._kube, name, purge=purge, force=force, dry_run=dry_run)
