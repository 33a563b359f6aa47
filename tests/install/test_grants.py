"""Rights that depend on the version of Kubernetes."""

import pytest

from drover.install.helm import Release

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("kubernetes", "values", "granted"),
    [
        ("1.32.9", [], "nodes/proxy"),
        ("1.33.0-eks-4096722", [], "nodes/pods"),
        ("1.34.1", ["--set=agent.nodesProxy=true"], "nodes/proxy"),
    ],
)
async def test_the_kubelets_whole_api_is_granted_only_where_there_is_no_less(helm, kubernetes, values, granted):
    assert [
        (each["metadata"]["name"], resource, rule["verbs"])
        for each in await helm.render(Release(), values, kubernetes)
        for rule in each.get("rules", ())
        for resource in rule.get("resources", ())
        if resource in ("nodes/proxy", "nodes/pods", "nodes/*", "*")
    ] == [("drover-agent", granted, ["get"])]
