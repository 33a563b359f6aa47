"""Code from real servers, and uploads that are too large for ConfigMaps."""

import io
import json
import os
import random
import uuid
import zipfile

import obstore
import pytest

import drover
from drover.archive.buckets import open_bucket
from drover.fetch import git
from drover.fetch.request import Request
from tests.cluster.code_servers import KEYS, CodeServers
from tests.harness.cluster import needs_sshd
from tests.harness.jobs import job, reaches, role
from tests.harness.programs import conda_prefix
from tests.harness.waiting import until

SHOW = "cat code/version"
COMPANIONS = "drover.dev/companion"


@pytest.fixture(scope="module")
def servers(cluster):
    name = f"test-{uuid.uuid4().hex[:8]}"
    cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    until(lambda: cluster.get("ServiceAccount", "default", name))
    yield CodeServers(cluster, name)
    cluster.delete("Pod", "servers", name)
    cluster.delete("Namespace", name)


@pytest.fixture(scope="module")
def s3(servers):
    servers.make_bucket("code")
    with servers.forwarded(8333) as address:
        yield f"http://{address}"


def bucket(endpoint):
    return open_bucket("s3://code", {**KEYS, "AWS_ENDPOINT_URL": endpoint})[0]


def secret(name, **keys):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": keys}


def printed(client, name):
    return [line.text for line in client.logs(name)]


def restart(cluster, client, name, attempt):
    cluster.delete("Pod", f"{name}-worker-0", client.namespace)
    reaches(client, name, "Running", attempt=attempt)
    return until(lambda: printed(client, name))


def lose_server(cluster, namespace):
    [server] = cluster.list("Pod", namespace, labels=COMPANIONS)
    cluster.delete("Pod", server["metadata"]["name"], namespace)
    until(lambda: not cluster.get("Pod", server["metadata"]["name"], namespace))


def test_git_gives_every_replica_and_attempt_one_commit_even_after_its_server_is_lost(cluster, client, servers):
    first = servers.commit("moving", "one")
    annotations = {"drover.dev/code": f"{servers.git}/moving", "drover.dev/code-ref": "main"}
    client.submit(job("TFJob", annotations=annotations, Worker=role(f"{SHOW}; exec sleep 999", 2)))
    reaches(client, "train", "Running")
    assert cluster.get("TFJob", "train", client.namespace)["status"]["drover"]["codeRevision"] == first

    servers.commit("moving", "two")
    lose_server(cluster, client.namespace)
    restart(cluster, client, "train", attempt=2)
    until(lambda: len(printed(client, "train")) == 2)
    assert printed(client, "train") == ["one", "one"]


@needs_sshd
def test_git_over_ssh_needs_the_key_and_the_right_host(servers, tmp_path, monkeypatch):
    """Fetched from here, since the host image has `ssh` only if the host does."""
    monkeypatch.setenv("PATH", str(conda_prefix("openssh") / "bin"), prepend=os.pathsep)
    commit = servers.commit("private", "one")
    key, host, impostor = (servers.sh(f"cat /tmp/{name}").stdout for name in ("user", "host.pub", "user.pub"))
    with servers.forwarded(2222) as address:

        def fetch(host_key):
            known = "[{}]:{} ".format(*address.split(":")) + host_key
            keys = {"ssh-privatekey": key.strip(), "known_hosts": known}
            return git.fetch(Request(address=f"ssh://root@{address}/private", scratch=tmp_path, secret=keys))

        revision, entries = fetch(host)
        assert (revision, [entry.name for entry in entries]) == (commit, ["version"])
        with pytest.raises(drover.Unreachable, match="Host key verification failed"):
            fetch(impostor)


def test_rsync_keeps_its_snapshot_and_fails_clearly_once_that_cannot_be_had(cluster, client, servers):
    servers.sh("echo one > /tmp/rsync/version")
    annotations = {"drover.dev/code": f"{servers.rsync}/"}
    client.submit(job(annotations=annotations, Worker=role(f"{SHOW}; exec sleep 999")))
    reaches(client, "train", "Running")

    servers.sh("echo two > /tmp/rsync/version")
    assert restart(cluster, client, "train", attempt=2) == ["one"]

    lose_server(cluster, client.namespace)
    cluster.delete("Pod", "train-worker-0", client.namespace)
    assert "has changed since the job began" in reaches(client, "train", "Failed").message
    until(lambda: not cluster.list("Deployment", client.namespace), what="the code's server to go with the job's end")


def test_a_failed_fetch_says_why_on_the_job(client, servers):
    servers.commit("plain", "one")
    annotations = {"drover.dev/code": f"{servers.git}/plain", "drover.dev/code-ref": "mian"}
    client.submit(job(annotations=annotations, Worker=role(SHOW)))
    failed = reaches(client, "train", "Failed")
    assert f"{servers.git}/plain has no branch, tag or commit mian. Did you mean main?" in failed.message


def test_object_stores_give_a_prefix_or_an_archive_with_credentials_from_a_secret(cluster, client, servers, s3):
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.writestr("version", "zipped\n")
    for key, content in {"a.zip": zipped.getvalue(), "app/version": b"listed\n", "apple/version": b"other\n"}.items():
        bucket(s3).put(key, content)
    cases = {
        "prefix": ("s3://code/app", "keys"),
        "zip": ("bos://code/a.zip", "keys"),
        "wrong": ("s3://code/app", "bad"),
    }
    cluster.create(
        secret("bad", **KEYS | {"AWS_SECRET_ACCESS_KEY": "guess"}, AWS_ENDPOINT_URL=servers.s3), client.namespace
    )
    for name, (address, keys) in cases.items():
        annotations = {"drover.dev/code": address, "drover.dev/code-secret": keys}
        client.submit(job(name=name, annotations=annotations, Worker=role(SHOW)))

    until(lambda: 'secret "keys" not found' in client.get("prefix").message)
    cluster.create(secret("keys", **KEYS, AWS_ENDPOINT_URL=servers.s3), client.namespace)
    for name, text in (("prefix", "listed"), ("zip", "zipped")):
        reaches(client, name, "Succeeded")
        assert printed(client, name) == [text]
    assert "Access to s3://code/app was refused" in reaches(client, "wrong", "Failed").message


@pytest.fixture
def upload_bucket(cluster, s3):
    before = cluster.get("ConfigMap", "drover-uploads", "kube-public")["data"]
    settings = {"bucket": "s3://code/uploads", "clientEndpoint": s3}
    cluster.patch("ConfigMap", "drover-uploads", {"data": settings}, "kube-public")
    yield lambda: [each["path"] for each in obstore.list(bucket(s3), "uploads").collect()]
    cluster.patch("ConfigMap", "drover-uploads", {"data": {key: before[key] for key in settings}}, "kube-public")


def test_a_large_upload_goes_to_the_bucket(cluster, client, servers, upload_bucket, tmp_path):
    (tmp_path / "weights").write_bytes(random.Random(0).randbytes(11 << 20))
    manifest = job(Worker=role("wc -c < code/weights"))
    with pytest.raises(drover.Misconfigured, match="lacks its Secret drover-uploads"):
        client.submit(manifest, code=tmp_path)

    cluster.create(secret("drover-uploads", **KEYS, AWS_ENDPOINT_URL=servers.s3), client.namespace)
    gone = job(name="copy", annotations={"drover.dev/code": f"upload:v1:{'0' * 64}:9"}, Worker=role())
    local = job(annotations={"drover.dev/code": "."}, Worker=role())
    (tmp_path / "both.json").write_text(json.dumps([local, gone]))
    with pytest.raises(drover.NotFound, match="went with its last job"):
        client.submit(tmp_path / "both.json")
    assert upload_bucket() == []

    client.submit(manifest, code=tmp_path)
    reaches(client, "train", "Succeeded")
    assert printed(client, "train") == [str(11 << 20)]
    assert [key.split("/")[1] for key in upload_bucket()] == [client.namespace]
