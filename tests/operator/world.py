"""Plays the cluster's part for the operator's pure decisions: pods come, go and fail as a test says."""

import itertools
import re
from datetime import UTC, datetime, timedelta

import msgspec

from drover.kinds.pods import build_pod
from drover.model.cards import Grant
from drover.model.faults import Fault
from drover.model.progress import Progress
from drover.objects.assignment import CARDS_ANNOTATION, write_assignment
from drover.objects.jobpods import JobPod
from drover.objects.loglines import Stamped
from drover.operator import lifecycle
from drover.operator.changes import plan_changes
from drover.operator.snapshot import Pulse, Snapshot
from tests.harness.kinds import SITE, Made


class World:
    """Replicas are named as `worker-0`. Nothing moves until `look` or `wait`."""

    def __init__(self, manifest):
        self.edit(manifest)
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        self.progress = Progress.new()
        self.pods, self.facts, self.logs = {}, {}, {}
        self.lost_nodes = set()
        self._uids = itertools.count()
        self.look()

    def edit(self, manifest):
        self.manifest, self.made = manifest, Made(manifest)

    def relabel(self, **labels):
        """Write `_` for `-`."""
        self.manifest["metadata"].setdefault("labels", {}).update({k.replace("_", "-"): v for k, v in labels.items()})
        self.edit(self.manifest)
        return self

    def look(self):
        """Reconcile until nothing changes. Progress goes through JSON each time, as after a restart."""
        for _ in range(20):
            before = (self.progress, msgspec.json.encode(self.pods))
            snapshot = self.snapshot()
            self.progress = msgspec.json.decode(msgspec.json.encode(lifecycle.advance(snapshot)), type=Progress)
            self.changes = plan_changes(snapshot, self.progress, self.made.all_children)
            self.next_look = lifecycle.next_moment(snapshot, self.progress)
            self._apply()
            if before == (self.progress, msgspec.json.encode(self.pods)):
                return self
        raise AssertionError(f"it never comes to rest: {self.progress}")

    def wait(self, seconds):
        """Let time pass, looking only when the operator asked to."""
        end = self.now + timedelta(seconds=seconds)
        self.look()
        while self.next_look is not None and self.next_look <= end:
            self.now = self.next_look
            self.look()
        self.now = end
        return self

    def snapshot(self):
        pods = [msgspec.convert(pod, JobPod) for pod in self.pods.values()]
        tails = {pod.replica: self.logs[str(pod.replica)] for pod in pods if str(pod.replica) in self.logs}
        return Snapshot(job=self.made.job, progress=self.progress, now=self.now, pods=pods, tails=tails, **self.facts)

    def fenced(self):
        made, fence = self.made, self.progress.fence
        return made.kind.fenced(made.job, fence) if fence else made.job

    def silence(self, name, silence):
        """The replica's node is in that state; with None, it answers again."""
        node, silent = f"node-of-{name}", self.facts.setdefault("silent_nodes", {})
        silent[node] = silence
        self.lost_nodes.add(node)
        if silence is None:
            del silent[node]
            self.lost_nodes.remove(node)
        return self.look()

    def listen(self, *, beat=None, complete=True):
        """The operator has looked for progress now. `beat` is so many seconds ago."""
        last = None if beat is None else self.now - timedelta(seconds=beat)
        self.facts["pulse"] = Pulse(last, "", self.now if complete else None)
        return self.look()

    def uids(self):
        return {name: pod["metadata"]["uid"] for name, pod in self.pods.items()}

    def renewed(self, before):
        return {name for name, uid in self.uids().items() if uid != before[name]}

    def stopped(self):
        return {name for name, pod in self.pods.items() if pod["spec"].get("activeDeadlineSeconds") == 1}

    def place(self, *names):
        for name in names or self.pods:
            pod = self.pods[name]
            pod["spec"].setdefault("nodeName", f"node-of-{name}")
            pod["metadata"]["annotations"][CARDS_ANNOTATION] = write_assignment(
                {"main": (Grant(0, f"card-of-{name}"),)}
            )
            pod["status"].setdefault("startTime", self.now.isoformat())
        return self

    def start(self, *names):
        self.place(*names)
        for name in names or [name for name, pod in self.pods.items() if pod["status"]["phase"] == "Pending"]:
            self.pods[name]["status"] |= {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
            main = self._main(name)
            if "terminated" in main["state"]:
                main |= {"lastState": main["state"], "restartCount": main["restartCount"] + 1}
            main["state"] = {"running": {}}
        return self.look()

    def exit(self, name, code, reason="Error", message=""):
        finished = self.now.replace(microsecond=0).isoformat()
        end = {"exitCode": code, "reason": reason, "message": message, "finishedAt": finished}
        self._main(name)["state"] = {"terminated": end}
        pod = self.pods[name]
        pod["status"]["conditions"] = []
        if pod["spec"]["restartPolicy"] == "Never" or (code == 0 and pod["spec"]["restartPolicy"] == "OnFailure"):
            pod["status"]["phase"] = "Failed" if code else "Succeeded"
        return self

    def end_by_kubelet(self, name, reason, message=""):
        self.pods[name]["status"] |= {"phase": "Failed", "reason": reason, "message": message, "conditions": []}
        return self

    def disrupt(self, name, reason=None):
        """The pod starts to terminate; it goes at the next look that does not need it."""
        self.pods[name]["metadata"]["deletionTimestamp"] = self.now.isoformat()
        if reason:
            self.pods[name]["status"]["conditions"] = [{"type": "DisruptionTarget", "status": "True", "reason": reason}]
        return self

    def fault(self, name, level, **fields):
        """The replica's card reports it."""
        usual = {"code": "Xid79", "message": "It has fallen off the bus.", "since": self.now}
        fault = Fault(card=f"card-of-{name}", level=level, **usual | fields)
        self.facts.setdefault("card_faults", {}).setdefault(f"node-of-{name}", []).append(fault)
        return self

    def hold(self, name, reason, message=""):
        self.place(name)._main(name)["state"] = {"waiting": {"reason": reason, "message": message}}
        return self

    def say(self, name, text, fraction):
        self.logs.setdefault(name, []).append(Stamped(f"{self.now:%Y-%m-%dT%H:%M:%S}.{fraction:09d}Z", text))
        return self

    def _main(self, name):
        pod = self.pods[name]
        first = pod["spec"]["containers"][0]
        fresh = {"name": first["name"], "image": first["image"], "restartCount": 0, "state": {}}
        return pod["status"].setdefault("containerStatuses", [fresh])[0]

    def _apply(self):
        abandoned = {str(pod.replica) for pod in self.changes.abandon}
        for name, pod in list(self.pods.items()):
            confirmed = pod["spec"].get("nodeName") not in self.lost_nodes
            if name in abandoned or ("deletionTimestamp" in pod["metadata"] and confirmed):
                del self.pods[name]
        for pod in self.changes.delete:
            self.disrupt(str(pod.replica))
        for pod in self.changes.stop:
            self.pods[str(pod.replica)]["spec"]["activeDeadlineSeconds"] = 1
        for replica in self.changes.create:
            assert str(replica) not in self.pods
            pod = build_pod(self.made.kind, self.fenced(), replica, self.progress, SITE)
            pod["metadata"] |= {"uid": f"uid-{next(self._uids)}", "creationTimestamp": self.now.isoformat()}
            self.pods[str(replica)] = {**pod, "status": {"phase": "Pending"}}


def documented_outcomes(page):
    """The table of docs/failures.md, as (cause, what happened, restart policy, outcome)."""
    rows = re.findall(r"^\| `(\w+)` \| (.+?) \| (\w+) \| (\w+) \| (\w+) \|$", page.read_text(), re.MULTILINE)
    columns = (("Never", 0), ("ExitCode", 1), ("OnFailure", 2), ("Always", 2))
    return [(cause, what, policy, outcomes[index]) for cause, what, *outcomes in rows for policy, index in columns]
