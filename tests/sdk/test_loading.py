import subprocess
import sys

import drover
from drover import sdk


def test_every_public_name_loads():
    assert [name for package in (drover, sdk) for name in package.__all__ if not hasattr(package, name)] == []


def test_listing_loads_nothing_that_only_other_commands_need():
    script = "import sys, drover.cli.list; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"drover.sdk.building.spec", "drover.sdk.submit", "drover.engine", "tarfile"} & set(loaded)
