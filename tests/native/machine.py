"""A simulated node's hardware in a plain folder, which stands for the node's `/`."""

import os
import subprocess
import sys

from drover.local.hardware import install, parse_node


class Machine:
    def __init__(self, folder, cache, node="v100-32g:4", name="node1"):
        self.hardware = install(parse_node(node), name, folder / "state", cache)
        self.root = folder / "root"
        for source, target in self.hardware.mounts.items():
            self.path(target).parent.mkdir(parents=True, exist_ok=True)
            self.path(target).symlink_to(source)
        self.path("/dev").mkdir()
        for device in self.hardware.devices:
            self.path(device).parent.mkdir(exist_ok=True)
            self.path(device).touch()

    def path(self, on_node):
        return self.root / str(on_node).lstrip("/")

    def smi(self, *args):
        return self._run(self.path("/run/nvidia/driver/usr/bin/nvidia-smi"), *args)

    def python(self, script, **env):
        """In a process of its own, since one that has loaded a driver cannot load another."""
        done = self._run(sys.executable, "-c", script, self.root, **env)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def _run(self, *command, **env):
        env = {**os.environ, "DROVER_HARDWARE_ROOT": str(self.root), **env}
        return subprocess.run(command, env=env, capture_output=True, text=True)
