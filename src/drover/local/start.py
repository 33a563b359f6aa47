"""`drover cluster up`."""

import asyncio
import os
import shutil
import socket
import uuid
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

import msgspec

from drover.errors import Conflict, InvalidInput
from drover.kube.client import Client
from drover.kube.config import load_config
from drover.local import (
    control,
    control_plane,
    exec_helper,
    extender,
    hardware,
    host_image,
    identity,
    limiter,
    prerequisites,
    programs,
    readiness,
    relay,
    sandbox,
    versions,
)
from drover.local.home import Home, Settings
from drover.local.images import Images
from drover.local.plan import GENERATION, NodePlan, Plan, node_name
from drover.local.release import RELEASE, Release

DEFAULT_NODES = ("v100-32g:8", "v100-32g:8")
MOST_NODES = 32

Report = Callable[[str], None]


def up(
    home: Home,
    nodes: Sequence[str],
    offline: bool | None,
    values: Sequence[str],
    report: Report,
    *,
    extend: bool | None = None,
    kubernetes: str | None = None,
) -> bool:
    """Return when the cluster serves: False if it was running already. A flag not given keeps its stored value."""
    if len(nodes) > MOST_NODES:
        raise InvalidInput(f"{len(nodes)} nodes are too many.", f"A local cluster has at most {MOST_NODES}.")
    if lone := [value for value in values if "=" not in value]:
        raise InvalidInput(f"--set {lone[0][:100]!r} has no value.", "Write --set KEY=VALUE.")
    nodes = [str(hardware.parse_node(node)) for node in nodes]
    kubernetes = None if kubernetes is None else versions.parse(kubernetes)
    os.umask(0o022)  # containers' own users read some of the files; the folder as a whole is private
    with home.changing(report):
        stored = home.lay_out()
        stored = msgspec.structs.replace(stored, kubernetes=home.kubernetes(stored))
        wanted = msgspec.structs.replace(
            stored,
            nodes=tuple(nodes) or stored.nodes or DEFAULT_NODES,
            offline=stored.offline if offline is None else offline,
            values=tuple(values) or stored.values,
            extender=stored.extender if extend is None else extend,
            kubernetes=versions.choose(kubernetes, stored.kubernetes),
        )
        if not home.kept.exists():
            sandbox.stop(home)  # an abandoned start, which may not have noticed yet
        if not home.first_process():
            _start(home, wanted, report)
            return True
        if wanted != stored:
            raise Conflict(
                f"The cluster is running already, with other flags: {stored.flags}. Nothing was changed.",
                "To change them, run `drover cluster down` and then this command again.",
            )
        _bring_back_nodes(home, report)
        asyncio.run(_finish(home, Plan.load(home), stored, report))
        return False


def _bring_back_nodes(home: Home, report: Report) -> None:
    for name, state in control.ask(home, control.Request("status")).nodes.items():
        if state != "On":
            report(f"Bringing {name} back")
            control.ask(home, control.Request("start" if state == "Off" else "join", node=name))


def _start(home: Home, settings: Settings, report: Report) -> None:
    specs = [hardware.parse_node(node) for node in settings.nodes]
    machine = prerequisites.inspect([home.path, programs.cache_folder()], sandbox.probe(home.path))
    simulated = any(spec.cards and spec.cpus for spec in specs)
    prerequisites.check(machine, offline=settings.offline, simulated=simulated)
    if fix := identity.shortfall():
        report(f"Every container will run as its root, whatever its runAsUser. For users of their own, {fix}")
    fetched = programs.fetch(offline=settings.offline, report=report, kubernetes=settings.kubernetes)
    environment = host_image.find_environment(programs.fetch_rsync(report))
    shutil.rmtree(home.run)
    home.run.mkdir()
    if values := _values(settings):
        asyncio.run(Release(home, fetched, values).check(versions.RELEASES[settings.kubernetes]))

    with relay.listen(settings.port) as listener:
        settings = msgspec.structs.replace(settings, port=listener.getsockname()[1])
        plan = _prepare(home, settings, specs, fetched, environment, listener)
        built = programs.cache_folder() / "native"
        native = exec_helper.image_files(built, report) | limiter.image_files(built, report)
        Images(home.images).add_host_image(environment, native)
        home.save(msgspec.structs.replace(home.lay_out(), kubernetes=settings.kubernetes))
        with sandbox.starting(home, listener, report):
            asyncio.run(_finish(home, plan, settings, report))
            home.save(settings)
            home.kept.touch()


def _values(settings: Settings) -> tuple[str, ...]:
    return (*(extender.VALUES if settings.extender else ()), *settings.values)


def _prepare(
    home: Home,
    settings: Settings,
    specs: Sequence[hardware.NodeSpec],
    fetched: programs.Programs,
    environment: host_image.Environment,
    listener: socket.socket,
) -> Plan:
    plan = Plan(
        nodes=tuple(_fit_node(home, number, spec) for number, spec in enumerate(specs, start=1)),
        offline=settings.offline,
        programs=fetched,
        environment=environment,
        boot_id=str(uuid.uuid4()),
        started=datetime.now(UTC).replace(microsecond=0),
        listener=listener.fileno(),
        scheduler_flags=(f"--config={extender.CONFIGURATION}",) if settings.extender else (),
        generation=GENERATION,
        kubernetes=settings.kubernetes,
    )
    plan.save(home)
    control_plane.issue_credentials(home, settings.port)
    if settings.extender:
        extender.configure_scheduler(home)
    for name in ("kubectl", "helm"):
        (home.bin / name).unlink(missing_ok=True)
        (home.bin / name).symlink_to(fetched.find(name))
    return plan


def _fit_node(home: Home, number: int, spec: hardware.NodeSpec) -> NodePlan:
    folder = home.hardware / node_name(number)
    folder.mkdir(exist_ok=True)
    fitted = hardware.install(spec, node_name(number), folder, programs.cache_folder() / "hardware")
    mounts, devices, container_mounts = (
        {str(key): str(value) for key, value in paths.items()}
        for paths in (fitted.mounts, fitted.devices, fitted.container_mounts)
    )
    writable = tuple(map(str, fitted.writable))
    return NodePlan(number, str(spec), spec.cpus, spec.memory_gib, mounts, devices, container_mounts, writable)


async def _finish(home: Home, plan: Plan, settings: Settings, report: Report) -> None:
    resources = {node.name: hardware.parse_node(node.hardware).resources for node in plan.nodes}
    release = Release(home, plan.programs, _values(settings))
    async with Client(load_config(home.kubeconfig)) as client:
        if plan.generation < GENERATION:
            report("An earlier release started it, and goes on running it. To upgrade: drover cluster down, then up")
        elif not release.is_current():
            report("Installing Drover's chart")
            await release.install(client, [extender.secret(home, RELEASE.namespace)] if settings.extender else [])
        await readiness.wait(client, readiness.Goal(resources, plan.boot_id, plan.started), report)
