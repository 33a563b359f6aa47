import pytest

from drover.local.programs import cache_folder
from tests.limiter.bench import Bench


@pytest.fixture(scope="session")
def built():
    """Builds are named for their sources and flags, so they are kept from one run to the next."""
    return cache_folder() / "native"


@pytest.fixture
def bench(tmp_path, built):
    return Bench(tmp_path, built)
