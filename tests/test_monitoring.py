"""The alerts under promtool, and the dashboard's layout. tests/cluster/test_monitoring.py puts both to real metrics."""

import subprocess

import pytest
import yaml

from tests.harness.monitoring import MONITORING, alerts, panels
from tests.harness.programs import promtool

TRIES = "drover_notification_tries_total"
BUCKET = "drover_scheduler_bind_seconds_bucket"

# For each alert: series that fire it at the 70th minute, its labels and summary then, and changes that keep it quiet.
# `A+BxN` begins at A and adds B each minute.
CASES = {
    "DroverTargetDown": (
        {'up{job="drover", pod="p"}': "0x70", 'up{job="other"}': "0x70"},
        {"job": "drover", "pod": "p"},
        "Prometheus cannot scrape p.",
        {'up{job="drover", pod="p"}': "1x66 0x3"},
    ),
    "DroverRestarting": (
        {'process_start_time_seconds{job="drover", pod="p"}': "1x60 2 3 4x7"},
        {"job": "drover", "pod": "p"},
        "p has restarted 3 times in 30 minutes.",
        {'process_start_time_seconds{job="drover", pod="p"}': "1x60 2x9"},
    ),
    "DroverApiErrors": (
        {
            'drover_api_requests_total{pod="p", code="503"}': "0+60x70",
            'drover_api_requests_total{pod="p", code="409"}': "0+180x70",
        },
        {"pod": "p"},
        "25% of the requests of p fail.",
        {'drover_api_requests_total{pod="p", code="503"}': "0+6x70"},
    ),
    "DroverMetricsOpen": (
        {'drover_metrics_open{component="agent"}': "1x70"},
        {"component": "agent"},
        "Any pod can read the metrics of the agent.",
        {'drover_metrics_open{component="agent"}': "0x70"},
    ),
    "DroverSchedulerHasNoLeader": (
        {'drover_leader{lease="drover-scheduler"}': "1x65 0x4", 'drover_leader{lease="drover-operator"}': "1x70"},
        {},
        "No scheduler leads, so no pod is placed. Running jobs go on.",
        {'drover_leader{lease="drover-scheduler"}': "1x68 0 0"},
    ),
    "DroverSchedulerBusy": (
        {"drover_scheduler_cycle_seconds_sum": "0+54x70"},
        {},
        "The scheduler spends 90% of its time deciding.",
        {"drover_scheduler_cycle_seconds_sum": "0+30x70"},
    ),
    "DroverBindingsSlow": (
        {f'{BUCKET}{{le="10.0"}}': "0x70", f'{BUCKET}{{le="30.0"}}': "0+60x70", f'{BUCKET}{{le="+Inf"}}': "0+60x70"},
        {},
        "One placement in ten takes over 28s to be written.",
        {f'{BUCKET}{{le="10.0"}}': "0+57x70"},
    ),
    "DroverBindingsFail": (
        {"drover_scheduler_bind_failures_total": "0+6x70"},
        {},
        "The API server keeps refusing the scheduler's placements.",
        {"drover_scheduler_bind_failures_total": "0x62 50x7"},
    ),
    "DroverGangWaitsLong": (
        {
            'drover_gang_longest_wait_seconds{queue="q", reason="Quota"}': "90000x70",
            'drover_gang_longest_wait_seconds{queue="q", reason="Delayed"}': "90000x70",
        },
        {"queue": "q", "reason": "Quota"},
        "Work in the queue q has waited 1d 1h 0m 0s: Quota.",
        {'drover_gang_longest_wait_seconds{queue="q", reason="Quota"}': "80000x70"},
    ),
    "DroverCardsFaulty": (
        {'drover_cards{model="t4", state="faulty"}': "4x70", 'drover_cards{model="t4", state="held"}': "12x70"},
        {"model": "t4"},
        "25% of the t4 cards are out of service.",
        {'drover_cards{model="t4", state="faulty"}': "1x70"},
    ),
    "DroverNodesLost": (
        {'drover_nodes{state="lost"}': "2x70", 'drover_nodes{state="maintenance"}': "5x70"},
        {},
        "Nodes that are not ready, and not drained: 2.",
        {'drover_nodes{state="lost"}': "0x60 2x9"},
    ),
    "DroverNodesQuarantined": (
        {'drover_nodes{state="quarantined"}': "0x68 1 1"},
        {},
        "Nodes that take no new pods, since jobs kept failing on them: 1.",
        {'drover_nodes{state="quarantined"}': "1x68 0 0"},
    ),
    "DroverDrainOverdue": (
        {'drover_node_drains{state="draining"}': "1x70", 'drover_node_drains{state="planned"}': "3x70"},
        {},
        "Nodes that still have work after the time of their drain: 1.",
        {'drover_node_drains{state="draining"}': "0x65 1x4"},
    ),
    "DroverOperatorHasNoLeader": (
        {'drover_leader{lease="drover-operator"}': "1x60 stale"},
        {},
        "No operator leads, so no job starts, restarts or ends. Running pods go on.",
        {'drover_leader{lease="drover-operator", pod="next"}': "_x60 1x10"},
    ),
    "DroverOperatorBehind": (
        {"drover_operator_backlog": "500x70"},
        {},
        "500 jobs wait for the operator to look at them.",
        {"drover_operator_backlog": "0x60 500x9"},
    ),
    "DroverOperatorFaults": (
        {
            'drover_operator_reconcile_failures_total{kind="bug"}': "0x65 1x4",
            'drover_operator_reconcile_failures_total{kind="conflict"}': "0+9x70",
        },
        {},
        "A job meets a fault in the operator, and may be stuck. Other jobs go on.",
        {'drover_operator_reconcile_failures_total{kind="bug"}': "0x30 1x39"},
    ),
    "DroverJobsStalled": (
        {'drover_jobs{kind="TFJob", state="Stalled"}': "2x70", 'drover_jobs{kind="TFJob", state="Running"}': "9x70"},
        {},
        "Jobs that hold cards and make no progress: 2.",
        {'drover_jobs{kind="TFJob", state="Stalled"}': "0x65 2x4"},
    ),
    "DroverJobsDisrupted": (
        {'drover_job_restarts_total{cause="NodeLost"}': "0+1x70", 'drover_job_restarts_total{cause="Error"}': "0+9x70"},
        {"cause": "NodeLost"},
        "The cluster made jobs restart 60 times in an hour: NodeLost.",
        {'drover_job_restarts_total{cause="NodeLost"}': "0x50 8x19"},
    ),
    "DroverNotificationsLost": (
        {f'{TRIES}{{outcome="abandoned"}}': "0x60 1x9", f'{TRIES}{{outcome="failed"}}': "0+1x70"},
        {},
        "Notifications have been given up, so some owners have not heard of their jobs.",
        {f'{TRIES}{{outcome="abandoned"}}': "0x70"},
    ),
    "DroverCardFault": (
        {'drover_card_faults{node="n", card="3", code="79", level="Fatal"}': "1x70"},
        {"node": "n", "card": "3", "code": "79", "level": "Fatal"},
        "Card 3 of n is out of service: 79.",
        {'drover_card_faults{node="n", card="3", code="79", level="Fatal"}': "_x60 1x10"},
    ),
}


def run_promtool(*arguments):
    if not (program := promtool()):
        pytest.skip("promtool is not installed, and there is no apt to fetch it")
    done = subprocess.run([program, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def scenario(name, series, fired):
    return {
        "name": f"{name} {'fires' if fired else 'keeps quiet'}",
        "interval": "1m",
        "input_series": [{"series": each, "values": values} for each, values in series.items()],
        "alert_rule_test": [{"alertname": name, "eval_time": "70m", "exp_alerts": fired}],
    }


def test_every_alert_is_tested_and_says_what_to_do():
    assert [alert["alert"] for alert in alerts()] == list(CASES)
    assert all(alert["annotations"]["description"] and alert["labels"]["severity"] for alert in alerts())


@pytest.mark.slow
def test_alerts_fire_when_they_should_and_only_then(tmp_path):
    run_promtool("check", "rules", MONITORING / "alerts.yaml")
    tests = []
    for alert in alerts():
        firing, labels, summary, changes = CASES[name := alert["alert"]]
        fired = {"exp_labels": alert["labels"] | labels, "exp_annotations": alert["annotations"] | {"summary": summary}}
        tests += [scenario(name, firing, [fired]), scenario(name, firing | changes, [])]
    tmp_path.joinpath("tests.yaml").write_text(
        yaml.safe_dump({"rule_files": [str(MONITORING / "alerts.yaml")], "tests": tests})
    )
    run_promtool("test", "rules", tmp_path / "tests.yaml")


def test_no_two_panels_overlap_or_share_an_id():
    places = [panel["gridPos"] for panel in panels()]
    cells = [(at["x"] + x, at["y"] + y) for at in places for x in range(at["w"]) for y in range(at["h"])]
    assert len(cells) == len(set(cells))
    assert max(x for x, _ in cells) < 24
    assert len({panel["id"] for panel in panels()}) == len(places)
