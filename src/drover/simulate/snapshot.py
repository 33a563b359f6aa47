"""A live cluster at one moment, as a file."""

import math
from pathlib import Path

import msgspec
from msgspec.structs import replace

from drover.engine.cluster import Cluster
from drover.errors import InvalidInput
from drover.model.pods import Pod
from drover.model.terms import NO_TERMS
from drover.simulate.site import Machine, Site
from drover.simulate.workload import Found, Job, Piece

VERSION = 1


class _Versioned(msgspec.Struct, frozen=True):
    version: int


class Snapshot(_Versioned, frozen=True, kw_only=True):
    taken: float
    site: Site
    gangs: tuple[Found, ...] = ()

    def site_from_now(self) -> Site:
        """Its moment is time 0."""

        def shifted(machine: Machine) -> Machine:
            drain = machine.node.drain
            node = replace(machine.node, drain=drain and replace(drain, by=drain.by - self.taken))
            return replace(machine, node=node)

        return replace(self.site, machines=tuple(map(shifted, self.site.machines)))

    def jobs(self, assumed: float = math.inf) -> list[Job]:
        """Its moment is time 0. Each runs to its time limit, or without one for so many seconds more."""
        cluster = Cluster()
        self.site.build(cluster)
        gangs = sorted((_shifted(gang, -self.taken) for gang in self.gangs if gang.pods), key=_created)
        for pod in (pod for gang in gangs for pod in gang.pods if pod.holds):
            cluster.put_pod(pod)
        return [_job(cluster, gang, assumed) for gang in gangs]


def read_snapshot(path: Path, text: str) -> Snapshot:
    try:
        if (version := msgspec.json.decode(text, type=_Versioned).version) != VERSION:
            raise InvalidInput(
                f"{path} is a snapshot of version {version}, and this Drover reads version {VERSION}.",
                "Upgrade Drover, or take the snapshot again.",
            )
        snapshot = msgspec.json.decode(text, type=Snapshot)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidInput(f"{path} is not a whole snapshot: {error}", "Take it with `drover snapshot`.") from None
    names = [machine.node.name for machine in snapshot.site.machines]
    uids = [pod.uid for gang in snapshot.gangs for pod in gang.pods]
    if not names:
        raise InvalidInput(f"{path} has no nodes.")
    if len(set(names)) < len(names) or len(set(uids)) < len(uids):
        raise InvalidInput(f"{path} has a node or a pod twice.", "To add nodes to a snapshot, give --add-nodes.")
    return snapshot


def _job(cluster: Cluster, gang: Found, assumed: float) -> Job:
    tariff, first = cluster.books.tariff, gang.pods[0]
    terms = (gang.group.terms if gang.group else NO_TERMS).over(first.terms)
    placed = [pod for pod in gang.pods if pod.holds]
    if ticket := next((pod.ticket for pod in placed if pod.ticket), None):
        terms = replace(terms, queue=ticket.queue, submitter=ticket.submitter)
    ends = [max(0.0, end) for pod in placed if (end := pod.end) is not None]
    limit = max(ends, default=None) if placed else terms.time_limit or first.life.deadline
    if limit is None:
        limit = math.inf if all(pod.life.endless for pod in gang.pods) else assumed
    amounts = ({} if pod.finished else tariff.of(pod) if pod.node else tariff.least(pod.shape) for pod in gang.pods)
    pieces = tuple(Piece(cards=tariff.cards(each)) for each in amounts)
    return Job(name=str(first.gang), pods=pieces, duration=limit, terms=terms, found=gang)


def _shifted(gang: Found, by: float) -> Found:
    def shifted(pod: Pod) -> Pod:
        if ticket := pod.ticket:
            end = None if ticket.end is None else ticket.end + by
            ticket = replace(ticket, start=ticket.start + by, safe_until=max(0, ticket.safe_until + by), end=end)
        return replace(pod, created=pod.created + by, ticket=ticket)

    group = replace(gang.group, created=gang.group.created + by) if gang.group else None
    return Found(tuple(map(shifted, gang.pods)), group)


def _created(gang: Found) -> float:
    return gang.group.created if gang.group else gang.pods[0].created
