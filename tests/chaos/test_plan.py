import itertools
from collections import Counter

from tests.chaos import jobs, plan

NODES = ["node1", "node2"]


def test_a_seed_always_brings_the_same_faults_and_jobs():
    def brought(seed):
        return list(plan.storms(seed, 50, NODES, 4)), list(itertools.islice(jobs.stream(seed, "default", 4), 20))

    assert brought(1) == brought(1)
    assert all(one != other for one, other in zip(brought(1), brought(2), strict=True))


def test_every_storm_has_every_kind_and_the_count_is_kept():
    whole, short = plan.storms(1, plan.STORM + len(plan.KINDS), NODES, 4)
    assert Counter(each.kind for each in whole) == {kind: number for kind, (number, *_) in plan.KINDS.items()}
    assert sorted(each.kind for each in short) == sorted(plan.KINDS)
