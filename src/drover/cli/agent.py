"""`drover agent`"""

import re
from datetime import timedelta
from pathlib import Path
from typing import Any, BinaryIO

import click

from drover.cli.flags import DURATION
from drover.cli.observing import access_to_metrics
from drover.cli.serving import serve, server_options
from drover.cli.sharing import MEMORY_UNITS, is_verbose, policy_of, sharing_options
from drover.model.faults import Level
from drover.objects.gputypes import read_gpu_types

PROBE_PORT = 8080
_MOST_XID = 999


def _on_node(_: click.Context, __: click.Parameter, value: str | tuple[str, ...]) -> str | tuple[str, ...]:
    for path in (value,) if isinstance(value, str) else value:
        if not path.startswith("/") or path.startswith("//"):
            raise click.BadParameter(f"{path!r} is not an absolute path on the node.")
    return value


def _xid_levels(_: click.Context, __: click.Parameter, rules: tuple[str, ...]) -> dict[int, Level]:
    by_name = {level.lower(): level for level in Level}
    levels: dict[int, Level] = {}
    for rule in rules:
        found = re.fullmatch(r"([0-9]{1,3})(?:-([0-9]{1,3}))?=([a-z]+)", rule.lower().replace(" ", ""))
        xids = range(int(found[1]), int(found[2] or found[1]) + 1) if found else None
        if not found or not xids or found[3] not in by_name:
            raise click.BadParameter(
                f"{rule[:80]!r} is not like 109=Notice or 144-150=Fatal, with Xids up to {_MOST_XID}."
                f" The levels are {', '.join(Level)}."
            )
        levels |= dict.fromkeys(xids, by_name[found[3]])
    return levels


# Its metrics were released without a token, so they stay so for whoever does not ask for one, as the chart does.
@click.command("agent", context_settings={"default_map": {"metrics_access": "open"}})
@click.option("--node", required=True, envvar="NODE_NAME", metavar="NAME", help="The Node that this agent runs on.")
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
@click.option(
    "--tenants",
    type=click.IntRange(1, 100),
    default=20,
    show_default=True,
    help="The most containers on one card. With 1, cards are only given whole.",
)
@click.option(
    "--overuse-seconds",
    type=click.IntRange(0),
    default=30,
    show_default=True,
    help="Evict a pod that stays over its share for this long. With 0, only warn.",
)
@click.option("--xid", multiple=True, metavar="N[-M]=LEVEL", callback=_xid_levels, help="Change the table of Xids.")
@click.option(
    "--idle-percent",
    type=click.IntRange(0, 100),
    default=5,
    show_default=True,
    help="A held card that is less busy than this is idle. With 0, none is.",
)
@click.option("--idle-after", type=DURATION, default="30m", show_default=True, help="Flag one that stays so this long.")
@sharing_options
@server_options
def command(policy_config_file: BinaryIO | None, **flags: Any) -> None:
    """Serve this node's cards to the kubelet, and give each container its own.

    \b
    Example:
      drover agent --node gpu-1 --memory-unit=MiB --xid 109=Notice
    """
    from drover.agent.agent import run_agent
    from drover.agent.settings import IdleRule, Settings, Sharing
    from drover.agent.vendor import Host

    managed = policy_of(policy_config_file).resources if policy_config_file else ()
    settings = Settings(
        node=flags["node"],
        host=Host(flags["host_root"]),
        port=flags["port"] or PROBE_PORT,
        kubelet_certificate=flags["kubelet_certificate"],
        nvidia_driver_roots=flags["nvidia_driver_roots"],
        nvidia_models=read_gpu_types(flags["gpu_type"]),
        xid_levels=flags["xid"],
        health_check=flags["health_check"],
        idle=IdleRule(flags["idle_percent"], timedelta(seconds=flags["idle_after"])),
        sharing=Sharing(
            tenants=flags["tenants"],
            compute=flags["core"],
            memory_unit_mib=MEMORY_UNITS[flags["memory_unit"]],
            mps=flags["mps"],
            memory_variable=flags["mem_quota_env_name"],
            compute_variable=flags["compute_quota_env_name"],
            resources=frozenset(managed) or None,
            patience_seconds=flags["overuse_seconds"],
        ),
    )
    serve(
        lambda client: run_agent(client, settings, access_to_metrics(client.config)),
        kubeconfig=flags["kubeconfig"],
        verbose=is_verbose(flags),
    )
