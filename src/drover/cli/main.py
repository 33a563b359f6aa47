"""The `drover` command: finds the subcommand, and turns errors into messages and exit codes."""

import contextlib
import gc
import importlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import click

from drover.cli.completing import CLUSTER
from drover.cli.flags import cluster_options
from drover.errors import DroverError, Misconfigured
from drover.version import VERSION

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_LACKS_ROLE = re.compile(r'is forbidden: User ".*" cannot [a-z]+ resource')  # As the API server words it.
_SEE_RIGHTS = "Check the namespace, which -n names. To see what you may do there: drover whoami"

# Summaries stand here so that `--help` imports no command.
SECTIONS = {
    "Jobs": {
        "submit": "Run a command as a job, or create the jobs in a manifest.",
        "list": "List jobs.",
        "get": "Show what a job is doing, and why.",
        "why": "Say why a job waits, and when it may start.",
        "logs": "Print the logs of a job's replicas.",
        "wait": "Wait for a job to end, and exit with its code.",
        "suspend": "Stop jobs' pods, and keep the jobs.",
        "resume": "Start suspended jobs again.",
        "resubmit": "Run a job or a sweep again, with any changes.",
        "delete": "Delete jobs and their pods.",
        "prune": "Delete jobs that ended a while ago.",
    },
    "Hands on": {
        "console": "Serve the web console on this machine.",
        "dev": "Open a shell or Jupyter on a card or a share.",
        "exec": "Run a command in a replica.",
        "attach": "Open a shell in a replica.",
        "cp": "Copy files to or from a replica.",
        "port-forward": "Serve a replica's ports on this machine.",
        "tensorboard": "Serve a job's TensorBoard on this machine.",
    },
    "Clusters": {
        "top": "Show who holds which cards.",
        "usage": "Show card-hours, waits and idle cards.",
        "team": "Give a team its namespace, its queue and its people's rights.",
        "queue": "Share the cluster: quotas, and who may use them.",
        "node": "Drain nodes, show the faults of cards, and take cards out of service.",
        "simulate": "Replay jobs on a virtual cluster, and compare policies.",
        "snapshot": "Save the nodes, queues and jobs, to simulate.",
        "data": "Show the data that jobs can mount.",
        "whoami": "Show who you are, and what you may do.",
        "completion": "Set up completion in your shell.",
        "cluster": "Run a Kubernetes cluster with simulated cards on this machine.",
    },
    "Installing": {
        "install": "Install Drover in a cluster.",
        "upgrade": "Bring a cluster to this version, or change its values.",
        "move": "Move teams and nodes to Drover from what ran them before, and back.",
        "uninstall": "Remove Drover from a cluster, but no job or queue.",
        "doctor": "Check the cluster and each node, and say how to fix what is wrong.",
    },
    "Components (the chart runs these)": {
        "operator": "Turn jobs into pods, and keep their status.",
        "scheduler": "Place gangs of pods on nodes and cards.",
        "extender": "Let Kubernetes' own scheduler place shares of cards.",
        "agent": "Serve this node's cards to the kubelet.",
    },
}
# Run by the containers that Drover adds to jobs, and not listed.
IN_PODS = ("reach", "fetch", "relay", "ranktable", "heartbeat")
EXTRAS = {"cluster": "local"} | dict.fromkeys(
    ("operator", "scheduler", "extender", "agent", "simulate", "snapshot"), "server"
)
EXTRAS["console"] = "console"
_ALIASES = {"ls": "list", "log": "logs", "describe": "get"}


@contextlib.contextmanager
def _quick_imports() -> Iterator[None]:
    """Imports make no garbage. And aiohttp reads every CA of the system as it loads, for contexts that we never use."""
    before = {name: os.environ.get(name) for name in ("SSL_CERT_FILE", "SSL_CERT_DIR")}
    os.environ.update(dict.fromkeys(before, os.devnull))
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


@contextlib.contextmanager
def _needing_extra(command: Callable[[], str]) -> Iterator[None]:
    """A command may miss a package as it loads, or only once it runs."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (name := command()) not in EXTRAS or (error.name or "").startswith("drover"):
            raise
        raise Misconfigured(
            f"`drover {name}` needs the Python package {error.name}, which is not installed.",
            f"Install Drover with its [{EXTRAS[name]}] extra: pip install '.[{EXTRAS[name]}]'",
        ) from None


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for section in SECTIONS.values() for name in section]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in (*self.list_commands(ctx), *IN_PODS):
            return None
        with _quick_imports():
            command: click.Command = importlib.import_module(f"drover.cli.{cmd_name.replace('-', '_')}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, names = _ALIASES.get(args[0], args[0]), self.list_commands(ctx)
        if name not in (*names, *IN_PODS) and not ctx.resilient_parsing:
            from drover.objects.schema import suggestion

            ctx.fail(f"No such command {name!r}. {suggestion(name, names)}".rstrip())
        if name in EXTRAS and name != "console" and CLUSTER in ctx.meta and not ctx.resilient_parsing:
            ctx.fail(f"`drover {name}` takes no flag before its name.")
        with _needing_extra(lambda: name):
            return super().resolve_command(ctx, [name, *args[1:]])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        listed = (each for section in SECTIONS.values() for each in section.items())
        commands = [CompletionItem(name, help=summary) for name, summary in listed if name.startswith(incomplete)]
        return commands + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(list(commands.items()))

    def invoke(self, ctx: click.Context) -> object:
        try:
            with _needing_extra(lambda: ctx.invoked_subcommand or ""):
                return super().invoke(ctx)
        except (KeyboardInterrupt, click.Abort):
            ctx.exit(130)
        except BrokenPipeError:
            # The reader left, as `head` does. Python would complain again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(141)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(VERSION, message="drover %(version)s")
@cluster_options
def drover() -> None:
    """Train on a Kubernetes cluster's accelerators.

    \b
    Examples:
      drover submit -f job.yaml --follow
      drover -n vision list
    """


def main() -> None:
    try:
        drover(prog_name="drover")
    except DroverError as error:
        click.echo(f"{click.style('error:', fg='red', bold=True)} {error.message}", err=True)
        if hint := error.hint or (_SEE_RIGHTS if _LACKS_ROLE.search(error.message) else ""):
            click.echo(hint, err=True)
        sys.exit(error.exit_code)
