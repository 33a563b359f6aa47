from typing import Any

import click

from drover.cli.completing import complete_namespaces
from drover.cli.flags import complete_queues
from drover.cli.output import note, output_option, plain, print_data, print_table
from drover.cli.queue_flags import people_in, people_options, setting_options, settings_in
from drover.cli.queue_tables import linked
from drover.cli.session import with_client
from drover.sdk import AsyncClient, TeamInfo
from drover.sdk.pod_security import LEVELS
from drover.sdk.teams import ROLES

team_argument = click.argument("name", metavar="TEAM", shell_complete=complete_namespaces)
dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")


@click.group()
def command() -> None:
    """Give a team its namespace, its queue and its people's rights.

    \b
    Examples:
      drover team add vision --group vision-team --deserved gpu=8
      drover team list
    """


@command.command()
@team_argument
@people_options
@click.option(
    "--role",
    type=click.Choice(ROLES, case_sensitive=False),
    help="For those named. Newcomers get edit, which runs jobs; admin also grants rights, and view only looks.",
)
@click.option("--queue", shell_complete=complete_queues, help="By default the namespace's, or one of the team's name.")
@click.option(
    "--pod-security",
    type=click.Choice(LEVELS, case_sensitive=False),
    help="What its pods may do. A new namespace gets baseline, which allows no host paths, host network or RDMA.",
)
@dry_run_option
@setting_options
@output_option
@with_client
async def add(client: AsyncClient, name: str, output: str | None, **flags: Any) -> None:
    """Make a team, or add to one: its namespace, its queue, and its people's roles and links.

    It makes what is missing and changes only what is named, so it is safe to repeat. The flags from --deserved on
    are the queue's, as in `drover queue create`.

    \b
    Examples:
      drover team add vision --group vision-team --deserved gpu=8 --capability gpu=16
      drover team add vision --user lead@example.com --role admin
      drover team add course --group students --user-limit t4=0.5 --pod-security restricted --dry-run
    """
    own = {key: flags[key] for key in ("role", "queue", "pod_security", "dry_run")}
    team = await client.add_team(name, **own, **people_in(flags), **settings_in(flags))
    _report(team, "is ready", output, dry_run=flags["dry_run"])
    if not any(map(linked, team.roles.values())):
        note(f"It has nobody so far. To add someone: drover team add {name} --user NAME")


@command.command("list")
@output_option
@with_client
async def list_all(client: AsyncClient, output: str | None) -> None:
    """List teams, with their queues and people.

    \b
    Example:
      drover team list
    """
    teams = await client.teams()
    if output:
        print_data(teams, output)
    elif teams:
        rows = ((each.name, plain(each.queue), each.pod_security, "; ".join(_roles(each))) for each in teams)
        print_table(("TEAM", "QUEUE", "POD SECURITY", "PEOPLE"), rows)
    else:
        note("There are no teams. To make one: drover team add NAME --user USER")


@command.command()
@team_argument
@output_option
@with_client
async def get(client: AsyncClient, name: str, output: str | None) -> None:
    """Show who has which role in a team.

    \b
    Example:
      drover team get vision
    """
    team = await client.team(name)
    if output:
        print_data(team, output)
        return
    level = team.pod_security or "as the cluster's default"
    click.echo(f"Team {click.style(team.name, bold=True)} has queue {plain(team.queue)}, and Pod Security {level}.\n")
    print_table(("ROLE", "PEOPLE"), ((role, linked(people)) for role, people in team.roles.items()))


@command.command()
@team_argument
@people_options
@dry_run_option
@output_option
@with_client
async def remove(client: AsyncClient, name: str, dry_run: bool, output: str | None, **flags: Any) -> None:
    """Take people out of a team, and unlink them from its queue. Their jobs stay.

    \b
    Example:
      drover team remove vision --group interns
    """
    _report(await client.remove_from_team(name, dry_run=dry_run, **people_in(flags)), "changed", output, dry_run)


@command.command()
@team_argument
@click.option("--purge", is_flag=True, help="Also delete its namespace, and its queue if nobody else has a use for it.")
@click.option("--force", is_flag=True, help="With --purge: even if the namespace has jobs, pods or volume claims.")
@dry_run_option
@output_option
@with_client
async def delete(client: AsyncClient, name: str, purge: bool, force: bool, dry_run: bool, output: str | None) -> None:
    """End a team: its people lose their roles and links. Its namespace, jobs and queue stay.

    \b
    Examples:
      drover team delete vision
      drover team delete course --purge --dry-run
    """
    if force and not purge:
        raise click.UsageError("--force has no effect without --purge.")
    _report(await client.delete_team(name, purge=purge, force=force, dry_run=dry_run), "deleted", output, dry_run)


def _roles(team: TeamInfo) -> list[str]:
    return [f"{role}: {words}" for role, people in team.roles.items() if (words := linked(people))]


def _report(team: TeamInfo, what: str, output: str | None, dry_run: bool) -> None:
    if output:
        print_data(team, output)
    else:
        for change in team.changes:
            click.echo(f"{'would ' if dry_run else '- '}{plain(change)}")
        if not (dry_run and team.changes):
            click.echo(f"team/{team.name} {what if team.changes else 'unchanged'}")
    for warning in team.warnings:
        note(f"warning: {plain(warning)}")
