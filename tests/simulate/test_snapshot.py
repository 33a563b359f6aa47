"""A snapshot of version 1, written out so that it goes on being read."""

import json

import click
import pytest

GPU = "nvidia.com/gpu"
TAKEN = 1_700_000_000


def pod(name, **fields):
    shape = {"requests": [[GPU, 1]], "demands": [{"container": "main", "resource": GPU, "count": 1}]}
    return {
        "pods": [{"uid": name, "namespace": "team", "name": name, "shape": shape, "created": TAKEN - 900, **fields}]
    }


def snapshot(**ticket):
    card = {"id": "a", "index": 3, "vendor": "nvidia", "model": "t4", "product": "T4", "resource": GPU, "memoryMib": 9}
    node = {"name": "n", "allocatable": {GPU: 1, "pods": 9, "cpu": 1000}, "card_resources": [GPU]}
    ticket = {"queue": "vision", "start": TAKEN - 600, **ticket}
    gangs = [
        pod("running", node="n", cards={"a": {"whole": True}}, ticket=ticket),
        pod("waiting", terms={"queue": "vision", "time_limit": 50}),
    ]
    site = {"machines": [{"node": node, "cards": [card]}], "queues": [{"name": "vision", "deserved": {GPU: 1000}}]}
    return json.dumps({"version": 1, "taken": TAKEN, "site": site, "gangs": gangs})


def test_its_jobs_run_to_their_limits(simulate):
    (report,), rows = simulate(None, nodes=snapshot(end=TAKEN + 400))
    assert rows == [["team/running", "n", "3", "0", "400"], ["team/waiting", "n", "3", "400", "450"]]
    assert [(each["name"], each["jobs"]) for each in report["byQueue"]] == [("vision", 2)]


def test_or_for_ever_unless_told_otherwise(simulate):
    (report,), rows = simulate(None, nodes=snapshot())
    assert (rows, report["stranded"][0]["job"]) == ([["team/running", "n", "3", "0", ""]], "team/waiting")
    assert simulate(None, "--assume", "1h", nodes=snapshot())[1][1][3] == "3600"


def test_a_drain_moves_its_work_to_a_new_node(simulate):
    drained = json.loads(snapshot())
    drained["site"]["machines"][0]["node"]["drain"] = {"by": TAKEN + 100}
    _, rows = simulate(None, "--add-nodes", "1", nodes=json.dumps(drained))
    assert [(node, start, end) for job, node, _, start, end in rows if job == "team/running"] == [
        ("n", "0", "90"),
        ("added-1", "140", ""),  # After the other, for want of quota.
    ]


def test_a_job_keeps_to_its_queues_quota_in_whatever_case_it_names_it(simulate):
    jobs = "arrival,duration,cards,queue\n0,10,1,Vision\n0,10,1,Vision\n"
    (report,), _ = simulate(jobs, "--empty", "--add-nodes", "1", nodes=snapshot())
    assert [(each["name"], each["longest"]) for each in report["byQueue"]] == [("vision", 10)]


def test_a_node_helps_only_with_quota_to_match(simulate):
    (report,), _ = simulate(None, "--add-nodes", "1", nodes=snapshot())
    assert "vision" in report["stranded"][0]["reason"]
    _, rows = simulate(None, "--add-nodes", "1", "--quota", "vision=2", nodes=snapshot())
    assert rows[1] == ["team/waiting", "added-1", "3", "0", "50"]


def test_a_list_of_jobs_comes_on_top_of_its_own_or_in_their_place(simulate):
    jobs = "name,arrival,duration,cards\nmine,0,10,1\n"
    assert simulate(jobs, nodes=snapshot())[0][0]["overall"]["notStarted"] == 2
    assert simulate(jobs, "--empty", nodes=snapshot())[1] == [["mine", "n", "3", "0", "10"]]
    with pytest.raises(click.UsageError, match="--empty"):
        simulate(jobs, "--fill", nodes=snapshot())
