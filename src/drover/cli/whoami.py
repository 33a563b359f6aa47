import click

from drover.cli.output import output_option, plain, print_data
from drover.cli.session import with_client
from drover.sdk import AsyncClient


@click.command()
@output_option
@with_client
async def command(client: AsyncClient, output: str | None) -> None:
    """Show who the cluster takes you for, and what you may do in the namespace.

    \b
    Examples:
      drover whoami
      drover whoami -n vision -o json
    """
    me = await client.whoami()
    if output:
        print_data(me, output)
        return
    facts = {
        "User": me.name,
        "Groups": ", ".join(me.groups),
        "Cluster": me.server,
        "Namespace": me.namespace,
        "You may": ", ".join([*me.may, *["list -A"] * me.all_namespaces]) or "nothing here; name another with -n",
        "Usual queue": me.queue,
        "Your queues": ", ".join(me.queues),
    }
    click.echo("\n".join(f"{name + ':':13}{plain(value or '-')}" for name, value in facts.items()))
