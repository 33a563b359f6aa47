from pathlib import Path

import msgspec
import pytest

from drover.agent.nvidia.limiter import DRIVER_FOLDER_ANNOTATION, INSIDE, Limiter
from drover.agent.nvidia.sharefiles import Limits, Share, read_limits
from drover.agent.settings import Sharing
from drover.agent.vendor import Access, Recipient
from drover.errors import DroverError
from drover.model.cards import Grant
from tests.agent.builders import card, pod

DRIVER = Access({}, {"/usr/lib64/libcuda.so.1": "/node/libcuda.so.580", "/usr/bin/nvidia-smi": "/node/smi"}, {"A": "b"})
LIBRARY = f"{INSIDE}/libdrover-limiter.so"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "library").write_bytes(b"code")
    return tmp_path


def limiter(folder, **sharing):
    return Limiter(Sharing(**sharing), folder / "pods", folder / "mps", folder / "library")


def recipient(folder, *amounts, env=None, mounts=(), annotation=None, unit=1024, name="uid", first=0):
    """Each amount is (MiB, percent) of one card."""
    owner = pod(name)
    if annotation is not None:
        metadata = msgspec.structs.replace(owner.metadata, annotations={DRIVER_FOLDER_ANNOTATION: annotation})
        owner = msgspec.structs.replace(owner, metadata=metadata)
    cards = tuple(card(index, memory_unit_mib=unit) for index in range(first, first + len(amounts)))
    grants = tuple(Grant(index, f"GPU-{index}", *each) for index, each in enumerate(amounts, first))
    (own := folder / "pods" / name / "main").mkdir(parents=True, exist_ok=True)
    return Recipient(owner, "main", cards, grants, env or {}, mounts, own)


async def test_a_whole_card_comes_without_the_limiter(folder):
    whole = recipient(folder, (0, 0))
    await limiter(folder, mps=True).prepare(whole, None)
    assert limiter(folder, mps=True).access(whole, DRIVER) == DRIVER
    assert not list(whole.folder.iterdir())


async def test_all_that_a_share_mounts_is_made_for_any_user(folder):
    shared = recipient(folder, (4096, 20), (2048, 100), env={"CGPU_MEM_ALLOCATOR_TYPE": "\u201c1\u201d"})
    access = limiter(folder).access(shared, DRIVER)
    assert not list(shared.folder.iterdir())
    await limiter(folder).prepare(shared, None)
    ours = {inside: Path(source) for inside, source in access.files.items() if inside not in DRIVER.files}
    assert ours["/etc/ld.so.preload"].read_text() == f"{LIBRARY}\n"
    assert ours[LIBRARY].read_bytes() == b"code"
    assert read_limits(ours[f"{INSIDE}/limits"]) == Limits((Share("GPU-0", 4096, 20), Share("GPU-1", 2048, 0)), True)
    assert {path.stat().st_mode & 0o777 for path in ours.values()} == {0o644}
    assert [path.stat().st_mode & 0o777 for path in map(Path, access.writable.values())] == [0o666]


@pytest.mark.parametrize(
    ("amount", "unit", "shown"),
    [
        ((4096, 20), 1024, ("4", "20")),
        ((10240, 0), 1024, ("10", "100")),
        ((1536, 5), 1024, ("1.5", "5")),
        ((3000, 5), 1, ("3000", "5")),
    ],
)
def test_the_share_is_in_the_environment_in_the_nodes_unit(folder, amount, unit, shown):
    shared = recipient(folder, amount, unit=unit)
    assert limiter(folder).access(shared, DRIVER).env == {"A": "b", "GPU_MEMORY": shown[0], "GPU_COMPUTATION": shown[1]}
    renamed = limiter(folder, memory_variable="M", compute_variable="C")
    assert renamed.access(shared, DRIVER).env == {"A": "b", "M": shown[0], "C": shown[1]}


@pytest.mark.parametrize("given", ["/opt/my libs", " /opt/my libs/\n", "/opt/my libs/libcuda.so.1", '"/opt/my libs"'])
async def test_the_driver_is_also_put_where_the_annotation_says(folder, given):
    shared = recipient(folder, (1024, 0), annotation=given)
    await limiter(folder).prepare(shared, None)
    files = limiter(folder).access(shared, DRIVER).files
    assert {path: files[path] for path in files if "my libs" in path} == {
        "/opt/my libs/libcuda.so.1": "/node/libcuda.so.580"
    }
    assert read_limits(Path(files[f"{INSIDE}/limits"])).driver_folder == "/opt/my libs"


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        *(
            ({"annotation": bad}, "no folder for")
            for bad in ("lib", "/", "/a/../b", "/a\nspill", "/proc/1", "/a" * 600)
        ),
        ({"mounts": ("/etc/",)}, "mounts a volume at /etc/"),
        ({"mounts": ("/etc/ld.so.preload",)}, "would hide"),
    ],
    ids=range(8),
)
def test_a_share_that_could_not_be_held_is_refused(folder, fields, complaint):
    with pytest.raises(DroverError, match=complaint):
        limiter(folder).access(recipient(folder, (1024, 10), **fields), DRIVER)


def test_an_image_without_the_library_gives_no_share(folder):
    (folder / "library").unlink()
    with pytest.raises(DroverError, match="image has no"):
        limiter(folder).access(recipient(folder, (1024, 10)), DRIVER)


@pytest.mark.parametrize(
    ("amounts", "mounts", "capped"),
    [
        ([(1024, 25)], (), True),
        ([(1024, 0)], (), False),
        ([(1024, 25)] * 2, (), False),
        ([(1024, 25)], ("/dev/shm",), False),
    ],
)
def test_mps_is_for_a_share_of_one_cards_compute(folder, amounts, mounts, capped):
    access = limiter(folder, mps=True).access(recipient(folder, *amounts, mounts=mounts), DRIVER)
    assert access.env.get("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE") == ("25" if capped else None)
    assert ("/dev/shm" in access.writable) == capped
