"""One node: its namespaces, and the containerd, kubelet and kube-proxy that run in them."""

import asyncio
import functools
import os
import socket
import subprocess
import threading
from pathlib import Path

from drover.local import linux, network, node_root, node_settings, power
from drover.local.certificates import Authority
from drover.local.home import Home
from drover.local.namespaces import Namespaces
from drover.local.node_root import SETTINGS
from drover.local.plan import NodePlan, Plan
from drover.local.probes import Probes
from drover.local.process import Program


class Node:
    """One boot of a node. The next has new namespaces, and keeps only the files."""

    def __init__(self, home: Home, plan: Plan, node: NodePlan) -> None:
        self._home = home
        self._plan = plan
        self._node = node
        self._address = network.node_address(node.number)
        self._mounts = ""
        self.namespaces = Namespaces(node.name)
        self.state: power.State = "On"

    async def create(self, outer: Namespaces, authority: Authority, snapshotter: str) -> None:
        node = self._node
        node_settings.write(self._home.run / node.name, self._plan, node, authority, snapshotter)
        thread = await self.namespaces.run(self._leave)
        await outer.run(network.attach_node, node.number, thread)
        await self.namespaces.run(network.configure_node, node.number)
        await self.namespaces.run(node_root.enter, self._home, self._plan, node)

    async def lose_power(self, outer: Namespaces) -> None:
        # The cable goes first, or the kernel would close the dead processes' connections for them.
        await outer.run(network.detach_node, self._node.number)
        await self.namespaces.run(int)  # a program may be starting there
        await asyncio.to_thread(power.end_processes, self._mounts)
        self.namespaces.close()
        self.state = "Off"

    async def cut(self, outer: Namespaces) -> None:
        await outer.run(network.cut_node, self._node.number)
        self.state = "Cut"

    async def join(self, outer: Namespaces) -> None:
        await outer.run(network.join_node, self._node.number)
        self.state = "On"

    def containerd(self) -> Program:
        command = ["containerd", f"--config={SETTINGS}/containerd.toml"]
        serves = functools.partial(self.namespaces.run, _accepts, node_settings.CONTAINERD_SOCKET)
        return Program(f"{self._node.name}/containerd", command, serves, {} if self._plan.offline else _proxies())

    def kubelet(self, probes: Probes) -> Program:
        command = [
            "kubelet",
            f"--config={SETTINGS}/kubelet.json",
            f"--kubeconfig={SETTINGS}/kubelet.kubeconfig",
            f"--node-ip={self._address}",
        ]
        health = f"http://{self._address}:{node_settings.KUBELET_HEALTH_PORT}/healthz"
        return Program(f"{self._node.name}/kubelet", command, functools.partial(probes.answers, health))

    def kube_proxy(self, probes: Probes) -> Program:
        command = ["kube-proxy", f"--config={SETTINGS}/kube-proxy.json"]
        health = f"http://{self._address}:{node_settings.PROXY_HEALTH_PORT}/healthz"
        return Program(f"{self._node.name}/kube-proxy", command, functools.partial(probes.answers, health))

    async def drop_outdated_images(self, served: dict[str, str]) -> None:
        """A node pulls a name that it has only if the pod insists, so make it forget those that changed."""
        rows = [line.split() for line in (await self.namespaces.run(self._ctr, "list")).splitlines()]
        if outdated := [name for name, _, digest, *_ in rows if served.get(name, digest) != digest]:
            await self.namespaces.run(self._ctr, "remove", *outdated)

    def _leave(self) -> threading.Thread:
        linux.unshare(linux.NETWORK | linux.MOUNTS | linux.HOSTNAME | linux.IPC)
        socket.sethostname(self._node.name)
        self._mounts = str(Path("/proc/thread-self/ns/mnt").readlink())
        return threading.current_thread()

    def _ctr(self, *arguments: str) -> str:
        command = [self._plan.programs.find("ctr"), "--namespace=k8s.io", "images", *arguments]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=60).stdout


def _accepts(path: str | Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


def _proxies() -> dict[str, str]:
    """The user's own, for pulls from real registries."""
    named = {name.upper(): value for name, value in os.environ.items() if name.upper().endswith("_PROXY")}
    return named | {"NO_PROXY": f"{network.GATEWAY},127.0.0.1,{named.get('NO_PROXY', '')}"}
