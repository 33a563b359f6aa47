"""The programs that bind pods, each run as a process of its own."""

import asyncio
import contextlib
import os
import sys
import time
from collections import deque
from collections.abc import AsyncIterator
from pathlib import Path

from benchmarks._cluster import DROVER
from benchmarks.race.server import Server

CEILING, KUBE_SCHEDULER, OURS = "bind-only client", "kube-scheduler", "Drover"
_TICKS = os.sysconf("SC_CLK_TCK")


class Contender:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self.pid = process.pid
        self.started = time.perf_counter()
        self.ready = asyncio.Event()
        self.ready_at = self.cpu_when_ready = 0.0
        self.log: deque[str] = deque(maxlen=20)

    def note_ready(self) -> None:
        """It has listed the cluster. kube-scheduler does not say so, and is given until its first binding."""
        if not self.ready.is_set():
            self.ready_at, self.cpu_when_ready = time.perf_counter(), self.cpu_seconds()
            self.ready.set()

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / _TICKS

    def peak_mib(self) -> float:
        return int(Path(f"/proc/{self.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


@contextlib.asynccontextmanager
async def running(name: str, server: Server) -> AsyncIterator[Contender]:
    # With one identity, each Drover takes the lease straight over from the last.
    environment = os.environ | {"DROVER_POD_UID": "race"}
    process = await asyncio.create_subprocess_exec(
        *_command(name, server), stderr=asyncio.subprocess.PIPE, env=environment
    )
    contender = Contender(process)

    async def listen() -> None:
        async for line in process.stderr:
            contender.log.append(line.decode())
            if name != KUBE_SCHEDULER and b"scheduling" in line.split():
                contender.note_ready()

    listening = asyncio.create_task(listen())
    try:
        yield contender
    except TimeoutError:
        raise SystemExit(f"{name} did not finish. Its log ends:\n{''.join(contender.log)}") from None
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await listening
        await process.wait()


def _command(name: str, server: Server) -> list[str]:
    if name == CEILING:
        return [sys.executable, "-m", "benchmarks.race.ceiling", str(server.kubeconfig)]
    if name == OURS:
        return [*DROVER, "scheduler", f"--kubeconfig={server.kubeconfig}"]
    flags = ("--leader-elect=false", "--secure-port=0", "--kube-api-qps=100000", "--kube-api-burst=100000")
    return [server.programs.find("kube-scheduler"), f"--kubeconfig={server.kubeconfig}", *flags]
