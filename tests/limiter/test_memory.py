import pytest

from drover.agent.nvidia.sharefiles import Limits, Share
from tests.harness.waiting import until
from tests.limiter.bench import checks
from tests.limiter.checks import CHECKS

pytestmark = pytest.mark.slow

ALLOCATE = """
import ctypes, sys
cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
print(cuda.cuInit(0), end=" ")
for device, mib in enumerate(map(int, sys.argv[1:])):
    answer = cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), device) or cuda.cuCtxSetCurrent(context)
    print(answer or cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(mib << 20)), end=" ")
"""


def answers(container, *mibs, **env):
    """What cuInit answers, and an allocation on each device in turn."""
    done = container.run("python", "-c", ALLOCATE, *mibs, **env)
    return [int(word) for word in done.stdout.split()], done.stderr


def test_nvidias_bindings_meet_the_share(bench):
    done = bench.container(2048).run(*checks(2048, "check"))
    assert done.stdout.splitlines() == [f"passed {each.__name__}" for each in CHECKS], done.stderr
    assert bench.used_mib() == 0


def test_those_checks_fail_without_the_limiter(bench):
    verdicts = bench.bare.run(*checks(2048, "check")).stdout
    for name in ("cuda_and_nvml_show_the_share", "every_route", "racing", "only_allocator_type_1"):
        assert f"FAILED {name}" in verdicts


def test_every_way_to_find_a_function_leads_to_the_limiter(bench):
    client = bench.client()
    limited, bare = (each.run(client, "routes").stdout.splitlines() for each in (bench.container(), bench.bare))
    routes = ("linked", "dlsym", "default", "cuGetProcAddress", "cuGetProcAddress_v2", "later")
    assert limited == [f"{route} 0 2" for route in routes]
    assert bare == [f"{route} 0 0" for route in routes]


def test_shares_follow_their_cards_however_those_are_numbered(bench):
    container = bench.container(limits=Limits((Share(bench.cards[0], 1024, 0), Share(bench.cards[1], 4096, 0))))
    assert answers(container, 2048, 2048)[0] == [0, 2, 0]
    assert answers(container, 2048, 2048, CUDA_VISIBLE_DEVICES="1,0")[0] == [0, 0, 2]


def test_containers_count_apart_and_the_card_counts_them_all(bench):
    one, other = bench.container(), bench.container()
    with one.start(*checks(1024, "hold", 800)) as holder:
        assert holder.stdout.readline() == "holding\n"
        assert 800 < bench.used_mib() < 1024
        assert answers(one, 200)[0] == [0, 2]
        assert answers(other, 800)[0] == [0, 0]
        assert answers(bench.bare, 14400)[0] == [0, 2]
        smi = bench.machine.path("/run/nvidia/driver/usr/bin/nvidia-smi")
        shown = one.run(smi, "--query-gpu=memory.total,memory.used", "--format=csv,noheader,nounits", "--id=0")
        assert shown.stdout == "1024, 912\n"
    assert answers(one, 800)[0] == answers(bench.bare, 14400)[0] == [0, 0]


def test_memory_beyond_a_share_takes_none_of_the_card(bench):
    with bench.container(spill=True).start(*checks(1024, "hold", 8192)) as holder:
        assert holder.stdout.readline() == "holding\n", holder.stderr.read()
        assert bench.used_mib() < 128
    assert answers(bench.container(spill=True), 8192, CGPU_MEM_ALLOCATOR_TYPE="0")[0] == [0, 2]
    said = answers(bench.container(), 8192, CGPU_MEM_ALLOCATOR_TYPE="yes")
    assert said == ([0, 2], "drover-limiter: CGPU_MEM_ALLOCATOR_TYPE is neither 0 nor 1, so it counts as 0.\n")


def test_memory_that_was_never_booked_counts_once_the_agent_has_seen_it(bench):
    container = bench.container(2048)
    with container.start(*checks(2048, "bypass", 1200)) as holder:
        assert holder.stdout.readline() == "holding\n", holder.stderr.read()
        assert bench.used_mib() > 1200
        assert answers(container, 1000)[0] == [0, 0]
        with bench.agent():
            until(lambda: answers(container, 1000)[0] == [0, 2], what="the limiter to be told")
            assert answers(container, 500)[0] == [0, 0]
    assert answers(container, 1900)[0] == [0, 0]


def test_a_share_too_small_for_a_context_says_so(bench):
    codes, said = answers(bench.container(64), 1)
    assert codes == [0, 2]
    assert "a CUDA context takes 112 MiB, which is more than is left of this container's share of 64 MiB" in said


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("limits", None, "cannot read"),
        ("limits", "version 2\n", "not a file of limits of version 1"),
        ("limits", "version 1\nshare GPU-0 memory lots\n", "not a file of limits"),
        ("limits", "version 1\n" + "share GPU-0 memory 1 compute 0\n" * 17, "not a file of limits"),
        ("ledger", None, "No such file"),
        ("ledger", "", "the wrong size"),
    ],
    ids=range(6),
)
def test_without_its_files_a_container_gets_no_card(bench, name, content, complaint):
    container = bench.container()
    (container.folder / name).unlink()
    if content is not None:
        (container.folder / name).write_text(content)
    codes, said = answers(container, 1)
    assert codes == [304, 3]
    assert complaint in said
