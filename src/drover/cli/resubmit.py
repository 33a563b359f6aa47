from typing import Any

import click

from drover.cli import launching
from drover.cli.flags import WithCommand, job_argument
from drover.cli.job_options import in_flags, job_options, take_spec
from drover.cli.manifests import print_manifests
from drover.cli.session import with_client
from drover.sdk import AsyncClient, JobSpec


@click.command(cls=WithCommand)
@job_argument("job")
@click.argument("words", metavar="[-- COMMAND...]", nargs=-1)
@click.option("--failed", is_flag=True, help="Of a sweep, only the jobs that failed.")
@job_options
@launching.launch_options
@with_client
async def command(
    client: AsyncClient,
    job: str,
    words: tuple[str, ...],
    failed: bool,
    follow: bool,
    dry_run: bool,
    preview: bool,
    output: str | None,
    **flags: Any,
) -> int:
    """Run a job or a sweep again, however it was made, with what the flags change.

    The old job stays, with its logs. The copy of `train` is `train-r2`, and has the same code unless --code is given.

    \b
    Examples:
      drover resubmit train --gpus 8 --env SEED=2
      drover resubmit train --code . -- python train.py --resume
      drover resubmit rates --failed --memory 64Gi
    """
    launching.check_launch(follow=follow, dry_run=dry_run or preview, output=output)
    changes = take_spec(flags, words)
    with in_flags():
        if dry_run and output and not preview:
            print_manifests(await client.copy_of(job, changes, failed=failed), output)
            return 0
        if dry_run or preview:
            copies = await client.copy_of(job, changes.replace(code=None, code_ref=None), failed=failed)
            code = JobSpec(code=changes.code, code_ref=changes.code_ref)
            return await launching.preview(client, copies, code, output)
        jobs = await launching.create(client.resubmit(job, changes, failed=failed))
    return await launching.report(client, jobs, follow=follow, output=output)
