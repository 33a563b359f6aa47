"""`drover cluster`: the local cluster."""

import shlex
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from drover.errors import Misconfigured

if TYPE_CHECKING:
    from drover.local.home import Home
    from drover.local.manage import Status
    from drover.local.power import Action


@click.group("cluster")
def command() -> None:
    """Run a real Kubernetes cluster with simulated cards on this machine.

    It needs neither root nor Docker. Its state lies in DROVER_HOME (by default ~/.local/state/drover), and two
    folders are two clusters.

    \b
    Examples:
      drover cluster up --offline
      drover cluster down
    """


@command.command()
@click.option(
    "--node",
    "nodes",
    multiple=True,
    metavar="MODEL[:CARDS]",
    help="Add a node, such as t4:4, cpu, or host for this machine's real cards. Default: two of v100-32g:8.",
)
@click.option("--offline/--online", default=None, help="Whether to cut the cluster off from every other network.")
@click.option("--set", "values", multiple=True, metavar="KEY=VALUE", help="Set a value of Drover's chart.")
@click.option(
    "--extender/--no-extender",
    default=None,
    help="Leave pods that name no scheduler to Kubernetes' own, with `drover extender` beside it.",
)
@click.option("--kubernetes", metavar="VERSION", help="From 1.30 to 1.34, the default. A cluster never goes back.")
def up(
    nodes: tuple[str, ...], offline: bool | None, extender: bool | None, values: tuple[str, ...], kubernetes: str | None
) -> None:
    """Start or resume the cluster, and return when it serves.

    A flag that is left out keeps the value that it had at the last start.

    \b
    Examples:
      drover cluster up --offline
      drover cluster up --node t4:1 --node v100-32g:8
    """
    began = time.monotonic()
    home = _home()
    from drover.local import start

    started = start.up(home, nodes, offline, values, _report, extend=extender, kubernetes=kubernetes)
    click.echo(
        f"The cluster is up, after {time.monotonic() - began:.0f} s." if started else "The cluster is already up."
    )
    click.echo('Point drover, kubectl and helm at it with: eval "$(drover cluster env)"')


@command.command()
@click.option("--purge", is_flag=True, help="Also delete its objects, volumes, images and logs.")
def down(purge: bool) -> None:
    """Stop every process of the cluster. `up` resumes it.

    \b
    Examples:
      drover cluster down
      drover cluster down --purge
    """
    home = _home()
    from drover.local import manage

    stopped = manage.down(home, purge=purge, report=_report)
    outcome = "The cluster is stopped." if stopped else "No cluster was running."
    click.echo(f"{outcome} Nothing of it is left in {home.path}." if purge else outcome)


@command.command()
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
def status(output: str) -> None:
    """Show whether the cluster runs, with its nodes, images and programs.

    \b
    Example:
      drover cluster status -o json
    """
    home = _home()
    import msgspec

    from drover.local import manage

    found = manage.status(home)
    click.echo(msgspec.json.format(msgspec.json.encode(found)) if output == "json" else _describe(found))


@command.command()
def env() -> None:
    """Print the exports that point a shell at the cluster.

    Use it as: eval "$(drover cluster env)"

    \b
    Example:
      drover cluster env > cluster.env
    """
    home = _home()
    from drover.local import manage

    for name, value in manage.environment(home).items():
        click.echo(f"export {name}={shlex.quote(value)}")


@command.command()
@click.argument("program")
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the cluster stops.")
def logs(program: str, follow: bool) -> None:
    """Print a program's log, such as node1/kubelet's or the supervisor's.

    \b
    Example:
      drover cluster logs -f node1/kubelet
    """
    home = _home()
    from drover.local import manage

    for chunk in manage.logs(home, program, follow=follow):
        click.echo(chunk, nl=False)


@command.command()
@click.argument("program")
def restart(program: str) -> None:
    """Restart a program, such as etcd, and return when it serves again.

    \b
    Example:
      drover cluster restart etcd
    """
    home = _home()
    from drover.local import manage

    manage.restart(home, program)
    click.echo(f"{program} serves again.")


@command.command()
@click.argument("node")
@click.argument("card", type=int)
@click.argument("fault")
def fault(node: str, card: int, fault: str) -> None:
    """Make a simulated card, given by its index, report a fault.

    FAULT is xid=N for an NVIDIA card, code=HEX for an Ascend chip, lost, or clear to repair the card.

    \b
    Examples:
      drover cluster fault node1 3 xid=79
      drover cluster fault node1 3 clear
    """
    home = _home()
    from drover.local import manage

    manage.set_fault(home, node, card, fault)
    click.echo(f"Card {card} of {node} " + ("is repaired." if fault.lower() == "clear" else f"reports {fault}."))


@command.group("node")
def node_group() -> None:
    """Take a node's power or its network away, and give it back.

    Kubernetes is not told. It marks the node NotReady after 20 s of silence.

    \b
    Examples:
      drover cluster node stop node2
      drover cluster node start node2
    """


def _add_switch(action: "Action", does: str, outcome: str) -> None:
    @node_group.command(action, help=f"{does}\n\n\b\nExample:\n  drover cluster node {action} node2")
    @click.argument("node")
    def switch(node: str) -> None:
        home = _home()
        from drover.local import manage

        manage.switch_node(home, node, action)
        click.echo(f"{node} {outcome}.")


_add_switch("stop", "Cut a node's power: all its processes die at once.", "is off")
_add_switch("start", "Boot a node that is off.", "is on")
_add_switch("reboot", "Cut a node's power, and boot it again.", "has booted again")
_add_switch("cut", "Take a node off the network. Its processes keep running.", "is cut off")
_add_switch("join", "Put a node that is cut off back on the network.", "is on the network")


@command.group()
def image() -> None:
    """Give the cluster images, with no registry.

    \b
    Example:
      drover cluster image add pytorch/pytorch:latest
    """


@image.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@click.option(
    "--archive",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Serve the image in this Docker or OCI archive instead.",
)
@click.option(
    "--with",
    "prefix",
    type=click.Path(path_type=Path),
    metavar="PREFIX",
    help="Add this conda environment or venv: read-only, at its own path, and first on PATH.",
)
def add(names: tuple[str, ...], archive: Path | None, prefix: Path | None) -> None:
    """Serve the host image under other names, so that manifests run unchanged.

    \b
    Example:
      drover cluster image add pytorch/pytorch:latest
    """
    home = _home()
    from drover.local import manage

    for name in manage.add_images(home, names, _report, archive=archive, prefix=prefix):
        click.echo(f"Serving {name}")


def _home() -> "Home":
    """Call it before importing the rest of `drover.local`, which exists only for Linux."""
    if sys.platform != "linux":
        raise Misconfigured(
            "The local cluster runs only on Linux.",
            "Run it in WSL2 on Windows, or in a Linux virtual machine (Lima, for example) on macOS.",
        )
    from drover.local.home import Home

    return Home.from_environment()


def _report(progress: str) -> None:
    click.echo(f"{click.style('*', fg='cyan')} {progress}", err=True)


def _describe(found: "Status") -> str:
    notes = {name: f", {state.lower()}" for name, state in found.node_states.items() if state != "On"}
    facts = {
        "State": found.state,
        "Folder": found.home,
        "Version": found.kubernetes and f"Kubernetes {found.kubernetes}",
        "Server": found.server,
        "Network": found.nodes and ("offline" if found.offline else "online"),
        "Nodes": ", ".join(f"{name} ({hardware}{notes.get(name, '')})" for name, hardware in found.nodes.items()),
        "Images": ", ".join(found.images),
    }
    lines = [f"{name + ':':9}{value}" for name, value in facts.items() if value]
    if found.programs:
        lines += ["", f"{'PROGRAM':26}{'SERVING':10}RESTARTS"]
        lines += [f"{each.name:26}{'yes' if each.serving else 'no':10}{each.restarts}" for each in found.programs]
    return "\n".join(lines)
