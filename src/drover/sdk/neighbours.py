"""What a submit needs of the jobs that are there already: that its names are free, and that what it awaits can come."""

import graphlib
from collections.abc import Sequence

from drover.errors import Conflict, Forbidden, InvalidInput, NotFound
from drover.kube.client import Client
from drover.objects.chains import Awaited, read_awaited
from drover.sdk.intake import Item
from drover.sdk.jobs import describe
from drover.sdk.sweeps import fold_sweeps, jobs_named, lookup


def name_taken(what: str, name: str, namespace: str) -> Conflict:
    return Conflict(
        f"{what} {name} already exists in namespace {namespace}.",
        "Give this one another name, or do one of these:\n"
        f"  drover resubmit -n {namespace} {name}  # runs that one again, with any changes\n"
        f"  drover delete -n {namespace} {name}  # frees the name",
    )


async def check_neighbours(client: Client, items: Sequence[Item]) -> None:
    jobs = [item for item in items if item.kind is not None]
    _refuse_circles(jobs)
    coming = {(item.namespace, name) for item in jobs for name in _names(item)}
    awaited = {(item.namespace, each): None for item in jobs for each in read_awaited(item.annotations)}
    try:
        for item in jobs:
            await _check_name(client, item)
        for namespace, each in awaited:
            if (namespace, each.name) not in coming:
                await _check_awaited(client, each, namespace)
    except Forbidden:
        pass  # Whoever may create jobs but not read them can still submit.


async def _check_name(client: Client, item: Item) -> None:
    """Kubernetes keeps names apart only within a kind. Commands take a bare name, which must mean one thing."""
    member = item.member
    if item.first and (member.run == 1 if member else item.built):
        name = member.sweep if member else item.name
        for found in await lookup(client, name, item.namespace):
            what = found.kind.resource.kind if found.stored.metadata.name == name else "Sweep"
            raise name_taken(what, name, item.namespace)


async def _check_awaited(client: Client, awaited: Awaited, namespace: str) -> None:
    try:
        found = await jobs_named(client, awaited.reference, namespace)
    except NotFound as error:
        raise NotFound(f"There is no job {awaited.name} to wait for in namespace {namespace}.", error.hint) from None
    jobs = [describe(each) for each in found]
    [whole] = jobs if jobs[0].name == awaited.name else fold_sweeps(jobs)
    if whole.state.ended and not awaited.ending.is_met_by(whole.state):
        hint = f"Wait for another, or for any end of this one: {awaited.reference}:ended"
        raise InvalidInput(
            f"{whole.name} has {whole.state.lower()}, so a job that waits for it would never start.", hint
        )


def _refuse_circles(jobs: Sequence[Item]) -> None:
    order: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    for item in jobs:
        for name in _names(item):
            order.add(name, *(each.name for each in read_awaited(item.annotations)))
    try:
        order.prepare()
    except graphlib.CycleError as error:
        raise InvalidInput(f"These jobs would wait for each other: {' -> '.join(error.args[1])}.") from None


def _names(item: Item) -> list[str]:
    return [item.name, member.sweep] if (member := item.member) else [item.name]
