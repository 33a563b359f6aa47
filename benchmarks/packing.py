"""How full each policy gets a cluster, on Alibaba's GPU trace of 2023: `python -m benchmarks.packing [--seeds 10]`.

The experiment is that of Weng et al., "Beware of Fragmentation", USENIX ATC 2023, whose trace it is. Pods are offered
until they ask for 130% of the cards. None leaves, and one that fits nowhere is dropped.
"""

import argparse
import gc
import random
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from msgspec.structs import replace

from benchmarks._traces import TRACES
from drover.engine.weights import CARD
from drover.scheduler.loop import OBJECTS_BETWEEN_COLLECTIONS
from drover.simulate.fill import fill
from drover.simulate.machines import read_site
from drover.simulate.policies import DEFAULT, POLICIES
from drover.simulate.record import Record
from drover.simulate.traces import read_jobs
from drover.simulate.workload import Job

LISTS = ("default", "gpushare100", "gpuspec33", "multigpu50", "cpu250")
FIRST_SEED = 42
LOAD = 1.3


class Result(NamedTuple):
    at_100: float
    at_130: float
    refused: float  # Percent of the pods of several cards that came below 90% load.
    seconds: float


def main() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--traces", type=Path, default=TRACES / "alibaba-2023", help="the folder with the openb_*.csv files"
    )
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--lists", nargs="+", default=LISTS, help="a+b draws from both lists")
    parser.add_argument("--policies", nargs="+", default=("fgd", DEFAULT), choices=POLICIES)
    options = parser.parse_args()
    nodes = options.traces / "openb_node_list_gpu_node.csv"
    if not nodes.exists():
        print(f"Skipped: {nodes} is missing. Give --traces the cluster-trace-gpu-v2023/csv of alibaba/clusterdata.")
        return

    site = read_site(nodes)
    print(f"Percent of the cards allocated, mean of {options.seeds} seed(s)")
    print(f"{'':24}{'':10}{'at 100%':>9}{'at 130%':>9}{'least':>8}{'most':>8}{'refused':>9}{'CPU s':>7}")
    for name in options.lists:
        paths = [options.traces / f"openb_pod_list_{part}.csv" for part in name.split("+")]
        jobs = [job for path in paths for job in read_jobs(path, timed=False)]
        for policy in options.policies:
            results = []
            for seed in range(FIRST_SEED, FIRST_SEED + options.seeds):
                rng = random.Random(seed)
                offers = _offers(jobs, LOAD * site.cards, rng)
                shuffled = replace(site, machines=tuple(rng.sample(site.machines, len(site.machines))))
                started = time.process_time()
                results.append(_measure(fill(shuffled, offers, POLICIES[policy]), time.process_time() - started))
            mean, ends = Result(*map(fmean, zip(*results, strict=True))), [each.at_130 for each in results]
            figures = f"{mean.at_100:9.2f}{mean.at_130:9.2f}{min(ends):8.2f}{max(ends):8.2f}{mean.refused:9.1f}"
            print(f"{name:24}{policy:10}{figures}{mean.seconds:7.1f}", flush=True)


def _offers(jobs: Sequence[Job], most: float, rng: random.Random) -> list[Job]:
    offers = rng.sample(jobs, len(jobs))
    asked = sum(job.cards for job in offers)
    if asked > most:
        while asked > most:
            asked -= offers.pop().cards
        return offers
    while (asked := asked + (job := rng.choice(jobs)).cards) <= most:
        offers.append(job)
    return offers


def _measure(record: Record, seconds: float) -> Result:
    steps = [(100 * each.at / record.capacity, 100 * each.held / record.capacity) for each in record.samples]
    at_100, at_130 = (fmean(held for load, held in steps if round(load) == point) for point in (100, 130))
    early = [fate for fate, (load, _) in zip(record.fates, steps, strict=True) if load < 90 and fate.job.cards > CARD]
    return Result(at_100, at_130, 100 * sum(fate.start is None for fate in early) / max(1, len(early)), seconds)


if __name__ == "__main__":
    main()
