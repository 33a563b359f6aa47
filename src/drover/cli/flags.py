"""Flags and arguments that many commands share. This loads nothing but click, since `drover --help` needs it."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from drover.cli.completing import CLUSTER, complete_namespaces, complete_replicas
from drover.cli.completing import complete_jobs as complete_jobs
from drover.cli.completing import complete_queues as complete_queues
from drover.objects.duration import read_duration

F = TypeVar("F", bound=Callable[..., Any])


def _duration(text: str) -> float:
    if (seconds := read_duration(str(text))) is None:
        raise click.BadParameter(f"{text!r} is not a duration. Write seconds, or a form such as 90s, 20m or 1h30m.")
    return seconds


DURATION = click.types.FuncParamType(_duration)
DURATION.name = "duration"


class WithCommand(click.Command):
    """For one that ends in a command of the user's, whose flags are taken for its own if the two dashes are missing."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        dashes = "--" in args
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if dashes:
                raise
            hint = "If it is your command's, put -- before the command."
            raise click.UsageError(f"{error.format_message()} {hint}", ctx) from None


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """One decorator for several flags, which --help lists in this order."""

    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def cluster_options(command: F) -> F:
    def keep(ctx: click.Context, param: click.Parameter, value: str | None) -> None:
        if value is not None:
            ctx.meta.setdefault(CLUSTER, {})[param.name] = value

    kept: dict[str, Any] = {"expose_value": False, "callback": keep, "is_eager": True}
    for option in (
        click.option("--context", help="Which of the kubeconfig's contexts to use.", **kept),
        click.option("--kubeconfig", type=click.Path(), help="By default $KUBECONFIG, or ~/.kube/config.", **kept),
        click.option(
            "-n", "--namespace", shell_complete=complete_namespaces, help="By default, the kubeconfig's.", **kept
        ),
    ):
        command = option(command)
    return command


def job_argument(name: str = "name", *, metavar: str = "JOB", **options: Any) -> Callable[[F], F]:
    return click.argument(name, metavar=metavar, shell_complete=complete_jobs, **options)


def replica_option(text: str = "Such as worker-1, or a rank. By default, the first that runs.") -> Callable[[F], F]:
    return click.option("-r", "--replica", shell_complete=complete_replicas, help=text)


container_option = click.option("-c", "--container", help="By default, the one that trains.")
everywhere_option = click.option("-A", "--all-namespaces", is_flag=True, help="In every namespace.")
