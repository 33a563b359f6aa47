"""The gangs that have a turn in one round, each with its bid."""

from drover.engine.bids import Bid, inherit_bid, read_bid
from drover.engine.cluster import Cluster
from drover.engine.gangs import Gang
from drover.engine.line import File
from drover.engine.plan import Plan
from drover.model.gangs import GangKey


class Roll:
    def __init__(self, cluster: Cluster, now: float, plan: Plan) -> None:
        self._cluster = cluster
        self._now = now
        self._plan = plan
        self.bids: dict[GangKey, Bid] = {}  # Of those that still wait for something.
        self.followers: list[Gang] = []  # Woken, but not first in their cohorts.
        self.heirs: dict[GangKey, Gang] = {}  # By the gang that has just left a cohort, its new first.

    def call(self) -> None:
        """Take in all that are awake."""
        cluster, line = self._cluster, self._cluster.line
        while gangs := [cluster.gangs[key] for key in line.take_awake(self._now)]:
            for gang in gangs:
                if gang.reason:
                    self._plan.retried.add(gang.key)
                self._plan.reasons.pop(gang.key, None)
                gang.wait = None, False
                promised = (
                    gang.key in cluster.holds or gang.key in cluster.reservations or gang.key in cluster.berths.of
                )
                if heir := cluster.cohorts.refile(gang, alone=promised):
                    line.wake(heir.key)
            for gang in gangs:
                if gang.cohort and gang.cohort.members[0] is not gang and gang.key not in self.bids:
                    self.followers.append(gang)
                elif (bid := self.read(gang)) and bid.queue.strict:
                    line.wake_awaiting(File(bid.queue.name))

    def read(self, gang: Gang) -> Bid | None:
        return self._enter(read_bid(self._cluster, gang, self._now))

    def step_out(self, bid: Bid) -> None:
        """Of its cohort."""
        if heir := self._cluster.cohorts.leave(bid.ask.gang):
            self.heirs[bid.key] = heir

    def heir(self, bid: Bid) -> Bid | None:
        gang = self.heirs.pop(bid.key, None)
        if gang is None or gang.key in self.bids:
            return None
        self._cluster.line.drop(gang.key)
        self._plan.reasons.pop(gang.key, None)
        heir = self._enter(inherit_bid(self._cluster, gang, bid))
        return heir if heir and heir.ask.ready else None

    def _enter(self, bid: Bid) -> Bid | None:
        if not (bid.ask.ready or bid.ask.obstacle):
            return None
        self.bids[bid.key] = bid
        return bid
