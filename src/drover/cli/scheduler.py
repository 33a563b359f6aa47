"""`drover scheduler`"""

import click

from drover.cli.serving import as_leader, serve, server_options

DEFAULT_NAMES = ("drover", "volcano", "hami-scheduler")


@click.command("scheduler")
@server_options
@click.option(
    "--name",
    "names",
    metavar="NAME",
    multiple=True,
    default=DEFAULT_NAMES,
    show_default=True,
    help="Place pods with this schedulerName. May be repeated.",
)
@click.option(
    "--release-after",
    metavar="SECONDS",
    type=click.IntRange(1, 86400),
    default=30,
    show_default=True,
    help="Delete the bound pods of a gang that has been partly bound for this long.",
)
@click.option(
    "--mend-within",
    metavar="SECONDS",
    type=click.IntRange(1, 30 * 86400),
    default=300,
    show_default=True,
    help="Likewise for a running gang that has lost a member, and whose replacement finds no room.",
)
@click.option(
    "--network-label",
    "network_labels",
    metavar="KEY",
    multiple=True,
    help="A node label whose values are the domains of one network tier. Repeat it, nearest first.",
)
@click.option(
    "--defragment",
    is_flag=True,
    help="Move restartable jobs that allow preemption, when that lets a waiting gang start.",
)
@click.option(
    "--usage-days",
    metavar="DAYS",
    type=click.IntRange(1, 3660),
    default=400,
    show_default=True,
    help="Keep each day's card-hours for this long.",
)
@click.option("--moved-namespaces", is_flag=True, help="Serve only those with the label drover.dev/moved=true.")
@click.option("--moved-nodes", is_flag=True, help="Place pods only on those with that label.")
@click.option("--leave-queues", is_flag=True, help="Never write a Queue's status: Volcano does.")
def command(
    kubeconfig: str | None,
    verbose: bool,
    port: int | None,
    names: tuple[str, ...],
    release_after: int,
    mend_within: int,
    network_labels: tuple[str, ...],
    defragment: bool,
    usage_days: int,
    moved_namespaces: bool,
    moved_nodes: bool,
    leave_queues: bool,
) -> None:
    """Place gangs of pods on nodes and cards.

    Runs against any API server that has Drover's CRDs. Of several copies, one leads.

    \b
    Example:
      drover scheduler --kubeconfig ~/.kube/config --name drover
    """
    from drover.scheduler.culprits import Culprits
    from drover.scheduler.feed import Confinement
    from drover.scheduler.loop import COMPONENT, Scheduler
    from drover.scheduler.release import Patience

    culprits = Culprits()
    work = as_leader(
        COMPONENT,
        lambda client: Scheduler(
            client,
            names,
            patience=Patience(release_after, mend_within),
            culprits=culprits,
            usage_days=usage_days,
            confinement=Confinement(moved_namespaces, moved_nodes, leave_queues),
            network_labels=network_labels,
            defragment=defragment,
        ).run(),
        port=port,
    )
    serve(work, kubeconfig=kubeconfig, verbose=verbose)
