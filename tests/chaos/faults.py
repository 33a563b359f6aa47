"""Inflicts faults on a local cluster, by its own commands and by signals, and undoes them."""

import contextlib
import signal
import threading
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

from tests.chaos.checker.watcher import SYSTEM
from tests.chaos.checker.world import name_of, statuses_of
from tests.harness.waiting import until

_AT_ONCE = 4
_TARGET_SECONDS = 300


class Saboteur:
    def __init__(self, cluster, api, checker, note):
        self._cluster, self._api, self._checker, self._note = cluster, api, checker, note
        self._over = threading.Event()
        self.struck = Counter()
        """By kind. A fault counts once it has found its target."""

    def storm(self, faults):
        """Each fault waits for those that it must not overlap, and lets later ones pass. All are undone at the end."""
        waiting, standing = list(faults), {}
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            try:
                while waiting or standing:
                    claimed = {claim for each in standing.values() for claim in each.claims}
                    fault = next((each for each in waiting if not each.claims & claimed), None)
                    if fault and len(standing) < _AT_ONCE and not any(each.halts_all for each in standing.values()):
                        waiting.remove(fault)
                        self._over.wait(fault.pause)
                        standing[threads.submit(self._inflict, fault)] = fault
                    else:
                        wait(standing, return_when=FIRST_COMPLETED)
                    for ended in [each for each in standing if each.done()]:
                        ended.result()
                        self.struck[standing.pop(ended).kind] += 1
            except BaseException:
                self._over.set()
                raise

    def _inflict(self, fault):
        verb, what = fault.kind.split()
        if verb == "kill":
            self._kill(fault, what)
        elif verb == "freeze":
            self._freeze(fault, what)
        elif verb == "restart":
            self._between(fault, ["restart", f"{fault.node}/kubelet" if what == "kubelet" else what])
        elif verb == "fault":
            card = ["fault", fault.node, fault.card]
            self._between(fault, [*card, fault.code], [*card, "clear"])
        else:
            do, undo = ("cut", "join") if verb == "cut" else ("stop", "start")
            self._between(fault, ["node", do, fault.node], ["node", undo, fault.node])

    def _between(self, fault, do, undo=None):
        self._note(str(fault))
        self._cluster.drover("cluster", *do)
        if undo:
            self._over.wait(fault.seconds)
            self._cluster.drover("cluster", *undo)
        self._note(f"over: {fault}")

    def _kill(self, fault, component):
        pod, _ = self._signal(fault, component, signal.SIGKILL)
        # The kubelet would wait ever longer, up to five minutes, to start the same container again.
        if any(each["restartCount"] for each in statuses_of(pod)):
            path = f"/api/v1/namespaces/{SYSTEM}/pods/{name_of(pod)}?gracePeriodSeconds=0"
            self._api.insist("DELETE", path, accepting=[404])

    def _freeze(self, fault, component):
        _, frozen = self._signal(fault, component, signal.SIGSTOP)
        self._over.wait(fault.seconds)
        for each in frozen:
            each.signal(signal.SIGCONT)
        self._note(f"over: {fault}")

    def _signal(self, fault, component, number):
        """It goes to the node's agent, or to the leader, as soon as there is one."""

        def delivered():
            if self._over.is_set():
                raise InterruptedError
            with contextlib.suppress(StopIteration):
                pod = self._target(component, fault.node)
                found = [each for each in self._cluster.processes(pod) if component in each.command]
                return [each for each in found if each.signal(number)] and (pod, found)

        pod, found = until(delivered, timeout=_TARGET_SECONDS, what=f"a target, to {fault}")
        self._note(f"{fault}: {name_of(pod)} on {pod['spec']['nodeName']}")
        return pod, found

    def _target(self, component, node):
        with self._checker.world() as world:
            pods, leases = world.all("Component"), world.all("Lease")
        pods = [pod for pod in pods if pod["metadata"]["labels"].get("app.kubernetes.io/component") == component]
        if component == "agent":
            return next(pod for pod in pods if pod["spec"].get("nodeName") == node and _is_ready(pod))
        leaders = {lease["spec"].get("holderIdentity") for lease in leases}
        return next(pod for pod in pods if pod["metadata"]["uid"] in leaders)


def _is_ready(pod):
    return any(each["ready"] for each in statuses_of(pod))
