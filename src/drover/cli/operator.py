import asyncio
from datetime import timedelta
from typing import Any

import click

from drover.cli.serving import as_leader, serve, server_options
from drover.kinds.kind import Site
from drover.kube.client import Client
from drover.operator.controller import Operator
from drover.operator.evidence import QuarantinePolicy
from drover.operator.notify.receivers import Allowed
from drover.operator.territory import Mandate
from drover.operator.webhook.server import Webhook


@click.command()
@click.option("--image", required=True, help="Drover's own image, for the containers that it adds to jobs.")
@click.option("--image-pull-policy", type=click.Choice(["Always", "IfNotPresent", "Never"]), default="IfNotPresent")
@click.option("--pull-secret", "pull_secrets", multiple=True, help="For that image, a Secret in each job's namespace.")
@click.option("--scheduler", default="drover", show_default=True, help="For pods whose template names none.")
@click.option("--cluster-domain", default="", help="Added to the addresses in TF_CONFIG, such as cluster.local.")
@click.option("--rdma-resource", default=Site.rdma_resource, show_default=True, help="What a job with RDMA asks for.")
@click.option("--tensorboard-image", default="", help="By default, Drover's own.")
@click.option("--keep-demands", is_flag=True, help="Never rewrite a demand: another product serves the cards.")
@click.option("--mps", is_flag=True, help="The agents use MPS, so leave /dev/shm to them in shares of compute.")
@click.option("--reroute", "rerouted", metavar="NAME", multiple=True, help="Pods that name it get --scheduler instead.")
@click.option("--moved-namespaces", is_flag=True, help="Serve only those with the label drover.dev/moved=true.")
@click.option("--adopt", is_flag=True, help="Take over other controllers' jobs in namespaces without that label too.")
@click.option("--webhook-port", type=click.IntRange(1, 65535), help="Serve the mutating webhook on this port.")
@click.option(
    "--node-lost-after",
    type=click.IntRange(1, 86400),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="Replace the pods of a node that has not been heard of for so long.",
)
@click.option(
    "--quarantine-jobs",
    type=click.IntRange(2, 10),
    default=QuarantinePolicy.jobs,
    show_default=True,
    help="Quarantine a node on which so many jobs in a row failed first.",
)
@click.option(
    "--quarantine-percent",
    type=click.IntRange(0, 100),
    default=QuarantinePolicy.most_percent,
    show_default=True,
    help="The most of the nodes that may be quarantined. With 0, none is.",
)
@click.option("--notify-allow", metavar="URL", multiple=True, help="Jobs may notify this address, and any below it.")
@click.option(
    "--receiver-for", metavar="RECEIVER=NAMESPACE,...", multiple=True, help="Only these may notify that named receiver."
)
@server_options
def command(
    kubeconfig: str | None,
    verbose: bool,
    port: int | None,
    webhook_port: int | None,
    notify_allow: tuple[str, ...],
    receiver_for: tuple[str, ...],
    **settings: Any,
) -> None:
    """Turn jobs into pods, and keep their status.

    \b
    Example:
      drover operator --kubeconfig admin.conf --image drover.local/host
    """
    lost_after = timedelta(seconds=settings.pop("node_lost_after"))
    quarantine = QuarantinePolicy(settings.pop("quarantine_jobs"), settings.pop("quarantine_percent"))
    mandate = Mandate(settings.pop("moved_namespaces"), settings.pop("adopt"))
    site, allowed = Site(**settings), Allowed.read(notify_allow, receiver_for)
    webhook = Webhook(webhook_port, site.scheduler) if webhook_port else None
    jobs = as_leader(
        "drover-operator",
        lambda client: Operator(client, site, lost_after, quarantine, allowed, mandate).run(),
        port=port,
        is_ready=lambda: webhook is None or webhook.is_serving(),
    )

    async def work(client: Client) -> None:
        async with asyncio.TaskGroup() as tasks:  # It waits for both to stop.
            if webhook:
                tasks.create_task(webhook.run(client.config))
            await jobs(client)

    serve(work, kubeconfig=kubeconfig, verbose=verbose)
