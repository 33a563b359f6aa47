from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.harness import lanes

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_configure(config):
    for marker in (
        "profile(name): the module's tests share the cluster that tests/harness/profiles.py lists under this name",
        "own_cluster: the module's tests start clusters themselves, so the shared one is stopped first",
        "two_clusters: has two clusters at once, so the other lane must have none",
        "cluster: given to every test in tests/cluster",
        "slow: needs no cluster, but takes too long for `make quick`",
    ):
        config.addinivalue_line("markers", marker)


@pytest.hookimpl(tryfirst=True)  # before `-m` reads the markers
def pytest_collection_modifyitems(items):
    lanes.arrange(items)


@pytest.fixture(scope="session")
def shared():
    """The folder of third-party manifests and recordings, which is no part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "manifests").is_dir():
        pytest.skip("there is no folder of third-party samples beside the checkout")
    return folder
