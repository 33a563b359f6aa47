"""`drover simulate`"""

import gc
import math
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from drover.cli.files import FILE, check_writable, write_whole
from drover.cli.flags import DURATION
from drover.cli.output import complain, output_option, plain, print_data, print_table
from drover.errors import InvalidInput
from drover.simulate.changes import Changes, capped_quotas, weighed
from drover.simulate.fill import fill
from drover.simulate.machines import read_site
from drover.simulate.page import write_page
from drover.simulate.policies import DEFAULT, POLICIES, Policy
from drover.simulate.record import Record, write_stints
from drover.simulate.replay import CHECKPOINTS, replay
from drover.simulate.report import Report, report
from drover.simulate.sheet import read_text
from drover.simulate.site import Site
from drover.simulate.snapshot import read_snapshot
from drover.simulate.spelling import respelt
from drover.simulate.tables import tables
from drover.simulate.traces import read_jobs
from drover.simulate.workload import Job

_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # A record only grows.
_POLICIES = "\b\nPolicies:\n" + "\n".join(f"  {name:10}{policy.summary}" for name, policy in POLICIES.items())


def _more_nodes(text: str) -> tuple[int, str]:
    if not (match := re.fullmatch(r"([0-9]{1,18})(?::(.+))?", text)):
        raise click.BadParameter(f"{text!r} is not a count. Write 4, 4:a100 or 4:node1.")
    return int(match[1]), match[2] or ""


def _bound(text: str) -> tuple[str, float]:
    if not (match := re.fullmatch(r"(.+)=([0-9]{1,7}(?:\.[0-9]{1,3})?)", text)):
        raise click.BadParameter(f"{text!r} is not a queue and a number of cards. Write vision=16.")
    return match[1], float(match[2])


_BOUND: dict[str, Any] = {"type": _bound, "metavar": "QUEUE=CARDS", "multiple": True}


@click.command(epilog=_POLICIES)
@click.option("--nodes", "nodes_file", type=FILE, required=True, help="A list of nodes, or a snapshot.")
@click.option("--jobs", "jobs_file", type=FILE, help="A list of jobs. A snapshot brings its own too.")
@click.option(
    "--policy",
    "policies",
    type=click.Choice(list(POLICIES), case_sensitive=False),
    metavar="NAME",
    multiple=True,
    default=[DEFAULT],
    help="Repeat it to compare several.",
)
@click.option("--fill", "filling", is_flag=True, help="Offer each job once, in the file's order. None ends.")
@click.option(
    "--add-nodes",
    "nodes",
    type=_more_nodes,
    metavar="COUNT[:LIKE]",
    multiple=True,
    help="Like a node, or one with that model of card. By default, like most.",
)
@click.option("--quota", "quotas", help="Set a queue's quota.", **_BOUND)
@click.option("--ceiling", "ceilings", help="Set a queue's ceiling.", **_BOUND)
@click.option("--quotas-by-use", is_flag=True, help="Divide the cards among the queues by their jobs' card-hours.")
@click.option("--lend", is_flag=True, help="Jobs that do not say otherwise may borrow, and be preempted.")
@click.option("--defragment", is_flag=True, help="Move jobs that allow preemption, to clear room in one piece.")
@click.option("--compare", is_flag=True, help="Also run without the changes that the flags above make.")
@click.option(
    "--checkpoints",
    type=DURATION,
    default=CHECKPOINTS,
    help="How often jobs save their work. By default 15m; with 0, preemption loses none.",
)
@click.option("--assume", type=DURATION, help="How long a snapshot's jobs without limits go on. By default, for ever.")
@click.option("--empty", is_flag=True, help="Leave a snapshot's jobs out.")
@click.option("--out", type=FILE, help="Write a CSV row for each placed pod, under the first policy.")
@click.option("--html", type=FILE, help="Write the report as a page with plots.")
@output_option
def command(
    nodes_file: Path,
    jobs_file: Path | None,
    policies: Sequence[str],
    filling: bool,
    compare: bool,
    checkpoints: float,
    assume: float | None,
    empty: bool,
    out: Path | None,
    html: Path | None,
    output: str | None,
    **flags: Any,
) -> None:
    """Run the scheduler's engine on a virtual clock, and report how the cards were used and who waited.

    It needs no cluster. The files are described in docs/simulator.md.

    \b
    Examples:
      drover simulate --nodes nodes.csv --jobs jobs.csv --policy drover --policy fifo
      drover simulate --nodes snapshot.json --assume 4h --add-nodes 4 --compare --html report.html
    """
    changes = Changes(**flags)
    _check_flags(changes, filling=filling, compare=compare)
    check_writable([out, html], inputs=[nodes_file, jobs_file])
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    site, found = _read_cluster(nodes_file, assume, empty=empty)
    if filling and found:
        raise click.UsageError("A fill starts from empty nodes. Add --empty, to leave the snapshot's jobs out.")
    jobs = found + (weighed(site, respelt(site, read_jobs(jobs_file, timed=not filling))) if jobs_file else [])
    if not jobs:
        raise InvalidInput("There are no jobs to simulate.", "Give a list of them with --jobs.")

    sites = {"": changes.apply(site, jobs)} | ({" (as is)": Changes().apply(site, jobs)} if compare else {})
    for warning in capped_quotas(sites[""]):
        complain(InvalidInput(warning))
    records = {
        name + suffix: _run(name + suffix, each, jobs, POLICIES[name], None if filling else checkpoints)
        for name in dict.fromkeys(policies)
        for suffix, each in sites.items()
    }
    reports = [report(name, record, filled=filling) for name, record in records.items()]
    if out:
        write_whole(out, write_stints(records[policies[0]].stints))
    if html:
        title = f"{jobs_file.name} on {nodes_file.name}" if jobs_file else nodes_file.name
        write_whole(html, write_page(title, reports, list(records.values())))
    print_data({"runs": reports}, output) if output else _print(reports)


def _check_flags(changes: Changes, *, filling: bool, compare: bool) -> None:
    if compare and changes == Changes():
        raise click.UsageError("--compare needs a change, such as --add-nodes or --quota.")
    if filling and changes != Changes(nodes=changes.nodes):
        raise click.UsageError("A fill knows no queues and moves nothing, so only its nodes can be changed.")


def _read_cluster(path: Path, assumed: float | None, *, empty: bool) -> tuple[Site, list[Job]]:
    text = read_text(path)
    if not text.lstrip().startswith("{"):
        if empty or assumed is not None:
            complain(InvalidInput(f"--assume and --empty are for a snapshot's jobs, and {path} is a list of nodes."))
        return read_site(path, text), []
    snapshot = read_snapshot(path, text)
    return snapshot.site_from_now(), [] if empty else snapshot.jobs(math.inf if assumed is None else assumed)


def _run(name: str, site: Site, jobs: list[Job], policy: Policy, checkpoints: float | None) -> Record:
    """With no checkpoints, it is a fill."""
    steps, hidden = len(jobs) // 500 + 1, not sys.stderr.isatty()
    with click.progressbar(length=len(jobs), label=name, file=sys.stderr, hidden=hidden, update_min_steps=steps) as bar:
        if checkpoints is None:
            return fill(site, jobs, policy, bar.update)
        return replay(site, jobs, policy, bar.update, checkpoints=checkpoints)


def _print(reports: Sequence[Report]) -> None:
    for index, table in enumerate(tables(reports)):
        if index:
            click.echo()
        header = [name.upper().replace(" ", "-") for name in table.header] if index else table.header
        print_table(header, ([plain(cell) for cell in row] for row in table.rows))
