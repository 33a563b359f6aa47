import hypothesis
import pytest
from hypothesis import strategies as st

from drover.agent.choose import Claims, choose
from drover.model.cards import IDLE, WHOLE, Load, pod_use, total_use
from drover.model.topology import Layout, Split, Topology
from tests.agent.builders import GPU, card, given, pod, share, shares

THREE = [card(index) for index in range(3)]  # Of 16,384 MiB and four tenants.
SMALL, HALF = pod("p", main=share(1000, 10)), pod("p", main=share(8192, 50))


def claims(**kinds):
    return Claims(**{kind: {f"GPU-{index}": load for index, load in use.items()} for kind, use in kinds.items()})


# The pod; its annotation; what others claim; what it gets.
SCENARIOS = {
    "as it says": (SMALL, shares(main=(1, 1000, 10)), claims(held={1: Load(9000, 90, 3)}), shares(main=(1, 1000, 10))),
    "no memory": (HALF, shares(main=(0, 8192, 50)), claims(held={0: Load(9000, 0, 1)}), shares(main=(2, 8192, 50))),
    "no compute": (HALF, shares(main=(0, 8192, 50)), claims(held={0: Load(1, 60, 1)}), shares(main=(2, 8192, 50))),
    "no seat": (SMALL, shares(main=(0, 1000, 10)), claims(held={0: Load(4, 0, 4)}), shares(main=(2, 1000, 10))),
    "held whole": (SMALL, shares(main=(2, 1000, 10)), claims(held={2: WHOLE}), shares(main=(1, 1000, 10))),
    "a whole card never has a tenant": (pod("p"), given(main=[2]), claims(held={2: Load(1, 0, 1)}), given(main=[1])),
    "admitted after the pod that booked the last compute": (
        pod("p", main=share(1000)), shares(main=(0, 1000)), claims(held={0: Load(2, 100, 2)}), shares(main=(0, 1000)),
    ),
    "more memory than it asks for": (SMALL, shares(main=(0, 9000, 10)), claims(), shares(main=(2, 1000, 10))),
    "no limit on compute, though it has one": (SMALL, shares(main=(0, 1000)), claims(), shares(main=(2, 1000, 10))),
    "a whole card for a share": (SMALL, given(main=[0]), claims(), shares(main=(2, 1000, 10))),
    "none annotated: the fullest card": (SMALL, None, claims(held={0: Load(9000, 0, 1)}), shares(main=(0, 1000, 10))),
    "promised room is left": (HALF, None, claims(promised={2: Load(9000, 0, 1)}), shares(main=(1, 8192, 50))),
    "two containers that overfill one card": (
        pod("p", x=share(9000), y=share(9000)), shares(x=(0, 9000), y=(0, 9000)), claims(),
        shares(x=(2, 9000), y=(1, 9000)),
    ),
    "an init container's room is used again": (
        pod("p", init={"x": share(9000)}, y=share(9000)), shares(x=(0, 9000), y=(0, 9000)), claims(),
        shares(x=(0, 9000), y=(0, 9000)),
    ),
    "another model": (pod("p", main={"baidu.com/t4_cgpu_memory": 1}), None, claims(), None),
    "nowhere": (HALF, None, claims(held={0: WHOLE, 1: Load(9000, 0, 1), 2: Load(1, 51, 1)}), None),
}  # fmt: skip


@pytest.mark.parametrize(("asking", "wanted", "others", "expected"), SCENARIOS.values(), ids=SCENARIOS)
def test_which_share(asking, wanted, others, expected):
    assert choose(asking.demands, wanted, THREE, others) == expected


def test_a_substitute_keeps_to_the_layout_where_the_node_can():
    rings = [Topology(resource=GPU, layouts=(Layout(name="rings", groups=((0, 1), (2, 3)), splits=(Split(count=2),)),))]
    cards, two = [card(index) for index in range(4)], pod("p", main=2).demands
    assert choose(two, given(main=[0, 1]), cards, claims(held={0: WHOLE}), rings) == given(main=[2, 3])
    assert choose(two, None, cards, claims(held={0: WHOLE, 2: WHOLE}), rings) == given(main=[1, 3])


@st.composite
def arrivals(draw):
    """A pod, and an annotation that may be true or forged."""
    sizes = st.tuples(st.sampled_from([0, 3000, 9000]), st.sampled_from([0, 40, 100]))
    asked = {name: draw(sizes) for name in draw(st.sets(st.sampled_from(["setup", "side", "x", "y"]), min_size=1))}
    limits = {name: share(*size) if size[0] else 1 for name, size in asked.items()}
    init, sidecars = ({name: limits.pop(name)} if name in limits else None for name in ("setup", "side"))
    forged = {name: (draw(st.integers(0, 2)), *draw(st.just(size) | sizes)) for name, size in asked.items()}
    return pod("p", init=init, sidecars=sidecars, main=0, **limits), shares(**forged)


@hypothesis.settings(max_examples=50)
@hypothesis.given(st.lists(arrivals(), max_size=6))
def test_no_series_of_annotations_overbooks_a_card(pods):
    held = {}
    for asking, wanted in pods:
        if (chosen := choose(asking.demands, wanted, THREE, Claims(held))) is None:
            continue
        assert [chosen[d.container][0].load for d in asking.demands] == [d.load_on(THREE[0]) for d in asking.demands]
        lasting = [chosen[d.container][0] for d in asking.demands if not d.transient]
        for grant in (grant for grant in lasting if not grant.memory_mib):
            assert (held.get(grant.id, IDLE), [each.id for each in lasting].count(grant.id)) == (IDLE, 1)
        held = total_use((held, pod_use(chosen, asking.demands)))
        for load in held.values():
            assert load == WHOLE or (not load.whole and load.memory_mib <= 16384 and load.compute <= 100)
