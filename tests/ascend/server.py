"""A simulated Ascend server in a plain folder, with the agent's vendor running on it."""

import contextlib
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

from drover.agent.ascend import Ascend
from drover.agent.ascend.rules import DEFAULT_RULES
from drover.agent.vendor import Host, Recipient, Record
from drover.local.hardware import parse_node, set_fault
from drover.model.cards import Grant, vendors_name
from drover.objects.meta import Meta
from tests.agent.builders import pod
from tests.native.machine import Machine

NOW = datetime(2026, 1, 1, tzinfo=UTC)
_TAKE = "import ctypes; print(ctypes.CDLL('libascend_hal.so').drvDeviceOpen(None, 0), flush=True); input()"
_vendor = None


def _start(root):
    global _vendor
    os.environ["DROVER_HARDWARE_ROOT"] = str(root)
    _vendor = Ascend(Host(root), "node1")
    _vendor._examiner.rules = DEFAULT_RULES


def _call(method, *arguments):
    return getattr(_vendor, method)(*arguments)


class Place:
    """Somewhere that the driver's programs run: the node, or a container."""

    def __init__(self, root, libraries):
        self.root = root
        self.env = {"DROVER_HARDWARE_ROOT": str(root), "LD_LIBRARY_PATH": str(root / libraries)}

    def run(self, program, *arguments):
        command = [self.root / program.lstrip("/"), *map(str, arguments)]
        return subprocess.run(command, env=self.env, capture_output=True, text=True)

    def smi(self, *arguments):
        return self.run("/usr/local/bin/npu-smi", "info", *arguments)

    @contextlib.contextmanager
    def training(self):
        """A process that has the first chip open."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        with subprocess.Popen([sys.executable, "-Sc", _TAKE], env=self.env, **pipes) as process:
            assert process.stdout.readline() == "0\n"
            yield process


class Server(Place):
    def __init__(self, folder, built, node, name):
        self._folder, self._spec = folder, parse_node(node)
        self.path = Machine(folder, built, node, name).path
        super().__init__(self.path("/"), "usr/local/Ascend/driver/lib64/driver")
        # A process of its own, since one that has loaded a driver cannot unload it.
        self._agent = ProcessPoolExecutor(1, multiprocessing.get_context("fork"), _start, (self.root,))

    def close(self):
        self._agent.shutdown()

    def ask(self, method, *arguments):
        return self._agent.submit(_call, method, *arguments).result()

    def scan(self, **labels):
        return self.ask("scan", Meta(labels=labels))

    def examine(self):
        return {(vendors_name(fault.card), fault.code): fault for fault in self.ask("examine", Record(), NOW)}

    def fault(self, chip, what):
        set_fault(self._spec, "node1", self._folder / "state", chip, what)

    def rewire(self, *replacements):
        """Change the description of the hardware."""
        description = self.path("/run/drover-hardware/ascend")
        text = description.read_text()
        for old, new in replacements:
            assert old in text
            text = text.replace(old, new)
        description.write_text(text)

    def access(self, *ids):
        cards = tuple(card for card in self.scan().cards if vendors_name(card.id) in ids)
        grants = tuple(Grant(card.index, card.id) for card in cards)
        return self.ask("access", Recipient(pod("p"), "main", cards, grants, {}, (), Path("/unused")))

    def container(self, name, *ids):
        """It has only what the vendor gives it, and the kernel."""
        access, root = self.access(*ids), self._folder / name
        for inside, source in {**access.devices, **access.files, "/run": "/run"}.items():
            (root / inside[1:]).parent.mkdir(parents=True, exist_ok=True)
            (root / inside[1:]).symlink_to(self.path(source))
        return Place(root, "usr/lib64")
