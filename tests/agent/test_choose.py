import hypothesis
import pytest
from hypothesis import strategies as st

from drover.agent.choose import Claims, choose
from drover.model.cards import WHOLE, Demand, Grant, card_ids, cards_needed
from tests.agent.builders import GPU, card, given, pod

FOUR = [card(index) for index in range(4)]
ONE, TWO, PAIR = pod("p"), pod("p", main=2), pod("p", x=1, y=1)
WITH_INIT, WITH_SIDECAR = pod("p", init={"setup": 1}), pod("p", sidecars={"side": 1})


def claims(**indices):
    return Claims(**{kind: {f"GPU-{index}": WHOLE for index in own} for kind, own in indices.items()})


# The pod; its annotation; what others claim; what it gets.
SCENARIOS = {
    "as annotated": (TWO, given(main=[2, 0]), claims(), given(main=[2, 0])),
    "as annotated, though also promised to another": (ONE, given(main=[0]), claims(promised=[0]), given(main=[0])),
    "as annotated, though its last holder is exiting": (ONE, given(main=[0]), claims(draining=[0]), given(main=[0])),
    "none annotated: from the back": (TWO, None, claims(), given(main=[2, 3])),
    "promised and draining cards are avoided": (ONE, None, claims(promised=[3], draining=[2]), given(main=[1])),
    "draining before promised": (ONE, None, claims(held=[0, 1], promised=[3], draining=[2]), given(main=[2])),
    "promised before refusing": (ONE, None, claims(held=[0, 1, 2], promised=[3]), given(main=[3])),
    "too few": (TWO, None, claims(held=[0, 1, 2]), None),
    "only the card that collides changes": (TWO, given(main=[0, 1]), claims(held=[0]), given(main=[3, 1])),
    "a substitute is not one of its own": (TWO, given(main=[0, 3]), claims(held=[0]), given(main=[2, 3])),
    "a borrowed card changes for both": (
        WITH_INIT, given(setup=[0], main=[0]), claims(held=[0]), given(setup=[3], main=[3]),
    ),
    "no substitute": (TWO, given(main=[0, 1]), claims(held=[0, 2, 3]), None),
    "more than it asks for": (ONE, given(main=[0, 1]), claims(), given(main=[3])),
    "fewer than it asks for": (TWO, given(main=[0]), claims(), given(main=[2, 3])),
    "one card twice": (TWO, given(main=[0, 0]), claims(), given(main=[2, 3])),
    "another node's card": (ONE, given(main=[9]), claims(), given(main=[3])),
    "another container's name": (ONE, given(other=[0]), claims(), given(main=[3])),
    "a container too many": (ONE, given(main=[0], other=[]), claims(), given(main=[3])),
    "two containers on one card": (PAIR, given(x=[0], y=[0]), claims(), given(x=[3], y=[2])),
    "a sidecar lends nothing": (WITH_SIDECAR, given(side=[0], main=[0]), claims(), given(side=[3], main=[2])),
    "more than the pod is counted for": (WITH_INIT, given(setup=[0], main=[1]), claims(), given(setup=[3], main=[3])),
    "the ID counts, and the index is corrected": (ONE, {"main": (Grant(7, "GPU-1"),)}, claims(), given(main=[1])),
}  # fmt: skip


@pytest.mark.parametrize(("asking", "wanted", "others", "expected"), SCENARIOS.values(), ids=SCENARIOS)
def test_which_cards(asking, wanted, others, expected):
    assert choose(asking.demands, wanted, FOUR, others) == expected


def test_a_faulty_card_is_replaced_by_one_of_its_model():
    cards = [card(0, "t4", fault="lost"), card(1, "t4"), card(2, "p4")]
    assert choose(ONE.demands, given(main=[0]), cards, claims()) == given(main=[1])


@st.composite
def requests(draw):
    shapes = draw(st.lists(st.tuples(st.integers(1, 2), st.booleans()), min_size=1, max_size=3))
    demands = [Demand(f"c{n}", GPU, count, transient) for n, (count, transient) in enumerate(shapes)]
    wanted = {d.container: draw(st.lists(st.integers(0, 6), min_size=d.count, max_size=d.count)) for d in demands}
    others = {kind: draw(st.sets(st.integers(0, 5), max_size=4)) for kind in ("held", "promised", "draining")}
    return demands, given(**wanted), claims(**others)


@hypothesis.given(requests())
def test_no_annotation_overbooks_a_card_or_gets_a_pod_refused(request):
    demands, wanted, others = request
    chosen = choose(demands, wanted, [card(index) for index in range(6)], others)

    needed = cards_needed(demands)[GPU]
    assert (chosen is None) == (needed > 6 - len(others.held))
    if chosen is not None:
        assert len(card_ids(chosen) - others.held.keys() - {"GPU-6"}) == len(card_ids(chosen)) == needed
        running = set()
        for demand in demands:
            assert len(set(chosen[demand.container]) - running) == len(chosen[demand.container]) == demand.count
            running |= set() if demand.transient else set(chosen[demand.container])
