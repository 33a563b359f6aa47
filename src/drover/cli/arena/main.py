"""The `arena` command: finds the subcommand, and reports errors as arena does, with exit code 1."""

import os
import platform
import sys

import click

from drover.cli.arena import jobs, submit, top
from drover.cli.arena.parsing import Group
from drover.cli.arena.session import find_operator, report, with_client
from drover.cli.arena.views import print_table, short_span
from drover.errors import DroverError
from drover.sdk import AsyncClient
from drover.version import VERSION

_SERVING = "Drover only trains. Serve a model with a Deployment, which can ask for the same cards."
_SCALING = "Use an elastic PyTorchJob or MPIJob, and change its replicas with kubectl."
_UNSUPPORTED = {
    "serve": _SERVING,
    "llm": _SERVING,
    "cron": "Run `drover submit` from a CronJob.",
    "model": "Drover has no model registry. Use MLflow's own client.",
    "evaluate": "Run the evaluation as a job of its own: drover submit pytorch --after JOB ...",
    "scalein": _SCALING,
    "scaleout": _SCALING,
    "logviewer": "Use: arena logs -f JOB",
    "whoami": "Use: drover whoami",
    "completion": 'For bash: eval "$(_ARENA_COMPLETE=bash_source arena)"',
}


@click.group(
    cls=Group,
    aliases={"ls": "list", "log": "logs", "del": "delete"},
    unsupported=_UNSUPPORTED,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
def arena() -> None:
    """Run arena's commands on Drover."""


for command in (submit.submit, *jobs.COMMANDS, top.top):
    arena.add_command(command)


@arena.group(cls=Group, aliases={"ls": "list"})
def data() -> None:
    """Show the data that jobs can mount."""


@data.command("list")
@click.option("-A", "--all-namespaces", "--allNamespaces", "everywhere", is_flag=True, help="In every namespace.")
@with_client
async def list_data(client: AsyncClient, everywhere: bool) -> None:
    """List the volume claims."""
    header = ["NAMESPACE", "NAME", "ACCESSMODE", "DESCRIPTION", "OWNER", "AGE"]
    rows = [
        [
            it.namespace,
            it.name,
            ",".join(it.access_modes),
            it.description or "",
            it.owner or "",
            short_span(it.created_at),
        ]
        for it in await client.data(all_namespaces=everywhere)
    ]
    print_table(row[not everywhere :] for row in (header, *rows))


@arena.command()
@click.option("--short", is_flag=True, help="Only the first line.")
@click.option("-v", "--verbose", is_flag=True, help="Also ask the cluster for the version of its operator.")
def version(short: bool, verbose: bool) -> None:
    """Print the version."""
    click.echo(f"arena: v{VERSION}+drover")
    if not short:
        click.echo(f"  PythonVersion: {platform.python_version()}\n  Platform: {sys.platform}/{platform.machine()}")
    if verbose:
        click.echo(f"  Operator: {find_operator()}")


@arena.command("help", hidden=True)
@click.argument("words", nargs=-1)
def show_help(words: tuple[str, ...]) -> None:
    arena([*words, "--help"], prog_name="arena")


def main() -> None:
    try:
        sys.exit(arena(prog_name="arena", standalone_mode=False))
    except DroverError as error:
        report("error", " ".join(filter(None, (error.message, error.hint))))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.message)
        return
    except click.ClickException as error:
        error.show()
    except click.Abort:
        sys.exit(130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python complains again as it exits.
    sys.exit(1)
