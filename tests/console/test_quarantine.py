from datetime import UTC, datetime

from drover.console.node_views import node_list, quarantine_list
from drover.sdk import NodeInfo, Quarantine, Strike


def test_the_evidence_is_shown_as_text_and_only_an_administrator_may_release():
    now = datetime.now(UTC)
    strike = Strike(namespace="a", job="<b>", replica="worker-0", at=now, exit_code=3, recovered=True)
    record = Quarantine(since=now, evidence=(strike,))
    well = NodeInfo(name="n1", state="Ready", free=0, cards=[])
    nodes = [well, NodeInfo(name="n2", state="Ready", free=0, cards=[], quarantined=True, quarantine=record)]

    shown = str(quarantine_list(nodes, is_admin=False))
    assert "worker-0 of a/&lt;b&gt; exited with code 3, and the job then ran well elsewhere." in shown
    assert "Release" not in shown
    assert "Release" in str(quarantine_list(nodes, is_admin=True))
    assert str(node_list(nodes, {}, are_any=True)).count("Quarantined") == 1
    assert not quarantine_list([well], is_admin=True)
