from collections.abc import Sequence

import click

from drover.cli.flags import complete_queues, everywhere_option
from drover.cli.output import note, plain, print_data, print_table, span
from drover.cli.session import with_client
from drover.errors import Forbidden
from drover.sdk import AsyncClient, CardHours, CardHoursRow, IdleInfo
from drover.sdk.card_hours_csv import to_csv
from drover.sdk.words import hours, length, places

_FIGURES = ("HELD", "USED", "USE", "IDLE", "UNMEASURED", "STARTS", "MEAN WAIT", "LONGEST WAIT")


@click.command()
@click.option("--since", metavar="DATE", help='Such as 2026-03-01, march, 7d or "last month". By default, 30 days.')
@click.option("--until", metavar="DATE", help="The last day, week or month to include. By default, today.")
@click.option(
    "--by",
    metavar="GROUP,...",
    multiple=True,
    default=("user,queue",),
    show_default=True,
    help="Any of user, queue, namespace, model, day, week and month.",
)
@click.option("--user", metavar="NAME", help="Only this user's.")
@click.option("--queue", metavar="NAME", shell_complete=complete_queues, help="Only in this queue.")
@click.option("--idle", is_flag=True, help="Only list the cards that are held but idle now.")
@everywhere_option
@click.option("-o", "--output", type=click.Choice(["csv", "json", "yaml"]), help="Print data, not a table.")
@with_client
async def command(
    client: AsyncClient,
    since: str | None,
    until: str | None,
    by: tuple[str, ...],
    user: str | None,
    queue: str | None,
    idle: bool,
    all_namespaces: bool,
    output: str | None,
) -> None:
    """Show card-hours held and used, and waits, and who holds idle cards now.

    Days are those of UTC. Work that has ended or been deleted is counted too.

    \b
    Examples:
      drover usage
      drover usage -A --since "last month" --until "last month" --by queue,model -o csv
      drover usage -A --idle
    """

    async def idlers() -> list[IdleInfo]:
        found = await client.idle(all_namespaces=all_namespaces)
        return [each for each in found if user in (None, each.user) and queue in (None, each.queue)]

    if idle:
        if since or until or output == "csv":
            raise click.UsageError("--idle lists what is idle now, so it takes no --since, --until or -o csv.")
        found = await idlers()
        print_data(found, output) if output else _print_idle(found) if found else note("No held card is idle.")
        return
    report = await client.card_hours(
        since=since, until=until, by=by, user=user, queue=queue, all_namespaces=all_namespaces
    )
    for name in report.unreadable:
        note(f"warning: Usage {name} is left out: a newer Drover wrote it, or it is damaged.")
    if output == "csv":
        click.echo(to_csv(report).encode(), nl=False)  # In UTF-8, whatever the terminal's encoding.
    elif output:
        print_data(report, output)
    else:
        _print_report(report, "all namespaces" if all_namespaces else f"namespace {client.namespace}")
        try:
            if found := await idlers():
                click.echo("\nHeld but idle now:")
                _print_idle(found)
        except Forbidden:
            note("You may not list pods there, so idle cards are not shown.")


def _print_report(report: CardHours, where: str) -> None:
    period = f"{where} from {report.since} to {report.until} (UTC)"
    if not report.rows:
        note(f"No card-hours were counted in {period}.")
        return
    note(f"Card-hours in {period}:")
    rows = [(*map(plain, row.group.values()), *_figures(row)) for row in report.rows]
    if len(rows) > 1:
        rows.append(("TOTAL", *[" "] * (len(report.by) - 1), *_figures(report.total)))
    print_table((*map(str.upper, report.by), *_FIGURES), rows)


def _figures(row: CardHoursRow) -> tuple[object, ...]:
    use = ("", "", "")
    if row.used_percent is not None:
        use = (hours(row.used_hours), f"{row.used_percent:.0f}%", hours(row.idle_hours))
    waits = length(row.mean_wait_seconds), length(row.longest_wait_seconds)
    return hours(row.held_hours), *use, hours(row.unmeasured_hours), row.starts, *waits


def _print_idle(found: Sequence[IdleInfo]) -> None:
    def row(each: IdleInfo) -> tuple[object, ...]:
        who = each.namespace, each.name, each.kind, plain(each.user)
        where = places((card.node, card.index) for card in each.cards)
        return *who, len(each.cards), span(each.since), f"{each.since:%Y-%m-%dT%H:%MZ}", where

    print_table(("NAMESPACE", "NAME", "KIND", "USER", "IDLE CARDS", "FOR", "SINCE", "CARDS"), map(row, found))
