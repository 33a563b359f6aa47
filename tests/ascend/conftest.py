import itertools

import pytest

from tests.ascend.server import Server


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    return tmp_path_factory.mktemp("built")


@pytest.fixture
def server(tmp_path, built):
    """Makes a simulated server from what `--node` takes."""
    made, numbers = [], itertools.count()

    def make(node, name="node1"):
        made.append(Server(tmp_path / str(next(numbers)), built, node, name))
        return made[-1]

    yield make
    for each in made:
        each.close()
