import msgspec
import pytest

from drover.objects.resource_quotas import ChargedPod, ResourceQuota, shortfall

RESOURCES = {"requests": {"cpu": "500m", "memory": "1Gi"}, "limits": {"cpu": "2", "nvidia.com/gpu": "2"}}
POD = {
    "spec": {
        "priorityClassName": "high",
        "containers": [{"name": "main", "resources": RESOURCES}],
        "initContainers": [{"name": "fetch", "resources": {"requests": {"memory": "1536Mi"}}}],
    },
    "status": {"qosClass": "Burstable"},
}


def priority(operator, *values):
    return {
        "scopeSelector": {"matchExpressions": [{"scopeName": "PriorityClass", "operator": operator, "values": values}]}
    }


@pytest.mark.parametrize(
    ("name", "hard", "used", "spec", "needed"),
    [
        ("pods", "4", "1", {}, None),
        ("pods", "4", "2", {}, "3"),
        ("count/pods", "2", "0", {}, "3"),
        ("cpu", "2", "500m", {}, None),
        ("requests.cpu", "2", "501m", {}, "1500m"),
        ("limits.cpu", "5", "0", {}, "6"),
        ("requests.memory", "4Gi", "0", {}, "4608Mi"),
        ("limits.memory", "1", "0", {}, None),
        ("requests.nvidia.com/gpu", "8", "4", {}, "6"),
        ("services", "1", "2", {}, None),
        ("pods", "0", "0", {"scopes": ["BestEffort"]}, None),
        ("pods", "0", "0", {"scopes": ["NotBestEffort", "NotTerminating"]}, "3"),
        ("pods", "0", "0", {"scopes": ["CrossNamespacePodAffinity"]}, None),
        ("pods", "0", "0", priority("In", "high"), "3"),
        ("pods", "0", "0", priority("NotIn", "high"), None),
        ("pods", "0", "0", priority("Exists"), "3"),
        ("pods", "0", "0", priority("DoesNotExist"), None),
    ],
)
def test_three_pods_are_weighed_together(name, hard, used, spec, needed):
    stored = {"metadata": {"name": "room"}, "spec": spec, "status": {"hard": {name: hard}, "used": {name: used}}}
    told = shortfall([msgspec.convert(stored, ResourceQuota)], [(msgspec.convert(POD, ChargedPod), 3)])
    wanted = f"exceeded quota room: its 3 pods need {name}={needed} together, and {used} of {hard} is used"
    assert told == (wanted if needed else "")
