import codecs
import contextlib
import io
import os
import random
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drover.archive.entries import Form
from drover.archive.reading import read_archive
from drover.errors import InvalidInput, Misconfigured
from drover.kube.client import Client
from drover.kube.config import load_config
from drover.sdk.local_code import take_local_path
from drover.sdk.parcels import pack_parcel
from drover.sdk.uploads import Uploader
from tests.fetch.trees import plant, tar, zipped
from tests.harness.api_standin import StandIn
from tests.harness.programs import conda_prefix

CODE = "drover.dev/code"


def packed(path, limit=1 << 20):
    return pack_parcel(path, file := io.BytesIO(), limit, "Leave some out."), file


def names(path):
    return sorted(entry.name for entry in read_archive(packed(path)[1], "parcel") if entry.form is not Form.FOLDER)


def test_the_same_files_give_the_same_upload_whenever_they_were_written(tmp_path):
    first, second = (plant(tmp_path / name, {"a.py": "1", "lib/b.py": "2"}) for name in "xy")
    os.utime(second / "a.py", (0, 0))
    assert packed(first)[0] == packed(second)[0] != packed(plant(second, {"a.py": "3"}))[0]


def test_droverignore_adds_to_gitignore_and_takes_back(tmp_path):
    rules = {".gitignore": "*.pt\n.env\n.*ignore\n", ".droverignore": "docs/\n!small.pt\n"}
    plant(tmp_path, rules | dict.fromkeys(["a.py", ".env", "big.pt", "small.pt", "docs/a", ".git/HEAD"], ""))
    assert names(tmp_path) == ["a.py", "small.pt"]


def test_part_of_a_repository_keeps_its_rules_unless_they_ignore_that_part(tmp_path):
    files = dict.fromkeys(["app/a.py", "app/.env", "app/notes", "build/a.py"], "")
    plant(tmp_path, {".gitignore": ".env\nbuild/\n", ".git/info/exclude": "/app/notes\n", **files})
    assert names(tmp_path / "app") == names(tmp_path / "build") == ["a.py"]


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + "密钥\r\n.*\r\n".encode(),
        "密钥\r\n.*".encode("utf-16"),
        "# caf\udce9\r!\r密钥 \r.*".encode(errors="surrogateescape"),
    ],
)
def test_ignore_files_as_people_save_them(tmp_path, content):
    assert names(plant(tmp_path, {".gitignore": content, "密钥": "", "a.py": ""})) == ["a.py"]


RULES = st.lists(
    st.tuples(
        st.sampled_from(["", "", "!"]),
        st.sampled_from(["a", "a/", "/a", "*.x", "a/*", "a/**", "**/b", "a/b/", "*", "*/", "b.?"]),
    ).map("".join),
    max_size=4,
).map("\n".join)


@settings(max_examples=40)
@given(RULES, RULES)
def test_it_leaves_out_what_git_does(tmp_path_factory, outer, inner):
    files = dict.fromkeys(["b", "b.x", "a/b.x", "a/a", "a/b/a", "a/b/c.x", "c/a/b", "c/b.y", "kept"], "")
    repo = {".git/HEAD": "ref: refs/heads/main\n", ".git/objects/x": "", ".git/refs/x": ""}
    rules = {".gitignore": f"{outer}\n!kept", "a/.gitignore": inner}
    root = plant(tmp_path_factory.mktemp("repo"), files | repo | rules)
    git = [conda_prefix("git", "rsync") / "bin/git", "ls-files", "--others", "--exclude-standard"]
    assert names(root) == sorted(subprocess.check_output(git, cwd=root, env={}, text=True).split())


@pytest.mark.parametrize(
    ("name", "content"), [("a.zip", zipped(("a.py", "1"))), ("a.tgz", tar(("a.py", "1"))), ("a.py", "1")]
)
def test_an_archive_or_a_lone_file(tmp_path, name, content):
    assert names(plant(tmp_path, {name: content}) / name) == ["a.py"]


def test_a_refusal_lists_the_largest_files(tmp_path):
    noise = random.Random(0).randbytes
    plant(tmp_path, {"data/big.bin": noise(3 << 19), "small.bin": noise(2048), "a.py": "1"})
    with pytest.raises(InvalidInput, match="more than 1 MiB when compressed") as refusal:
        packed(tmp_path)
    listed = [line.split() for line in refusal.value.hint.splitlines()[1:-1]]
    assert listed == [["1.5", "MiB", "data/big.bin"], ["2", "KiB", "small.bin"], ["1", "B", "a.py"]]


@pytest.mark.parametrize(
    ("name", "words"), [("absent", "No such file"), ("hidden", "no files to upload"), ("bad.tar", "outside")]
)
def test_what_cannot_be_uploaded_is_refused_before_it_is_sent(tmp_path, name, words):
    plant(tmp_path, {"hidden/.gitignore": "*", "hidden/a": "", "bad.tar": tar(("../a", ""))})
    with pytest.raises(InvalidInput, match=words):
        packed(tmp_path / name)


def test_the_code_argument_is_an_address_or_a_path():
    assert take_local_path(annotations := {CODE: "s3://b/k"}, "git@host:app.git", None) is None
    assert annotations == {CODE: "git@host:app.git"}
    assert take_local_path({}, "project", None) == Path("project")


def test_only_a_manifests_file_can_name_a_path_and_only_near_it(tmp_path):
    assert take_local_path({CODE: "./app"}, None, tmp_path) == tmp_path / "app"
    assert take_local_path({CODE: "./app"}, None, None) is None
    with pytest.raises(InvalidInput, match="leads out of"):
        take_local_path({CODE: "../private"}, None, tmp_path)


def test_a_manifest_may_name_its_repository_but_not_the_rest_of_a_home(tmp_path, monkeypatch):
    home = plant(tmp_path, {".git/HEAD": "", "Downloads/job.yaml": "", "app/.git/HEAD": "", "app/k8s/job.yaml": ""})
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(home)
    assert take_local_path({CODE: "../src"}, None, home / "app/k8s") == home / "app/k8s/../src"
    with pytest.raises(InvalidInput, match="leads out of"):
        take_local_path({CODE: "../.ssh"}, None, home / "Downloads")


def test_new_code_drops_what_was_about_the_old():
    annotations = {CODE: "git@host:app.git", f"{CODE}-ref": "v1", f"{CODE}-secret": "key", f"{CODE}-path": "src"}
    assert take_local_path(annotations, "~no-such-user/app", None) == Path("~no-such-user/app")
    assert annotations.keys() == {CODE, f"{CODE}-path"}


@pytest.mark.parametrize(
    ("server", "endpoint", "words"),
    [(True, "", "set uploads.clientEndpoint"), (True, "http://127.0.0.1:1", "lacks its Secret"), (False, "", "lacks")],
)
@pytest.mark.slow
async def test_a_server_takes_no_endpoint_from_a_users_secret(tmp_path, server, endpoint, words):
    settings = {"version": "1", "budget": "1", "bucket": "s3://code", "secret": "keys", "clientEndpoint": endpoint}
    with StandIn(tmp_path) as api:
        api.put("configmaps", {"metadata": {"name": "drover-uploads", "namespace": "kube-public"}, "data": settings})
        async with Client(load_config(api.kubeconfig)) as client:
            uploader = Uploader(client, contextlib.AsyncExitStack(), {}, server=server)
            with pytest.raises(Misconfigured, match=words):
                await uploader.prepare(plant(tmp_path / "code", {"a.py": "1"}), {}, "default")
