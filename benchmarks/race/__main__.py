"""Drover, kube-scheduler and a client that only binds, in turn against one real API server."""

import argparse
import asyncio
from pathlib import Path

from benchmarks._cluster import spread
from benchmarks.race import plot, scenes
from benchmarks.race.backlog import FEW, JOBS, Backlog, run_backlog
from benchmarks.race.contenders import CEILING, KUBE_SCHEDULER, OURS
from benchmarks.race.heats import WAITING, Heat, run_heat
from benchmarks.race.server import Server, bare_server, cached_programs
from drover.local.programs import Programs

CASES = ("peers", "lone", "gangs", "shares", "backlog", "large")
NODES, MANY_NODES = 1000, 5000


async def main(programs: Programs, cases: list[str], svg: Path | None) -> None:
    async with bare_server(programs) as server:
        await scenes.add_nodes(server.store, range(NODES))
        print(f"{WAITING:,} waiting pods{'':28}pods/s  CPU ms a pod  writes a pod  ready after s  peak MiB")
        lone = {}
        for case, name in (("peers", CEILING), ("peers", KUBE_SCHEDULER), ("lone", OURS)):
            if case in cases:
                lone[name] = _show("1,000 nodes", await run_heat(server, name), lone)
        if svg and lone:
            await asyncio.to_thread(svg.write_text, plot.draw(lone))
        ours = {"lone pods": lone[OURS]} if OURS in lone else {}
        if "gangs" in cases:
            _show("in gangs of 8", await run_heat(server, OURS, gang=8), ours)
        if "shares" in cases:
            _show("as shares", await run_heat(server, OURS, scenes.A_SHARE), ours)
        if "backlog" in cases:
            _show_backlog(await run_backlog(server, NODES))
        if "large" in cases:
            await _large(server, ours)


async def _large(server: Server, others: dict[str, Heat]) -> None:
    await scenes.add_nodes(server.store, range(NODES, MANY_NODES))
    await scenes.add_running(server.store, MANY_NODES, with_a_card=4, without=16)
    title = "5,000 nodes, 100,000 pods"
    ours = _show(title, await run_heat(server, OURS), others)
    _show(title, await run_heat(server, CEILING), {OURS: ours})


def _show(title: str, heat: Heat, others: dict[str, Heat]) -> Heat:
    ratios = ", ".join(f"{heat.rate / other.rate:.2f} x {name}" for name, other in others.items())
    print(
        f"{title:27}{heat.contender:17}{heat.rate:8,.0f}{1000 * heat.cpu_seconds / WAITING:14.2f}"
        f"{heat.writes / WAITING:14.2f}{heat.ready_seconds:15.1f}{heat.peak_mib:10,.0f}  {ratios}",
        flush=True,
    )
    return heat


def _show_backlog(backlog: Backlog) -> None:
    print(f"{JOBS:,} jobs that cannot start, in {backlog.peak_mib:.0f} MiB")
    for title, load in (("at rest", backlog.at_rest), ("renewing their reasons", backlog.renewing)):
        print(f"  {title:32}{load.core_percent:.1f}% of a core, {load.writes_a_second:.1f} writes a second")
    for title, waits in (("a new job is bound", backlog.seconds_to_bind), (f"with {FEW}", backlog.seconds_with_few)):
        print(f"  {title:32}{spread([1000 * each for each in waits], 0)} ms", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.race", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}; by default all")
    parser.add_argument("--svg", type=Path, metavar="FILE", help="plot the cases peers and lone there")
    arguments = parser.parse_args()
    if unknown := [case for case in arguments.cases if case not in CASES]:
        parser.error(f"there is no case {unknown[0]!r}: choose from {', '.join(CASES)}")
    asyncio.run(main(cached_programs(), arguments.cases or list(CASES), arguments.svg))
