import contextlib
import os
import signal
import sys
import threading
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import click

from drover.cli.completing import CLUSTER
from drover.cli.flags import DURATION, cluster_options
from drover.cli.observing import access_to_metrics, logging_as_asked, logs_json, metrics_port_option, observing_options
from drover.cli.output import note
from drover.console.settings import MIB, Provider, Settings
from drover.errors import InvalidInput
from drover.kube.config import load_config
from drover.logs import Logger

if TYPE_CHECKING:
    from drover.console.signin import SignIn

_LOOPBACK = "127.0.0.1"
_SECRET = "DROVER_OIDC_CLIENT_SECRET"

log = Logger(__name__)


def _origin(ctx: click.Context, param: click.Parameter, written: str | None) -> str:
    """As a browser spells it in the header `Origin`."""
    if not written:
        return ""
    parts = urlsplit(written.lower())
    if parts.scheme not in ("http", "https") or not parts.netloc or parts.path.strip("/") or parts.query:
        raise click.BadParameter(
            f"{written!r} is not an origin. Write https://HOST or https://HOST:PORT, with no path."
        )
    return f"{parts.scheme}://{parts.netloc.removesuffix(':443' if parts.scheme == 'https' else ':80')}"


@click.command()
@click.option("-p", "--port", type=click.IntRange(0, 65535), default=0, help="By default, any that is free.")
@click.option("--open/--no-open", "browse", default=None, help="Open it in a browser. By default, on a desktop.")
@click.option(
    "--shared", is_flag=True, help="Let each user sign in as themselves, and lend no one the kubeconfig's user."
)
@click.option("--address", default=_LOOPBACK, show_default=True, help="With --shared, the address to listen on.")
@click.option("--url", callback=_origin, help="Where browsers reach it, if a proxy stands between.")
@click.option("--tensorboard-port", type=click.IntRange(0, 65535), default=0, help="By default, any that is free.")
@click.option("--tensorboard-url", callback=_origin, help="Where browsers reach that port. Give it a host of its own.")
@click.option("--oidc-issuer", metavar="URL", help="An OpenID provider that the API server trusts.")
@click.option("--oidc-client-id", metavar="ID", help=f"Its secret, if it has one, is read from ${_SECRET}.")
@click.option(
    "--oidc-scopes", default=Provider.scopes, show_default=True, help="Add offline_access or groups as needed."
)
@click.option("--session", type=DURATION, default="8h", show_default=True, help="How long a sign-in lasts.")
@click.option("--idle", type=DURATION, default="0", help="End once no tab has been open for this long.")
@click.option("--upload-limit", type=click.IntRange(1), default=100, show_default=True, metavar="MIB", help="For code.")
@click.option("--image", "images", multiple=True, help="An image for the wizard to offer. Repeat it for more.")
@metrics_port_option
@observing_options
@cluster_options
def command(
    port: int,
    browse: bool | None,
    shared: bool,
    address: str,
    url: str,
    tensorboard_port: int,
    tensorboard_url: str,
    oidc_issuer: str | None,
    oidc_client_id: str | None,
    oidc_scopes: str,
    session: float,
    idle: float,
    upload_limit: int,
    images: tuple[str, ...],
    metrics_port: int | None,
) -> None:
    """Serve the web console on this machine, with your kubeconfig's rights, and print a link that works once.

    \b
    Examples:
      drover console
      drover console --shared --address 0.0.0.0 --port 8080 --url https://drover.example.com
    """
    from drover.console import server
    from drover.console.boards import Boards

    if not shared and (address != _LOOPBACK or oidc_issuer):
        raise InvalidInput("--address and --oidc-issuer need --shared.", "Without it, the console acts as you.")
    if metrics_port and not shared:
        raise InvalidInput("--metrics-port needs --shared.", "Without it, the console listens only on this machine.")
    if bool(oidc_issuer) != bool(oidc_client_id):
        raise InvalidInput("--oidc-issuer and --oidc-client-id go together.")
    if url and url == tensorboard_url:
        raise InvalidInput("--tensorboard-url must differ from --url.", "A job could otherwise act as the console.")
    chosen = click.get_current_context().meta.get(CLUSTER, {})
    config = load_config(chosen.get("kubeconfig"), chosen.get("context"))
    provider = None
    if oidc_issuer and oidc_client_id:
        secret = os.environ.get(_SECRET, "").strip()
        provider = Provider(issuer=oidc_issuer, client_id=oidc_client_id, client_secret=secret, scopes=oidc_scopes)
    settings = Settings(
        config=replace(config, namespace=chosen.get("namespace") or config.namespace),
        shared=shared,
        url=url,
        tensorboard_url=tensorboard_url,
        provider=provider,
        session_seconds=session,
        idle_seconds=idle,
        upload_bytes=upload_limit * MIB,
        images=images,
    )
    listener = server.listen(address, port)
    boards = Boards(settings, server.listen(address, tensorboard_port))
    base = url or f"http://{f'[{address}]' if ':' in address else address}:{listener.getsockname()[1]}"

    def announce(sign_in: "SignIn") -> None:
        if not shared:
            _invite(sign_in, base, browse)
        elif logs_json():
            log.info("serving", url=base)
        else:
            click.echo(base)

    scraped = None
    if metrics_port:
        from drover.console.metrics import serving_metrics  # Only the [server] extra has what it needs.

        scraped = partial(serving_metrics, metrics_port, access_to_metrics(config))
    with logging_as_asked():
        server.serve(settings, listener, boards, announce, scraped)


def _invite(sign_in: "SignIn", base: str, browse: bool | None) -> None:
    def print_more() -> None:
        with contextlib.suppress(OSError):
            while os.read(0, 1024):
                click.echo(base + sign_in.new_link())

    note("This link signs in as you, once. Enter prints another, and Ctrl-C ends the console.")
    click.echo(link := base + sign_in.new_link())
    has_desktop = sys.platform != "linux" or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
    if browse or (browse is None and has_desktop and sys.stdout.isatty()):
        click.launch(link)
    if sys.platform != "win32":
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # In the background, reading the terminal would stop it.
    threading.Thread(target=print_more, daemon=True).start()
