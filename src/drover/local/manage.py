"""Everything but `up`: stopping a cluster, looking at it, restarting its programs and adding images."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec

from drover.errors import Conflict, InvalidInput, NotFound, Unreachable
from drover.local import archives, control, hardware, host_image, power, prefixes, sandbox
from drover.local.home import Home
from drover.local.images import Images, canonical
from drover.local.plan import Plan, node_name
from drover.local.process import ProgramStatus

Report = Callable[[str], None]


class Status(msgspec.Struct, frozen=True):
    state: str
    """Running, Stopped or Absent."""
    home: str
    server: str | None = None
    offline: bool | None = None
    nodes: dict[str, str] = {}
    images: list[str] = []
    programs: list[ProgramStatus] = []
    kubernetes: str | None = None
    node_states: dict[str, power.State] = {}


def down(home: Home, *, purge: bool, report: Report) -> bool:
    """False if nothing was running."""
    if home.settings() is None:
        return False
    with home.changing(report):
        was_running = sandbox.stop(home)
        if purge:
            sandbox.remove(home.contents())
            home.forget()
        return was_running


def status(home: Home) -> Status:
    if (settings := home.settings()) is None:
        return Status("Absent", str(home.path))
    running = home.first_process() is not None
    answer = control.ask(home, control.Request("status")) if running else control.Answer()
    return Status(
        state="Running" if running else "Stopped" if home.kubeconfig.exists() else "Absent",
        home=str(home.path),
        server=f"https://127.0.0.1:{settings.port}" if running and settings.port else None,
        offline=settings.offline,
        nodes={node_name(number): node for number, node in enumerate(settings.nodes, start=1)},
        images=sorted(Images(home.images).served().keys() - {host_image.SANDBOX}),
        kubernetes=home.kubernetes(settings) or None,
        programs=answer.programs,
        node_states=answer.nodes,
    )


def environment(home: Home) -> dict[str, str]:
    _require_cluster(home)
    others = [entry for entry in os.environ.get("PATH", os.defpath).split(":") if entry != str(home.bin)]
    return {"KUBECONFIG": str(home.kubeconfig), "PATH": ":".join((str(home.bin), *others))}


def restart(home: Home, program: str) -> None:
    """Return when it serves again."""
    _require_running(home)
    _require_among(program, [known.name for known in control.ask(home, control.Request("status")).programs])
    control.ask(home, control.Request("restart", program))


def switch_node(home: Home, node: str, action: power.Action) -> None:
    """Return when its processes have ended, or its programs serve."""
    _require_running(home)
    _hardware_of(home, node)
    if not status(home).node_states:
        raise Conflict(
            "This cluster cannot switch its nodes: it is still starting, or an earlier release started it.",
            "To upgrade: drover cluster down, then up",
        )
    control.ask(home, control.Request(action, node=node))


def set_fault(home: Home, node: str, card: int, fault: str) -> None:
    _require_running(home)
    hardware.set_fault(_hardware_of(home, node), node, home.hardware / node, card, fault)


def logs(home: Home, program: str, *, follow: bool) -> Iterator[bytes]:
    """Logs outlive the cluster's processes, so those of a failed start can be read."""
    _require_cluster(home)
    _require_among(program, [str(log.relative_to(home.logs).with_suffix("")) for log in home.logs.rglob("*.log")])
    with home.log(program).open("rb") as file:
        while True:
            more_may_come = follow and home.first_process()
            yield from iter(lambda: file.read(2**16), b"")
            if not more_may_come:
                return
            time.sleep(0.2)
            file.seek(min(file.tell(), os.fstat(file.fileno()).st_size))  # it may have been trimmed


def add_images(
    home: Home, names: Sequence[str], report: Report, *, archive: Path | None = None, prefix: Path | None = None
) -> list[str]:
    """Serve the archive's image, or the host image with or without a prefix, under each name. Returns full names."""
    if archive and prefix:
        raise InvalidInput("--with adds to the host image, so it cannot go with --archive.", "Leave one of them out.")
    full_names = list(dict.fromkeys(map(canonical, names)))
    own = {host_image.NAME, host_image.SANDBOX}
    if (archive or prefix) and (taken := own.intersection(full_names)):
        raise InvalidInput(f"The cluster itself runs {taken.pop()}.", "Give your image another name.")
    found = prefixes.inspect(prefix) if prefix else None
    with home.changing(report):
        home.lay_out()
        images = Images(home.images)
        try:
            target = images.add_prefix(found) if found else host_image.NAME
            images.name(set(full_names) - own, archives.load(archive, images) if archive else target)
        finally:
            images.drop_unnamed()
        if home.first_process():
            control.ask(home, control.Request("refresh-images"))
    return full_names


def _require_cluster(home: Home) -> None:
    if home.settings() is None or not home.kubeconfig.exists():
        raise NotFound(f"There is no cluster in {home.path}.", "Start one with: drover cluster up")


def _require_running(home: Home) -> None:
    _require_cluster(home)
    if not home.first_process():
        raise Unreachable(f"The cluster in {home.path} is stopped.", "Start it with: drover cluster up")


def _hardware_of(home: Home, node: str) -> hardware.NodeSpec:
    nodes = {each.name: each.hardware for each in Plan.load(home).nodes}
    if node not in nodes:
        raise NotFound(f"The cluster has no node {node[:100]!r}.", f"It has: {', '.join(nodes)}.")
    return hardware.parse_node(nodes[node])


def _require_among(program: str, known: list[str]) -> None:
    if program not in known:
        raise NotFound(
            f"The cluster has no program {program[:100]!r}.", f"It has: {', '.join(sorted(known)) or 'none yet'}."
        )
