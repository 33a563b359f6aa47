"""Real MPI across two nodes: the examples, with each implementation, over both transports."""

from pathlib import Path

import pytest
import yaml

from drover.kinds import names
from tests.harness.cluster import HAS_USERS, needs_sshd
from tests.harness.jobs import reaches
from tests.harness.programs import conda_prefix

EXAMPLES = Path(__file__).parents[2] / "examples"
AWKWARD_NAME = "7.{}." + "x" * 58  # 65 characters at most, a leading digit, and dots.
SSH = "-F /job/ssh_config"
TRANSPORTS = ("exec", "ssh") if HAS_USERS else ("exec",)

# Package, what the library calls itself, mpiImplementation, and how it is told where ssh's settings are.
OTHERS = [
    ("openmpi=4.1", "Open MPI v4.1", "OpenMPI", {"OMPI_MCA_plm_rsh_agent": f"ssh {SSH}"}),
    ("mpich", "MPICH Version", "MPICH", {"HYDRA_LAUNCHER_EXEC": "/job/ssh"}),
    ("impi_rt", "Intel(R) MPI Library", "Intel", {"I_MPI_HYDRA_BOOTSTRAP_EXEC": "/job/ssh"}),
]


def add_image(cluster, name, package):
    cluster.drover("cluster", "image", "add", name, "--with", conda_prefix(package, "mpi4py", "openssh", "python=3.12"))


def check_result(cluster, client, name, library):
    found = reaches(client, name, "Succeeded")
    launcher, *workers = found.replicas
    assert (found.attempt, found.retries) == (1, 0)
    assert {worker.node for worker in workers} == {"node1", "node2"}
    log = cluster.log(launcher.pod, found.namespace)
    assert library in log
    assert f"pi = 3.14159265 from 4 ranks on {' '.join(names.host_name(name, each.name) for each in workers)}\n" in log


@pytest.mark.parametrize("transport", ["exec", pytest.param("ssh", marks=needs_sshd)])
def test_the_examples_with_open_mpi_5(cluster, client, namespace, transport):
    add_image(cluster, "drover.local/mpi", "openmpi=5")
    cluster.drover("submit", "-n", namespace, "-f", EXAMPLES / f"mpi-{transport}.yaml")
    check_result(cluster, client, f"allreduce-{transport}", "Open MPI v5")


@needs_sshd
def test_as_root_with_a_launcher_that_runs_ranks_too(cluster, client, namespace):
    add_image(cluster, "drover.local/mpi", "openmpi=5")
    script, job = yaml.safe_load_all((EXAMPLES / "mpi-ssh.yaml").read_text().replace("/tmp/.ssh", "/root/.ssh"))
    job["spec"] |= {"runLauncherAsWorker": True, "slotsPerWorker": 1}
    launcher, worker = (each["template"]["spec"] for each in job["spec"]["mpiReplicaSpecs"].values())
    del launcher["securityContext"], worker["securityContext"]
    launcher["containers"][0]["command"] = ["mpirun", "--allow-run-as-root", "python", "/job/allreduce.py"]
    cluster.create(script, namespace)
    cluster.create(job, namespace)
    reaches(client, "allreduce-ssh", "Succeeded", attempt=1)
    assert "pi = 3.14159265 from 3 ranks on allreduce-ssh-launcher " in cluster.log("allreduce-ssh-launcher", namespace)


@pytest.mark.parametrize(("package", "library", "implementation", "ssh_env"), OTHERS, ids=[row[0] for row in OTHERS])
def test_other_implementations_under_awkward_names(
    cluster, client, namespace, package, library, implementation, ssh_env
):
    image = f"drover.local/{implementation.lower()}"
    add_image(cluster, image, package)
    for port, transport in enumerate(TRANSPORTS, start=31000):
        script, job = yaml.safe_load_all((EXAMPLES / f"mpi-{transport}.yaml").read_text())
        script["data"]["ssh"] = f'#!/bin/sh\nexec ssh {SSH} "$@"\n'
        job["metadata"]["name"] = AWKWARD_NAME.format(transport)
        job["spec"]["mpiImplementation"] = implementation
        launcher, worker = (each["template"]["spec"] for each in job["spec"]["mpiReplicaSpecs"].values())
        launcher["containers"][0]["image"] = image
        # A host port keeps the workers apart and, unlike sixteen cards, lets both jobs run at once.
        worker["containers"][0] |= {"image": image, "resources": {}, "ports": [{"containerPort": 9, "hostPort": port}]}
        if transport == "ssh":
            launcher["containers"][0]["env"] = [{"name": name, "value": value} for name, value in ssh_env.items()]
            launcher["volumes"][0]["configMap"]["defaultMode"] = 0o555
        cluster.create(script, namespace)
        cluster.create(job, namespace)
    for transport in TRANSPORTS:
        check_result(cluster, client, AWKWARD_NAME.format(transport), library)
