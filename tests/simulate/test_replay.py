"""Small days whose every wait can be worked out by hand, and random ones that must break no rule."""

import random
import subprocess
from collections import Counter
from xml.etree import ElementTree

import pytest

from drover.simulate.policies import POLICIES
from drover.simulate.tables import duration
from tests.harness.cluster import DROVER

TWO_NODES = "name,cards,count,model\nn,8,2,a100\n"
BACKFILL = """name,arrival,duration,time_limit,pods,cards
running,0,1000,1000,1,8
wide,10,100,100,2,8
long,20,5000,5000,1,8
short,30,100,200,1,8
"""
TWO_TEAMS = "name,arrival,duration,cards,queue\nfirst,0,4000,8,a\nborrower,10,4000,8,a\nowner,1010,500,8,b\n"


def times(rows):
    spans = {}
    for job, _, _, start, end in rows:
        spans.setdefault(job, set()).add((float(start), float(end or "inf")))
    return {job: sorted(each) for job, each in spans.items()}


@pytest.mark.parametrize(("policy", "short"), [("drover", 30), ("easy", 30), ("fifo", 1100)])
def test_only_a_job_that_ends_in_time_passes_the_first_in_line(simulate, policy, short):
    _, rows = simulate(BACKFILL, "--policy", policy, nodes=TWO_NODES)
    starts = {job: spans[0][0] for job, spans in times(rows).items()}
    assert starts == {"running": 0, "wide": 1000, "long": 1100, "short": short}


def test_the_report_has_the_figures_of_the_day(simulate):
    jobs = "arrival,duration,cards,user\n0,300,6,ann\n100,100,4,bo\n400,100,0.5,ann\n400,1,9,bo\n"
    (report,), _ = simulate(jobs)
    assert report["allocation"] == pytest.approx((300 * 6 + 100 * 4) / 400 / 8)
    assert report["fragmentation"] == pytest.approx((300 * 2 + 100 * 4) / 400 / 8)
    assert report["idleWhileWanted"] == pytest.approx(200 * 2 / 400 / 8)
    assert report["fairness"] == pytest.approx((1 + 1 / 3) ** 2 / (2 * (1 + 1 / 9)))
    assert [(each["name"], each["longest"]) for each in report["bySize"]] == [
        ("a share", 0),
        ("2-4", 200),
        ("5-8", 0),
        ("9-63", None),
    ]
    assert [each["job"] for each in report["stranded"]] == ["3"]


@pytest.mark.parametrize("policy", ["drover", "fifo"])
def test_cards_are_not_wanted_by_a_job_that_they_could_never_run(simulate, policy):
    jobs = "arrival,duration,cards,models\n0,100,9,\n0,100,1,h100\n0,100,6,\n0,100,4,\n200,1,1,\n"
    (report,), _ = simulate(jobs, "--policy", policy)
    assert report["idleWhileWanted"] == pytest.approx(100 * 2 / 200 / 8)


def test_the_median_of_two_waits_lies_between_them(simulate):
    (report,), _ = simulate("arrival,duration,cards\n0,100,8\n0,100,8\n")
    assert report["overall"]["median"] == 50


def test_waits_under_an_hour_are_shown_in_minutes():
    assert [duration(each) for each in (59, 552, 900, 3600)] == ["59s", "9.2m", "15.0m", "1.00h"]


def test_a_queue_that_never_runs_counts_against_fairness(simulate):
    (report,), _ = simulate("arrival,duration,cards,queue\n0,100,2,a\n0,100,2,b\n0,100,2,c\n", "--ceiling", "c=1")
    assert report["fairness"] == pytest.approx(2 / 3)


def test_fixed_quotas_leave_cards_idle_and_lent_ones_come_back_after_the_grace(simulate):
    quotas = ("--quota", "a=8", "--quota", "b=8")
    assert times(simulate(TWO_TEAMS, *quotas, nodes=TWO_NODES)[1])["borrower"] == [(4000, 8000)]
    (report,), rows = simulate(TWO_TEAMS, *quotas, "--lend", nodes=TWO_NODES)
    # It has saved 900 s of its 1,030.
    assert times(rows) == {"first": [(0, 4000)], "borrower": [(10, 1040), (1540, 4640)], "owner": [(1040, 1540)]}
    assert report["preemptions"] == {"Reclaim": 1}
    assert report["lostCardHours"] == pytest.approx(130 * 8 / 3600)


def test_what_if_is_shown_beside_what_is(simulate):
    reports, _ = simulate(TWO_TEAMS, "--add-nodes", "1:a100", "--compare", nodes=TWO_NODES)
    assert [(each["name"], each["cards"], each["overall"]["longest"]) for each in reports] == [
        ("drover", 24, 0),
        ("drover (as is)", 16, 2990),
    ]


def test_quotas_by_use_and_ceilings_bound_their_queues(simulate):
    jobs = "name,arrival,duration,cards,queue\na,0,100,3,a\nb,0,100,3,a\nc,0,100,1,b\nd,0,50,1,b\ne,0,50,1,b\n"
    assert times(simulate(jobs, "--quotas-by-use", "--add-nodes", "0")[1])["e"] == [(50, 100)]
    assert times(simulate(jobs, "--ceiling", "a=5")[1])["b"] == [(100, 200)]


def test_limits_priorities_and_delay_tolerance_are_the_engines(simulate):
    jobs = """name,arrival,duration,cards,time_limit,priority,preemptable,delay_tolerance
patient,0,10,1,,,,5m
cut,1000,1h,8,10m,,,
low,2000,100,8,,,yes,
high,2010,100,8,,5,,
"""
    assert times(simulate(jobs, "--checkpoints", "0")[1]) == {
        "patient": [(300, 310)],
        "cut": [(1000, 1600)],
        "low": [(2000, 2040), (2140, 2200)],
        "high": [(2040, 2140)],
    }


def test_defragmentation_moves_a_job_out_of_the_way(simulate):
    jobs = "name,arrival,duration,cards,preemptable\na,0,9000,1,yes\nb,1,10,7,\nc,2,9000,1,yes\nwide,100,10,8,\n"
    (moved, plain), _ = simulate(jobs, "--defragment", "--compare", nodes=TWO_NODES)
    assert (moved["preemptions"], moved["bySize"][-1]["longest"]) == ({"Defragment": 1}, 30)
    assert plain["bySize"][-1]["longest"] == 8900


@pytest.mark.parametrize("policy", POLICIES)
def test_no_card_is_overbooked_and_every_job_does_its_work(simulate, policy):
    rng = random.Random(1)
    jobs = [
        (
            n,
            n and rng.randrange(3000),
            rng.randrange(600),
            rng.choice((1, 1, 2)),
            rng.choice((0.3, 0.5, 1, 2, 8)),
            "abc"[n % 3],
        )
        for n in range(40)
    ]
    text = "\n".join(["name,arrival,duration,pods,cards,queue", *(",".join(map(str, job)) for job in jobs)])
    _, rows = simulate(text, "--policy", policy, "--quotas-by-use", "--lend", "--checkpoints", "0", nodes=TWO_NODES)
    stints = [
        (jobs[int(job)], node, cards.split(";"), float(start), float(end)) for job, node, cards, start, end in rows
    ]
    for moment in {start for *_, start, _ in stints}:
        loads = Counter()
        for job, node, cards, start, end in stints:
            loads.update({(node, card): min(1, job[4]) for card in cards if start <= moment < end})
        assert max(loads.values(), default=0) <= 1 + 1e-9
    for job in jobs:
        own = [(start, end) for each, _, _, start, end in stints if each is job]
        assert min(own)[0] >= job[1]
        assert sum(end - start for start, end in own) == job[2] * job[3]


@pytest.mark.parametrize("flags", [(), ("--fill",)])
def test_the_page_stands_alone_and_keeps_names_as_text(simulate, tmp_path, flags):
    jobs = TWO_TEAMS + "<script>x,0,1,9,<b>\n"
    simulate(jobs, "--policy", "drover", "--policy", "fifo", "--html", "page.html", *flags)
    page = (tmp_path / "page.html").read_text()
    body = ElementTree.fromstring(page[page.index("<main>") : page.index("</html>")])
    plots = list(body.iter("{http://www.w3.org/2000/svg}svg"))
    assert [len(plot.findall("{*}polyline")) for plot in plots] == [2] * (3 if flags else 4)
    assert not any(word in page for word in ("<script", "<b>", "src=", "href=", "nan"))
    assert flags or "<script>x" in "".join(body.itertext())


@pytest.mark.slow
def test_the_command_prints_tables_and_needs_no_cluster():
    files = ("--nodes", "examples/simulate/nodes.csv", "--jobs", "examples/simulate/jobs.csv")
    done = subprocess.run([DROVER, "simulate", *files], capture_output=True, text=True, check=True)
    assert all(word in done.stdout for word in ("Allocation", "Fairness", "SIZE", "QUEUE"))
    assert done.stderr == ""
