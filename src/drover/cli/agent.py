"""`drover agent`"""

from pathlib import Path

import click

from drover.cli.serving import serve, server_options


def _on_node(_: click.Context, __: click.Parameter, value: str | tuple[str, ...]) -> str | tuple[str, ...]:
    for path in (value,) if isinstance(value, str) else value:
        if not path.startswith("/") or path.startswith("//"):
            raise click.BadParameter(f"{path!r} is not an absolute path on the node.")
    return value


PROBE_PORT = 8080


@click.command("agent")
@click.option("--node", required=True, metavar="NAME", help="The Node that this agent runs on.")
@click.option(
    "--host-root",
    default="/host",
    show_default=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Where the node's file system is mounted.",
)
@click.option(
    "--nvidia-driver-root",
    "nvidia_driver_roots",
    multiple=True,
    default=("/run/nvidia/driver", "/"),
    show_default=True,
    metavar="FOLDER",
    callback=_on_node,
    help="Where on the node to look for NVIDIA's driver. Repeat it; the first that has one is used.",
)
@click.option(
    "--kubelet-certificate",
    default="/var/lib/kubelet/pki/kubelet.crt",
    show_default=True,
    metavar="FILE",
    callback=_on_node,
    help="The kubelet's serving certificate on the node, for when the cluster's CA did not sign it.",
)
@server_options
def command(
    node: str,
    host_root: Path,
    nvidia_driver_roots: tuple[str, ...],
    kubelet_certificate: str,
    port: int | None,
    kubeconfig: str | None,
    verbose: bool,
) -> None:
    """Serve this node's cards to the kubelet, and give each container its own."""
    from drover.agent.agent import run_agent
    from drover.agent.settings import Settings
    from drover.agent.vendor import Host

    settings = Settings(node, Host(host_root), port or PROBE_PORT, kubelet_certificate, nvidia_driver_roots)
    serve(lambda client: run_agent(client, settings), kubeconfig=kubeconfig, verbose=verbose)
