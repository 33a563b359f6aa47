import gc
import platform
import subprocess
import sys
import weakref

import pytest

from drover.kube.heap import tidy

BURST = """
from drover.kube.heap import tidy
resident = lambda: int(open("/proc/self/statm").read().split()[1])
buffers = [bytearray(b"x") * 100_000 for _ in range(500)]
del buffers[:-1]  # The last one keeps the heap from shrinking by itself.
before = resident()
tidy()
print(resident() / before)
"""


def test_young_cycles_go_though_the_collector_is_not_due():
    class Ring:
        def __init__(self):
            self.own = self

    gc.disable()
    try:
        ring = weakref.ref(Ring())
        assert ring()
        tidy()
        assert ring() is None
    finally:
        gc.enable()


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc can be asked to give memory back")
def test_what_a_burst_left_in_the_heap_goes_back_to_the_system():
    assert float(subprocess.check_output([sys.executable, "-c", BURST])) < 0.6
