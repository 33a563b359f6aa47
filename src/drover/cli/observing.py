"""The flags for a component's logs and metrics. They are kept in click's context, so no command has to pass them on."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from drover import logs
from drover.cli.flags import F
from drover.errors import DroverError
from drover.kube.config import Config

if TYPE_CHECKING:
    from drover.kube.scraping import Access

_KEPT = "drover.observing"

log = logs.Logger(__name__)


def observing_options(command: F) -> F:
    def keep(context: click.Context, parameter: click.Parameter, value: str) -> None:
        context.meta.setdefault(_KEPT, {})[parameter.name] = value

    def option(flag: str, choices: list[str], text: str) -> Callable[[F], F]:
        kept: dict[str, Any] = {"expose_value": False, "callback": keep, "show_default": True}
        return click.option(
            flag, type=click.Choice(choices, case_sensitive=False), default=choices[0], help=text, **kept
        )

    formats = option("--log-format", ["text", "json"], "Lines of key=value, or a JSON object a line.")
    access = option("--metrics-access", ["token", "open"], "Whether /metrics needs a bearer token.")
    return formats(access(command))


metrics_port_option = click.option("--metrics-port", type=click.IntRange(1, 65535), help="Serve /metrics on this port.")


def access_to_metrics(config: Config) -> "Access":
    from drover.kube.scraping import Access

    return Access(config, is_open=_flag("metrics_access") == "open")


def logs_json() -> bool:
    return _flag("log_format") == "json"


@contextmanager
def logging_as_asked(*, verbose: bool = False) -> Iterator[None]:
    """In a log of JSON, the error that ends the process is JSON too."""
    logs.configure(verbose=verbose, as_json=logs_json())
    try:
        yield
    except DroverError as error:
        if not logs_json():
            raise
        log.error("cannot go on", error=error.message, remedy=error.hint)
        sys.exit(error.exit_code)


def _flag(name: str) -> str:
    return str(click.get_current_context().meta[_KEPT][name])
