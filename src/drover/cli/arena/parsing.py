"""Commands that read their flags as Go programs do, and take arena's global flags at any level."""

from collections.abc import Iterator, Mapping
from typing import Any

import click

from drover.errors import InvalidInput
from drover.objects.schema import suggestion

GLOBALS = "arena"  # Their key in the context's `meta`.
LEVELS = ("debug", "info", "warn", "error")

_TRUE, _FALSE = ("1", "t", "true"), ("0", "f", "false")
_TAKE_A_WORD = ("--hostNetwork", "--hostIPC", "--hostPID")  # arena's own help writes `--hostNetwork true`.


class Command(click.Command):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.params += _global_options()

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = {name: each for each in self.params if isinstance(each, click.Option) for name in each.opts}
        return super().parse_args(ctx, list(_as_click_reads(args, options, to_the_end=ctx.allow_interspersed_args)))


class Group(Command, click.Group):
    command_class = Command

    def __init__(
        self,
        *args: Any,
        aliases: Mapping[str, str] | None = None,
        unsupported: Mapping[str, str] | None = None,  # With the alternative to each.
        **options: Any,
    ) -> None:
        super().__init__(*args, **options)
        self._aliases, self._unsupported = aliases or {}, unsupported or {}

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return super().get_command(ctx, self._aliases.get(cmd_name, cmd_name))

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if self.get_command(ctx, name) is None and not (ctx.resilient_parsing or name.startswith("-")):
            if name in self._unsupported:
                raise InvalidInput(f"`{ctx.command_path} {name}` is not supported.", self._unsupported[name])
            hint = suggestion(name, self.commands) or f"See: {ctx.command_path} --help"
            raise InvalidInput(f"`{ctx.command_path}` has no command {name[:60]!r}.", hint)
        return super().resolve_command(ctx, args)


def _global_options() -> list[click.Option]:
    def keep(ctx: click.Context, param: click.Parameter, value: object) -> None:
        if value:
            ctx.meta.setdefault(GLOBALS, {})[param.name] = value

    def option(*names: str, **options: Any) -> click.Option:
        return click.Option(names, expose_value=False, callback=keep, **options)

    return [
        option("-n", "--namespace", help="By default, the kubeconfig's."),
        option("--config", help="A kubeconfig."),
        option("--loglevel", type=click.Choice(LEVELS, case_sensitive=False), help="By default, info."),
        option("--arena-namespace", help="Where Drover is installed. You are warned if its operator is not there."),
        option("--pprof", is_flag=True, help="Write a CPU profile of this command."),
        option("--trace", is_flag=True, help="Print each request to the API server."),
        option("--helm-binary", is_flag=True, hidden=True),  # No Helm is used either way.
    ]


def _as_click_reads(args: list[str], options: Mapping[str, click.Option], *, to_the_end: bool) -> Iterator[str]:
    """Go also has `--rdma=false` and `-n=team`. No flag's value is touched."""
    left = args[::-1]
    while left and left[-1] != "--" and (to_the_end or left[-1].startswith("-")):
        word = left.pop()
        name, equals, value = word.partition("=")
        option = options.get(name)
        if option is None:
            yield word
        elif not option.is_flag:
            yield from (name, value) if equals else (name, left.pop()) if left else (name,)
        elif equals:
            yield from [name] * _truth(name, value)
        elif name not in _TAKE_A_WORD or left[-1:] not in (["true"], ["false"]) or _truth(name, left.pop()):
            yield name
    yield from reversed(left)


def _truth(flag: str, value: str) -> bool:
    if value.lower() not in (*_TRUE, *_FALSE):
        hint = " For a queue by name, use: drover submit --queue" if flag == "--queue" else ""
        raise click.BadOptionUsage(flag, f"{flag} is true or false, not {value[:60]!r}.{hint}")
    return value.lower() in _TRUE
