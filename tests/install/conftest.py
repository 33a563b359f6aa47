import os

import pytest
from click.testing import CliRunner

from drover.cli.main import drover
from drover.local import programs


@pytest.fixture
def run(monkeypatch):
    """The command, with Helm on PATH and no cluster."""
    monkeypatch.setenv("PATH", f"{programs.fetch(offline=True, report=print).folders[0]}:{os.environ['PATH']}")
    monkeypatch.setenv("KUBECONFIG", os.devnull)
    return lambda *arguments, **options: CliRunner().invoke(drover, arguments, catch_exceptions=False, **options).stdout
