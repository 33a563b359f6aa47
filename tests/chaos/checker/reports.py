"""What the containers say of themselves, in files that outlive them, and what the nodes' ledgers hold."""

import json
import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Run:
    """One start of one container. It was alive at least from `began` to `last_beat`."""

    job: str
    pod: str
    pod_uid: str
    began: float
    last_beat: float
    cards: tuple[str, ...]
    """Those that nvidia-smi listed, which leaves out one that is lost."""
    devices: int
    share: tuple[int, int] | None = None
    """MiB and percent of each card."""
    finished: bool = False


def parse(report):
    """None until the container has looked at its cards. tests/chaos/work.sh writes it."""
    beats = re.findall(r"^beat (\d+\.\d+)\n", report, re.MULTILINE)
    if not beats:
        return None
    job, pod, pod_uid, began = re.match(r"began (\S+) (\S+) (\S+) (\S+)\n", report).groups()
    share = re.search(r"^share (\d+):(\d+)", report, re.MULTILINE)
    return Run(
        job=job,
        pod=pod,
        pod_uid=pod_uid,
        began=float(began),
        last_beat=float(beats[-1]),
        cards=tuple(re.findall(r"UUID: (GPU-[0-9a-f-]+)", report)),
        devices=len(re.findall(r"/dev/nvidia\d+", report)),
        share=share and (int(share[1]), int(share[2])),
        finished="\nfinished\n" in report,
    )


class Reports:
    def __init__(self, folder: Path):
        self._folder = folder
        self._read = {}

    def runs(self):
        for path in self._folder.glob("*.run"):
            size = path.stat().st_size
            if self._read.get(path, (None,))[0] != size:
                self._read[path] = size, parse(path.read_text())
        return [run for _, run in self._read.values() if run]


def ledgers(home: Path):
    """By node, the UIDs of the pods that its agent has given cards."""
    paths = home.glob("nodes/*/root/var/lib/drover/ledger.json")
    return {path.relative_to(home).parts[1]: set(json.loads(path.read_text())["pods"]) for path in paths}
