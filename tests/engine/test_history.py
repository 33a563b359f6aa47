from drover.engine import history
from drover.engine.accounts import Payer


def test_ever_new_users_push_out_only_the_lightest_of_the_idle(monkeypatch):
    monkeypatch.setattr(history, "MOST_IDLE", 20)
    past, now = history.History(), 1e9
    past.begin(Payer("q", "holds", "", protected=True), 1, now)
    for number in range(500):
        payer = Payer("q", f"team-{number}", "ann", protected=True)
        past.begin(payer, 1000, now - (60 if number else 3600))
        past.end(payer, 1000)
        past.settle(now)
    known = [name for name in ("holds", *(f"team-{n}" for n in range(500))) if past.recent(("q", name), now)]
    assert known[:2] == ["holds", "team-0"]
    assert len(known) <= 2 * 20
