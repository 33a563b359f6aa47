import pytest
from click.testing import CliRunner

from drover.cli.main import drover
from drover.errors import Forbidden, Unreachable
from tests.harness.api_standin import StandIn


@pytest.mark.parametrize("error", [Unreachable, Forbidden])
def test_a_cluster_that_tells_nothing_is_an_error_and_leaves_no_bundle(tmp_path, error):
    with StandIn(tmp_path) as api:
        api.is_silent = error is Unreachable
        api.revoked.add("token-of-owner")
        flags = [f"--kubeconfig={api.kubeconfig}", f"--bundle={tmp_path / 'it.tar.gz'}"]
        with pytest.raises(error):
            CliRunner().invoke(drover, ["doctor", *flags], catch_exceptions=False)
    assert list(tmp_path.iterdir()) == [api.kubeconfig]
