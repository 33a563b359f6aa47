from typing import Any

import click

from drover.cli.flags import complete_queues
from drover.cli.output import note, output_option, plain, print_data
from drover.cli.queue_flags import people_in, people_options, setting_options, settings_in
from drover.cli.queue_tables import linked, print_queue, print_queues
from drover.cli.session import with_client
from drover.sdk import AsyncClient, QueueInfo

queue_argument = click.argument("name", metavar="QUEUE", shell_complete=complete_queues)


@click.group()
def command() -> None:
    """Share the cluster between teams: queues, their quotas, and who may use them.

    \b
    Examples:
      drover queue list
      drover queue create vision --deserved gpu=8 --group vision-team
    """


@command.command()
@click.argument("name", metavar="QUEUE")
@setting_options
@people_options
@output_option
@with_client
async def create(client: AsyncClient, name: str, output: str | None, **flags: Any) -> None:
    """Make a queue, and link people to it.

    A QUOTA is RESOURCE=AMOUNT,... A resource is gpu, cpu, memory, a card model such as a100, or a full name such as
    huawei.com/Ascend910. Shares count as fractions of cards.

    \b
    Examples:
      drover queue create vision --deserved gpu=8 --capability gpu=16 --group vision-team
      drover queue create course --deserved t4=16,a100=0 --user-limit t4=0.5 --longest-time-limit 4h
    """
    queue = await client.create_queue(name, **people_in(flags), **settings_in(flags))
    _report(queue, "created", output)
    if queue.links is not None and not linked(queue.links):
        note(f"Only administrators may use it so far. To add someone: drover queue link {name} --user NAME")


@command.command("set")
@queue_argument
@setting_options
@output_option
@with_client
async def change(client: AsyncClient, name: str, output: str | None, **flags: Any) -> None:
    """Change a queue's settings. Those not named stay, and none takes one away. What runs keeps its terms.

    \b
    Examples:
      drover queue set default --capability gpu=4
      drover queue set vision --deserved a100=8,gpu=none --longest-time-limit none
      drover queue set vision --closed
    """
    if not (settings := settings_in(flags)):
        raise click.UsageError("Name a setting to change.")
    _report(await client.set_queue(name, **settings), "changed", output)


@command.command("list")
@output_option
@with_client
async def list_all(client: AsyncClient, output: str | None) -> None:
    """List queues, with what each holds and whether you may use it.

    \b
    Examples:
      drover queue list
      drover queue list -o json
    """
    queues = await client.queues()
    print_data(queues, output) if output else print_queues(queues)


@command.command()
@queue_argument
@output_option
@with_client
async def get(client: AsyncClient, name: str, output: str | None) -> None:
    """Show a queue's quotas, rules and links.

    \b
    Example:
      drover queue get default
    """
    queue = await client.queue(name)
    print_data(queue, output) if output else print_queue(queue)


@command.command()
@queue_argument
@click.option("--force", is_flag=True, help="Even if it has work. What runs goes on, and what waits can never start.")
@output_option
@with_client
async def delete(client: AsyncClient, name: str, force: bool, output: str | None) -> None:
    """Delete a queue and its links.

    \b
    Example:
      drover queue delete vision
    """
    _report(await client.delete_queue(name, force=force), "deleted", output)


@command.command()
@queue_argument
@people_options
@output_option
@with_client
async def link(client: AsyncClient, name: str, output: str | None, **flags: Any) -> None:
    """Let users, groups or service accounts use a queue.

    \b
    Examples:
      drover queue link vision --user researcher@example.com --group interns
      drover queue link vision --service-account pipelines/runner
    """
    _report_links(await client.link(name, **people_in(flags)), output)


@command.command()
@queue_argument
@people_options
@output_option
@with_client
async def unlink(client: AsyncClient, name: str, output: str | None, **flags: Any) -> None:
    """Stop them from adding work to a queue. What they have there stays.

    \b
    Examples:
      drover queue unlink vision --group interns
      drover queue unlink default --everyone
    """
    _report_links(await client.unlink(name, **people_in(flags)), output)


def _report(queue: QueueInfo, what: str, output: str | None) -> None:
    for warning in queue.warnings:
        note(f"warning: {plain(warning)}")
    print_data(queue, output) if output else click.echo(f"queue/{queue.name} {what}")


def _report_links(queue: QueueInfo, output: str | None) -> None:
    _report(queue, f"is linked to {linked(queue.links) or 'nobody'}" if queue.links else "changed", output)
