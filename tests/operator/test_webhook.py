"""What the cluster tests of admission do not reach: certificates that are wrong, and the chart's patterns."""

import re
import ssl
from datetime import UTC, datetime

import pytest

from drover.bundled import CHART
from drover.kube.certificate import LIFE, RENEWED_WITH, Pair
from drover.objects.spellings import DIALECTS, MODEL, spelling
from drover.operator.webhook.mutations import Request, unpin

HOST, NOW = "drover-webhook.system.svc", datetime(2030, 1, 1, tzinfo=UTC)


def test_a_stored_certificate_is_kept_only_while_it_can_serve():
    pair = Pair.issue(HOST, NOW)
    pair.load_into(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
    assert Pair.read(pair.data, HOST, NOW) == pair
    assert Pair.read(pair.data, HOST, NOW + LIFE - RENEWED_WITH) is None
    assert Pair.read(pair.data, "drover-webhook.other.svc", NOW) is None
    for damage in ({"tls.key": Pair.issue(HOST, NOW).data["tls.key"]}, {"tls.crt": ""}, {"tls.key": "?"}):
        assert Pair.read(pair.data | damage, HOST, NOW) is None
    assert Pair.read({}, HOST, NOW) is None


def test_a_pinned_pod_keeps_its_own_affinity():
    terms = [{"matchExpressions": [{"key": key, "operator": "Exists"}]} for key in "ab"]
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    patch = unpin("drover", Request(uid="1", object={"spec": {"nodeName": "node1", "affinity": affinity}}))
    (required,) = patch[1]["value"]["nodeAffinity"].values()
    there = [{"key": "metadata.name", "operator": "In", "values": ["node1"]}]
    assert required["nodeSelectorTerms"] == [{**term, "matchFields": there} for term in terms]


@pytest.mark.parametrize(
    "name",
    [
        *(name.replace(MODEL, "v100_32g") for dialect in DIALECTS for name in dialect.names.values()),
        *("nvidia.com/mig-1g.10gb", "huawei.com/npu", "huawei.com/Ascend310P", "huawei.com/Ascend910-4c"),
        *("cpu", "rdma/hca", "nvidia.com/mlnxnics"),
    ],
)
def test_the_chart_knows_every_name_for_cards(name):
    patterns = re.findall(r"^\^.*\$$", (CHART / "templates/_admission.tpl").read_text(), re.MULTILINE)
    assert any(re.search(pattern, name) for pattern in patterns) == (spelling(name) is not None)
