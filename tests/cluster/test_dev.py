"""Sessions for working by hand."""

import importlib.util
import json
import signal
import urllib.error

import pytest

import drover
from tests.cluster.test_reaching import DIRECT, background
from tests.harness.busybox import add_busybox
from tests.harness.cluster import DROVER, HOST_IMAGE, Cluster
from tests.harness.terminal import Terminal
from tests.harness.users import user_kubeconfig

HAS_JUPYTER = importlib.util.find_spec("jupyter_server") is not None


@pytest.fixture
def ada(cluster, namespace):
    seen = Cluster(cluster.home)
    seen.env = {**cluster.env, "KUBECONFIG": str(user_kubeconfig(cluster, namespace, "ada"))}
    return seen


def test_a_shell_on_a_share_ends_by_itself_after_its_client_has_gone(cluster, ada, client):
    command = [DROVER, "dev", "--name", "desk", "--image", HOST_IMAGE, "--gpu-memory", "4Gi", "--idle", "8s"]
    client.submit(drover.session(drover.JobSpec(name="unused", image=add_busybox(cluster), gpus=0), idle=2))
    with Terminal(command, ada.env) as screen:
        screen.expect(r"[#$] $")
        screen.type("echo cards:$(nvidia-smi -L | wc -l)\r")
        screen.expect("cards:1")
        assert ":4Gi" in ada.drover("get", "desk").stdout
        screen.expect("This session is idle")
        screen.process.kill()
    assert [client.wait(name, timeout=90).exit_code for name in ("desk", "unused")] == [0, 0]
    assert [line.text for line in client.logs("desk")][-1] == "The session has ended, after 8 s without use."
    assert ada.drover("dev", "desk", stdin="", check=False).returncode == 73


def test_a_bare_image_has_no_jupyter_but_takes_files_and_signals(cluster, ada, client, tmp_path):
    image = add_busybox(cluster)
    client.submit(drover.session(drover.JobSpec(name="bare", image=image, gpus=0)))
    done = ada.drover("dev", "--jupyter", "--image", image, "--rm", check=False)
    assert (done.returncode, "This image has no Jupyter" in done.stderr) == (127, True), done.stderr
    assert [each.name for each in client.list()] == ["bare"]

    (tmp_path / "file").write_text("hello")
    client.upload("bare", tmp_path, "/tmp/folder")
    assert (client.download("bare", "/tmp/folder", tmp_path) / "file").read_text() == "hello"
    with background(ada, "exec", "bare", "--", "sh", "-c", "echo ready; exec sleep 600") as running:
        running.stdout.readline()
        running.send_signal(signal.SIGINT)
        assert running.wait(60) == 130


@pytest.mark.skipif(not HAS_JUPYTER, reason="needs jupyter-server")
def test_jupyter_answers_only_with_its_token(ada, client):
    with background(ada, "dev", "--jupyter", "--image", HOST_IMAGE, "--port", "0", "--rm") as serving:
        address, _, token = serving.stdout.readline().strip().partition("?")
        assert address, serving.stderr.read()
        assert json.load(DIRECT.open(f"{address}api/kernels?{token}")) == []
        with pytest.raises(urllib.error.HTTPError, match="403"):
            DIRECT.open(f"{address}api/kernels")
        [session] = client.list()
        assert token.removeprefix("token=") not in "".join(line.text for line in client.logs(session))
        serving.terminate()
        serving.wait(60)
    assert client.list() == []
