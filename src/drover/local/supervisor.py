"""Builds a cluster inside its namespaces and keeps it running. `init` starts it in the cluster's folder."""

import asyncio
import contextlib
import os
import shutil
import socket
from collections import defaultdict
from collections.abc import Coroutine
from pathlib import Path

import msgspec
import uvloop

from drover import logs
from drover.errors import DroverError, NotFound, Unreachable
from drover.kube.client import Client, Patch, Selection
from drover.kube.config import load_config
from drover.local import control, control_plane, linux, network, node_root, node_size, power, registry, relay, volumes
from drover.local.certificates import Authority
from drover.local.home import Home
from drover.local.images import Images
from drover.local.namespaces import Namespaces
from drover.local.node import Node
from drover.local.plan import News, NodePlan, Plan
from drover.local.probes import Probes
from drover.local.process import Process, Program
from drover.objects.meta import Named
from drover.objects.resources import NODES, PODS

_log = logs.Logger("drover.local.supervisor")


def main() -> None:
    logs.configure()
    home = Home(Path.cwd())
    host = Namespaces("host")
    linux.unshare(linux.NETWORK)
    uvloop.run(_supervise(home, Plan.load(home), host, socket.socket(fileno=0)))


async def _supervise(home: Home, plan: Plan, host: Namespaces, line: socket.socket) -> None:
    """`line` leads to the `up` that started us."""

    def tell(news: News) -> None:
        with contextlib.suppress(OSError):
            line.send(msgspec.json.encode(news) + b"\n")

    line.setblocking(False)
    try:
        async with Client(load_config(control_plane.SUPERVISOR_KUBECONFIG)) as client, asyncio.TaskGroup() as tasks:
            tasks.create_task(_exit_unless_kept(line))
            supervisor = _Supervisor(home, plan, client, tasks)
            tell(News("Starting the control plane"))
            await supervisor.start_control_plane(host)
            tell(News(f"Starting {', '.join(node.name for node in plan.nodes)}"))
            await supervisor.start_the_rest()
            tell(News(serving=True))
    except* Exception as failures:
        _log.exception("the cluster failed")
        error = failures.exceptions[0]
        if not isinstance(error, DroverError):
            error = DroverError(f"The cluster could not be built: {error}", "See: drover cluster logs supervisor")
        tell(News(error.message, error.hint, failed=True))
    os._exit(1)  # without waiting for any thread


async def _exit_unless_kept(line: socket.socket) -> None:
    with contextlib.suppress(OSError):
        if await asyncio.get_running_loop().sock_recv(line, 16):
            return
    _log.warning("the start was abandoned")
    os._exit(1)


class _Supervisor:
    def __init__(self, home: Home, plan: Plan, client: Client, tasks: asyncio.TaskGroup) -> None:
        self._home = home
        self._plan = plan
        self._client = client
        self._tasks = tasks
        self._outer = Namespaces("outer")
        self._probes = Probes(home.pki / "ca.crt")
        self._images = Images(home.images)
        self._processes: dict[str, Process] = {}
        self._keepers: dict[str, asyncio.Task[None]] = {}
        self._nodes: dict[str, Node] = {}
        self._switches: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._snapshotter = "native"

    async def start_control_plane(self, host: Namespaces) -> None:
        await self._outer.run(network.create_bridge)
        self._keep(control.serve(self._home, self._answer))
        self._keep(relay.serve(socket.socket(fileno=self._plan.listener), control_plane.API_PORT))
        self._keep(registry.serve(self._images))
        self._keep(self._look_after_folder())
        if not self._plan.offline:
            await self._outer.run(network.masquerade, self._plan.programs)
            await self._start(network.uplink(), host)
        await self._start(control_plane.etcd(self._probes), self._outer)
        await self._start(control_plane.api_server(self._probes), self._outer)
        for resource, body in (*control_plane.permissions(), volumes.storage_class()):
            await self._client.patch(resource, body["metadata"]["name"], body, how=Patch.APPLY)
        self._keep(volumes.Provisioner(self._client, self._home.volumes).run())

    async def start_the_rest(self) -> None:
        await self._retire_old_nodes()
        if node_root.supports_overlay(Path(self._home.nodes.name, ".trial")):
            self._snapshotter = "overlayfs"
        programs = (
            control_plane.controller_manager(self._probes),
            control_plane.scheduler(self._probes, self._plan.scheduler_flags, self._plan.kubernetes),
            control_plane.dns(self._home, self._probes, offline=self._plan.offline),
        )
        await asyncio.gather(
            *(self._start(program, self._outer) for program in programs),
            *(self._switch(node.name, "start") for node in self._plan.nodes),
        )

    async def _retire_old_nodes(self) -> None:
        """A node that `--node` no longer names, or names with other hardware, leaves with its pods and files."""
        wanted = {node.name: node.hardware for node in self._plan.nodes}
        for record in self._home.nodes.glob("*/hardware"):
            name = record.parent.name
            if wanted.get(name) == record.read_text():
                continue
            for pod in await self._client.list(PODS, Selection(fields=f"spec.nodeName={name}"), into=Named):
                with contextlib.suppress(NotFound):
                    await self._client.delete(
                        PODS, pod.metadata.name, namespace=pod.metadata.namespace, grace_seconds=0
                    )
            with contextlib.suppress(NotFound):
                await self._client.delete(NODES, name)
            shutil.rmtree(record.parent)
        for name, hardware in wanted.items():
            (self._home.nodes / name).mkdir(exist_ok=True)
            (self._home.nodes / name / "hardware").write_text(hardware)

    async def _switch(self, name: str, action: power.Action) -> None:
        async with self._switches[name]:
            node = self._nodes.get(name)
            if action in ("cut", "join"):
                power.require(name, node.state if node else "Off", "On", "Cut")
                cabled = self._nodes[name]
                await (cabled.cut if action == "cut" else cabled.join)(self._outer)
                return
            if action != "start" and node and node.state != "Off":
                await self._stop_node(name)
            if action != "stop" and (not node or node.state == "Off"):
                await self._start_node(next(plan for plan in self._plan.nodes if plan.name == name))

    async def _stop_node(self, name: str) -> None:
        programs = [program for program in self._processes if program.startswith(f"{name}/")]
        for program in programs:
            self._keepers[program].cancel()
        await self._nodes[name].lose_power(self._outer)
        for program in programs:
            self._processes[program].note_power_loss()
        _log.info("node lost power", node=name)

    async def _start_node(self, plan: NodePlan) -> None:
        node = self._nodes[plan.name] = Node(self._home, self._plan, plan)
        await node.create(self._outer, Authority.open(self._home.pki), self._snapshotter)
        await self._start(node.containerd(), node.namespaces)
        await node.drop_outdated_images(self._images.served())
        await self._start(node.kubelet(self._probes), node.namespaces)
        await self._start(node.kube_proxy(self._probes), node.namespaces)
        await self._give_disk(plan.name)

    async def _give_disk(self, node: str) -> None:
        """A kubelet without root cannot measure its disk, and with none, no pod that asks for some would start."""
        patch = {"status": {side: {"ephemeral-storage": node_size.DISK} for side in ("capacity", "allocatable")}}
        while True:
            with contextlib.suppress(NotFound, Unreachable):  # Until the API server serves, and has the Node.
                await self._client.patch(NODES, node, patch, subresource="status")
                return
            await asyncio.sleep(0.1)

    async def _start(self, program: Program, namespaces: Namespaces) -> None:
        process = Process(program, namespaces, self._home.log(program.name), self._plan.programs.search_path)
        self._processes[program.name] = process
        self._keepers[program.name] = self._tasks.create_task(process.keep_running())
        await process.serving()
        _log.info("program serves", program=program.name)

    def _keep(self, work: Coroutine[object, object, None]) -> None:
        self._tasks.create_task(work)

    async def _answer(self, request: control.Request) -> control.Answer:
        match request.action:
            case "status":
                programs = await asyncio.gather(*(process.status() for process in self._processes.values()))
                return control.Answer(programs, {name: node.state for name, node in self._nodes.items()})
            case "restart":
                await self._restart(request.program)
            case "refresh-images":
                await asyncio.gather(*map(self._refresh_images, self._nodes))
            case action:
                await self._switch(request.node, action)
        return control.Answer()

    async def _restart(self, program: str) -> None:
        owner = program.partition("/")[0]
        async with self._switches[owner]:
            if node := self._nodes.get(owner):
                power.require(owner, node.state, "On")
            await self._processes[program].restart()

    async def _refresh_images(self, name: str) -> None:
        """A node that is off does this when it starts."""
        async with self._switches[name]:
            if (node := self._nodes[name]).state != "Off":
                await node.drop_outdated_images(self._images.served())

    async def _look_after_folder(self) -> None:
        lock = self._home.alive.stat()
        with contextlib.suppress(FileNotFoundError):
            while os.path.samestat(lock, self._home.alive.stat()):
                for process in self._processes.values():
                    process.trim_log()
                await asyncio.sleep(2)
        raise DroverError("The cluster's folder was deleted, so nothing could stop the cluster later.")


if __name__ == "__main__":
    main()
