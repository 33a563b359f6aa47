from pathlib import Path

import click

from drover.simulate.fill import fill
from drover.simulate.machines import read_site
from drover.simulate.policies import DEFAULT, POLICIES
from drover.simulate.record import write_stints
from drover.simulate.replay import replay
from drover.simulate.traces import read_jobs

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.option("--nodes", type=_FILE, required=True, help="A list of nodes.")
@click.option("--jobs", type=_FILE, required=True, help="A list of jobs.")
@click.option("--policy", type=click.Choice(list(POLICIES)), default=DEFAULT)
@click.option("--fill", "filling", is_flag=True, help="Offer each job once, in order. None ends.")
@click.option("--out", type=_FILE, help="Write a CSV row for each placed pod.")
def command(nodes: Path, jobs: Path, policy: str, filling: bool, out: Path | None) -> None:
    """Run the scheduler's engine on a list of jobs."""
    record = (fill if filling else replay)(read_site(nodes), read_jobs(jobs, timed=not filling), POLICIES[policy])
    if out:
        out.write_text(write_stints(record.stints))
    click.echo(f"Started {sum(fate.start is not None for fate in record.fates)} jobs")
