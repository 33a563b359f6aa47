"""Getting inside a job by its name, as a user whose rights end at one namespace. The tests share one job."""

import contextlib
import json
import os
import random
import re
import signal
import socket
import subprocess
import urllib.request
import uuid

import pytest

import drover
from tests.harness.cluster import DROVER, Cluster
from tests.harness.jobs import job, reaches, role
from tests.harness.terminal import Terminal
from tests.harness.users import user_kubeconfig
from tests.harness.waiting import until

SERVE = "mkdir /tmp/www; cd /tmp/www; echo $RANK > rank; python -m http.server 8080 2>/dev/null & "
ECHO = "trap 'exit 143' TERM; while read line; do echo \"heard:$line\"; done"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@pytest.fixture(scope="module")
def namespace(cluster):
    name = f"test-{uuid.uuid4().hex[:8]}"
    cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    until(lambda: cluster.get("ServiceAccount", "default", name))
    yield name
    cluster.delete("Namespace", name)
    until(lambda: not cluster.list("Pod", name), what="the pods to go")


@pytest.fixture(scope="module")
def ada(cluster, namespace):
    """The cluster as she sees it."""
    seen = Cluster(cluster.home)
    seen.env = {**cluster.env, "KUBECONFIG": str(user_kubeconfig(cluster, namespace, "ada", ["vision"]))}
    return seen


@pytest.fixture(scope="module", autouse=True)
def client(ada):
    with drover.Client(ada.kubeconfig) as connected:
        master = role(SERVE + ECHO, gpus=1, restart="OnFailure", stdin=True, tty=True)
        worker = role(SERVE + "trap 'exit 143' TERM; wait", gpus=2, restart="OnFailure")
        connected.submit(job(Master=master, Worker=worker))
        yield connected
        connected.delete(*connected.list())


@contextlib.contextmanager
def background(user, *args):
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    # A shell starts background commands, as pytest may be, with Ctrl-C ignored.
    command = ["env", "--default-signal=INT", DROVER, *args]
    with subprocess.Popen(command, env=user.env, text=True, stdin=subprocess.DEVNULL, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def fetch(url):
    try:
        return DIRECT.open(url, timeout=30).read()
    except OSError as error:
        raise AssertionError(error) from None


def test_exec_waits_for_the_replica_and_passes_streams_words_and_the_code(ada, client):
    script = 'cat; printf "%s|" "$@"; nvidia-smi -L | wc -l; echo rank $RANK >&2; exit 7'
    words = ["sh", "-c", script, "sh", "a b", "$HOME", "é&=+"]
    done = ada.drover("exec", "train", "-r", "worker-0", "--", *words, stdin="in\n", check=False)
    assert (done.returncode, done.stdout) == (7, "in\na b|$HOME|é&=+|2\n")
    assert done.stderr.endswith("rank 1\n")

    noise = random.Random(1).randbytes(3 << 20)
    assert client.exec("train", ["cat"], stdin=noise) == (0, noise, b"")
    assert client.exec("train", "echo $RANK", replica="1").stdout == b"1\n"
    with pytest.raises(drover.NotFound, match="has no program 'ls -l'"):
        client.exec("train", ["ls -l"])
    with pytest.raises(drover.NotFound, match="Did you mean worker-0"):
        client.exec("train", "true", replica="worker0")
    with pytest.raises(drover.NotFound, match="They have pytorch"):
        client.exec("train", "true", container="sidecar")


def test_signals_reach_a_command_without_a_terminal(ada, client):
    script = (
        "trap 'echo caught; exit 9' INT; trap 'touch /tmp/hung-up; exit' HUP; echo ready; while sleep 0.1; do :; done"
    )
    with background(ada, "exec", "train", "--", "sh", "-c", script) as running:
        assert running.stdout.readline() == "ready\n"
        running.send_signal(signal.SIGINT)
        assert (running.stdout.read(), running.wait(60)) == ("caught\n", 9)
    with background(ada, "exec", "train", "--", "sh", "-c", script) as running:
        assert running.stdout.readline() == "ready\n"
        running.terminate()
        assert running.wait(60) == 143
    until(lambda: client.exec("train", "ls /tmp/hung-up").exit_code == 0)


def test_attach_is_a_real_terminal(ada):
    with Terminal([DROVER, "attach", "train"], ada.env, rows=31, columns=101) as screen:
        screen.expect(r"[#$] $")
        screen.type("until [ \"$(stty size)\" = '31 101' ]; do sleep 0.1; done; echo sized$RANK\r")
        screen.expect("sized0")
        screen.resize(40, 120)
        screen.type("until [ \"$(stty size)\" = '40 120' ]; do sleep 0.1; done; echo resized$RANK\r")
        screen.expect("resized0")
        screen.type("sh -c 'echo asleep$RANK; exec sleep 600'\r")
        screen.expect("asleep0")
        screen.type("\x03")
        screen.expect(r"[#$] $")
        screen.type("exit $(($? - 100))\r")
        assert (screen.process.wait(60), screen.modes()) == (130 - 100, screen.modes_at_start)


def test_attach_joins_the_main_command_and_leaves_it_running(ada, client):
    with Terminal([DROVER, "attach", "train", "--main"], ada.env) as screen:
        screen.expect("Ctrl-P Ctrl-Q")
        until(lambda: screen.modes() != screen.modes_at_start)
        screen.type("hello\r")
        screen.expect("heard:hello")
        screen.type("\x10\x11")
        assert (screen.process.wait(60), screen.modes()) == (0, screen.modes_at_start)
    assert [(each.state, each.restarts) for each in client.get("train").replicas] == [("Running", 0)] * 2


def test_cp_brings_a_folder_there_and_back(ada, client, tmp_path):
    sent = tmp_path / "my model"
    (sent / "empty").mkdir(parents=True)
    (sent / "-weights é.bin").write_bytes(random.Random(2).randbytes(2 << 20))
    (sent / "run.sh").touch(0o755)
    (sent / "latest").symlink_to("run.sh")
    ada.drover("cp", sent, "train:/tmp", "-r", "worker-0")
    ada.drover("cp", "train:/tmp/my model", tmp_path / "back", "-r", "worker-0")
    assert ada.run("diff", "-r", "--no-dereference", sent, tmp_path / "back").stdout == ""
    assert os.access(tmp_path / "back/run.sh", os.X_OK)

    assert client.upload("train", sent / "latest", "/tmp/renamed") == "/tmp/renamed"
    assert client.download("train", "/tmp/www/rank", tmp_path).read_text() == "0\n"
    (sent / "run.sh").write_text("new")
    client.upload("train", sent, "/tmp/", replica="worker-0")
    client.download("train", "/tmp/my model/.", tmp_path / "back", replica="worker-0")
    assert (tmp_path / "back/my model/latest").read_text() == "new"


def test_a_copy_that_fails_says_why_and_leaves_nothing(client, tmp_path):
    (tmp_path / "file").write_bytes(bytes(4 << 20))
    for copy, error, words in [
        (lambda: client.download("train", "/tmp/absent", tmp_path), drover.NotFound, "no file or folder /tmp/absent"),
        (lambda: client.download("train", "/tmp/www", tmp_path / "a/b"), drover.NotFound, "no folder"),
        (lambda: client.download("train", "/tmp/www", tmp_path / "file"), drover.InvalidInput, "is a folder"),
        (lambda: client.upload("train", tmp_path / "absent", "/tmp"), drover.NotFound, "absent"),
        (lambda: client.upload("train", tmp_path / "file", "/no/where"), drover.NotFound, "no folder /no"),
        (lambda: client.upload("train", tmp_path / "file", "/proc"), drover.DroverError, "failed in master-0: mkdir"),
        (lambda: client.upload("train", tmp_path, "/tmp/www/rank"), drover.InvalidInput, "a folder"),
    ]:
        with pytest.raises(error, match=words):
            copy()
    assert [each.name for each in tmp_path.iterdir()] == ["file"]
    assert client.exec("train", "ls -A /tmp/www").stdout == b"rank\n"


def test_who_i_am_and_what_i_may_do(cluster, namespace, ada):
    me = json.loads(ada.drover("whoami", "-o", "json").stdout)
    assert (me["name"], me["namespace"], me["allNamespaces"]) == ("ada", namespace, False)
    assert ("vision" in me["groups"], {"submit", "exec"} <= set(me["may"])) == (True, True)
    assert "nothing here" in ada.drover("-n", "default", "whoami").stdout

    with drover.Client(user_kubeconfig(cluster, namespace, "vic", role="view")) as viewer:
        assert viewer.whoami().may == ["list", "logs"]
        with pytest.raises(drover.Forbidden, match="pods/exec"):
            viewer.exec("train", "true")
        with pytest.raises(drover.Forbidden, match="pods/portforward"), viewer.forward("train", 8080):
            pass


def test_the_shell_completes_live_names(ada):
    def completed(line):
        words = {"_DROVER_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        done = subprocess.run([DROVER], env=ada.env | words, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return re.findall(r"^plain,(.*)", done.stdout, re.MULTILINE)

    assert completed("drover logs t") == ["train"]
    assert completed("drover exec train -r w") == ["worker-0"]
    assert completed("drover -n default get t") == []


def test_get_tells_the_story(ada, client):
    running = reaches(client, "train", "Running")
    assert [moment.what for moment in running.timeline] == ["Submitted", "Placed", "Running"]
    assert [(each.chief, each.cards_asked) for each in running.replicas] == [(True, 1), (False, 2)]
    assert client.list(replicas=True) == [running]
    assert running.cards_held == 3
    shown = ada.drover("get", "pytorch", "train", "--events").stdout
    assert re.search(r"Placed on node\d.*pod/train-worker-0 +Started", shown, re.DOTALL), shown
    assert "\x1b" not in shown


def test_top_shows_the_jobs_cards_and_what_is_left(ada):
    assert re.search(r"\ntrain +PyTorchJob +Running +\w+ +3 +3 +0% +0Mi +node", ada.drover("top", "job").stdout)
    [usage] = json.loads(ada.drover("top", "job", "train", "-o", "json").stdout)
    assert [each["card"]["holders"][0]["replica"] for each in usage["held"]] == ["master-0", "worker-0", "worker-0"]
    assert re.search(r"\nv100-32g +13/16 +13 workers of 1 card +8 ", ada.drover("top", "node", "-d").stdout)


def test_a_forward_outlives_a_restart_and_ends_with_the_job(cluster, ada, client):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(drover.Conflict, match="is taken"), client.forward("train", 8080, local_port=port):
            pass
    with background(ada, "port-forward", "train", "-r", "worker-0", ":8080", ":8081") as forwarding:
        served, closed = (forwarding.stdout.readline().split()[0] for _ in range(2))
        assert until(lambda: fetch(f"http://{served}/rank")) == b"1\n"
        noise = random.Random(3).randbytes(4 << 20)
        client.exec("train", "cat > /tmp/www/noise", replica="worker-0", stdin=noise)
        assert fetch(f"http://{served}/noise") == noise
        with pytest.raises(AssertionError):
            fetch(f"http://{closed}/")
        assert any("Nothing listens on port 8081" in line for line in forwarding.stderr)

        cluster.delete("Pod", "train-worker-0", client.namespace)
        reaches(client, "train", "Running", attempt=2)
        assert until(lambda: fetch(f"http://{served}/rank")) == b"1\n"
        client.delete("train")
        assert forwarding.wait(60) == 66


def test_logs_hold_the_run_before_a_restart_and_outlive_the_pods(cluster, client):
    twice = "if [ -e /dev/shm/ran ]; then echo second; sleep 600; fi; touch /dev/shm/ran; echo first; exit 1"
    cleaned = {"runPolicy": {"cleanPodPolicy": "All"}}
    client.submit(
        job(name="twice", Master=role(twice, restart="OnFailure")),
        job(name="gone", Master=role("echo last words; exit 4"), spec=cleaned),
    )
    until(lambda: [line.text for line in client.logs("twice")] == ["first", "second"])
    client.delete("twice")
    assert reaches(client, "gone", "Failed").exit_code == 4
    until(lambda: not client.get("gone").replicas)
    for follow in (False, True):
        assert [line.text for line in client.logs("gone", follow=follow)] == ["last words"]


def test_tensorboard_is_served_after_its_job_has_ended(ada, client):
    client.submit(job(name="board", annotations={"drover.dev/tensorboard": "/logs"}, Master=role("true")))
    client.wait("board")
    with pytest.raises(drover.Conflict, match="has ended"):
        client.exec("board", "true")
    with background(ada, "tensorboard", "board", "--port", "0") as serving:
        assert "scalars" in json.loads(fetch(serving.stdout.readline().strip() + "data/plugins_listing"))
        serving.send_signal(signal.SIGINT)
        assert serving.wait(60) == 130
