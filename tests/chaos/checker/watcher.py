"""Keeps the World current, and has it judged after every change and once a second."""

import contextlib
import functools
import json
import threading
import time

from tests.chaos.checker import reports
from tests.chaos.checker.judge import Judge
from tests.chaos.checker.world import JOB_PATHS, World

SYSTEM = "drover-system"
_PATHS = JOB_PATHS | {
    "Pod": "/api/v1/namespaces/{}/pods",
    "Service": "/api/v1/namespaces/{}/services",
    "ConfigMap": "/api/v1/namespaces/{}/configmaps",
    "PodGroup": "/apis/scheduling.volcano.sh/v1beta1/namespaces/{}/podgroups",
    "Node": "/api/v1/nodes",
    "NodeCards": "/apis/drover.dev/v1/nodecards",
    "Component": f"/api/v1/namespaces/{SYSTEM}/pods",
    "Lease": f"/apis/coordination.k8s.io/v1/namespaces/{SYSTEM}/leases",
}
_LOOK_SECONDS = 1
_FIRST_LIST_SECONDS = 60


class Checker:
    """Containers report to `home`/volumes/`namespace`. Every change is written to `history`, as a line of JSON."""

    def __init__(self, api, home, namespace, history, on_violation):
        self._api, self._home, self._namespace = api, home, namespace
        self._history, self._on_violation = history, on_violation
        self._reports = reports.Reports(home / "volumes" / namespace)
        self._world, self.judge = World(), Judge()
        self._turn, self._stop = threading.Condition(), threading.Event()
        self._listed, self._told = set(), 0
        self._calm = False
        self._failure = None
        self.ledger_entries = set()

    def __enter__(self):
        for kind, path in _PATHS.items():
            tell = functools.partial(self._take, kind)
            self._spawn(self._api.follow, path.format(self._namespace), tell, self._stop)
        self._spawn(self._keep_looking)
        if not self._wait(lambda: self._listed == _PATHS.keys(), _FIRST_LIST_SECONDS):
            self._stop.set()
            raise TimeoutError(f"The checker cannot list {', '.join(_PATHS.keys() - self._listed)}.")
        return self

    def __exit__(self, *_):
        with self._turn:
            self._stop.set()

    @contextlib.contextmanager
    def world(self):
        """It does not change during the block."""
        with self._turn:
            if self._failure:
                raise RuntimeError("The checker has failed.") from self._failure
            yield self._world

    def settle(self):
        """Call it when no fault stands. It returns once all that is amiss has passed, or has become a violation."""
        with self._turn:
            self._calm = True
            self._look(0)
            self._wait(lambda: not self.judge.pending)
            self._calm = False

    def _wait(self, condition, timeout=None):
        with self.world():
            self._turn.wait_for(lambda: self._failure or condition(), timeout)
            with self.world():
                return condition()

    def _spawn(self, work, *arguments):
        def guarded():
            try:
                work(*arguments)
            except Exception as error:  # A checker that has died must not pass for one that found nothing.
                with self._turn:
                    self._failure = error
                    self._turn.notify_all()

        threading.Thread(target=guarded, daemon=True).start()

    def _take(self, kind, event, payload):
        for each in payload if event == "LISTED" else [payload]:
            each["metadata"].pop("managedFields", None)
        with self._turn:
            if self._stop.is_set():
                return
            self._history.write(json.dumps({"at": time.time(), "kind": kind, "event": event, "object": payload}) + "\n")
            self._listed.add(kind)
            self._world.take(kind, event, payload)
            self.judge.after_change(self._world)

    def _keep_looking(self):
        last = time.monotonic()
        while not self._stop.wait(_LOOK_SECONDS):
            with self._turn:
                before, last = last, time.monotonic()
                self._look(last - before)

    def _look(self, seconds):
        world = self._world
        if self._stop.is_set():
            return
        world.now, world.runs, world.ledgers = time.time(), self._reports.runs(), reports.ledgers(self._home)
        self.ledger_entries.update(*world.ledgers.values())
        self.judge.after_time(world, seconds, calm=self._calm)
        for violation in list(self.judge.violations.values())[self._told :]:
            self._told += 1
            self._on_violation(violation)
        self._turn.notify_all()
