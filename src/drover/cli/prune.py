import click

from drover.cli.flags import DURATION, everywhere_option
from drover.cli.output import note, output_option, print_data
from drover.cli.session import with_client
from drover.sdk import AsyncClient


@click.command()
@click.option("--older-than", type=DURATION, required=True, help="Since it ended, such as 12h or 7d; 0 for all.")
@click.option(
    "-s", "--state", type=click.Choice(["Succeeded", "Failed"], case_sensitive=False), help="By default, both."
)
@click.option("-l", "--selector", metavar="LABELS", help="Only those with such labels, as in team=vision.")
@everywhere_option
@click.option("--dry-run", is_flag=True, help="Only say which would go.")
@output_option
@with_client
async def command(
    client: AsyncClient,
    older_than: float,
    state: str | None,
    selector: str | None,
    all_namespaces: bool,
    dry_run: bool,
    output: str | None,
) -> None:
    """Delete jobs that ended a while ago, with their pods and logs. One that waits or runs is never taken.

    \b
    Examples:
      drover prune --older-than 7d --dry-run
      drover prune --older-than 0 --state succeeded
    """
    states = [state] if state else []
    jobs = await client.prune(
        older_than, dry_run=dry_run, states=states, selector=selector, all_namespaces=all_namespaces
    )
    if output:
        print_data(jobs, output)
        return
    for job in jobs:
        where = f" in {job.namespace}" if all_namespaces else ""
        click.echo(f"{job.kind.lower()}/{job.name}{where} {'would be deleted' if dry_run else 'deleted'}")
    if not jobs:
        note("No job ended that long ago.")
