from typing import Any

import click

from drover.cli import launching
from drover.cli.completing import CLUSTER
from drover.cli.flags import WithCommand, cluster_options
from drover.cli.job_options import in_flags, job_options, take_spec
from drover.cli.manifests import files_option, print_manifests, read_manifests
from drover.cli.session import run_with_client
from drover.sdk import AsyncClient, JobSpec, project_defaults, render
from drover.sdk.building.layouts import KIND_WORDS
from drover.sdk.intake import Manifest


def _complete_kinds(ctx: click.Context, param: click.Parameter, begun: str) -> list[str]:
    return [word for word in KIND_WORDS if word.startswith(begun)]


class _Submit(WithCommand):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Only what stands before the two dashes can be the kind."""
        split = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[: split + 1])
        ctx.params["words"] = (*(ctx.params.get("words") or ()), *args[split + 1 :])
        return rest


@click.command(cls=_Submit)
@click.argument("kind", required=False, shell_complete=_complete_kinds)
@click.argument("words", metavar="[-- COMMAND...]", nargs=-1)
@files_option
@job_options
@launching.launch_options
@cluster_options
def command(
    files: tuple[str, ...],
    words: tuple[str, ...],
    follow: bool,
    dry_run: bool,
    preview: bool,
    output: str | None,
    **flags: Any,
) -> None:
    """Run a command as a job, or create the jobs in a manifest.

    KIND is pytorch, tensorflow, mpi, mxnet, paddle, xgboost, jax, ascend or volcano. What the flags leave out comes
    from the project's drover.toml. With -f, the flags change the manifest's jobs.

    \b
    Examples:
      drover submit pytorch --gpus 4 --workers 2 --code . -- python train.py
      drover submit tensorflow --gpus 1 --workers 4 --role ps=2,cpu=8 --code . -- python train.py
      drover submit pytorch --gpu-memory 8Gi --array rates.csv --at-once 4 -- python train.py --lr {lr}
      drover submit -f examples/pytorch-ddp.yaml --follow
    """
    launching.check_launch(follow=follow, dry_run=dry_run or preview, output=output)
    ctx, spec = click.get_current_context(), take_spec(flags, words)
    manifests: list[Manifest] = [*read_manifests(files)] or [_with_defaults(spec)]
    changes = spec if files else None

    async def submit(client: AsyncClient) -> int:
        if dry_run or preview:
            return await launching.preview(client, manifests, changes, output)
        jobs = await launching.create(client.submit(*manifests, changes=changes))
        return await launching.report(client, jobs, follow=follow, output=output)

    with in_flags():
        if dry_run and output and not preview:
            namespace = ctx.meta.get(CLUSTER, {}).get("namespace")
            print_manifests(render(*manifests, namespace=namespace, changes=changes), output)
        else:
            run_with_client(submit)


def _with_defaults(given: JobSpec) -> JobSpec:
    if given.kind is not None and given.kind.lower().endswith((".yaml", ".yml", ".json")):
        raise click.UsageError(f"For a manifest, write: drover submit -f {given.kind}")
    spec = given.over(project_defaults())
    if spec.kind is None:
        raise click.UsageError(f"Name a kind of job ({', '.join(KIND_WORDS)}), or a manifest with -f.")
    return spec
