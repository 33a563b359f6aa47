"""Drivers and firmware, as the agents have found them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from drover.doctor.checks.components import DRIVER
from drover.doctor.checks.neighbours import is_of_a_plugin
from drover.doctor.findings import Ailment, Severity, Symptom, on_node
from drover.doctor.snapshot import Snapshot, known
from drover.install.checks import numbers
from drover.objects.nodecards import NEEDS_DRIVER_LABEL

# As Node Feature Discovery, NVIDIA's operator, and Huawei's instructions mark a node with cards.
_NVIDIA_MARK = re.compile(r"nvidia\.com/gpu\.present|feature\.node\.kubernetes\.io/pci-(030[02]_)?10de\.present")
_RANGE = re.compile(r"\[([0-9.]+),([0-9.]+)\]")

_NO_NVIDIA = Ailment(
    "NoCardsFound",
    Severity.WARNING,
    "A node is labelled as having NVIDIA's cards, and its agent finds none.",
    "Run nvidia-smi on it. If that works, add the driver's root to the chart's agent.nvidiaDriverRoots.",
    fleeting=True,
)
_NO_ASCEND = _NO_NVIDIA._replace(
    message="A node is labelled as having Ascend chips, and its agent finds none.",
    fix="Run npu-smi info on it. Install Huawei's driver and firmware if /usr/local/Ascend/driver is not there.",
)
_WRONG_FIRMWARE = Ailment(
    "WrongFirmware",
    Severity.ERROR,
    "A node's Ascend firmware is not one that its driver works with.",
    "Drain the node, install the firmware of the driver's own release, and reboot it.",
)


def absent(snapshot: Snapshot) -> Iterator[Symptom]:
    inventories, agents = known(snapshot.inventories), snapshot.ready_agents()
    for node in known(snapshot.nodes):
        found = inventories.get(node.name)
        if node.name not in agents or (found and (found.cards or found.notes)):
            continue
        if system := node.labels.get(NEEDS_DRIVER_LABEL):
            message = "A node has NVIDIA's cards and no driver."
            yield on_node(Ailment("NoDriver", Severity.ERROR, message, _getting_a_driver(snapshot, system)), node.name)
        elif any(_NVIDIA_MARK.fullmatch(key) and value == "true" for key, value in node.labels.items()):
            yield on_node(_NO_NVIDIA, node.name)
        elif node.labels.get("accelerator", "").startswith("huawei-"):
            yield on_node(_NO_ASCEND, node.name)


def _getting_a_driver(snapshot: Snapshot, system: str) -> str:
    if workload := snapshot.workload(DRIVER + system.replace(".", "-").lower()):
        return f"Wait for {workload.name} to build it. Its pod's log on the node tells how far it is."
    return f"Install one, or: drover upgrade --set nvidiaDriver.enabled=true, with {system} in nvidiaDriver.systems"


def mixed(snapshot: Snapshot) -> Iterator[Symptom]:
    """Only among cards of one model, which one job may be spread over."""
    found = known(snapshot.inventories).items()
    versions = ((card.model, node, it.drivers.get(card.vendor, "")) for node, it in found for card in it.cards)
    for model, usual, node, version in _unusual(versions):
        message = f"Nodes with {model} cards have different drivers, so a job may run on some and fail on others."
        fix = f"Bring them to one version. Most have {usual}."
        yield on_node(Ailment("MixedDrivers", Severity.WARNING, message, fix), node, version)


def notes(snapshot: Snapshot) -> Iterator[Symptom]:
    for node, inventory in known(snapshot.inventories).items():
        for note in inventory.notes:
            if "--gpu-type" in note:
                fix = "To serve them, add their model to the chart's agent.gpuTypes."
                yield on_node(Ailment("ModelLeftOut", Severity.NOTE, note, fix), node)
            elif not is_of_a_plugin(note):
                message, fix = "An agent cannot use all of its node's driver or cards.", "Do as it says, on the node."
                yield on_node(Ailment("DriverTrouble", Severity.ERROR, message, fix), node, note)


def firmware(snapshot: Snapshot) -> Iterator[Symptom]:
    found = known(snapshot.inventories).items()
    for node, it in found:
        ranges = _RANGE.findall(it.firmware_wanted.replace(" ", ""))
        if it.firmware and ranges and not any(numbers(a) <= numbers(it.firmware) <= numbers(b) for a, b in ranges):
            yield on_node(_WRONG_FIRMWARE, node, f"{it.firmware}, outside {it.firmware_wanted}")
    versions = ((card.model, node, card.firmware or it.firmware) for node, it in found for card in it.cards)
    for model, usual, node, version in _unusual(versions):
        # Boards of different makers have different firmware, and are none the worse.
        message, fix = f"{model} cards have different firmware.", f"Most have {usual}. Update these if they misbehave."
        yield on_node(Ailment("MixedFirmware", Severity.NOTE, message, fix), node, version)


def _unusual(versions: Iterable[tuple[str, str, str]]) -> Iterator[tuple[str, str, str, str]]:
    """From models, nodes and versions: each that is not its model's usual version, with that one second."""
    distinct = [each for each in dict.fromkeys(versions) if each[2]]
    counts: dict[str, Counter[str]] = {}
    for model, _, version in distinct:
        counts.setdefault(model, Counter())[version] += 1
    usual = {model: _commonest(each) for model, each in counts.items()}
    return ((model, usual[model], node, version) for model, node, version in distinct if version != usual[model])


def _commonest(counts: Mapping[str, int]) -> str:
    return max(counts, key=lambda version: (counts[version], numbers(version), version))
