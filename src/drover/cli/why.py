import click

from drover.cli.flags import job_argument
from drover.cli.outlook import print_why
from drover.cli.output import output_option, print_data
from drover.cli.session import with_client
from drover.sdk import AsyncClient


@click.command()
@job_argument("words", metavar="[KIND] NAME", nargs=-1, required=True)
@output_option
@with_client
async def command(client: AsyncClient, words: tuple[str, ...], output: str | None) -> None:
    """Say why a job waits, what would help, who is ahead of it, and when it may start.

    It also answers for a pod, a Deployment, a StatefulSet or a PodGroup.

    \b
    Examples:
      drover why ddp
      drover why deployment/serving -o json
    """
    if len(words) > 2:
        raise click.UsageError("Name one job.")
    found = await client.why(words[-1] if words[0] in ("job", "jobs") else "/".join(words))
    print_data(found, output) if output else print_why(found)
