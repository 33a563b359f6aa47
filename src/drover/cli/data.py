import click

from drover.cli.flags import cluster_options, everywhere_option
from drover.cli.output import note, output_option, plain, print_data, print_table, span
from drover.cli.session import with_client
from drover.sdk import AsyncClient

_HEADER = ("NAMESPACE", "NAME", "STATE", "SIZE", "ACCESS", "AGE", "OWNER", "DESCRIPTION")


@click.group()
@cluster_options
def command() -> None:
    """Show the data that jobs can mount.

    \b
    Example:
      drover data list
    """


@command.command("list")
@everywhere_option
@output_option
@with_client
async def list_(client: AsyncClient, all_namespaces: bool, output: str | None) -> None:
    """List the datasets and other claims, with their annotations `owner` and `description`.

    \b
    Examples:
      drover data list
      drover data list -A -o json
    """
    claims = await client.data(all_namespaces=all_namespaces)
    if output:
        print_data(claims, output)
    elif not claims:
        note("There are no claims." if all_namespaces else f"There are no claims in namespace {client.namespace}.")
    else:
        first = 0 if all_namespaces else 1
        rows = (
            (
                *(each.namespace, each.name, each.state, each.size, ",".join(each.access_modes), span(each.created_at)),
                *(plain(each.owner or ""), plain(each.description or "")),
            )
            for each in claims
        )
        print_table(_HEADER[first:], (row[first:] for row in rows))
