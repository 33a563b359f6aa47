"""Starting and stopping. Each test has a small cluster of its own."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from drover.local.home import Home
from tests.harness.cluster import DROVER, UP, Cluster
from tests.harness.manifests import container, pod
from tests.harness.waiting import until

pytestmark = pytest.mark.own_cluster

NO_COMPONENTS = [f"--set={name}.enabled=false" for name in ("operator", "scheduler", "agent", "console")]


@pytest.fixture
def own(tmp_path):
    """Its folder's name is too long for a socket's path, and is hard on shells and option lists."""
    cluster = Cluster(tmp_path / f'it\'s $odd, "é" {"long " * 25}')
    yield cluster
    cluster.drover("cluster", "down", "--purge")


@pytest.fixture
def neighbour(tmp_path):
    cluster = Cluster(tmp_path / "neighbour")
    try:
        cluster.up("--node", "cpu", *NO_COMPONENTS)
        yield cluster
    finally:
        cluster.drover("cluster", "down", "--purge")


def start_up(cluster, *flags):
    command = [DROVER, *UP, *flags]
    return subprocess.Popen(command, env=cluster.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def status(cluster):
    return json.loads(cluster.drover("cluster", "status", "-o", "json").stdout)


def processes(cluster):
    """The host's numbers of the cluster's processes, with their commands, for as long as they live."""
    namespace = Path(f"/proc/{Home(cluster.home).first_process()}/ns/user").readlink()
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "ns/user").readlink() == namespace:
                found[int(process.name)] = (process / "cmdline").read_text()
    return found


def survivors(earlier):
    def command(pid):
        with contextlib.suppress(OSError):
            return Path(f"/proc/{pid}/cmdline").read_text()

    return [pid for pid, was in earlier.items() if was and command(pid) == was]


def host_state():
    sysctls = ("vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops", "net/ipv4/ip_forward")
    settings = [Path("/proc/sys", name).read_text() for name in sysctls]
    return Path("/proc/self/mountinfo").read_text(), socket.if_nameindex(), socket.gethostname(), settings


@pytest.mark.two_clusters
def test_a_cluster_from_its_first_start_to_its_purge(own, neighbour):
    before = host_state()
    both = [start_up(own, "--node", "t4:2") for _ in range(2)]
    said = sorted(process.communicate() for process in both)
    assert [process.returncode for process in both] == [0, 0], said
    assert ["already up" in output for output, _ in said] == [True, False]
    own.attach()
    assert host_state() == before
    assert [node["status"]["allocatable"]["nvidia.com/gpu"] for node in own.list("Node")] == ["2"]
    assert [node["status"]["allocatable"].get("nvidia.com/gpu") for node in neighbour.list("Node")] == [None]
    neighbour.drover("cluster", "down")

    # Copied, not bound: a bound file would die when the host replaced it, and no container could start.
    assert (own.home / "nodes/node1/root/etc/os-release").read_text() == Path("/etc/os-release").read_text()

    refused = own.drover("cluster", "up", "--node", "t4:4", check=False)
    assert refused.returncode == 73
    assert "--offline --node t4:2" in refused.stderr

    own.drover("cluster", "image", "add", "registry.invalid/kept:1")
    script = "mkdir -p /tmp/private && chmod 700 /tmp/private && touch /tmp/private/file; sleep 3600"
    main = container(script=script, image="registry.invalid/kept:1", imagePullPolicy="Always")
    kept = own.create(pod("kept", main, restartPolicy="Always", securityContext={"runAsUser": 1234}), "default")
    own.pod_in_phase("kept", "default", "Running")
    _survives_the_death_of_its_programs(own)
    _keeps_the_chart_of_an_earlier_release(own)

    server, running = status(own)["server"], processes(own)
    assert any(command.startswith("sleep\0003600") for command in running.values())
    own.drover("cluster", "down")
    assert not survivors(running)
    assert host_state() == before
    assert status(own)["state"] == "Stopped"
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(server.rpartition(":")[2])))

    own.drover("cluster", "up")
    assert (status(own)["server"], status(own)["offline"]) == (server, True)
    assert own.list("Node")[0]["status"]["allocatable"]["nvidia.com/gpu"] == "2"
    assert own.get("Pod", "kept", "default")["metadata"]["uid"] == kept["metadata"]["uid"]
    until(lambda: own.kubectl("exec", "kept", "--", "ls", "/tmp/private/file"), what="the pod to run again")

    own.drover("cluster", "down", "--purge")
    assert status(own)["state"] == "Absent"
    assert not [entry for entry in own.home.glob("*") if entry.is_dir()]


def _survives_the_death_of_its_programs(own):
    def programs():
        return {program["name"]: (program["serving"], program["restarts"]) for program in status(own)["programs"]}

    os.kill(next(pid for pid, command in processes(own).items() if command.startswith("kube-sched")), signal.SIGKILL)
    until(lambda: programs()["kube-scheduler"] == (True, 1), what="the supervisor to restart the scheduler")
    for name in ("etcd", "kube-apiserver", "node1/containerd", "node1/kubelet"):
        own.drover("cluster", "restart", name)
        assert programs()[name] == (True, 1)
    until(lambda: own.kubectl("exec", "kept", "--", "true"))
    assert own.get("Pod", "kept", "default")["status"]["containerStatuses"][0]["restartCount"] == 0


def _keeps_the_chart_of_an_earlier_release(own):
    plan, digest = own.home / "run/plan.json", own.home / "run/chart-digest"
    plan.write_text(json.dumps({k: v for k, v in json.loads(plan.read_text()).items() if k != "generation"}))
    digest.write_text("an earlier chart")
    assert "To upgrade: drover cluster down" in own.drover("cluster", "up").stderr
    assert digest.read_text() == "an earlier chart"


def test_starts_that_are_cut_short_or_fail_leave_nothing_and_hinder_no_later_one(own):
    for how, progress in ((signal.SIGINT, "Starting node1"), (signal.SIGKILL, "Installing")):
        with start_up(own, "--node", "cpu", "--node", "cpu") as process:
            assert any(progress in line for line in process.stderr)
            running = processes(own)
            process.send_signal(how)
            assert "Traceback" not in process.stderr.read()
        until(lambda running=running: not survivors(running), what=f"the cluster to end after {how.name}")

    refused = own.drover(*UP, "--set=a[x]=1", check=False)
    assert refused.returncode == 65
    assert "Starting" not in refused.stderr

    failed = own.drover(*UP, "--node=cpu", "--node=cpu", "--set=image.tag=absent", check=False)
    assert failed.returncode == 70
    assert "drover.local/host:absent" in failed.stderr
    assert (status(own)["state"], status(own)["nodes"]) == ("Stopped", {})

    shutil.rmtree(own.home / "run")
    (own.home / "pki/ca.key").write_text("")
    own.up("--node", "cpu", *NO_COMPONENTS)
    assert [node["metadata"]["name"] for node in own.list("Node")] == ["node1"]

    running = processes(own)
    shutil.rmtree(own.home / "run", ignore_errors=True)  # its programs still write there
    until(lambda: not survivors(running), what="a cluster whose folder is being deleted to end")
