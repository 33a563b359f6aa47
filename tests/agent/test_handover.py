"""Orders of events that a real kubelet gives only by chance. tests/cluster has the real one."""

import asyncio
from unittest.mock import AsyncMock, Mock

import pytest

from drover.agent import admission, clearance, tenure
from drover.agent.changes import Changes
from drover.agent.equipment import Equipment
from drover.agent.inventory import Inventory
from drover.agent.ledger import Ledger
from drover.agent.stamp import CARDS
from drover.agent.vendor import Access, Host, Process
from drover.errors import Conflict, DroverError, NotFound, TimedOut, Unreachable
from drover.model.cards import Load
from drover.objects.spellings import CARD
from tests.agent.builders import GPU, Acme, given, pod, share, shares, write_checkpoint


class Node:
    """The agent's parts on a node of two cards, with this object as both the API server and the kubelet."""

    def __init__(self, folder):
        self.folder, self.pods, self.running, self.entries = folder, {}, set(), []
        self.not_at_kubelet = set()
        self.before_read = []  # Each happens before one read of the API server.
        (folder / "dev").symlink_to("/dev")
        changes, self.vendor = Changes(), Acme(2)
        self.inventory, self.ledger = Inventory([self.vendor], changes), Ledger(folder, changes)
        equipment = Equipment(self.inventory, folder / "pods")
        self.tenure = tenure.Tenure(self.ledger, self, self, equipment, changes)
        self.allocate = admission.Admission(self.inventory, equipment, self.ledger, self, self, folder, Mock()).allocate
        self.pre_start = clearance.Clearance(
            Host(folder), self.inventory, equipment, self.ledger, self.tenure, self, folder, Mock(), changes
        ).pre_start

    async def admit(self, new, count=1):
        self.pods[new.uid] = new
        access = await self.allocate(GPU, count)
        self.checkpoint(new.uid, access)
        return access.env[CARDS]

    def checkpoint(self, uid, access):
        self.entries.append((uid, "main", [f"slot-of-{uid}"], access))
        write_checkpoint(self.folder, self.entries)

    def start(self, uid):
        return self.pre_start(GPU, [f"slot-of-{uid}"])

    async def fresh(self):
        if self.before_read:
            self.before_read.pop(0)()
        return dict(self.pods)

    async def annotate(self, target, annotations):
        target.metadata.annotations.update(annotations)

    async def delete(self, target):
        del self.pods[target.uid]

    async def known_pods(self):
        return frozenset(self.pods) - self.not_at_kubelet

    async def running_pods(self):
        return frozenset(self.running)


@pytest.fixture
async def node(tmp_path, monkeypatch):
    monkeypatch.setattr(admission, "_PAUSE_SECONDS", 0)
    monkeypatch.setattr(tenure, "_POLL_SECONDS", 0.005)
    monkeypatch.setattr(tenure, "RUNNING_LAG_SECONDS", 0)
    node = Node(tmp_path)
    await node.inventory.scan()
    return node


@pytest.fixture
async def releasing(node):
    task = asyncio.create_task(node.tenure.run())
    yield
    task.cancel()


async def test_a_card_promised_to_a_pod_further_back_in_the_batch_is_left_for_it(node):
    node.pods["later"] = pod("later", cards=given(main=[1]))
    node.not_at_kubelet.add("later")
    assert await node.admit(pod("a")) == "GPU-0"


async def test_it_waits_for_a_refused_pod_to_show_as_failed(node):
    node.pods["refused"] = pod("refused", cards=given(main=[0]))
    node.before_read = [lambda: None, lambda: node.pods.update(refused=pod("refused", phase="Failed"))]
    assert await node.admit(pod("a", cards=given(main=[1]))) == "GPU-1"


async def test_it_never_guesses(node, monkeypatch):
    monkeypatch.setattr(admission, "PATIENCE_SECONDS", 0)
    node.pods["other"] = pod("other")
    with pytest.raises(DroverError, match="Cannot tell which of 2 pods"):
        await node.admit(pod("a"))
    assert node.ledger.pods == {}


async def test_it_waits_for_the_last_holder_to_show_as_finished(node):
    await node.admit(pod("a", main=2), 2)
    node.before_read = [lambda: None, lambda: node.pods.update(a=pod("a", phase="Succeeded"))]
    assert await node.admit(pod("b", cards=given(main=[0]))) == "GPU-0"


async def test_it_refuses_when_live_pods_hold_every_card(node, monkeypatch):
    monkeypatch.setattr(admission, "PATIENCE_SECONDS", 0)
    await node.admit(pod("a", main=2), 2)
    with pytest.raises(DroverError, match="needs 1 of this node's 2 cards, but other pods hold 2"):
        await node.admit(pod("b", cards=given(main=[0])))


async def test_an_outage_is_waited_out_but_only_until_the_deadline(node, monkeypatch):
    outage = Mock(side_effect=Unreachable("No route."))
    node.before_read = [outage] * 3
    assert await node.admit(pod("a")) == "GPU-1"

    monkeypatch.setattr(admission, "DEADLINE_SECONDS", 0.02)
    node.before_read = [outage] * 10_000
    with pytest.raises(TimedOut, match="gave up"):
        await node.admit(pod("b"))


async def test_a_pod_that_the_watch_has_not_shown_yet_keeps_its_cards(node, releasing):
    await node.admit(pod("a"))
    checked = asyncio.Event()
    node.before_read = [checked.set]
    node.tenure.on_pod_change(None, pod("bystander"))
    await checked.wait()
    await node.start("a")


async def test_a_container_is_held_back_until_the_last_holder_has_exited(node, releasing, monkeypatch):
    await node.admit(pod("old", cards=given(main=[0])))
    node.running.add("old")
    del node.pods["old"]
    assert await node.admit(pod("new", cards=given(main=[0]))) == "GPU-0"

    with monkeypatch.context() as briefly:
        briefly.setattr(clearance, "WAIT_SECONDS", 0.05)
        with pytest.raises(TimedOut, match="deleted pod still runs"):
            await node.start("new")
    with pytest.raises(NotFound, match="no longer has cards"):
        await node.start("old")
    node.running.clear()
    await node.start("new")
    assert node.ledger.holders() == {"GPU-0": ["new"]}


async def test_a_container_with_anothers_cards_never_starts_and_its_pod_is_deleted(node):
    node.pods["a"] = pod("a")
    meant_for_a = await node.allocate(GPU, 1)
    node.pods["b"] = pod("b")
    node.checkpoint("b", meant_for_a)
    with pytest.raises(Conflict, match="cards of another"):
        await node.start("b")
    assert list(node.pods) == ["a"]


async def test_a_container_served_by_the_plugin_before_drover_may_restart(node):
    node.pods["a"] = pod("a")
    node.checkpoint("a", Access({}, {}, {"NVIDIA_VISIBLE_DEVICES": "GPU-0"}))
    await node.start("a")
    assert "a" in node.pods


async def test_an_answer_from_before_the_devices_were_renumbered_is_not_replayed(node):
    await node.admit(pod("a"))
    node.vendor.first_minor = 4
    with pytest.raises(DroverError, match="cards or driver have changed"):
        await node.start("a")


@pytest.mark.parametrize(
    ("phase", "states", "exited"),
    [
        ("Succeeded", ["terminated"], True),
        ("Failed", ["terminated", "waiting"], True),
        ("Failed", ["terminated", "running"], False),
        ("Failed", [], False),  # Refused by a restarted kubelet, perhaps with its containers still running.
        ("Running", ["terminated"], False),  # It will be restarted.
    ],
)
def test_when_a_pods_status_shows_that_it_has_exited(phase, states, exited):
    assert pod("a", phase=phase, states=states).exited == exited


def test_an_exit_that_the_kubelet_made_up_frees_no_card():
    ended = pod("a", phase="Failed", states=["terminated"])
    ended.status.container_statuses[0].state["terminated"] |= {"reason": "ContainerStatusUnknown", "exitCode": 137}
    assert not ended.exited


@pytest.mark.parametrize(
    ("running", "since_start", "since_leaving", "ended"),
    [
        (set(), 10, 0, True),
        ({"a"}, 1000, 1000, False),
        (set(), 1, 1, False),  # The kubelet's list may be older than the start.
        (None, 1000, 30, False),
        (None, 1000, 61, True),
    ],
)
def test_when_a_pod_that_is_gone_has_ended(running, since_start, since_leaving, ended):
    assert tenure.has_ended("a", running, since_start=since_start, since_leaving=since_leaving) == ended


async def test_a_share_in_two_resources_is_booked_once_and_answered_alike(node):
    limits = {"baidu.com/v100_cgpu_core": 10, "baidu.com/v100_cgpu_memory": 2}
    node.pods["a"] = pod("a", main=limits)
    for resource, count in limits.items():
        node.entries.append(("a", "main", ["slot-0"], await node.allocate(resource, count), resource))
        write_checkpoint(node.folder, node.entries)
    assert node.entries[0][3] == node.entries[1][3]
    assert node.ledger.shares() == {"GPU-1": {"a": Load(2048, 10, 1)}}

    node.vendor.prepare = AsyncMock()
    for resource in limits:
        await node.pre_start(resource, ["slot-0"])
    (recipient,) = node.vendor.prepare.await_args.args
    assert (node.vendor.prepare.await_count, recipient.grants) == (1, shares(main=(1, 2048, 10))["main"])


async def test_an_impossible_demand_is_refused_with_its_reason(node):
    node.pods["a"] = pod("a", main={"baidu.com/v100_cgpu_core": 10})
    with pytest.raises(DroverError, match="but no card memory"):
        await node.allocate("baidu.com/v100_cgpu_core", 10)


async def test_a_share_waits_for_a_deleted_pod_only_if_it_needs_its_room(node, monkeypatch):
    monkeypatch.setattr(clearance, "WAIT_SECONDS", 0.05)

    async def arrives(uid, mib):
        node.pods[uid] = pod(uid, main=share(mib), cards=shares(main=(0, mib)))
        node.entries.append((uid, "main", [uid], await node.allocate(CARD, 1), CARD))
        write_checkpoint(node.folder, node.entries)
        await node.pre_start(CARD, [uid])

    await arrives("old", 10_000)
    del node.pods["old"]
    await arrives("small", 1000)
    with pytest.raises(TimedOut, match="deleted pod still runs"):
        await arrives("large", 10_000)


async def test_a_card_goes_whole_only_when_its_last_holders_processes_have_gone(node, tmp_path, monkeypatch):
    monkeypatch.setattr(clearance, "WAIT_SECONDS", 0.05)
    gone, exporter = (f"{digit * 8}-0000-0000-0000-{digit * 12}" for digit in "12")
    node.pods[exporter] = pod(exporter, main=0)
    root, own_mount = (
        "1 0 8:1 / / rw\n",
        "2 1 8:1 /var/lib/kubelet/pods/{}/containers/main/ab /dev/termination-log rw\n",
    )
    processes = {
        1: (root, "0::/system.slice/display.service"),
        2: (root + own_mount.format(exporter), "0::/"),
        3: (root + own_mount.format(gone), "0::/"),
        4: (root, f"0::/kubepods.slice/kubepods-pod{gone.replace('-', '_')}.slice/cri-containerd-ab.scope"),
        5: ("", "0::/"),  # It is exiting.
    }
    for pid, files in processes.items():
        (tmp_path / f"proc/{pid}").mkdir(parents=True)
        for name, content in zip(("mountinfo", "cgroup"), files, strict=True):
            (tmp_path / f"proc/{pid}/{name}").write_text(content)
    await node.admit(pod("a"))

    for leftover in (3, 4, 5):
        node.vendor.processes = Mock(return_value=[Process(1), Process(2), Process(leftover)])
        with pytest.raises(TimedOut, match=f"Process {leftover}, of a pod that has ended"):
            await node.start("a")
    node.vendor.processes = Mock(return_value=[Process(1), Process(2), Process(99)])
    await node.start("a")
