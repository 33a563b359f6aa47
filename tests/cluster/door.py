"""Requests in the name of an ordinary user, and every shape of object that can lead to a pod."""

import json
import uuid

from tests.harness import jobs
from tests.harness.manifests import container, pod
from tests.harness.waiting import until

QUEUE, SUBMITTER = "scheduling.volcano.sh/queue-name", "drover.dev/submitter"
RBAC = "rbac.authorization.k8s.io"


class Refused(Exception):
    pass


class Person:
    """May edit one namespace. `rehearse` goes through all of admission, and stores nothing."""

    def __init__(self, cluster, namespace, name, group="others", *, rules=()):
        """With `rules`, those are all of their rights. They must cover PyTorchJobs."""
        self.cluster, self.namespace, self.group = cluster, namespace, group
        self.name = f"{name}-{uuid.uuid4().hex[:6]}"
        binding = {
            "apiVersion": f"{RBAC}/v1",
            "kind": "RoleBinding",
            "metadata": {"name": self.name},
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "edit"},
            "subjects": [{"apiGroup": RBAC, "kind": "User", "name": self.name}],
        }
        if rules:
            cluster.create({**binding, "kind": "Role", "rules": rules}, namespace)
            binding["roleRef"] |= {"kind": "Role", "name": self.name}
        cluster.create(binding, namespace)
        probe = jobs.job(name="probe") if rules else pod("probe")
        until(lambda: "cannot create resource" not in self.refusal(probe), what=f"{name}'s rights")

    def create(self, manifest, **params):
        return self._send("POST", manifest, None, manifest, "application/json", params)

    def rehearse(self, manifest):
        return self.create(manifest, dryRun="All")

    def patch(self, manifest, change):
        return self._send("PATCH", manifest, manifest["metadata"]["name"], change, "application/merge-patch+json", {})

    def replace(self, manifest):
        return self._send("PUT", manifest, manifest["metadata"]["name"], manifest, "application/json", {})

    def refusal(self, manifest, change=None):
        """Empty if the object, or the change to it, is let in."""
        try:
            self.rehearse(manifest) if change is None else self.patch(manifest, change)
        except Refused as error:
            return str(error)
        return ""

    def _send(self, method, manifest, name, body, content_type, params):
        from kubernetes.dynamic.exceptions import DynamicApiError

        api = self.cluster.api
        resource = api.resources.get(api_version=manifest["apiVersion"], kind=manifest["kind"])
        headers = {"Impersonate-User": self.name, "Impersonate-Group": self.group}
        try:
            answer = api.request(
                method,
                resource.path(name=name, namespace=self.namespace),
                body=body,
                header_params=headers,
                content_type=content_type,
                query_params=list(params.items()),
                serialize=False,
            )
        except DynamicApiError as error:
            raise Refused(json.loads(error.body)["message"]) from None
        return json.loads(answer.data)


def template(annotations=None, gpus=1, **spec):
    metadata = {"labels": {"app": "work"}, "annotations": annotations or {}}
    return {
        "metadata": metadata,
        "spec": {"terminationGracePeriodSeconds": 1, "containers": [container(gpus=gpus)], **spec},
    }


def thing(api_version, kind, spec, annotations=None, name="work"):
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": name, "annotations": annotations or {}},
        "spec": spec,
    }


def deployment(pods, replicas=1, name="work"):
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": "work"}}, "template": pods}
    return thing("apps/v1", "Deployment", spec, name=name)


def group(annotations=None, **spec):
    return thing("scheduling.volcano.sh/v1beta1", "PodGroup", {"minMember": 1, **spec}, annotations)


def workloads(annotations=None, gpus=1, **spec):
    """Kubernetes' own kinds."""
    pods = template(annotations, gpus, **spec)
    once = {"template": template(annotations, gpus, restartPolicy="Never", **spec)}
    selected = {"selector": {"matchLabels": {"app": "work"}}, "template": pods}
    yield thing("v1", "Pod", pods["spec"], annotations)
    yield thing("v1", "ReplicationController", {"template": pods})
    for kind in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"):
        yield thing("apps/v1", kind, selected)
    yield thing("batch/v1", "Job", once)
    yield thing("batch/v1", "CronJob", {"schedule": "@yearly", "jobTemplate": {"spec": once}})


def gangs(own=None, of_pods=None):
    """Jobs of every kind and layout, with these annotations on themselves and on their templates."""
    pods = template(of_pods)
    for kind in ("PyTorchJob", "TFJob", "MXJob", "PaddleJob", "XGBoostJob", "JAXJob", "MPIJob"):
        yield jobs.job(kind, annotations=own, Worker={"template": template(of_pods)})
    yield jobs.job("MPIJob", annotations=own, version="v2beta1", Worker={"template": template(of_pods)})
    yield thing("kubeflow.org/v1alpha1", "MPIJob", {"replicas": 2, "template": pods}, own)
    yield thing("mindxdl.gitee.com/v1", "AscendJob", {"replicaSpecs": {"Master": {"template": pods}}}, own)
    yield jobs.volcano_job({"name": "main", "replicas": 1, "template": pods}, annotations=own)
    if not of_pods:
        yield group(own)
        yield thing("scheduling.x-k8s.io/v1alpha1", "PodGroup", {"minMember": 1}, own)


def ways_into(queue):
    named, policy = {QUEUE: queue}, {"schedulingPolicy": {"queue": queue}}
    yield from workloads(named)
    yield from workloads({QUEUE: f" {queue}\n"}, nodeName="node1")
    yield from gangs(own=named)
    yield from gangs(of_pods=named)
    yield jobs.job(spec={"runPolicy": policy}, Master=jobs.role())
    yield jobs.job(spec=policy, Master=jobs.role())
    yield jobs.volcano_job(jobs.task("main"), queue=queue)
    yield group(queue=queue)
