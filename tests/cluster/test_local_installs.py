"""Drover installed outside the checkout starts a cluster and runs a job."""

import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from drover.local.programs import cache_folder
from tests.harness.cluster import Cluster
from tests.harness.manifests import container

pytestmark = pytest.mark.own_cluster

CHECKOUT = Path(__file__).resolve().parents[2]
UV = Path(sys.executable).with_name("uv")


def wheel(folder):
    subprocess.run(
        [UV, "build", "-q", "--wheel", "--no-build-isolation", "-p", sys.executable, "-o", folder, CHECKOUT], check=True
    )
    return next(folder.glob("*.whl")).as_uri()


def repository(folder):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("the sources are not a git checkout")
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize(("source", "umask"), [(wheel, 0o077), (repository, 0o022)], ids=["wheel", "git"])
def test_an_install_starts_a_cluster_and_runs_a_job(source, umask, tmp_path):
    """Only the `local` extra is installed, so an import that it does not declare fails here."""
    environment = tmp_path / "environment"
    subprocess.run([UV, "venv", "-q", "-p", sys.executable, environment], check=True, umask=umask)
    install = [UV, "pip", "install", "-q", "-p", environment, f"drover-k8s[local] @ {source(tmp_path)}"]
    # A cache of their own: the first install leaves private files in it, which the second then meets.
    install += ["--cache-dir", cache_folder() / "test-installs"]
    subprocess.run(install, check=True, cwd=tmp_path, umask=umask)

    drover = environment / "bin/drover"
    script = "python -c 'import drover; print(drover.__file__)' && nvidia-smi -L"
    master = {"replicas": 1, "template": {"spec": {"containers": [container("pytorch", script, gpus=1)]}}}
    job = {
        "apiVersion": "kubeflow.org/v1",
        "kind": "PyTorchJob",
        "metadata": {"name": "installed"},
        "spec": {"pytorchReplicaSpecs": {"Master": master}},
    }
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(job))
    cluster = Cluster(tmp_path / "home")
    try:
        cluster.run(drover, "cluster", "up", "--offline", "--node", "t4", timeout=280)
        cluster.attach()
        cluster.run(drover, "submit", "-f", tmp_path / "job.yaml")
        cluster.run(drover, "wait", "installed")
        log = cluster.run(drover, "logs", "installed").stdout
    finally:
        cluster.run(drover, "cluster", "down", "--purge")
    assert str(environment) in log
    assert "Tesla T4" in log
