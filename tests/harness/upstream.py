"""What Kubeflow's and Volcano's controllers leave in a cluster, written from a reading of their source.

That is training-operator 1.9, mpi-operator 0.7 and Volcano 1.13. None of them runs in any test.
"""

import copy

from tests.harness.cluster import HOST_IMAGE
from tests.harness.manifests import deployment, pod

TRAINING = "training.kubeflow.org"
STARTED = "2020-01-01T00:00:00Z"
CONTROLLERS = {
    "kubeflow/training-operator": "kubeflow/training-operator:v1-5170a36",
    "kubeflow/mpi-operator": "mpioperator/mpi-operator:0.7.0",
    "volcano-system/volcano-controllers": "docker.io/volcanosh/vc-controller-manager:v1.13.2",
    "volcano-system/volcano-scheduler": "docker.io/volcanosh/vc-scheduler:v1.13.2",
}

_ANY = {"x-kubernetes-preserve-unknown-fields": True}
_KUBEFLOW_STATUS = ("conditions", "replicaStatuses", "startTime", "completionTime", "lastReconcileTime")
_VOLCANO_STATUS = (
    *("state", "conditions", "minAvailable", "pending", "running", "succeeded", "failed", "terminating", "unknown"),
    *("version", "retryCount", "runningDuration", "taskStatusCount", "controlledResources"),
)


def definitions():
    """As theirs do, they drop a field of the status that they do not know, and each serves one version."""
    return [
        _definition("kubeflow.org/v1", "PyTorchJob", _KUBEFLOW_STATUS),
        _definition("kubeflow.org/v2beta1", "MPIJob", _KUBEFLOW_STATUS),
        _definition("batch.volcano.sh/v1alpha1", "Job", _VOLCANO_STATUS),
        _definition(
            "scheduling.volcano.sh/v1beta1", "PodGroup", ("phase", "conditions", "running", "succeeded", "failed")
        ),
        _definition("scheduling.volcano.sh/v1beta1", "Queue", ("state", "running", "pending", "inqueue", "allocated")),
    ]


def controller(account, image):
    """It has no replica, so its image is never pulled."""
    namespace, name = account.split("/")
    made = deployment(name, pod(name, {"name": "main", "image": image}, serviceAccountName=name), replicas=0)
    made["metadata"]["namespace"] = namespace
    return made


def device_plugin(command=("true",), name="nvidia-device-plugin-daemonset", image=HOST_IMAGE, **spec):
    folder = "/var/lib/kubelet/device-plugins"
    main = {"name": "main", "image": image, "imagePullPolicy": "IfNotPresent", "command": command}
    main["volumeMounts"] = [{"name": "plugins", "mountPath": folder}]
    made = deployment(name, pod(name, main, volumes=[{"name": "plugins", "hostPath": {"path": folder}}], **spec))
    del made["spec"]["replicas"]
    return made | {"kind": "DaemonSet"}


def kubeflow_status(job, *states):
    conditions = [
        {"type": state, "status": "True", "reason": job["kind"] + state, "lastTransitionTime": STARTED}
        for state in ("Created", *states)
    ]
    return {"conditions": conditions, "replicaStatuses": {}, "startTime": STARTED}


def volcano_status(phase, **fields):
    return {"state": {"phase": phase}, "conditions": [{"status": phase}], **fields}


def of_pytorch(job, **placed):
    """With gang scheduling by Volcano. `placed` are fields of each pod's spec."""
    name, roles = job["metadata"]["name"], job["spec"]["pytorchReplicaSpecs"]
    made = [_group(job, name, sum(role["replicas"] for role in roles.values()))]
    for kind, role in roles.items():
        for index in range(role["replicas"]):
            own = {"operator-name": "pytorchjob-controller", "job-name": name}
            own |= {"replica-type": kind.lower(), "replica-index": str(index)}
            labels, replica = _prefixed(TRAINING, own), f"{name}-{kind.lower()}-{index}"
            notes = {"scheduling.k8s.io/group-name": name, "volcano.sh/task-spec": kind.lower()}
            spec = role["template"]["spec"] | {"restartPolicy": role["restartPolicy"], "schedulerName": "volcano"}
            leads = {f"{TRAINING}/job-role": "master"} if kind == "Master" else {}
            service = {"clusterIP": "None", "selector": labels, "ports": [{"name": "pytorchjob-port", "port": 23456}]}
            made.append(child(job, "v1/Pod", replica, labels | leads, notes, spec=spec | placed))
            made.append(child(job, "v1/Service", replica, labels, spec=service))
    return made


def of_mpi(job, **placed):
    """v2beta1, with no gang scheduling. The launcher's pod is left to Kubernetes' own controller of Jobs."""
    name, roles = job["metadata"]["name"], job["spec"]["mpiReplicaSpecs"]
    labels = _prefixed(TRAINING, {"operator-name": "mpi-operator", "job-name": name})
    keys = {"ssh-privatekey": "theirs", "ssh-publickey": "theirs"}
    made = [
        child(job, "v1/Service", name, {"app": name}, spec={"clusterIP": "None", "selector": labels}),
        child(job, "v1/ConfigMap", f"{name}-config", {"app": name}, data={"hostfile": ""}),
        child(job, "v1/Secret", f"{name}-ssh", {"app": name}, type="kubernetes.io/ssh-auth", stringData=keys),
    ]
    for index in range(roles["Worker"]["replicas"]):
        own = labels | _prefixed(TRAINING, {"job-role": "worker", "replica-index": str(index)})
        spec = roles["Worker"]["template"]["spec"] | {"restartPolicy": "Never"} | placed
        made.append(child(job, "v1/Pod", f"{name}-worker-{index}", own, spec=spec))
    spec = roles["Launcher"]["template"]["spec"] | {"restartPolicy": "OnFailure"} | placed
    template = {"metadata": {"labels": labels | {f"{TRAINING}/job-role": "launcher"}}, "spec": spec}
    return [*made, child(job, "batch/v1/Job", f"{name}-launcher", {"app": name}, spec={"template": template})]


def of_volcano(job, version=0, **placed):
    """With the plugin svc."""
    meta, tasks = job["metadata"], job["spec"]["tasks"]
    name, group = meta["name"], f"{meta['name']}-{meta['uid']}"
    labels = _prefixed("volcano.sh", {"job-name": name, "job-namespace": meta["namespace"]})
    made = [
        _group(job, group, sum(task["replicas"] for task in tasks)),
        child(job, "v1/Service", name, spec={"clusterIP": "None", "selector": labels}),
        child(job, "v1/ConfigMap", f"{name}-svc", data={}),
        child(job, "networking.k8s.io/v1/NetworkPolicy", name, spec={"podSelector": {"matchLabels": labels}}),
    ]
    for task in tasks:
        for index in range(task["replicas"]):
            own = _prefixed("volcano.sh", {"task-spec": task["name"], "task-index": str(index), "job-name": name})
            notes = own | {"volcano.sh/job-version": str(version), "scheduling.k8s.io/group-name": group}
            spec = task["template"]["spec"] | {"schedulerName": "volcano"} | placed
            made.append(child(job, "v1/Pod", f"{name}-{task['name']}-{index}", labels | own, notes, spec=spec))
    return made


def child(job, kind, name, labels=None, annotations=None, **fields):
    api_version, _, kind = kind.rpartition("/")
    owner = {key: job[key] for key in ("apiVersion", "kind")} | {key: job["metadata"][key] for key in ("name", "uid")}
    metadata = {"name": name, "labels": labels or {}, "annotations": annotations or {}}
    metadata["ownerReferences"] = [owner | {"controller": True, "blockOwnerDeletion": True}]
    return copy.deepcopy({"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields})


def _group(job, name, members):
    return child(job, "scheduling.volcano.sh/v1beta1/PodGroup", name, spec={"minMember": members, "queue": "default"})


def _prefixed(prefix, marks):
    return {f"{prefix}/{key}": value for key, value in marks.items()}


def _definition(api_version, kind, status):
    (group, version), plural = api_version.split("/"), f"{kind.lower()}s"
    fields = {
        "spec": {"type": "object", **_ANY},
        "status": {"type": "object", "properties": dict.fromkeys(status, _ANY)},
    }
    served = {"name": version, "served": True, "storage": True}
    served["schema"] = {"openAPIV3Schema": {"type": "object", "properties": fields}}
    served["subresources"] = {} if kind == "PodGroup" else {"status": {}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Cluster" if kind == "Queue" else "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [served],
        },
    }
