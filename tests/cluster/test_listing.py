"""Choosing among jobs. None of them here has a pod."""

import json
import re
import subprocess

import pytest

import drover
from tests.cluster.test_data import claim
from tests.harness.cluster import DROVER
from tests.harness.jobs import job, reaches, role


def held(kind, name, *, labels=None, queue=None):
    policy = {"suspend": True, **({"schedulingPolicy": {"queue": queue}} if queue else {})}
    manifest = job(kind, name, Worker=role(), spec={"runPolicy": policy})
    manifest["metadata"]["labels"] = labels or {}
    return manifest


def fail(cluster, namespace, name):
    """kubectl lets through a job that the operator then finds invalid."""
    cluster.create(job(name=name, Master=role(replicas=2)), namespace)


def test_filters_and_prune(cluster, namespace, client):
    client.submit(held("TFJob", "a", labels={"team": "vision"}), held("JAXJob", "b", queue="default"))
    fail(cluster, namespace, "c")
    for name, state in zip("abc", ("Suspended", "Suspended", "Failed"), strict=True):
        reaches(client, name, state)

    def names(**filters):
        return "".join(sorted(each.name for each in client.list(**filters)))

    assert names(states=["suspended"]) == "ab"
    assert names(kinds=["tf,pytorchjobs"]) == "ac"
    assert names(selector="team=vision", states="Suspended") == "a"
    assert (names(queue="default"), names(queue="other"), names(submitter="nobody")) == ("abc", "", "")
    with pytest.raises(drover.InvalidInput, match="Did you mean Running"):
        names(states=["runing"])
    assert cluster.drover("-n", namespace, "ls", "-s", "failed", "-o", "name").stdout == "pytorchjob/c\n"

    assert client.prune(3600) == []
    assert ([each.name for each in client.prune(0, dry_run=True)], names()) == (["c"], "abc")
    assert cluster.drover("prune", "--older-than", "0", "-n", namespace).stdout == "pytorchjob/c deleted\n"
    assert names() == "ab"


def test_a_long_list_is_whole_and_a_sweep_in_it_is_one_row(cluster, namespace, client):
    client.submit(held("TFJob", "first"))
    client.submit(held("TFJob", "scan"), changes=drover.JobSpec(array={"rate": list(range(104))}))
    assert len(client.list()) == 105
    rows = cluster.drover("list", "-n", namespace).stdout.splitlines()
    assert [row.split()[0] for row in rows] == ["NAME", "first", "scan"]
    assert sum(map(int, re.findall(r"\d+", rows[2].split("Sweep:")[1]))) == 104
    assert re.search(r"\nscan-103 .* rate=103\n", cluster.drover("get", "scan", "-n", namespace).stdout)
    assert "scan" in client.names("jobs")


def test_a_namespace_that_does_not_exist_is_not_an_empty_one(cluster, namespace):
    done = cluster.drover("list", "-n", "defualt", check=False)
    assert (done.returncode, done.stderr) == (66, "error: There is no namespace defualt.\nDid you mean default?\n")


@pytest.mark.parametrize("flags", [[], ["-o", "json"]])
def test_watching_tells_each_change_once(cluster, namespace, client, flags):
    client.submit(held("TFJob", "a"))
    reaches(client, "a", "Suspended")
    command = [DROVER, "list", "-n", namespace, "--watch", "--state", "suspended", *flags]
    with subprocess.Popen(command, env=cluster.env, stdout=subprocess.PIPE, text=True) as watching:

        def told():
            line = watching.stdout.readline()
            if not flags:
                return line.split()[0], line.split()[2]
            return (each := json.loads(line))["name"], "Gone" if each.get("gone") else each["state"]

        try:
            assert flags or told() == ("NAME", "STATE")
            assert told() == ("a", "Suspended")
            client.submit(held("JAXJob", "b"))
            assert told() == ("b", "Suspended")
            client.delete("a")
            assert told() == ("a", "Gone")
        finally:
            watching.kill()


def test_data_list(cluster, namespace, client):
    photos = claim("photos")
    photos["metadata"]["annotations"] = {"owner": "ada", "description": "Cats\x1b[2J and dogs"}
    cluster.create(photos, namespace)
    row = cluster.drover("data", "-n", namespace, "list").stdout.splitlines()[1]
    assert (row.split()[0], row.split("ada")[1].strip()) == ("photos", "Cats and dogs")
    assert [each.access_modes for each in client.data()] == [photos["spec"]["accessModes"]]
