"""`make chaos`: the long run, on a cluster of its own."""

import json
import tempfile
import time
from pathlib import Path

import click

from tests.chaos.trial import watched
from tests.harness.cluster import Cluster

_FLAGS = (
    *["--node=v100-32g:4"] * 3,
    "--set=operator.replicas=2,scheduler.replicas=2,console.enabled=false,verbose=true",
    "--set=operator.nodeLostAfter=20,scheduler.mendWithin=30",
    "--set=operator.quarantine.mostPercent=0",  # Jobs fail here on purpose, and nobody would release the node.
)


@click.command()
@click.option("--seed", default=1, show_default=True, help="Chooses the faults and the jobs.")
@click.option("--faults", default=200, show_default=True, type=click.IntRange(1))
@click.option("--folder", type=click.Path(file_okay=False, path_type=Path), help="Default: a new one in build/chaos.")
def main(seed, faults, folder):
    """Hurt a local cluster while jobs flow, and exit 1 if the checker finds a violation.

    \b
    The folder gets what is needed to understand one:
      journal.txt     each fault, job and violation, with its time in UTC
      history.jsonl   every change of an object that the checker saw
      events.jsonl    Kubernetes' events
      logs/           of Drover's containers, dead ones too, and of Kubernetes' programs
      reports/        what each container of a job saw, and when it ran

    \b
    Example:
      python -m tests.chaos --seed 7 --faults 40
    """
    folder = folder or Path("build/chaos", f"seed-{seed}-{time.strftime('%Y%m%d-%H%M%S')}")
    if folder.exists() and any(folder.iterdir()):
        raise click.BadParameter(f"{folder} is not empty. Name a new one.", param_hint="--folder")
    click.echo(f"Starting a cluster. The record goes to {folder}.")
    with tempfile.TemporaryDirectory(prefix="drover-") as home:
        cluster = Cluster(home)
        try:
            cluster.up(*_FLAGS)
            violations = _run(cluster, seed, faults, folder)
        finally:
            cluster.drover("cluster", "down", "--purge")
    for each in violations:
        click.echo(f"{each.rule}: {each.text}")
    if violations:
        raise click.ClickException(f"The checker found violations: {len(violations)}. See {folder}.")
    click.echo(f"{faults} faults, and no violation.")


def _run(cluster, seed, faults, folder):
    began = time.monotonic()
    with watched(cluster, "default", folder, say=click.echo) as trial:
        try:
            trial.run(seed, faults)
        finally:
            summary = {"seed": seed, "seconds": round(time.monotonic() - began), **trial.summary()}
            (folder / "summary.json").write_text(text := json.dumps(summary, indent=2) + "\n")
            click.echo(text)
        return trial.violations


if __name__ == "__main__":
    main(prog_name="python -m tests.chaos")
