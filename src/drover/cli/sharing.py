"""The flags that the agent and the extender both take, spelt as Baidu's programs of those kinds spell them."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from drover.cli.flags import F, together
from drover.model.cards import ALL, GIB

if TYPE_CHECKING:
    from drover.objects.policyfile import Policy

MEMORY_UNITS = {"GiB": GIB, "MiB": 1}
_DETAILED = 4  # Kubernetes' components log their decisions from this level.


def sharing_options(command: F) -> F:
    options = together(
        click.option("--gpu-type", default="", metavar="MODEL,...", help="Serve only these models of NVIDIA's cards."),
        click.option(
            "--core",
            type=click.IntRange(1, ALL),
            default=ALL,
            show_default=True,
            help="The percentage of each card's compute that shares may book.",
        ),
        click.option(
            "--memory-unit",
            type=click.Choice(list(MEMORY_UNITS), case_sensitive=False),
            default="GiB",
            show_default=True,
            help="Of Baidu's and Aliyun's resources for memory.",
        ),
        _switch("--mps", "Cap the compute of shares with NVIDIA's MPS.", default=False),
        _variable("--mem-quota-env-name", "GPU_MEMORY", "memory"),
        _variable("--compute-quota-env-name", "GPU_COMPUTATION", "compute"),
        click.option(
            "--policy-config-file",
            type=click.File("rb"),
            help="A kube-scheduler's configuration. Shares are served under the names that its extender manages.",
        ),
        _switch("--health-check", "Watch for the faults that drivers report.", default=True),
        _switch("--logtostderr", "Changes nothing: the log always goes there.", default=True),
        click.option(
            "--v", "level", type=click.IntRange(0), default=0, help=f"From {_DETAILED} up, the same as --verbose."
        ),
    )
    return options(command)


def is_verbose(flags: dict[str, Any]) -> bool:
    return bool(flags["verbose"] or flags["level"] >= _DETAILED)


def policy_of(file: BinaryIO) -> "Policy":
    from drover.objects.policyfile import MOST_BYTES, read_policy

    return read_policy(file.read(MOST_BYTES + 1), file.name)


def _switch(name: str, text: str, *, default: bool) -> Callable[[F], F]:
    """As Go's programs take one: `--mps` or `--mps=false`."""
    options: dict[str, Any] = {"is_flag": False, "flag_value": "true", "default": str(default).lower()}
    return click.option(name, type=click.BOOL, show_default=True, help=text, **options)


def _variable(flag: str, default: str, of: str) -> Callable[[F], F]:
    def check(_: click.Context, __: click.Parameter, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise click.BadParameter(f"{name[:80]!r} is not the name of an environment variable.")
        return name

    text = f"The variable that tells a container its share of {of}."
    return click.option(flag, default=default, show_default=True, metavar="NAME", callback=check, help=text)
