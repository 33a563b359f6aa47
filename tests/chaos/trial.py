"""One chaos run on a cluster that is up: storms of faults over a flow of jobs, each followed by a lull."""

import contextlib
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.chaos import jobs, plan
from tests.chaos.checker.api import Api
from tests.chaos.checker.watcher import Checker
from tests.chaos.checker.world import JOB_PATHS, name_of
from tests.chaos.faults import Saboteur
from tests.chaos.record import Record

_JOBS_ALIVE = 7  # They ask for about twice the cards that there are.
_WITHDRAWN = 0.06  # With each new job, the chance that an owner deletes one that has not ended.


@contextlib.contextmanager
def watched(cluster, namespace, folder, *, say=print):
    """A Trial. `folder` gets its record, however the block ends."""
    api, record = Api(cluster.kubeconfig), Record(folder, cluster.home, namespace, say)

    def tell(violation):
        record.note(f"VIOLATION, {violation.rule}: {violation.text}")

    try:
        with Checker(api, cluster.home, namespace, record.history, tell) as checker:
            yield Trial(cluster, api, namespace, checker, record.note)
    finally:
        record.close(api)


class Trial:
    def __init__(self, cluster, api, namespace, checker, note):
        self.api, self.checker, self._namespace, self._note = api, checker, namespace, note
        self._saboteur = Saboteur(cluster, api, checker, note)

    @property
    def violations(self):
        with self.checker.world():
            return list(self.checker.judge.violations.values())

    def run(self, seed, faults, *, brief=False):
        with self.checker.world() as world:
            nodes = sorted(map(name_of, world.all("NodeCards")))
            cards = len(world.cards()) // len(nodes)
        stream, chance = jobs.stream(seed, self._namespace, cards, brief=brief), random.Random(f"owners {seed}")
        for storm in plan.storms(seed, faults, nodes, cards, brief=brief):
            with self._flowing(stream, chance):
                self._saboteur.storm(storm)
            self._note(f"lull, after {self._saboteur.struck.total()} faults")
            self.checker.settle()
            # Until now the ended jobs stayed, so that a fault had the chance to start them again.
            with self.checker.world() as world:
                left = [world.orders[name] for name in world.jobs()]
            for order in left:
                self.withdraw(order)
            self.checker.settle()

    def submit(self, order, manifest):
        with self.checker.world() as world:
            world.orders[order.name] = order
        self._note(f"submit {order.kind} {order.name}")
        self.api.insist("POST", JOB_PATHS[order.kind].format(self._namespace), manifest, accepting=[409])

    def withdraw(self, order):
        order.withdrawn = True
        self.api.insist("DELETE", self.path_of(order.name), accepting=[404])

    def path_of(self, name):
        with self.checker.world() as world:
            return f"{JOB_PATHS[world.orders[name].kind].format(self._namespace)}/{name}"

    def summary(self):
        with self.checker.world() as world:
            ends = dict.fromkeys(world.orders, "Deleted") | {each.name: "Unfinished" for each in world.unfinished()}
            ends |= {name: ending["state"] for name, ending in world.endings.items()}
            return {
                "faults": dict(sorted(self._saboteur.struck.items())),
                "jobs": dict(Counter(ends.values())),
                "setbacks": dict(Counter(world.setbacks.values()).most_common()),
                "seen": {
                    "pods": len(world.pod_pasts),
                    "containers": len(world.runs),
                    "ledger entries": len(self.checker.ledger_entries),
                },
                "longest seconds": {rule: round(seconds) for rule, seconds in self.checker.judge.longest.items()},
                "violations": dict(Counter(each.rule for each in self.violations)),
            }

    @contextlib.contextmanager
    def _flowing(self, stream, chance):
        stop = threading.Event()

        def flow():
            while not stop.wait(0.5):
                with self.checker.world() as world:
                    alive = world.unfinished()
                if len(alive) >= _JOBS_ALIVE:
                    continue
                if chance.random() < _WITHDRAWN and alive:
                    self._note(f"withdraw {(order := chance.choice(alive)).name}")
                    self.withdraw(order)
                self.submit(*next(stream))

        with ThreadPoolExecutor(1) as thread:
            flowing = thread.submit(flow)
            try:
                yield
            finally:
                stop.set()
        flowing.result()
