"""The clusters that tests share. A module names one with `pytestmark = pytest.mark.profile("shares")`."""

import os
import shutil
import tempfile

from tests.harness.cluster import Cluster

# The flags of `drover cluster up`. Nodes are named node1, node2... in this order. Each row costs CI one more start.
PROFILES = {
    "default": ["--node=v100-32g:8", "--node=v100-32g:8", "--set=operator.nodeLostAfter=20"],
    "shares": [
        "--node=t4:1",
        "--node=v100-32g:8",
        "--node=a100-80g-mig:3",
        "--set=agent.overuseSeconds=5",
        "--set=usage.idleAfter=2s",
        "--set=console.enabled=true",
    ],
    "ascend": ["--node=ascend910b", "--node=ascend910b", "--node=t4:1"],
    "ascend-16": ["--node=ascend910b:16", "--node=ascend910b:16"],
    "extender": [
        "--extender",
        "--node=t4:1",
        "--node=v100-32g:8",
        "--node=a100-80g:1",
        "--set=console.enabled=true,logFormat=json",
    ],
    "host": ["--node=host"],
}
NO_CONSOLE = "--set=console.enabled=false"  # It is slow to start, so a profile that needs it says so.
REAL_CARDS = bool(os.environ.get("DROVER_TEST_REAL_CARDS"))  # `make test-gpu` sets it.


def profile_of(node):
    """The profile that a test or a module asks for."""
    marker = node.get_closest_marker("profile")
    return marker.args[0] if marker else "default"


class SharedCluster:
    """At most one cluster, which runs until another profile is asked for."""

    def __init__(self):
        self._profile = self._cluster = self._failure = None

    def of(self, profile):
        if profile != self._profile:
            self.stop()
            self._profile, self._cluster = profile, Cluster(tempfile.mkdtemp(prefix="drover-"))
            self._failure = "it was interrupted"
            try:
                self._cluster.up(NO_CONSOLE, *PROFILES[profile])
                self._failure = None
            except AssertionError as error:
                self._failure = error
        # A start that failed is not tried again for each module.
        assert not self._failure, f"the cluster of the profile {profile} did not start: {self._failure}"
        return self._cluster

    def stop(self):
        running, self._profile, self._cluster = self._cluster, None, None
        if running:
            running.drover("cluster", "down", "--purge")
            shutil.rmtree(running.home, ignore_errors=True)
