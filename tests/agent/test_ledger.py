import asyncio
import json

import pytest

from drover.agent.changes import Changes
from drover.agent.kubelet.checkpoint import read_checkpoint
from drover.agent.ledger import Ledger, open_ledger
from drover.agent.stamp import recover, stamp
from drover.agent.vendor import Access
from drover.errors import DroverError, Misconfigured
from drover.model.cards import WHOLE, Load
from tests.agent.builders import card, given, pod, share, shares, write_checkpoint


def test_it_outlives_the_agent(tmp_path):
    ledger = Ledger(tmp_path, Changes())
    ledger.record({"a": given(setup=[0], main=[0, 1]), "b": given(main=[2]), "c": given(main=[1])})
    ledger.release({"b"})
    again = Ledger(tmp_path, Changes())
    assert again.intact
    assert again.pods == ledger.pods
    assert again.holders() == {"GPU-0": ["a"], "GPU-1": ["a", "c"]}


@pytest.mark.parametrize("content", [b"", b'{"version": 1, "pods": {"a"', b'{"version": 1}', b"[]", b'{"\xff": 1}'])
def test_a_corrupt_one_counts_as_lost(tmp_path, content):
    (tmp_path / "ledger.json").write_bytes(content)
    ledger = Ledger(tmp_path, Changes())
    assert (ledger.intact, ledger.pods) == (False, {})


def test_a_newer_one_is_refused(tmp_path):
    (tmp_path / "ledger.json").write_text('{"version": 3, "pods": []}')
    with pytest.raises(Misconfigured, match="has version 3"):
        Ledger(tmp_path, Changes())


def test_a_full_disk_changes_nothing(tmp_path):
    ledger = Ledger(tmp_path, Changes())
    ledger.record({"a": given(main=[0])})
    (tmp_path / "ledger.draft").symlink_to("/dev/full")
    with pytest.raises(DroverError, match="No space left"):
        ledger.record({"b": given(main=[1])})
    assert ledger.pods == Ledger(tmp_path, Changes()).pods == {"a": given(main=[0])}


async def test_a_second_agent_reads_it_only_after_the_first_has_gone(tmp_path):
    async def second():
        async with open_ledger(tmp_path, Changes()) as ledger:
            return ledger.pods

    async with open_ledger(tmp_path, Changes()) as first:
        waiting = asyncio.create_task(second())
        await asyncio.sleep(0)
        first.record({"a": given(main=[0])})
    assert await waiting == {"a": given(main=[0])}


def test_it_is_recovered_from_the_checkpoint(tmp_path):
    def answer(uid, container, *indices):
        return Access({}, {}, stamp(uid, container, given(main=indices)["main"]))

    write_checkpoint(
        tmp_path,
        [
            ("a", "setup", ["slot-3"], answer("a", "setup", 0)),
            ("a", "main", ["slot-3", "slot-0"], answer("a", "main", 0, 1)),
            ("from-the-vendors-plugin", "main", ["GPU-2"], Access({}, {}, {})),
            ("misdelivered", "main", ["slot-1"], answer("a", "main", 3)),
            ("on-a-removed-card", "main", ["slot-2"], answer("on-a-removed-card", "main", 9)),
        ],
    )
    assert recover(read_checkpoint(tmp_path), {f"GPU-{index}": card(index) for index in range(4)}) == {
        "a": given(setup=[0], main=[0, 1]),
        "from-the-vendors-plugin": given(main=[2]),
    }


def test_a_checkpoint_of_unknown_form_is_not_taken_for_an_empty_one(tmp_path):
    assert read_checkpoint(tmp_path) == []
    (tmp_path / "kubelet_internal_checkpoint").write_text('{"Data": {"Entries": []}}')
    with pytest.raises(DroverError, match="Cannot read the kubelet's checkpoint"):
        read_checkpoint(tmp_path)


def test_one_from_before_shares_opens_whole_and_keeps_its_version_until_a_share_comes(tmp_path):
    path = tmp_path / "ledger.json"
    path.write_text('{"version": 1, "pods": {"a": {"containers": {"main": [{"index": 0, "id": "GPU-0"}]}}}}')
    ledger = Ledger(tmp_path, Changes())
    assert (ledger.intact, ledger.pods, ledger.uses) == (True, {"a": given(main=[0])}, {"a": {"GPU-0": WHOLE}})
    ledger.record({"b": given(main=[1])})
    assert json.loads(path.read_text())["version"] == 1

    sharer = pod("c", init={"setup": share(9000)}, main=share(2000, 10))
    ledger.record({"c": shares(setup=(2, 9000), main=(2, 2000, 10))}, {"c": sharer.demands})
    assert json.loads(path.read_text())["version"] == 2
    assert Ledger(tmp_path, Changes()).shares() == {"GPU-2": {"c": Load(9000, 10, 1)}}


def test_a_share_in_several_resources_is_recovered_once(tmp_path):
    granted = shares(main=(1, 2048, 10))
    answer = Access({}, {}, stamp("a", "main", granted["main"]))
    names = ("baidu.com/t4_cgpu_core", "baidu.com/t4_cgpu_memory")
    write_checkpoint(tmp_path, [("a", "main", ["slot-0", "slot-1"], answer, name) for name in names])
    assert recover(read_checkpoint(tmp_path), {"GPU-1": card(1)}) == {"a": granted}
