"""Whether each component's memory stays flat under an hour of churn, with the console in use.

Only anonymous memory counts: the kernel may drop a library's pages at any time, which would hide a leak.
Samples go to a file as they are taken, so a run that was cut short can still be read, with --report.
"""

import argparse
import asyncio
import contextlib
import csv
import signal
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from pathlib import Path
from types import SimpleNamespace

import aiohttp
from playwright.sync_api import Error as BrowserError
from prometheus_client.parser import text_string_to_metric_families

from benchmarks._cluster import fresh_cluster
from benchmarks._teams import Teams
from drover.errors import DroverError
from drover.kube.client import Client, Selection
from drover.kube.config import load_config
from drover.local.home import Home
from drover.objects.resources import PODS
from tests.harness import processes
from tests.harness.browser import chromium, new_page, sign_in, visit
from tests.harness.scraping import SYSTEM, forwarded, scrape, token_of

SAMPLE_SECONDS = 10
VISIT_SECONDS = 30
WARM_UP = 0.25  # Of the run.
MOST_GROWTH_AN_HOUR = 0.05
SHORTEST_TO_JUDGE_SECONDS = 30 * 60
COLUMNS = ("seconds", "pod", "started", "mib")
PAGES = ("/", "/jobs", "/cards", "/queues", "/nodes", "/usage", "/new")
_COMPONENT = "app.kubernetes.io/component"
_COMPONENTS = Selection(SYSTEM, f"{_COMPONENT} in (operator, scheduler, agent, console, extender)")
_WORK = ("drover_job_transitions_total", "drover_job_restarts_total", "drover_notification_tries_total")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--running", action="store_true", help="use the local cluster in $DROVER_HOME, and leave it up")
    parser.add_argument("--samples", type=Path, default=Path("soak.csv"), metavar="FILE", help="default: %(default)s")
    parser.add_argument("--report", action="store_true", help="only read the samples of an earlier run")
    flags = parser.parse_args()
    if flags.report and not flags.samples.is_file():
        parser.error(f"there is no file {flags.samples}: name the earlier run's with --samples")
    went_well = True
    if not flags.report:
        signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
        cluster = (
            contextlib.nullcontext(Home.from_environment())
            if flags.running
            else fresh_cluster("--set=console.enabled=true")
        )
        with cluster as home, contextlib.suppress(KeyboardInterrupt):
            went_well = asyncio.run(soak(home, 60 * flags.minutes, flags.samples))
    sys.exit(not (report(flags.samples) and went_well))


async def soak(home: Home, seconds: float, samples: Path) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        async with Client(load_config(home.kubeconfig)) as kube:
            teams, work = Teams(kube, Path(folder)), Counter()
            try:
                async with asyncio.TaskGroup() as tasks:
                    load = tasks.create_task(teams.run()), tasks.create_task(use_console(kube, teams))
                    await sample(home, kube, seconds, samples, work, teams.mishaps)
                    for task in load:
                        task.cancel()
            finally:
                print("Load:", ", ".join(f"{count:,} {what}" for what, count in teams.tally.items()))
                print("As the operator counted it:", ", ".join(f"{what} {count:,.0f}" for what, count in work.items()))
                for what, count in teams.mishaps.most_common(10):
                    print(f"Went wrong {count} times: {what}")
    return teams.mishaps.total() <= teams.tally["jobs"] / 100


async def sample(home: Home, kube: Client, seconds: float, path: Path, work: Counter, mishaps: Counter) -> None:
    token, began = await token_of(kube, audiences=["drover-metrics"]), time.monotonic()
    with path.open("w", newline="", buffering=1) as file:
        (rows := csv.writer(file)).writerow(COLUMNS)
        while (now := time.monotonic() - began) < seconds:
            youngest_first = sorted(processes.of_cluster(home.path), key=lambda each: -each.born)
            firsts = {each.pod_uid: each for each in youngest_first}
            try:
                for pod in await kube.list(PODS, _COMPONENTS, into=dict):
                    if (process := firsts.get(pod["metadata"]["uid"])) and (mib := process.anonymous_mib()):
                        rows.writerow((round(now), name_of(pod), process.born, round(mib, 2)))
                    await count_work(kube, pod, token, work)
            except (DroverError, aiohttp.ClientError, AssertionError, TimeoutError) as error:
                mishaps[f"a scrape failed: {error!r}"[:200]] += 1
            await asyncio.sleep(SAMPLE_SECONDS)


async def count_work(kube: Client, pod: dict, token: str, work: Counter[str]) -> None:
    """Every component is scraped, as Prometheus would."""
    status, text = await asyncio.wait_for(scrape(kube, pod, token), 30)
    assert status == 200, text
    found = [each for family in text_string_to_metric_families(text) for each in family.samples]
    work |= Counter({" ".join(each.labels.values()): each.value for each in found if each.name in _WORK})


def name_of(pod: dict) -> str:
    return f"{pod['metadata']['labels'][_COMPONENT]}@{pod['spec'].get('nodeName')}"


async def use_console(kube: Client, teams: Teams) -> None:
    (pod,) = await kube.list(PODS, Selection(SYSTEM, f"{_COMPONENT}=console"), into=dict)
    async with forwarded(kube, pod, 8080) as url, teams.founded(everywhere=True) as overseer:
        console, stop = SimpleNamespace(url=url), threading.Event()
        browsing = asyncio.ensure_future(asyncio.to_thread(browse, console, overseer.token, teams, stop))
        try:
            await asyncio.shield(browsing)
        finally:
            stop.set()
            await browsing


def browse(console, overseer: str, teams: Teams, stop: threading.Event) -> None:
    """One tab lists every job throughout. Beside it, users sign in, open a job and another page, and sign out."""
    with chromium() as browser:
        sign_in(standing := new_page(browser), console, overseer, at="/jobs")
        page = new_page(browser)  # One for all visitors: closing a context has no timeout, and can hang.
        while not stop.wait(VISIT_SECONDS):
            if teams.newest is None:
                continue
            team, job = teams.newest
            try:
                sign_in(page, console, team.token, at=f"/jobs/{team.namespace}/{job}")
                visit(page, console.url + PAGES[teams.tally["visits"] % len(PAGES)])
                page.goto("about:blank")
                page.request.post(f"{console.url}/sign-out", headers={"Origin": console.url})
                standing.wait_for_selector(".jobs tbody tr")
                teams.tally["visits"] += 1
            except BrowserError as error:
                teams.mishaps[f"a visit failed: {error}"[:200]] += 1
            page.context.clear_cookies()


def report(path: Path) -> bool:
    """Whether nothing restarted, and nothing grew."""
    by_pod = defaultdict(list)
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            if row.get("mib"):
                by_pod[row["pod"]].append((float(row["seconds"]), row["started"], float(row["mib"])))
    last = max((rows[-1][0] for rows in by_pod.values()), default=0)
    if last < 4 * SAMPLE_SECONDS:
        print(f"{path} has too few samples.")
        return False
    print(
        f"Anonymous MiB over {last / 60:.0f} minutes, of which the first {WARM_UP:.0%} are warm-up; samples in {path}"
    )
    print(f"{'':18}{'at first':>9}{'level':>9}{'most':>9}{'an hour':>10}")
    faults = []
    for pod, rows in sorted(by_pod.items()):
        warm = [(seconds / 3600, mib) for seconds, _, mib in rows if seconds >= WARM_UP * last]
        if len({started for _, started, _ in rows}) > 1 or rows[-1][0] < last - 6 * SAMPLE_SECONDS or len(warm) < 2:
            faults.append(f"{pod} restarted or went away")
            continue
        hours, mibs = zip(*warm, strict=True)
        level, slope = statistics.median(mibs), statistics.linear_regression(hours, mibs).slope
        print(f"{pod:18}{rows[0][2]:9.1f}{level:9.1f}{max(mibs):9.1f}{slope:+10.1f}")
        if last >= SHORTEST_TO_JUDGE_SECONDS and slope > MOST_GROWTH_AN_HOUR * level:
            faults.append(f"{pod} grows by {slope / level:.0%} an hour")
    flat = (
        f"none grows by {MOST_GROWTH_AN_HOUR:.0%} an hour"
        if last >= SHORTEST_TO_JUDGE_SECONDS
        else "it is too soon to judge growth"
    )
    print("; ".join(faults) or f"No component restarted, and {flat}.")
    return not faults


if __name__ == "__main__":
    main()
