"""A manifest as the operator reads it, and the pods and children that it would make, with no cluster."""

import msgspec

from drover.kinds import addons
from drover.kinds.group import pod_group
from drover.kinds.kind import Site
from drover.kinds.pods import build_pod
from drover.kinds.table import kind_of, read_job
from drover.model.progress import Progress
from drover.objects.jobs import JobObject

SITE = Site(image="drover:test")


class Made:
    def __init__(self, manifest, site=SITE):
        metadata = {"namespace": "team", "uid": "0123abcd-uid", **manifest["metadata"]}
        self.stored = msgspec.convert({**manifest, "metadata": metadata}, JobObject)
        self.kind = kind_of(manifest["apiVersion"], manifest["kind"])
        self.job = read_job(self.kind, self.stored, strict=True)
        built = (build_pod(self.kind, self.job, replica, Progress.new(), site) for replica in self.job.members())
        self.pods = {pod["metadata"]["name"]: pod for pod in built}
        self.all_children = [
            pod_group(self.kind, self.job),
            *self.kind.children(self.job, list(self.job.members()), site),
            *addons.children(self.job, Progress.new(), site),
        ]

    def children(self, kind):
        return {child.name: child.fields for child in self.all_children if child.resource.kind == kind}

    def env(self, pod, container=0):
        variables = self.pods[pod]["spec"]["containers"][container].get("env", [])
        return {each["name"]: each.get("valueFrom") or each.get("value", "") for each in variables}
