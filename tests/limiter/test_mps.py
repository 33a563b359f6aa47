import shutil
import tempfile
from pathlib import Path

import pytest

from tests.harness.waiting import until
from tests.limiter.bench import checks, percent_in

pytestmark = pytest.mark.slow

# The agent's part, with three containers on two cards. It prints each card's folder of pipes.
AGENT = """
import asyncio, os, pathlib, sys
from drover.agent.nvidia.driver import find_driver
from drover.agent.nvidia.limiter import Limiter
from drover.agent.settings import Sharing
from drover.agent.vendor import Access, Host
from drover.errors import DroverError
from tests.limiter.test_injection import recipient

async def main(folder):
    driver = find_driver(Host(pathlib.Path(os.environ["DROVER_HARDWARE_ROOT"])), ["/run/nvidia/driver"])
    limiter = Limiter(Sharing(mps=True), folder / "pods", folder / "mps", pathlib.Path(sys.executable))
    running = asyncio.create_task(limiter.run(driver.host, lambda: driver))
    for name, index in (("a", 0), ("b", 0), ("c", 1)):
        shared = recipient(folder, (1024, 25), name=name, first=index)
        await limiter.prepare(shared, driver)
        print(limiter.access(shared, Access({}, {}, {})).writable["/.drover-limiter/mps"], flush=True)
    await running

try:
    asyncio.run(main(pathlib.Path(sys.argv[1])))
except DroverError as error:
    sys.exit(f"{error.message} {error.hint}")
"""
# As its container does, the namespace takes the daemons along when the agent ends.
IN_CONTAINER = ("unshare", "--map-root-user", "--pid", "--fork", "--kill-child", "python", "-c", AGENT)


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory(dir="/tmp") as short:  # A socket's path has room for 107 bytes.
        yield Path(short)


def control(bench, pipes, command):
    program = bench.machine.path("/run/nvidia/driver/usr/bin/nvidia-cuda-mps-control")
    script = 'echo "$1" | "$0"'
    return bench.bare.run("sh", "-c", script, program, command, check=False, CUDA_MPS_PIPE_DIRECTORY=pipes)


def serves(bench, pipes):
    return control(bench, pipes, "get_server_list").returncode == 0


def test_each_card_has_one_daemon_for_as_long_as_it_has_clients(bench, folder):
    with bench.bare.start(*IN_CONTAINER, folder) as agent:
        first, same, second = (agent.stdout.readline().strip() or pytest.fail(agent.stderr.read()) for _ in range(3))
        assert first == same != second
        assert serves(bench, first)
        assert serves(bench, second)

        client = bench.container(compute=25, mps_folder=first)
        lifted = {"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE": 100}
        assert 15 < percent_in(client.run(*checks(0, "burn", "kernel", 0.1, 100_000, 1), **lifted).stdout) <= 25

        control(bench, first, "quit")
        shutil.rmtree(folder / "pods/a")
        shutil.rmtree(folder / "pods/c")
        until(lambda: serves(bench, first) and not serves(bench, second), what="one daemon to return, and one to stop")

    until(lambda: not serves(bench, first), what="the daemon to end with the agent")
    refused = client.run(*checks(0, "burn", "kernel", 0), check=False)
    assert "the card's MPS daemon is not running" in refused.stderr
    assert "percent" not in refused.stdout


@pytest.mark.parametrize(
    ("script", "complaint"),
    [(None, "driver has no nvidia-cuda-mps-control"), ("#!/bin/sh\necho no licence; exit 1", "start: no licence")],
    ids=["missing", "failing"],
)
def test_a_daemon_that_cannot_start_keeps_the_container_back(bench, folder, script, complaint):
    program = bench.machine.path("/run/nvidia/driver/usr/bin/nvidia-cuda-mps-control")
    program.write_text(script) if script else program.unlink()
    done = bench.bare.run(*IN_CONTAINER, folder, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert complaint in done.stderr
