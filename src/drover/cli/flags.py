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
