"""The flags of `drover queue`. Each is a key of the SDK's QueueSettings, and `none` takes a setting away."""

import re
from collections.abc import Mapping
from typing import Any, cast

import click
from click.core import ParameterSource

from drover.cli.flags import DURATION, complete_queues, together
from drover.sdk.links import EVERYONE
from drover.sdk.queue_settings import QueueSettings

_NONE = "none"


def _items(texts: tuple[str, ...]) -> list[str]:
    return [item for text in texts for part in re.split(r"[,;\r\n]", text) if (item := part.strip())]


def _names(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> list[str]:
    items = _items(texts)
    return [] if [item.lower() for item in items] == [_NONE] else items


def _quota(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, str | None] | None:
    if texts and not _items(texts):
        raise click.BadParameter(f"it is empty. To lift every limit, write {_NONE}.")
    quota: dict[str, str | None] = {}
    for item in _names(ctx, param, texts):
        resource, equals, amount = (part.strip() for part in item.partition("="))
        if not (resource and equals and amount):
            raise click.BadParameter(f"{item[:80]!r} needs the form RESOURCE=AMOUNT, such as gpu=8 or a100=4.")
        quota[resource] = None if amount.lower() == _NONE else amount
    return quota or None


def _span(ctx: click.Context, param: click.Parameter, text: str | None) -> float | None:
    return None if text is None or text.lower() == _NONE else DURATION.convert(text, param, ctx)


_QUOTA: dict[str, Any] = {"metavar": "QUOTA", "multiple": True, "callback": _quota}
_NAMES: dict[str, Any] = {"metavar": "NAME,...", "multiple": True, "callback": _names}
_SPAN: dict[str, Any] = {"metavar": "DURATION", "callback": _span}
setting_options = together(
    click.option("--deserved", **_QUOTA, help="Its quota. Only work that may be preempted goes beyond it."),
    click.option("--capability", **_QUOTA, help="Its ceiling."),
    click.option("--guarantee", **_QUOTA, help="Kept for it even while it is idle."),
    click.option("--user-limit", **_QUOTA, help="The most that one user may hold."),
    click.option("--weight", type=int, help="Its part beside its siblings, where it deserves no amount. At first 1."),
    click.option("--priority", type=int, help="A queue with a higher one is served earlier. At first 0."),
    click.option("--parent", metavar="QUEUE", shell_complete=complete_queues, help="Whose quota it shares, or root."),
    click.option("--closed/--open", help="A closed queue starts nothing. What runs goes on."),
    click.option("--reclaimable/--no-reclaimable", help="Whether others may take back what it borrowed. At first so."),
    click.option("--preemptable/--protected", help="For work that does not say. At first protected."),
    click.option("--strict/--no-strict", help="Whether a job that cannot start holds up all behind it."),
    click.option("--priorities", **_NAMES, help="The PriorityClasses that its work may name. At first, all."),
    click.option("--default-time-limit", **_SPAN, help="For work that states none."),
    click.option("--longest-time-limit", **_SPAN, help="No work runs for longer."),
    click.option("--least-run-time", **_SPAN, help="Its work is not preempted before it has run for this long."),
    click.option("--checkpoint-grace", **_SPAN, help="What preempted pods get between SIGTERM and SIGKILL."),
    click.option("--node-groups", **_NAMES, help="Run only on these node groups."),
    click.option("--preferred-node-groups", **_NAMES, help="Run on these if there is room."),
    click.option("--barred-node-groups", **_NAMES, help="Never run on these."),
    click.option("--shunned-node-groups", **_NAMES, help="Run on these only if there is no other room."),
)
people_options = together(
    click.option(
        "--user", "users", metavar="NAME", multiple=True, help="As `drover whoami` gives it. Repeat for more."
    ),
    click.option("--group", "groups", metavar="NAME", multiple=True, help="All of its members."),
    click.option("--service-account", "service_accounts", metavar="NAMESPACE/NAME", multiple=True, help="A program."),
    click.option("--everyone", is_flag=True, help="All who can sign in."),
)


def settings_in(flags: Mapping[str, Any]) -> QueueSettings:
    """Only those that were given."""
    source = click.get_current_context().get_parameter_source
    given = (name for name in QueueSettings.__annotations__ if source(name) is ParameterSource.COMMANDLINE)
    return cast(QueueSettings, {name: flags[name] for name in given})


def people_in(flags: Mapping[str, Any]) -> dict[str, Any]:
    groups = (*flags["groups"], *([EVERYONE] if flags["everyone"] else ()))
    return {"users": flags["users"], "groups": groups, "service_accounts": flags["service_accounts"]}
