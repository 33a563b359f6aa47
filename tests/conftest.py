from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.harness.profiles import PROFILES, profile_of

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_configure(config):
    for marker in (
        "profile(name): the module's tests share the cluster that tests/harness/profiles.py lists under this name",
        "own_cluster: the module's tests start clusters themselves, so the shared one is stopped first",
        "slow: needs no cluster, but takes too long for `make quick`",
    ):
        config.addinivalue_line("markers", marker)


def pytest_collection_modifyitems(items):
    for item in items:
        if profile_of(item) not in PROFILES or profile_of(item) != profile_of(item.getparent(pytest.Module)):
            raise pytest.UsageError(f"{item.nodeid}: a whole module has one profile, of {', '.join(PROFILES)}")
    items.sort(key=lambda item: (not item.get_closest_marker("own_cluster"), profile_of(item)))


@pytest.fixture(scope="session")
def shared():
    """The folder of third-party manifests and recordings, which is no part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "manifests").is_dir():
        pytest.skip("there is no folder of third-party samples beside the checkout")
    return folder
