"""The flags that describe a job. Each is the field of `JobSpec` that has its name."""

import contextlib
import dataclasses
import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import click

from drover.cli.flags import F, complete_jobs, complete_queues, together
from drover.errors import InvalidInput
from drover.objects.schema import suggestion
from drover.sdk import InvalidSpec, JobSpec, RoleSpec

_FLAG_OF = {"models": "model", "roles": "role", "secrets": "secret", "pull_secrets": "pull-secret", "labels": "label"}
_FLAG_OF |= {"annotations": "annotation", "resources": "resource"}
_ROLE_KEYS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(("image", "command", "cpu", "memory", "gpu-memory", "restart", "post-start", "pre-stop"), str),
    **dict.fromkeys(("exec", "args"), shlex.split),
    "env": lambda text: dict([text.split("=", 1)]),
    **dict.fromkeys(("replicas", "npus", "gpu-compute"), int),
    "gpus": float,
    "model": lambda text: [text],
}
_LAST_KEY = re.compile(r",(command|exec|args|env|post-start|pre-stop)=")  # Their values may hold commas.
_FIELD_OF_KEY = {"model": "models", "exec": "command"}
_MUST = {"env": "be NAME=VALUE", "exec": "close its quotes", "args": "close its quotes"}
_FIELDS = {each.name for each in dataclasses.fields(JobSpec)}


def _pairs(ctx: click.Context, param: click.Parameter, items: Sequence[str]) -> dict[str, str]:
    pairs = {}
    for item in items:
        key, has_value, value = item.partition("=")
        if not has_value and not (param.name == "env" and key in os.environ):
            unset = f", and {key[:80]} is not set here" if param.name == "env" else ""
            raise click.BadParameter(f"{item[:80]!r} is not of the form NAME=VALUE{unset}.")
        pairs[key] = value if has_value else os.environ[key]
    return pairs


def _listed(ctx: click.Context, param: click.Parameter, items: Sequence[str]) -> list[str]:
    return [part.strip() for item in items for part in item.split(",") if part.strip()]


def _roles(ctx: click.Context, param: click.Parameter, items: Sequence[str]) -> dict[str, RoleSpec]:
    roles: dict[str, RoleSpec] = {}
    for item in items:
        settings, *last = _LAST_KEY.split(item, maxsplit=1)
        head, *rest = settings.split(",")
        name, has_count, count = head.strip().lower().partition("=")
        pairs = [("replicas", count)] * bool(has_count) + ([(last[0], last[1])] if last else [])
        pairs += [(key.strip().replace("_", "-"), value) for key, _, value in (each.partition("=") for each in rest)]
        roles[name] = RoleSpec(**dict(map(_role_field, pairs))).over(roles.get(name, RoleSpec()))
    return roles


def _role_field(pair: tuple[str, str]) -> tuple[str, Any]:
    key, value = pair
    if key not in _ROLE_KEYS:
        hint = suggestion(key, _ROLE_KEYS) or f"A role has {', '.join(_ROLE_KEYS)}."
        raise click.BadParameter(f"{key[:40]!r} is not a setting of a role. {hint}")
    try:
        return _FIELD_OF_KEY.get(key, key.replace("-", "_")), _ROLE_KEYS[key](value)
    except ValueError:
        raise click.BadParameter(f"{key} is {value[:40]!r}, but must {_MUST.get(key, 'be a number')}.") from None


def _many(*names: str, read: Callable[..., object] = _listed, **options: Any) -> Callable[[F], F]:
    return click.option(*names, multiple=True, callback=read, **options)


replica_options = together(
    click.option("--name", help="By default it is made up."),
    click.option("--image", help="The image to run in."),
    click.option("--gpus", type=float, metavar="N", help="For each worker. A fraction such as 0.5 is a share of one."),
    click.option("--gpu-memory", metavar="SIZE", help="Take a share of each card, such as 8Gi or 50%."),
    click.option("--gpu-compute", type=int, metavar="PERCENT", help="The most of a shared card's compute."),
    click.option("--npus", type=int, metavar="N", help="Ascend chips for each worker."),
    _many("--model", "models", metavar="MODEL", help="Only such cards, as in a100,h100."),
    click.option("--cpu", metavar="CORES", help="For each worker."),
    click.option("--memory", metavar="SIZE", help="For each worker, such as 32Gi."),
    click.option("--shared-memory", metavar="SIZE", help="The size of /dev/shm."),
    _many("--resource", "resources", read=_pairs, metavar="NAME=AMOUNT", help="Any other, for each worker."),
    click.option("--code", metavar="PATH|ADDRESS", help="A folder or archive to upload, or where to fetch the code."),
    click.option("--code-ref", metavar="REF", help="A branch, tag or commit of git."),
    click.option("--code-secret", metavar="SECRET", help="The credentials for fetching it."),
    click.option("--working-dir", metavar="FOLDER", help="By default the code's, or else the image's."),
    _many("-d", "--data", metavar="NAME:/PATH[:ro]", help="Mount a dataset or claim. Also temp:, host: and nfs:."),
    _many("-e", "--env", read=_pairs, metavar="NAME[=VALUE]", help="With no value, the one that it has here."),
    _many("--secret", "secrets", metavar="SECRET", help="Make a variable of each of its keys."),
    _many("--pull-secret", "pull_secrets", metavar="SECRET", help="For a private registry."),
    click.option("-q", "--queue", shell_complete=complete_queues, help="By default, the namespace's."),
    click.option("-p", "--priority", metavar="CLASS", help="Such as low, normal or high."),
    click.option("--overcommit/--no-overcommit", default=None, help="May run beyond quota, and be preempted."),
    click.option("--time-limit", metavar="DURATION", help="Stop it after running so long, such as 12h."),
    _many("--node-selector", read=_pairs, metavar="LABEL=VALUE", help="Only on such nodes."),
    _many("-l", "--label", "labels", read=_pairs, metavar="NAME=VALUE", help="On the job and its pods."),
    _many("--annotation", "annotations", read=_pairs, metavar="NAME=VALUE", help="On the job."),
)
"""What a job of one replica can say."""

job_options = together(
    replica_options,
    click.option("--workers", type=int, metavar="N", help="How many replicas train, the master included."),
    _many("--role", "roles", read=_roles, metavar="ROLE[=N][,KEY=VALUE]...", help="As in ps=2,cpu=8,memory=32Gi."),
    click.option("--framework", help="For ascend and volcano: pytorch, tensorflow or (ascend) mindspore."),
    click.option("--torchrun/--no-torchrun", default=None, help="By default, for `python` with several cards."),
    click.option("--processes", type=int, metavar="N", help="In each worker. By default, one a card."),
    click.option("--tensorboard", metavar="FOLDER", help="Serve the logs that the job writes there."),
    click.option("--rdma/--no-rdma", default=None, help="An RDMA adapter for each worker."),
    click.option("--delay-tolerance", metavar="DURATION", help="May wait so long, to leave empty nodes whole."),
    click.option("--retries", type=int, metavar="N", help="After a failure of its own. By default, none."),
    click.option("--stall-timeout", metavar="DURATION", help="Call it Stalled once no replica has logged for so long."),
    click.option("--heartbeat-file", metavar="PATH", help="Watch this file for progress, and not the logs."),
    click.option("--on-stall", metavar="report|restart|fail", help="A restart spends a retry. By default, report."),
    click.option("--ttl", metavar="DURATION", help="Delete it so long after it has ended."),
    _many("--notify", metavar="RECEIVER", help="A named receiver, or a webhook's address."),
    _many(
        "--notify-on",
        read=_listed,
        metavar="EVENT,...",
        help="Of start, end, failure, stall, preemption, drain, restart.",
    ),
    _many("--after", metavar="JOB[:failed|:ended]", shell_complete=complete_jobs, help="Wait for it to succeed."),
    click.option("--array", metavar="N|RANGES|FILE", help="A sweep: a job for each index, or row of parameters."),
    click.option("--at-once", type=int, metavar="N", help="The most jobs of the sweep that run together."),
)


def take_spec(flags: dict[str, Any], command: Sequence[str] = ()) -> JobSpec:
    """Takes the job's flags out of a command's."""
    fields = {name: flags.pop(name) for name in _FIELDS & flags.keys()}
    if len(command) == 1 and not command[0].isspace() and any(mark in command[0] for mark in " \n;|&"):
        return JobSpec(**fields, command=command[0])  # A whole line in quotes is meant for a shell.
    return JobSpec(**fields, command=list(command) or None)


@contextlib.contextmanager
def in_flags() -> Iterator[None]:
    """Tells of a wrong field by its flag."""
    try:
        yield
    except InvalidSpec as error:
        field, *inner = (str(step) for step in error.path)
        flag = " ".join(_FLAG_OF.get(step, step.replace("_", "-")) for step in (field, *inner))
        subject = f"The {field}" if field in ("kind", "command") else f"--{flag}"
        raise InvalidInput(f"{subject} {error.rule}.", error.hint) from None
