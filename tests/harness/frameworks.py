"""The examples, run as they are in the environments that examples/README.md describes."""

import hashlib
import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest

from drover.local.programs import cached
from tests.harness.waiting import until

EXAMPLES = Path(__file__).parents[2] / "examples"
PACKAGES = {
    "mxnet": ("mxnet==1.9.1", "numpy==1.23.5"),
    "xgboost": ("xgboost-cpu==3.2.0",),
    "tensorflow": ("tensorflow-cpu==2.22.0",),
    "jax": ("jax==0.10.2",),
    "paddle": ("paddlepaddle==3.3.1", "setuptools"),
}
LEARNED = "learned 1.00 2.00 3.00 4.00"
"""The weights that most examples fit. A rank that got nothing from its peers would miss at least two."""
_UV = str(Path(sys.executable).with_name("uv"))


def add_image(cluster, framework):
    """Serve `drover.local/FRAMEWORK`, or skip the test where the framework has no wheel."""
    cluster.drover("cluster", "image", "add", f"drover.local/{framework}", "--with", environment(framework))


def environment(framework):
    packages = PACKAGES[framework]

    def fill(folder):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        flags = ["--python", folder / "bin/python", "--only-binary", ":all:", "--no-cache", "--compile-bytecode"]
        done = subprocess.run([_UV, "pip", "install", *flags, *packages], capture_output=True, text=True)
        if done.returncode and re.search(r"no (usable )?wheels", " ".join(done.stderr.split())):
            pytest.skip(f"{' '.join(packages)}: no wheel for Python {platform.python_version()}, {platform.machine()}")
        assert done.returncode == 0, done.stderr

    digest = hashlib.sha256(repr((packages, sys.base_prefix, sys.version)).encode()).hexdigest()[:12]
    return cached(f"test-{framework}-{digest}", fill, lambda news: print(news, file=sys.stderr))


def submit(cluster, namespace, example):
    cluster.drover("submit", "-n", namespace, "-f", EXAMPLES / f"{example}.yaml")


def results(cluster, namespace, name, ranks):
    """Wait until the job succeeds, and return what each rank said in its line `rank R of N ...`."""
    ended = cluster.drover("wait", "-n", namespace, name, "--timeout", "200s", check=False)
    assert ended.returncode == 0, ended.stderr + cluster.drover("logs", "-n", namespace, name, check=False).stdout

    def said():
        pods = [pod["metadata"]["name"] for pod in cluster.list("Pod", namespace)]
        logs = "".join(cluster.log(pod, namespace) for pod in pods)
        found = dict(re.findall(rf"rank (\d+) of {ranks} ((?:learned|has) .*)", logs))
        assert sorted(map(int, found)) == list(range(ranks)), logs
        return list(found.values())

    return until(said, what="every rank's result")
