"""The order of tests, and how `make test` deals them to its two lanes, each of which has one cluster at a time."""

import pytest

from tests.harness.profiles import PROFILES, profile_of

# Begun early, so that neither lane ends long after the other.
_LONGEST = ("test_training", "test_job_failures", "test_code", "test_mpi", "test_agent", "test_jobs")


def arrange(items):
    for item in items:
        profile = profile_of(item)
        if profile not in PROFILES or profile != profile_of(item.getparent(pytest.Module)):
            raise pytest.UsageError(f"{item.nodeid}: a whole module has one profile, of {', '.join(PROFILES)}")
        if item.path.parent.name == "cluster":
            item.add_marker("cluster")
        # A group stays in one lane. The default profile has too many tests for that, so both lanes start it.
        module = f"{item.path.parent.name}.{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(module if profile == "default" else profile))
    items.sort(key=_turn)


def _turn(item):
    """Those with clusters of their own, then each profile. The default is last: its small groups even out the end."""
    profile, name = profile_of(item), item.path.stem
    rank = _LONGEST.index(name) if name in _LONGEST and item.get_closest_marker("cluster") else len(_LONGEST)
    return not item.get_closest_marker("own_cluster"), profile == "default", profile, rank
