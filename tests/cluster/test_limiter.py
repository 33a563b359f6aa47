"""Programs in pods meet their shares. `make test-gpu` runs this module on real cards."""

import re

import pytest

from tests.harness.busybox import add_busybox
from tests.harness.manifests import container, pod
from tests.harness.profiles import REAL_CARDS
from tests.harness.waiting import until
from tests.limiter.bench import checks, percent_in
from tests.limiter.checks import CHECKS

pytestmark = pytest.mark.profile("host" if REAL_CARDS else "shares")

MIB = 3072


def sharing(name, command, compute=0, **fields):
    limits = {"drover.dev/card": 1, "drover.dev/card-memory": MIB}
    limits |= {"drover.dev/card-compute": compute} if compute else {}
    return container(name, command=command, resources={"limits": limits}, **fields)


def ended(cluster, name, namespace):
    """Each container's exit code and log."""
    statuses = cluster.pod_in_phase(name, namespace, "Succeeded", "Failed")["status"]
    assert all("terminated" in each["state"] for each in statuses.get("containerStatuses", [{"state": {}}])), statuses
    return {
        each["name"]: (each["state"]["terminated"]["exitCode"], cluster.log(name, namespace, each["name"]))
        for each in statuses["containerStatuses"]
    }


def test_a_program_meets_its_share_of_memory(cluster, namespace):
    """It runs with no privileges, a read-only root, and none of the container's environment, as under ssh."""
    script = """
        echo "$GPU_MEMORY $GPU_COMPUTATION"; nvidia-smi --query-gpu=memory.total --format=csv,noheader
        ls /opt/driver/libcuda.so.1; exec env -i PATH="$PATH" "$@" """
    security = {"runAsUser": 65532, "readOnlyRootFilesystem": True, "capabilities": {"drop": ["ALL"]}}
    main = sharing("main", ["sh", "-c", script, "-", *checks(MIB, "check")], securityContext=security)
    without_libc = sharing("static", ["sh", "-c", "echo $GPU_COMPUTATION"], 5, image=add_busybox(cluster))
    annotations = {"kubernetes.io/baidu-cgpu.nvidia-driver-lib": "/opt/driver"}
    cluster.create(pod("memory", main, without_libc, annotations=annotations), namespace)

    results = ended(cluster, "memory", namespace)
    assert results["static"] == (0, "5\n")
    code, log = results["main"]
    shown = [line for line in log.splitlines() if not line.startswith("drover-limiter:")]
    passes = [f"passed {each.__name__}" for each in CHECKS]
    assert (code, shown) == (0, ["3 100", f"{MIB} MiB", "/opt/driver/libcuda.so.1", *passes]), log


def test_a_program_is_held_to_its_share_of_compute(cluster, namespace):
    """The first pace alone would give these short kernels 1%, and no pace would give them all."""
    ways = ("kernel", "graph", "cooperative")
    containers = (sharing(way, checks(MIB, "burn", way, 5, 1000), 15) for way in ways)
    cluster.create(pod("compute", *containers), namespace)
    got = {way: percent_in(log) for way, (_, log) in ended(cluster, "compute", namespace).items()}
    assert all(7 < got[way] < 22 for way in ways), got


def test_the_prestop_hook_ends_the_first_process_and_returns_its_share(cluster, namespace):
    """Python as a container's first process ignores SIGTERM, so without the hook this pod would stay for an hour."""
    hook = {"preStop": {"exec": {"command": ["/bin/sh", "-c", "kill -10 1 && sleep 1"]}}}
    holder = sharing("main", checks(MIB, "hold", 2048), 20, lifecycle=hook)
    cluster.create(pod("holder", holder, terminationGracePeriodSeconds=3600), namespace)
    node = cluster.pod_in_phase("holder", namespace, "Running")["spec"]["nodeName"]
    until(lambda: "holding" in cluster.log("holder", namespace), what="the program to take its memory")
    used = cluster.kubectl("exec", "-n", namespace, "holder", "--", "nvidia-smi").stdout
    assert 2048 < int(re.search(rf"(\d+)MiB / +{MIB}MiB", used)[1]) < MIB

    cluster.delete("Pod", "holder", namespace)
    until(lambda: not cluster.get("Pod", "holder", namespace), what="the pod to go")
    until(lambda: not cluster.get("NodeCards", node)["status"].get("shares"), what="its share to be free")
