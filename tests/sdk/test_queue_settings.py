"""A queue's settings, from what an administrator writes to what the scheduler reads."""

import msgspec
import pytest

from drover.cli import queue as commands
from drover.errors import InvalidInput
from drover.model.queues import NodeGroups, Queue
from drover.objects.queues import QueueObject, check_queue
from drover.sdk.links import People, Subject
from drover.sdk.queue_settings import QueueSettings, apply, check_among

GPU, A100 = "nvidia.com/gpu", "cards.drover.dev/a100"
BARE = {"metadata": {"name": "team"}}
EVERYTHING = {
    "parent": "lab",
    "weight": 3,
    "priority": 2,
    "guarantee": {"GPU": 1},
    "deserved": {"gpu": 2.5, "A100": "2", "mem": "64Gi"},
    "capability": {"huawei.com/Ascend910": 8, "baidu.com/v100_32g_cgpu": 4},
    "user_limit": {"gpu": 0.5, "cpu": "1500m"},
    "reclaimable": False,
    "strict": True,
    "closed": False,
    "preemptable": True,
    "priorities": ["low", "normal"],
    "default_time_limit": 3600,
    "longest_time_limit": 86400,
    "least_run_time": 600,
    "checkpoint_grace": 90,
    "node_groups": ["a"],
    "preferred_node_groups": ["b"],
    "barred_node_groups": "c",
    "shunned_node_groups": ["d"],
}


def read(body):
    return check_queue(msgspec.convert(body, QueueObject))


def test_every_setting_reaches_the_scheduler():
    assert EVERYTHING.keys() == QueueSettings.__annotations__.keys()
    assert read(apply(BARE, EVERYTHING)) == Queue(
        name="team",
        parent="lab",
        weight=3,
        priority=2,
        guarantee={GPU: 1000},
        deserved={GPU: 2500, A100: 2000, "memory": 1000 * 64 << 30},
        capability={"huawei.com/Ascend910": 8000, "cards.drover.dev/v100-32g": 4000},
        user_limit={GPU: 500, "cpu": 1500},
        reclaimable=False,
        strict=True,
        preemptable=True,
        priorities=("low", "normal"),
        default_time_limit=3600,
        longest_time_limit=86400,
        least_run_time=600,
        checkpoint_grace=90,
        node_groups=NodeGroups(required=("a",), preferred=("b",), barred=("c",), shunned=("d",)),
    )


def test_every_setting_has_a_flag():
    for command in (commands.create, commands.change):
        assert EVERYTHING.keys() <= {param.name for param in command.params}


def test_none_takes_every_setting_away():
    assert apply(apply(BARE, EVERYTHING), dict.fromkeys(EVERYTHING)) == BARE


def test_a_change_keeps_what_it_does_not_name():
    stored = {"metadata": {"name": "team", "annotations": {"note": "x"}}, "spec": {"type": "kube"}}
    stored["spec"]["deserved"] = {"baidu.com/a100_cgpu": 1, "cpu": 4, GPU: 2}
    changed = apply(stored, {"deserved": {"a100": 8, "gpu": None}, "user_limit": {"gpu": 1}})
    assert changed["spec"] == {"type": "kube", "deserved": {A100: "8", "cpu": 4}}
    assert read(apply(changed, {"user_limit": {"cpu": 2}})).user_limit == {GPU: 1000, "cpu": 2000}
    assert changed["metadata"]["annotations"]["note"] == "x"


def test_a_new_weight_wins_over_volcanos_older_hierarchy():
    older = {"volcano.sh/hierarchy": "root/lab/team", "volcano.sh/hierarchy-weights": "1/2/3"}
    queue = read(apply({"metadata": {"name": "team", "annotations": older}}, {"weight": 9}))
    assert (queue.parent, queue.weight) == ("lab", 9)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"deserved": {"memroy": "1Gi"}}, "Did you mean memory"),
        ({"deserved": {"npu": 8}}, "huawei.com/Ascend910"),
        ({"deserved": {"gpu": "eight"}}, "not a quantity"),
        ({"deserved": {"gpu": -1}}, "less than 0"),
        ({"deserved": {"gpu": "9e99"}}, "too large"),
        ({"deserved": {"drover.dev/card-memory": 1}}, "fractions of cards"),
        ({"weight": 0}, "from 1 to 65,535"),
        ({"least_run_time": -5}, "from 0 to ten years"),
        ({"wieght": 1}, "Did you mean weight"),
    ],
)
def test_a_bad_setting_is_named(settings, words):
    with pytest.raises(InvalidInput, match=words):
        apply(BARE, settings)


LAB = Queue(name="lab", deserved={GPU: 8000}, capability={GPU: 12000})
TREE = {"lab": LAB, "old": Queue(name="old", parent="lab", deserved={GPU: 6000}, capability={GPU: 10000})}


@pytest.mark.parametrize(
    ("queue", "words"),
    [
        (
            Queue(name="new", guarantee={GPU: 3000}, capability={GPU: 2000}),
            "guarantee of new would be 3, which is above",
        ),
        (Queue(name="new", parent="lab", deserved={GPU: 3000}), "deserved of new and old would be 9"),
        (Queue(name="new", parent="old", capability={GPU: 11000}), "above the capability of old, 10"),
        (Queue(name="lab", deserved={GPU: 5000}), "deserved of old would be 6"),
        (Queue(name="lab", capability={GPU: 9000}), "capability of old would be 10"),
        (Queue(name="lab", parent="old"), "its own ancestor"),
        (Queue(name="new", parent="labs"), "Did you mean lab"),
        (Queue(name="new", default_time_limit=2, longest_time_limit=1), "longer than its longest"),
    ],
)
def test_a_queue_must_fit_among_the_others(queue, words):
    check_among(Queue(name="new", parent="lab", deserved={GPU: 2000}, capability={GPU: 12000}), TREE)
    with pytest.raises(InvalidInput, match=words):
        check_among(queue, TREE)


@pytest.mark.parametrize("written", ["ci/runner", "ci:runner", "system:serviceaccount:ci:runner", "runner"])
def test_a_service_account_in_any_spelling(written):
    assert People(service_accounts=written).subjects("ci") == [Subject("ServiceAccount", "runner", "ci")]
