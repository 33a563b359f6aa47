"""A simulated node with no cluster: a container is a process with the limiter preloaded from a folder of its own."""

import contextlib
import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

from drover.agent.nvidia.limiter import lay_out
from drover.agent.nvidia.sharefiles import Limits, Share
from drover.bundled import LIMITER, NATIVE
from drover.local import limiter
from tests.native.machine import Machine

HERE = Path(__file__).parent
CHECKS = (HERE / "checks.py").read_text()

_AGENT = """
import asyncio, sys
from pathlib import Path
import pynvml
from drover.agent.nvidia.limiter import Limiter
from drover.agent.settings import Sharing
from drover.agent.vendor import Host

pynvml.nvmlInit()
print(flush=True)
asyncio.run(Limiter(Sharing(), Path(sys.argv[1]), Path(sys.argv[1], "mps")).run(Host(Path("/")), None))
"""


def checks(mib, *arguments):
    """The command line of checks.py, for a share of that size."""
    return ["python", "-c", CHECKS, *map(str, (mib, *arguments))]


def percent_in(output):
    return float(re.search(r"percent (\S+)", output)[1])


class Process:
    """Something that runs on the node, in this environment."""

    def __init__(self, env, folder=None):
        self.env, self.folder = env, folder

    def run(self, *command, check=True, **env):
        with self.start(*command, **env) as process:
            out, errors = process.communicate(timeout=120)
        assert not check or process.returncode == 0, f"exit {process.returncode}:\n{out}{errors}"
        return subprocess.CompletedProcess(command, process.returncode, out, errors)

    @contextlib.contextmanager
    def start(self, *command, **env):
        words = [sys.executable if word == "python" else str(word) for word in command]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(words, env=self.env | {key: str(env[key]) for key in env}, **pipes) as process:
            try:
                yield process
            finally:
                process.kill()


class Bench:
    def __init__(self, folder, cache, node="t4:2"):
        self.machine = Machine(folder, cache, node)
        self.cache, self.pods = cache, folder / "pods"
        self.libraries = self.machine.path("/run/nvidia/driver/usr/lib64")
        self.cards = self.machine.smi("--query-gpu=uuid", "--format=csv,noheader").stdout.split()
        env = {"DROVER_HARDWARE_ROOT": str(self.machine.root), "LD_LIBRARY_PATH": str(self.libraries)}
        self.bare = Process({**os.environ, **env})
        self._numbers = itertools.count()

    def container(self, mib=1024, compute=0, card=0, *, limits=None, library=None, **settings):
        limits = limits or Limits((Share(self.cards[card], mib, compute),), **settings)
        folder = self.pods / str(next(self._numbers)) / "main" / "limiter"
        folder.parent.mkdir(parents=True)
        lay_out(folder, limits, library or limiter.build(self.cache))
        visible = ",".join(share.card for share in limits.shares)
        env = {"LD_PRELOAD": str(folder / LIMITER.name), "CUDA_VISIBLE_DEVICES": visible}
        return Process(self.bare.env | env, folder)

    @contextlib.contextmanager
    def agent(self):
        """The part of the agent that meters shares, for the containers that there are by now."""
        with self.bare.start("python", "-c", _AGENT, self.pods) as process:
            assert process.stdout.readline() == "\n", process.stderr.read()
            yield process

    def used_mib(self, card=0):
        """Of the whole card, as NVML tells one who has no limiter."""
        query = ("--query-gpu=memory.used", "--format=csv,noheader,nounits", f"--id={card}")
        return int(self.machine.smi(*query).stdout)

    def client(self, *flags, driver=None):
        """client.c, built."""
        program = self.pods.with_name(f"client{next(self._numbers)}")
        driver = driver or self.libraries / "libcuda.so.1"
        sources = (HERE / "client.c", f"-I{NATIVE / 'nvidia'}", driver, "-pthread", "-ldl")
        subprocess.run(["cc", "-std=gnu11", "-O1", *flags, "-o", program, *sources], check=True)
        return program
