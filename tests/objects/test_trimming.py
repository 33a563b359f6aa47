import msgspec
import pytest

from drover.objects.pods import read_pod
from drover.objects.podspec import PodObject
from drover.objects.trimming import trim_pod


def pod(node="", cpu=1):
    resources = {"limits": {"cpu": cpu, "nvidia.com/gpu": 1}}
    spec = {
        "schedulerName": "drover",
        "nodeName": node,
        "initContainers": [{"name": "side", "restartPolicy": "Always", "resources": {"requests": {"cpu": 0.5}}}],
        "containers": [{"name": "c", "resources": resources, "ports": [{"hostPort": 80, "hostIP": "10.0.0.1"}]}],
        "tolerations": [{"key": "spot", "operator": "Exists"}],
        "volumes": [
            {"name": "token", "projected": {}},
            {"name": "data", "persistentVolumeClaim": {"claimName": "data"}},
            {"name": "scratch", "ephemeral": {}},
        ],
    }
    status = {
        "conditions": [{"type": kind} for kind in ("Ready", "PodScheduled", "DisruptionTarget")],
        "containerStatuses": [{"name": "c", "allocatedResources": {"cpu": "3"}}],
    }
    return msgspec.convert({"metadata": {"name": "p", "uid": "u"}, "spec": spec, "status": status}, PodObject)


@pytest.mark.parametrize(("node", "condition"), [("", "PodScheduled"), ("a", "DisruptionTarget")])
def test_a_trimmed_pod_reads_as_the_whole_one_does(node, condition):
    trimmed = trim_pod(pod(node))
    read = read_pod(trimmed, {"drover"})
    assert read == read_pod(pod(node), {"drover"})
    assert (read.shape.request("cpu"), read.claims) == (3500, ("data", "p-scratch"))
    assert [each.type for each in trimmed.status.conditions] == [condition]


def test_only_equal_parts_are_kept_once():
    one, same, other = (trim_pod(pod(cpu=cpu)).spec for cpu in (1, 1, 2))
    assert one.containers is same.containers
    assert one.containers != other.containers
