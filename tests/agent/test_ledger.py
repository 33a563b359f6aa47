import asyncio

import pytest

from drover.agent.changes import Changes
from drover.agent.kubelet.checkpoint import read_checkpoint
from drover.agent.ledger import Ledger, open_ledger
from drover.agent.stamp import recover, stamp
from drover.agent.vendor import Access
from drover.errors import DroverError, Misconfigured
from tests.agent.builders import card, given, write_checkpoint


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
