import click

from drover.cli.flags import cluster_options
from drover.cli.installing import chosen_namespace, dry_run_option, report, warn, with_helm
from drover.cli.output import output_option, print_data
from drover.install import removal
from drover.install.helm import Helm
from drover.kube.client import Client

_KEPT = "Jobs and their pods, queues and their links, usage and the CRDs stay, and a later install picks them up."


@click.command("uninstall")
@dry_run_option
@output_option
@cluster_options
def command(dry_run: bool, output: str | None) -> None:
    """Remove Drover from a cluster, but no job or queue.

    Running pods go on with their cards. Nothing starts or ends a job until Drover is back.

    \b
    Example:
      drover uninstall --dry-run
    """

    async def uninstall(client: Client, helm: Helm) -> None:
        planned = await removal.plan(client, chosen_namespace())
        namespace = planned.history.release.namespace
        warn(planned.warnings)
        if not dry_run:
            await removal.carry_out(client, helm, planned, report)
        if output:
            facts = {"namespace": namespace, "workloads": planned.workloads, "pullSecrets": planned.secrets}
            print_data(facts | {"dryRun": dry_run, "warnings": planned.warnings}, output)
        elif dry_run:
            parts = ", ".join([*planned.workloads, "the webhook, policies, roles and pull secrets"])
            click.echo(f"Would remove from namespace {namespace}: {parts}.\n{_KEPT}")
        else:
            click.echo(f"Drover is uninstalled.\n{_KEPT}")

    with_helm(uninstall)
