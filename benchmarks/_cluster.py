"""A fresh two-node cluster for one benchmark, and the job that benchmarks submit."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from drover.local.home import Home

DROVER = (sys.executable, "-m", "drover")


@contextlib.contextmanager
def fresh_cluster(*flags: str) -> Iterator[Home]:
    with tempfile.TemporaryDirectory(prefix="drover-") as folder:
        options = {
            "env": os.environ | {"DROVER_HOME": folder},
            "stdout": subprocess.DEVNULL,
            "stderr": subprocess.DEVNULL,
        }
        try:
            subprocess.run(
                [*DROVER, "cluster", "up", "--offline", "--set=console.enabled=false", *flags], check=True, **options
            )
            yield Home(Path(folder))
        finally:
            subprocess.run([*DROVER, "cluster", "down", "--purge"], check=True, **options)


def pod_spec(cards: int) -> dict:
    container = {"name": "pytorch", "image": "drover.local/host", "resources": {"limits": {"nvidia.com/gpu": cards}}}
    return {"containers": [container], "terminationGracePeriodSeconds": 1}


def two_pod_job(name: str, cards: int) -> dict:
    roles = {role: {"template": {"spec": pod_spec(cards)}} for role in ("Master", "Worker")}
    return {
        "apiVersion": "kubeflow.org/v1",
        "kind": "PyTorchJob",
        "metadata": {"name": name},
        "spec": {"pytorchReplicaSpecs": roles},
    }


def spread(values: Sequence[float], digits: int) -> str:
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"
