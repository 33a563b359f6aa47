"""The stand-in driver by itself. Every other test here rests on it."""

import json

import pytest

from tests.limiter.bench import CHECKS, checks, percent_in

pytestmark = pytest.mark.slow


def run(bench, script, **env):
    """With the helpers of checks.py. The script's last line is its answer."""
    *body, answer = script.strip().splitlines()
    source = "\n".join(("__name__ = 'helpers'", CHECKS, "import json", *body, f"print(json.dumps({answer}))"))
    return json.loads(bench.bare.run("python", "-c", source, **env).stdout)


def test_a_kernel_is_queued_takes_its_time_and_shows_in_nvml(bench):
    script = """
start()
pynvml.nvmlInit()
card, launch = pynvml.nvmlDeviceGetHandleByIndex(0), launcher("kernel", 500_000_000)
events, began = [ok(cuda.cuEventCreate(0)) for _ in range(2)], time.time()
cuda.cuEventRecord(events[0], 0), launch(), cuda.cuEventRecord(events[1], 0)
early = cuda.cuStreamQuery(0)[0]
ok(cuda.cuEventSynchronize(events[1]))
took = time.time() - began
[sample] = pynvml.nvmlDeviceGetProcessUtilization(card, int(began * 1e6))
[listed] = pynvml.nvmlDeviceGetComputeRunningProcesses(card)
seen = sample.smUtil / 100 * (sample.timeStamp / 1e6 - began)
[early, took, seen, ok(cuda.cuEventElapsedTime(*events)), sample.pid == listed.pid == os.getpid()]
"""
    early, took, seen, milliseconds, own = run(bench, script)
    assert (early, own) == (600, True)
    assert took >= 0.5
    assert milliseconds >= 499
    assert seen == pytest.approx(0.5, abs=0.05)


def test_busy_processes_share_the_cards_time(bench):
    command = checks(0, "burn", "kernel", 0.1, 1_000_000, 1)
    with bench.bare.start(*command) as one, bench.bare.start(*command) as other:
        assert all(30 < percent_in(process.communicate()[0]) < 90 for process in (one, other))


def test_a_card_runs_out_and_a_forked_child_has_no_cuda(bench):
    script = """
start()
ok(cuda.cuMemAlloc(free() - 64 * MIB))
child = os.waitpid(fork(lambda: os._exit(cuda.cuInit(0)[0])), 0)[1] >> 8
[ok(cuda.cuMemGetInfo())[1] // MIB, cuda.cuMemAlloc(65 * MIB)[0], cuda.cuMemAlloc(64 * MIB)[0], child]
"""
    assert run(bench, script) == [15360 - 388, 2, 0, 3]


def test_a_process_has_the_cards_whose_device_nodes_it_has_and_that_it_names(bench):
    script = """
count = 0 if cuda.cuInit(0)[0] else ok(cuda.cuDeviceGetCount())
[ok(cuda.cuDeviceGetUuid(each)).bytes.hex()[:8] for each in range(count)]
"""
    first, second = (card[4:12] for card in bench.cards)
    assert run(bench, script) == [first, second]
    assert run(bench, script, CUDA_VISIBLE_DEVICES=f"GPU-{second},0,7,1") == [second, first]
    assert run(bench, script, CUDA_VISIBLE_DEVICES="") == []
    bench.machine.path("/dev/nvidia1").unlink()
    assert run(bench, script) == [second]
