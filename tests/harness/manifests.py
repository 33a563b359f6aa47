"""Builders, so that a test states only the fields that it is about."""

from tests.harness.cluster import HOST_IMAGE

IDLE = "trap 'exit 143' TERM; sleep 3600 & wait"


def container(name="main", script=IDLE, *, gpus=0, **fields):
    resources = {"limits": {"nvidia.com/gpu": gpus}} if gpus else {}
    return {
        "name": name,
        "image": HOST_IMAGE,
        "imagePullPolicy": "IfNotPresent",
        "command": ["sh", "-c", script],
        "resources": resources,
        **fields,
    }


def pod(name, *containers, annotations=None, labels=None, **spec):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "annotations": annotations or {}, "labels": labels or {}},
        "spec": {
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "containers": list(containers) or [container()],
            **spec,
        },
    }


def deployment(name, like, replicas=1):
    """Of pods like that one."""
    labels = {"app": name}
    metadata = {"labels": labels, "annotations": like["metadata"]["annotations"]}
    template = {"metadata": metadata, "spec": like["spec"] | {"restartPolicy": "Always"}}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
    }
