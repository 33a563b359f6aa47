"""What the simulator reads, and what it says of files that it cannot."""

import click
import pytest

from drover.errors import InvalidInput
from drover.simulate.machines import read_site
from drover.simulate.traces import read_jobs

ALL = "0;1;2;3;4;5;6;7"
JOBS = "name,arrival,duration,cards,preemptable\nZoë,100,1500.5,0.5,true\nb,160,60,2,\n"


@pytest.mark.parametrize(
    "saved",
    [
        JOBS,
        JOBS.encode("utf-8-sig"),
        JOBS.encode("cp1252"),
        JOBS.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        JOBS.replace("\n", "\r"),
        JOBS.replace(",", ";").replace(".", ",").replace("true", "TRUE"),
        JOBS.replace(",", ";").replace(".", ",").replace("1500", "1.500"),
        JOBS.replace(",", ";").replace(".", ",").replace("1500", "1\xa0500"),
        "Jobs of May\n\n" + JOBS,
        JOBS.replace("100", "1/31/2025 11:59 PM").replace("160", "2/1/2025 12:00:00 AM"),
        JOBS.replace("100", "31/01/25 23:59").replace("160", "01/02/25"),
        JOBS.replace("100", "31.01.2025 23:59").replace("160", "2025/2/1 0:00"),
        "sep=;\n" + JOBS.replace(",", ";"),
        "\n,,,\n" + JOBS.replace("\n", ",,\n\n") + ",,,,\n",
        JOBS.replace("name,arrival", '"Name", ARRIVAL ').replace("1500.5", '"1,500.5"'),
        JOBS.replace("100", "2025-01-31 14:00:00").replace("160,60", "2025-01-31T15:01:00+01:00,00:01:00"),
    ],
)
def test_a_file_reads_alike_however_it_was_saved(simulate, saved):
    assert simulate(saved)[1] == [["Zoë", "n", "0", "0", "1500.5"], ["b", "n", "1;2", "60", "120"]]


@pytest.mark.parametrize(
    ("jobs", "said"),
    [
        ("", "is empty"),
        ("arrival,duration,cards\n", "lists no jobs"),
        ("arrival,duration\n0,1\n", "no column 'cards'"),
        ("cards\n1\n", "no column 'arrival', which a replay"),
        ("arrival,duration,cards,time_limt\n0,1,1,5\n", "Did you mean time_limit"),
        ("arrival,duration,cards,Cards\n0,1,1,1\n", "two columns named 'cards'"),
        ("arrival,duration,cards\n0,1,1\n\n0,soon,1\n", "line 4: duration is 'soon'"),
        ("arrival,duration,cards\n0,-1,1\n", "line 2: duration is '-1'"),
        ("arrival,duration,cards\n0,nan,1\n", "line 2: duration is 'nan'"),
        ("arrival,duration,cards\n1/2/2025,1,1\n", "the day or the month"),
        ("arrival,duration,cards\n31/2/2025,1,1\n", "line 2: arrival is '31/2/2025'"),
        ("arrival,duration,cards\n45670.58,1,1\n", "numbers for dates"),
        ("arrival,duration,cards\n0,1\n", "line 2: cards is empty"),
        ("arrival,duration,cards\n0,1,1.5\n", "line 2: cards is '1.5'"),
        ("arrival,duration,cards\n0,1,0,5\n", "line 2: there are 4 cells under 3 columns"),
        ("arrival,duration,cards,pods\n0,1,1,1e9\n", "from 1 to 4096"),
        ("arrival,duration,cards,memory\n0,1,1,lots\n", "line 2: memory is 'lots'"),
        ('arrival,duration,cards\n0,1,1\n"0,1,1\n0,1,1\n', "line 3: unexpected end of data"),
        (b"PK\x03\x04", "is a workbook"),
        ('{"version": 1, "taken": 0}', "Give a snapshot with --nodes"),
    ],
)
def test_a_wrong_list_of_jobs_is_refused_with_its_line(simulate, tmp_path, jobs, said):
    with pytest.raises(InvalidInput, match=said):
        simulate(jobs)
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize(
    ("nodes", "said"),
    [
        ("name,cards\na,8\na,8\n", "line 3: name is 'a'"),
        ("name,cards,count\na,8,15000\nb,8,15000\n", "over 20,000 nodes"),
        ("name,cards,cuont\na,8,4\n", "Did you mean count"),
        ("name,cards,arrival,duration\na,1,0,1h\n", "a list of jobs, not of nodes"),
        (JOBS.replace("cards", "gpus"), "which a list of nodes needs"),
        ('{"version": 2}', "version 2"),
        ('{"version": 1, "taken": 0, "site": {"machi', "not a whole snapshot"),
    ],
)
def test_so_is_a_wrong_list_of_nodes(simulate, nodes, said):
    with pytest.raises(InvalidInput, match=said):
        simulate(JOBS, nodes=nodes.replace("8", "0"))


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--html", "jobs"), "would be overwritten"),
        (("--html", "no/such/page.html"), "Cannot write"),
        (("--quota", "defualt=4"), "Did you mean default"),
        (("--quota", "4"), "vision=16"),
        (("--add-nodes", "1:h100"), "The models are"),
        (("--add-nodes", "99999999"), "over 20,000 nodes"),
        (("--compare",), "needs a change"),
        (("--fill", "--lend"), "only its nodes"),
    ],
)
def test_and_a_wrong_flag(simulate, flags, said):
    with pytest.raises((InvalidInput, click.UsageError), match=said):
        simulate(JOBS, *flags)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--quota", "default=6", "--ceiling", "default=4"), "quota of 6 cards, but its ceiling holds it to 4"),
        (("--assume", "4h"), "is a list of nodes"),
        (("--empty",), "is a list of nodes"),
        (("--quota", "default=4", "--ceiling", "default=4"), ""),
    ],
)
def test_a_flag_that_cannot_have_its_effect_brings_a_warning(simulate, monkeypatch, flags, said):
    warnings = []
    monkeypatch.setattr("drover.cli.simulate.complain", warnings.append)
    simulate(JOBS, *flags)
    assert [said in each.message for each in warnings] == ([True] if said else [])


def test_an_amount_with_a_unit_may_have_a_decimal_comma(tmp_path):
    (path := tmp_path / "jobs.csv").write_text("arrival;duration;cards;memory\n0;1,5h;1;1,5 Ti\n")
    [job] = read_jobs(path)
    assert (job.duration, job.pods[0].memory) == (5400, 3 << 39)
    path.write_text("arrival;duration;cards;memory\n0;1;1;1,500Mi\n")
    with pytest.raises(InvalidInput, match="memory is '1,500Mi'"):
        read_jobs(path)


def test_names_that_differ_in_case_or_in_unicode_form_are_one(simulate):
    jobs = "arrival,duration,cards,queue,user\n0,10,4,Vision,Zo\u00eb\n0,10,4,vision,zoe\u0308\n"
    (report,), _ = simulate(jobs, "--quota", "VISION=4")
    assert [(each["name"], each["jobs"], each["longest"]) for each in report["byQueue"]] == [("Vision", 2, 10)]
    assert report["fairness"] is None


def test_alibabas_fractions_are_thousandths_and_a_card_takes_any_number(simulate):
    nodes = "sn,cpu_milli,memory_mib,gpu,model\nt,64000,1000,1,T4\nv,64000,1000,2,V100M32\n"
    pods = [*(f"s{n},1,1,1,25,T4" for n in range(41)), "two,1,1,2,1000,P100|V100M32", "none,64001,1,0,0,"]
    jobs = "\n".join(["name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec", *pods])
    (report,), rows = simulate(jobs, "--fill", nodes=nodes)
    assert rows == [*([f"s{n}", "t", "0", "0", ""] for n in range(40)), ["two", "v", "0;1", "0", ""]]
    assert (report["allocation"], report["overall"]["notStarted"]) == (1, 2)


def test_a_philly_job_is_a_gang_of_servers_in_its_virtual_cluster(simulate):
    jobs = (
        "timestamp,duration,num_gpus,gpu_time,cluster\n2017-10-09 07:01:00,6.0,12,72.0,a\n2017-10-09 07:00:00,5,1,5,b\n"
    )
    (report,), rows = simulate(jobs, nodes="name,cards,count\nn,8,2\n")
    assert sorted((job, len(cards.split(";")), start, end) for job, _, cards, start, end in rows) == [
        ("0", 4, "60", "66"),
        ("0", 8, "60", "66"),
        ("1", 1, "0", "5"),
    ]
    assert [each["name"] for each in report["byQueue"]] == ["a", "b"]


def test_a_column_that_a_trace_also_has_does_not_make_ones_own_file_that_trace(tmp_path):
    (tmp_path / "jobs.csv").write_text("name,pods,cards,num_gpus\na,4,2,8\n")
    [job] = read_jobs(tmp_path / "jobs.csv", timed=False)
    assert (job.name, [piece.cards for piece in job.pods]) == ("a", [2000] * 4)


def test_a_thetagpu_job_runs_as_long_as_it_did_even_past_its_limit(simulate):
    jobs = ",job,node_num,submit_time,run_time,wall_time\n0,77,2.0,1672529197.0,3602.3,3600.0\n"
    (report,), rows = simulate(jobs, nodes="name,cards,count\nn,8,2\n")
    assert rows == [["77", "n-1", ALL, "0", "3602.3"], ["77", "n-2", ALL, "0", "3602.3"]]
    assert report["timedOut"] == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trace", "jobs", "cards"),
    [
        ("alibaba-2023/openb_pod_list_gpuspec33.csv", 8152, 6087),
        ("philly/philly_jobs.csv", 82247, 107_235),
        ("thetagpu/thetagpu_jobs.csv", 22606, None),
    ],
)
def test_the_published_traces_are_read_whole(shared, trace, jobs, cards):
    read = read_jobs(shared / "traces" / trace)
    assert len(read) == jobs
    assert cards in (None, round(sum(job.cards for job in read) / 1000))
    assert read_site(shared / "traces/alibaba-2023/openb_node_list_all_node.csv").cards == 6_212_000


def test_no_name_comes_out_as_a_formula(simulate):
    _, rows = simulate("name,cards,arrival,duration\n=1+1,1,0,60\n", nodes="name,cards\n@n,8\n")
    assert rows == [["'=1+1", "'@n", "0", "0", "60"]]
