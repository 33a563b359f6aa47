import os

import pytest
from click.testing import CliRunner

from drover.cli.main import drover
from drover.install.helm import Helm
from drover.local import programs


@pytest.fixture
def run(monkeypatch):
    """The command, with Helm on PATH and no cluster."""
    monkeypatch.setenv("PATH", f"{programs.fetch(offline=True, report=print).folders[0]}:{os.environ['PATH']}")
    monkeypatch.setenv("KUBECONFIG", os.devnull)
    return lambda *arguments, **options: CliRunner().invoke(drover, arguments, catch_exceptions=False, **options).stdout


@pytest.fixture
def helm():
    """Not in the test, since a first fetch runs an event loop of its own."""
    return Helm(str(programs.fetch(offline=True, report=print).find("helm")), major=4)
