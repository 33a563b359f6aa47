"""The limiter, on the stand-in driver: how two shares divide a card, and what it adds to a launch.

Run `python -m benchmarks.limiter`. The figures say nothing of real cards.
"""

import contextlib
import statistics
import tempfile
from pathlib import Path

from benchmarks._cluster import spread
from drover.agent.nvidia.sharefiles import LEDGER, ShareLedger
from drover.local.programs import cache_folder
from tests.limiter.bench import Bench, Process, checks, percent_in

SECONDS = 15
SHARES = (30, 70)


def divide(bench: Bench) -> None:
    """Each row has a card of its own, so all run at once. Both programs launch 2 ms kernels as fast as they may."""
    rows: dict[str, list[tuple[Process, tuple[object, ...]]]] = {
        "Baseline: no limiter": [(bench.bare, ("kernel", SECONDS, 2000, 20, 0))] * 2
    }
    for card, way in enumerate(("kernel", "graph", "cooperative"), start=1):
        rows[f"{way} launches"] = [(bench.container(1024, each, card), (way, SECONDS, 2000)) for each in SHARES]
    rows["Each alone on a card"] = [
        (bench.container(1024, each, card), ("kernel", SECONDS, 2000)) for card, each in enumerate(SHARES, start=4)
    ]
    with bench.agent(), contextlib.ExitStack() as stack:
        running = {
            name: [stack.enter_context(who.start(*checks(0, "burn", *how))) for who, how in pair]
            for name, pair in rows.items()
        }
        print(f"Shares of {SHARES[0]} and {SHARES[1]} for {SECONDS} s; the target is within 3 points")
        for name, pair in running.items():
            small, large = (percent_in("".join(process.communicate())) for process in pair)
            ratio = 100 * small / (small + large)
            print(f"  {name:24} {ratio:.1f} : {100 - ratio:.1f}   ({small:.1f}% and {large:.1f}% of the card)")


def overhead(bench: Bench) -> None:
    client, paced = bench.client("-O2"), bench.container(1024, 50)
    with contextlib.closing(ShareLedger(paced.folder / LEDGER)) as ledger:
        ledger.start_pace(0, 1e-8)  # As for kernels so short that none is held back.
    rows = {"Baseline: no limiter": bench.bare, "A share of memory": bench.container(), "And of compute": paced}
    times: dict[str, list[float]] = {name: [] for name in rows}
    for _ in range(5):
        for name, who in rows.items():
            times[name].append(statistics.median(map(float, who.run(client, "launches").stdout.split())))
    print("Nanoseconds a launch; the target is under 200 more than the baseline")
    for name, values in times.items():
        print(f"  {name:24} {spread(values, 0)}")


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="drover-") as folder:
        bench = Bench(Path(folder), cache_folder() / "native", "h100:6")
        overhead(bench)
        divide(bench)


if __name__ == "__main__":
    main()
