"""Enters in the ledger what the kubelet has handed out without its knowing."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from drover.agent.inventory import Inventory
from drover.agent.kubelet.checkpoint import Allocation
from drover.agent.ledger import Ledger
from drover.agent.pods import Pod
from drover.agent.stamp import recover
from drover.logs import Logger

log = Logger(__name__)


def adopt(allocations: Iterable[Allocation], pods: Mapping[str, Pod], inventory: Inventory, ledger: Ledger) -> None:
    """All of it for a ledger that was lost, else what live pods hold: the vendor's own plugin may have served them."""
    allocations = [_corrected(each, pods.get(each.pod_uid), inventory) for each in allocations]
    missing = {
        uid: {**containers, **ledger.pods.get(uid, {})}
        for uid, containers in recover(allocations, inventory.by_device_id()).items()
        if not ledger.intact or (uid in pods and pods[uid].live and containers.keys() - ledger.pods.get(uid, {}).keys())
    }
    if missing:
        log.info("ledger completed from the kubelet's checkpoint", pods=len(missing))
    ledger.record(missing, {uid: pods[uid].demands for uid in missing.keys() & pods.keys()})


def _corrected(allocation: Allocation, pod: Pod | None, inventory: Inventory) -> Allocation:
    swaps = {old: new for vendor in inventory.vendors if pod for old, new in vendor.swapped_ids(pod).items()}
    return replace(allocation, device_ids=frozenset(swaps.get(each, each) for each in allocation.device_ids))
