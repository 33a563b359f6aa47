import math
from datetime import UTC, datetime, timedelta

import pytest

from drover.errors import Conflict, InvalidInput, Misconfigured, NotFound
from drover.install import checks, images, rollout
from drover.install.helm import Release
from drover.install.history import History
from drover.objects.meta import Meta
from drover.objects.refusals import ENFORCE_LABEL
from drover.version import VERSION

NOW = datetime(2030, 1, 1, tzinfo=UTC)
DIGEST = "a" * 64


def history(*statuses, age=0, **facts):
    made = NOW - timedelta(minutes=age)
    labels = ({"status": status, "version": str(number)} for number, status in enumerate(statuses, start=1))
    return History(Release(), [Meta(labels=each, creation_timestamp=made) for each in labels], **facts)


@pytest.mark.parametrize(
    ("image", "repository", "tag"),
    [
        ("drover", "drover", ""),
        ("registry.test:5000/ml/drover", "registry.test:5000/ml/drover", ""),
        ("registry.test/drover:1.10", "registry.test/drover", "1.10"),
        (f"registry.test/drover:1@sha256:{DIGEST}", "registry.test/drover:1@sha256", DIGEST),
    ],
)
def test_an_image_becomes_two_values(image, repository, tag):
    assert [flag.split("=")[2] for flag in images.as_values(image)] == [f'"{repository}"', f'"{tag}"']


@pytest.mark.parametrize("image", ["", "https://registry.test/drover", "team/Drover", "a,b=c", "a:b:c", "a" * 600])
def test_what_is_no_image_is_refused(image):
    with pytest.raises(InvalidInput, match="not the name of an image"):
        images.as_values(image)


def test_an_install_may_follow_one_that_failed_and_no_other():
    for statuses in ((), ("failed",), ("superseded", "uninstalled")):
        checks.not_installed(history(*statuses))
    with pytest.raises(Conflict, match="drover upgrade"):
        checks.not_installed(history("deployed", "failed"))
    with pytest.raises(NotFound, match="drover-system, not other"):
        checks.installed(history("deployed"), "other")


def test_a_release_whose_rollback_failed_is_still_installed():
    """Or the next upgrade would forget its values, and uninstall it on a failure."""
    assert history("superseded", "superseded", "failed").deployed == 2
    assert history("deployed", "superseded", "failed").deployed == 1
    assert history("superseded", "uninstalling").deployed is None
    assert history("superseded", "uninstalled", "failed").deployed is None


def test_another_helm_is_given_ten_minutes():
    with pytest.raises(Conflict, match="Another Helm"):
        checks.not_locked(history("deployed", "pending-upgrade", age=9), NOW)
    checks.not_locked(history("deployed", "pending-upgrade", age=11), NOW)


def test_an_upgrade_neither_goes_back_nor_keeps_an_old_image():
    with pytest.raises(Conflict, match="Upgrade the command"):
        checks.not_a_downgrade(history(version="10.0.0"))
    with pytest.raises(InvalidInput, match="pinned to own:7"):
        checks.image_is_chosen("own:7", history(version="0.0.1", image="own:7"))
    checks.image_is_chosen("own:7", history(version=VERSION, image="own:7"))
    checks.image_is_chosen(f"own:{VERSION}", history(version="0.0.1", image="own:0.0.1"))


def test_pod_security_matters_only_with_a_privileged_pod():
    namespace = Meta(name="ml", labels={ENFORCE_LABEL: "baseline"})
    agent = {"spec": {"template": {"spec": {"containers": [{"securityContext": {"privileged": True}}]}}}}
    checks.namespace_fits(namespace, [{"kind": "Role"}])
    with pytest.raises(Misconfigured, match="kubectl label --overwrite namespace ml"):
        checks.namespace_fits(namespace, [agent])


def pod(uid="new", *, ready=False, restarts=0, node="node1", **waiting):
    containers = [{"restartCount": restarts, "state": {"waiting": waiting}}]
    status = {"conditions": [{"type": "Ready", "status": str(ready)}], "containerStatuses": containers}
    return {"metadata": {"uid": uid}, "spec": {"nodeName": node}, "status": status}


@pytest.mark.parametrize(
    ("pods", "seconds"),
    [
        pytest.param([pod(reason="ContainerCreating")], math.inf, id="starting"),
        pytest.param([pod(reason="ErrImagePull", message="HEAD: 401 Unauthorized")], 0, id="wrong password"),
        pytest.param([pod(reason="ErrImagePull", message="i/o timeout")], 60, id="a registry that may come back"),
        pytest.param([pod(restarts=3)], 0, id="keeps crashing"),
        pytest.param([pod("old", restarts=9), pod()], math.inf, id="the upgrade is the cure"),
        pytest.param([pod(restarts=3), pod(ready=True)], math.inf, id="only one node's trouble"),
        pytest.param([pod(restarts=3), pod("old", ready=True)], 0, id="only the old ones work"),
    ],
)
def test_when_waiting_is_hopeless(pods, seconds):
    assert rollout.patience(pods, {"old"}, []) == seconds


def test_a_back_off_is_judged_by_the_event_before_it():
    event = {"involvedObject": {"uid": "new"}, "message": 'Failed to pull image "a:b": a:b: not found'}
    assert rollout.patience([pod(reason="ImagePullBackOff", message="Back-off pulling image")], (), [event]) == 0


def test_an_agent_on_a_node_that_is_down_is_not_waited_for():
    counts = {"desiredNumberScheduled": 2, "updatedNumberScheduled": 2, "numberAvailable": 1, "observedGeneration": 1}
    agents = {"metadata": {"generation": 1}, "spec": {"selector": {}}, "status": counts}
    found = rollout.Rollout([], [agents], [pod(ready=True), pod(node="node2")])
    assert (rollout.outstanding(found, set()), rollout.outstanding(found, {"node2"})) == ([agents], [])
