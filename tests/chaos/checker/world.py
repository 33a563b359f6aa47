"""All that the checker knows: what was ordered, what is there now, and what it has seen before."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from tests.chaos.checker.reports import Run

JOB_PATHS = {
    "PyTorchJob": "/apis/kubeflow.org/v1/namespaces/{}/pytorchjobs",
    "TFJob": "/apis/kubeflow.org/v1/namespaces/{}/tfjobs",
    "JAXJob": "/apis/kubeflow.org/v1/namespaces/{}/jaxjobs",
    "XGBoostJob": "/apis/kubeflow.org/v1/namespaces/{}/xgboostjobs",
    "Job": "/apis/batch.volcano.sh/v1alpha1/namespaces/{}/jobs",
}
OWN_EXIT_CODE = 3
"""With this a job fails by itself."""


@dataclass(kw_only=True)
class Order:
    """A job as it was submitted, and what must become of it whatever the faults."""

    name: str
    kind: str = "PyTorchJob"
    size: int = 1
    cards: int = 1  # Of each pod.
    share: tuple[int, int] | None = None
    outcome: str = "Succeeded"
    finishers: int = 1  # So many replicas must finish their work for it to succeed.
    expires: bool = False
    cleans_up: bool = False  # Its pods and Services go when it ends.
    withdrawn: bool = False  # Its owner has deleted it.


@dataclass(kw_only=True)
class PodPast:
    name: str
    job: str
    created: float
    booked: dict | None = None  # The cards with which it was bound, if the checker saw that very write.
    started_with: dict | None = None
    was_unbound: bool = False


@dataclass
class World:
    orders: dict[str, Order] = field(default_factory=dict)
    objects: dict[str, dict[str, dict]] = field(default_factory=lambda: defaultdict(dict))  # By kind and UID.
    runs: list[Run] = field(default_factory=list)
    ledgers: dict[str, set[str]] = field(default_factory=dict)
    now: float = 0.0
    seen_jobs: set[str] = field(default_factory=set)
    endings: dict[str, dict] = field(default_factory=dict)  # By job, the first status that said it had ended.
    pod_pasts: dict[str, PodPast] = field(default_factory=dict)
    setbacks: dict[tuple[str, int], str] = field(default_factory=dict)  # The cause of each, by job and number.

    def take(self, kind, event, payload):
        """`payload` is all objects of the kind if `event` is LISTED, and otherwise the one that changed."""
        if event == "LISTED":
            self.objects[kind] = {}
        for each in payload if event == "LISTED" else [payload]:
            self.objects[kind][each["metadata"]["uid"]] = each
            if kind == "Pod":
                self._note_pod(each, watched=event != "LISTED")
            elif kind in JOB_PATHS:
                self._note_job(each)
        if event == "DELETED":
            del self.objects[kind][payload["metadata"]["uid"]]

    def all(self, kind):
        return list(self.objects[kind].values())

    def jobs(self):
        return {name_of(job): job for kind in JOB_PATHS for job in self.all(kind)}

    def cards(self):
        listed = (each.get("status", {}).get("cards", []) for each in self.all("NodeCards"))
        return {card["id"]: card for cards in listed for card in cards}

    def unfinished(self):
        gone = self.seen_jobs - self.jobs().keys()
        done = self.endings.keys() | gone
        return [order for order in self.orders.values() if not (order.withdrawn or order.name in done)]

    def _note_job(self, job):
        name, progress = name_of(job), progress_of(job)
        self.seen_jobs.add(name)
        if progress.get("state") in ("Succeeded", "Failed"):
            self.endings.setdefault(name, progress)
        if failure := progress.get("firstFailure"):
            self.setbacks[name, progress["incidents"]] = failure["cause"]

    def _note_pod(self, pod, *, watched):
        metadata = pod["metadata"]
        fresh = PodPast(name=name_of(pod), job=owner_of(pod), created=moment(metadata["creationTimestamp"]))
        past = self.pod_pasts.setdefault(metadata["uid"], fresh)
        if watched and node_of(pod) and (past.was_unbound or past is fresh):
            past.booked = grants_of(pod)
        past.was_unbound = not node_of(pod)
        if past.started_with is None and any("running" in each["state"] for each in statuses_of(pod)):
            past.started_with = grants_of(pod)


def name_of(thing):
    return thing["metadata"]["name"]


def owner_of(thing):
    return next((owner["name"] for owner in thing["metadata"].get("ownerReferences", [])), "")


def progress_of(job):
    return job.get("status", {}).get("drover", {})


def node_of(pod):
    return pod["spec"].get("nodeName")


def statuses_of(pod):
    return pod["status"].get("containerStatuses", [])


def has_ended(pod):
    return pod["status"].get("phase") in ("Succeeded", "Failed")


def grants_of(pod):
    """By card, the pod's share as MiB and percent, or None for all of it. Each pod here has one container."""
    written = json.loads(pod["metadata"].get("annotations", {}).get("drover.dev/cards", "{}"))
    grants = (grant for own in written.get("containers", {}).values() for grant in own)
    return {each["id"]: (each["memoryMib"], each.get("compute", 0)) if "memoryMib" in each else None for each in grants}


def moment(stamp):
    return datetime.fromisoformat(stamp).timestamp()
