"""What an install or upgrade must not destroy or give away."""

import json
import subprocess
from dataclasses import replace

import pytest

from drover.bundled import CHART
from drover.errors import DroverError
from drover.install import change, pull_secrets, standing
from drover.install.checks import NEWEST_KUBERNETES
from drover.install.helm import Busy, Helm, Release, read_objects
from drover.install.history import History
from drover.install.plan import Plan
from drover.install.pull_secrets import NAME, Login

LOGIN, HOME = Login("robot", "secret"), Release.namespace
INSTALL = Plan(History(Release(), []), NEWEST_KUBERNETES, [], [], [], [], [], [], [], [])


class Store:
    """A cluster with every namespace, and no objects but these Secrets."""

    def __init__(self, *secrets):
        self.secrets = secrets

    async def list(self, resource, *_, **__):
        return self.secrets if resource.kind == "Secret" else []

    async def get(self, *_, **__):
        return None

    create = get


@pytest.mark.parametrize(
    ("complaint", "verbs"),
    [
        ("UPGRADE FAILED: another operation (install/upgrade/rollback) is in progress", ["upgrade"]),
        ("cannot re-use a name that is still in use", ["upgrade"]),
        ("release: already exists", ["upgrade"]),
        ("admission webhook denied the request", ["upgrade", "uninstall"]),
    ],
)
async def test_the_loser_of_two_installs_does_not_undo_the_winner(tmp_path, complaint, verbs):
    program, calls = tmp_path / "helm", tmp_path / "calls"
    program.write_text(f"#!/bin/sh\necho $1 >> '{calls}'\necho 'Error: {complaint}' >&2\n[ $1 != upgrade ]\n")
    program.chmod(0o755)
    with pytest.raises(DroverError) as raised:
        await change.carry_out(Store(), Helm(str(program), 4), INSTALL, print, timeout=0, keep=False)
    assert calls.read_text().split() == verbs
    assert isinstance(raised.value, Busy) == (verbs == ["upgrade"])


async def test_a_new_password_goes_only_where_an_administrator_shared_it():
    async def written(secrets, login, *shared_with):
        found = await pull_secrets.wanted(Store(*secrets), HOME, "registry.test/drover", login, shared_with)
        return {each["metadata"]["namespace"]: each for each in found}

    first = await written((), LOGIN, "vision")
    second = await written(first.values(), None, "speech")
    lookalike = {"metadata": first["vision"]["metadata"] | {"namespace": "other"}}
    third = await written((*second.values(), lookalike), replace(LOGIN, password="new"))
    assert list(third) == [HOME, "speech", "vision"]
    assert third["speech"]["data"] != second["speech"]["data"] == first[HOME]["data"]
    assert await written(third.values(), None) == {}
    assert pull_secrets.as_it_was(first[HOME])["metadata"]["annotations"] == first[HOME]["metadata"]["annotations"]


@pytest.mark.slow
@pytest.mark.parametrize("own", [[], ["mine"]])
async def test_the_pull_secret_joins_those_that_the_values_name(helm, tmp_path, own):
    given = {"image": {"pullSecrets": [{"name": name} for name in own]}, "jobs": {"pullSecrets": own}}
    (file := tmp_path / "values.json").write_text(json.dumps(given))
    flags = pull_secrets.as_values(LOGIN, ["vision"], await helm.render(Release(), [f"-f={file}"], NEWEST_KUBERNETES))
    objects = await helm.render(Release(), [f"-f={file}", *flags], NEWEST_KUBERNETES)
    (operator,) = (it for it in objects if (it["kind"], it["metadata"]["name"]) == ("Deployment", "drover-operator"))
    pod = operator["spec"]["template"]["spec"]
    assert [each["name"] for each in pod["imagePullSecrets"]] == [*own, NAME]
    assert {f"--pull-secret={name}" for name in (*own, NAME)} <= set(pod["containers"][0]["args"])
    assert pull_secrets.as_values(LOGIN, ["vision"], objects) == []


@pytest.mark.slow
async def test_a_copy_of_the_charts_values_takes_nothing_over(helm, tmp_path):
    confined = standing.Standing(["operator"], ["agent"], ["a/b"], ["volcano"], leave_queues=True)
    moving = {"namespaces": ["operator"], "nodes": ["agent"], "controllers": ["a/b"], "schedulers": ["volcano"]}
    (file := tmp_path / "moving.json").write_text(json.dumps({"moveOver": moving | {"leaveQueues": True}}))
    objects = await helm.render(Release(), [f"-f={file}", f"-f={CHART / 'values.yaml'}"], NEWEST_KUBERNETES)
    assert standing.of_chart(objects) == confined


@pytest.mark.slow
@pytest.mark.parametrize(("maker", "is_in_release"), [(None, True), ("drover", True), ("other", False), ("", False)])
def test_a_namespace_that_the_chart_made_stays_in_the_release(helm, tmp_path, maker, is_in_release):
    """With no cluster to look it up in, a value stands for what is found."""
    template = (CHART / "templates/mindcluster.yaml").read_text()
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates/it.yaml").write_text(template.replace('lookup "v1" "Namespace" "" "mindx-dl"', ".Values.it"))
    (tmp_path / "Chart.yaml").write_text((CHART / "Chart.yaml").read_text())
    marks = {
        "annotations": {"meta.helm.sh/release-name": maker, "meta.helm.sh/release-namespace": HOME},
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
    }
    found = {} if maker is None else {"metadata": {"name": "mindx-dl"} | (marks if maker else {})}
    (tmp_path / "values.yaml").write_text(json.dumps({"it": found}))
    done = subprocess.run([helm.program, "template", "drover", tmp_path, "-n", HOME], check=True, capture_output=True)
    assert bool(read_objects(done.stdout)) == is_in_release
