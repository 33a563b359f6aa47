"""`drover doctor`"""

import asyncio
from pathlib import Path

import click

from drover.cli.completing import CLUSTER
from drover.cli.files import FILE, check_writable, write_whole
from drover.cli.flags import DURATION, cluster_options
from drover.cli.output import note, output_option, plain, print_data
from drover.doctor import bundle, wording
from drover.doctor.examination import examine
from drover.doctor.findings import Report, Severity
from drover.doctor.survey import Survey
from drover.errors import Misconfigured
from drover.kube.client import Client
from drover.kube.config import load_config

_COLOURS = {Severity.ERROR: "red", Severity.WARNING: "yellow", Severity.NOTE: "cyan"}


@click.command()
@click.option("--all", "whole", is_flag=True, help="List every node or object of a finding, not only the first few.")
@click.option("--strict", is_flag=True, help="Also fail on a warning, or if something could not be checked.")
@click.option(
    "--bundle",
    "archive",
    type=FILE,
    is_flag=False,
    flag_value="drover-bundle.tar.gz",
    metavar="[FILE]",
    help="Also write an archive for whoever helps you, by default drover-bundle.tar.gz. It holds no secrets.",
)
@click.option("--timeout", type=DURATION, default="60s", show_default=True, help="For each thing that it reads.")
@output_option
@cluster_options
def command(whole: bool, strict: bool, archive: Path | None, timeout: float, output: str | None) -> None:
    """Check the cluster and each node, and say how to fix what is wrong.

    It changes nothing, and checks what your rights let it. It exits with 78 if it finds an error.

    \b
    Examples:
      drover doctor
      drover doctor --strict -o json
      drover doctor --bundle
    """
    check_writable([archive])
    ctx = click.get_current_context()
    flags = ctx.meta.get(CLUSTER, {})

    async def run() -> Report:
        async with Client(load_config(flags.get("kubeconfig"), flags.get("context"))) as client:
            snapshot, report = await examine(Survey(client, flags.get("namespace"), timeout).take, note)
            print_data(report, output) if output else _print(report, whole)
            if archive:
                files = await bundle.collect(client, snapshot, report, timeout)
                write_whole(archive, bundle.pack(files, snapshot.at.timestamp()))
                note(f"Wrote {archive}. It holds no secrets, but it does name nodes, namespaces, jobs and pods.")
            return report

    report = asyncio.run(run())
    if report.count(Severity.ERROR) or (strict and (report.count(Severity.WARNING) or report.unchecked)):
        ctx.exit(Misconfigured.exit_code)


def _print(report: Report, whole: bool) -> None:
    for line in map(plain, wording.lines(report, whole=whole)):
        head, colon, rest = line.partition(":")
        click.echo(
            click.style(head + colon, fg=_COLOURS[Severity(head)], bold=True) + rest if head in _COLOURS else line
        )
