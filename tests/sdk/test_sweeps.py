"""What a sweep ranges over, how its jobs get their parameters, and how they are shown as one."""

import subprocess
from datetime import UTC, datetime

import pytest

from drover import InvalidInput, JobInfo, JobSpec, Member, State, fold_sweeps, render
from drover.sdk.building.parameters import read_array

ROWS = {0: {"lr": "0.10", "model": "größe"}, 1: {"lr": "1e-4", "model": "a, b"}}
TABLE = 'lr,model\n0.10,größe\n1e-4,"a, b"\n'


@pytest.mark.parametrize(
    ("array", "indices"),
    [(3, [0, 1, 2]), ("3", [0, 1, 2]), ("3-3", [3]), ("7, 1,10-20:5", [1, 7, 10, 15, 20]), (range(4, 6), [4, 5])],
)
def test_indices(array, indices):
    assert list(read_array(array)) == indices


@pytest.mark.parametrize("array", [0, "", "5-1", "1-9:0", "0-1000", 10**12, [-1], iter(int, 1), 2.5])
def test_indices_that_make_no_sweep(array):
    with pytest.raises(InvalidInput, match="array"):
        read_array(array)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", TABLE.encode()),
        ("excel.csv", ("sep=;\r\nlr;model;\r\n0.10;größe;\r\n;;\r\n1e-4;a, b;\r\n").encode("utf-8-sig")),
        ("unicode.txt", "lr\tmodel\n0.10\tgröße\n\n1e-4\ta, b".encode("utf-16")),
        ("pandas.csv", '# rates\n,lr,model\n0,0.10,größe\n1,1e-4, "a, b"\n'.encode()),
        ("a.yaml", "- {lr: 0.10, model: größe}\n- lr: 1e-4\n  model: a, b\n".encode()),
        ("a.json", '[{"lr": 0.10, "model": "größe"}, {"lr": 1e-4, "model": "a, b"}]'.encode()),
        ("a.jsonl", '{"lr": 0.10, "model": "größe"}\n\n{"lr": 1e-4, "model": "a, b"}\n'.encode()),
    ],
)
def test_files_as_people_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_array(tmp_path / name) == ROWS


def test_lists_of_values_are_combined(tmp_path):
    (tmp_path / "grid.yaml").write_text("lr: [1, 2]\nseed: [010, no]\nmodel: vit\n")
    rows = read_array(str(tmp_path / "grid.yaml")).values()
    assert [" ".join(row.values()) for row in rows] == ["1 010 vit", "1 no vit", "2 010 vit", "2 no vit"]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", "0.1,32\n0.2,64\n", "a.csv:1: '0.1' is not the name"),
        ("a.csv", "lr,lr\n1,2\n", "two columns are named lr"),
        ("a.csv", "lr,n\n1,2\n1,2,3\n", "a.csv:3: this row has 3 values for 2 names"),
        ("a.csv", "lr;n\n0,01;2\n", "a.csv:2: 0,01 looks like a number with a decimal comma"),
        ("a.csv", "lr,n\n1,2\n2,\n", "a.csv:3: n has no value"),
        ("a.csv", 'lr\n"1\n', "not a valid table"),
        ("a.csv", "lr,n\n", "has no parameters"),
        ("a.csv", "n\n" + "1\n" * 1001, "at most 1,000 jobs"),
        ("a.yaml", "- {lr: 1}\n- {rl: 1}\n", "a.yaml:2: either this or the first lacks"),
        ("a.yaml", "- {lr: [1, 2]}\n", "lr must be one value"),
        ("a.yaml", "".join(f"p{n}: [1, 2, 3]\n" for n in range(30)), "the limit is 1,000"),
        ("a.jsonl", '{"lr": 1}\n{"lr": }\n', "a.jsonl:2: this is not valid JSON"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_file_names_the_line(tmp_path, name, content, words):
    (tmp_path / name).write_text(content)
    with pytest.raises(InvalidInput, match=words):
        read_array(tmp_path / name)


def mains(**fields):
    bodies = render(JobSpec(kind="jax", name="s", image="i", **fields))
    return [body["spec"]["jaxReplicaSpecs"]["Worker"]["template"]["spec"]["containers"][0] for body in bodies]


def test_parameters_fill_the_command_and_the_environment():
    command = ["train", "--lr={lr}", "{index}", '{"json": 1}', "${lr}", "{other}"]
    _, second = mains(command=command, env={"OUT": "/runs/{LR}"}, array=[{"lr": 1}, {"lr": 0.5}])
    assert second["command"] == ["train", "--lr=0.5", "1", '{"json": 1}', "${lr}", "{other}"]
    assert {e["name"]: e["value"] for e in second["env"]} == {"OUT": "/runs/0.5", "DROVER_INDEX": "1", "lr": "0.5"}
    with pytest.raises(InvalidInput, match="Did you mean batch_size"):
        mains(command=["train", "{batchsize}"], array={"batch_size": [1]})


def test_a_value_stays_one_word_in_a_shell():
    value = "it's; echo `x` {index} *"
    [main] = mains(command="printf %s {word}", array=[{"word": value}])
    assert subprocess.run(main["command"], capture_output=True, text=True).stdout == value


def test_the_cap_can_be_written_as_in_slurm():
    [first, *_] = render(JobSpec(name="s", image="i", array="0-3%2"))
    assert '"atOnce":2' in first["metadata"]["annotations"]["drover.dev/sweep-member"]


def info(name, state, index=None, run=1, **fields):
    member = None if index is None else Member(sweep="s", index=index, run=run)
    constant = {"namespace": "n", "kind": "JAXJob", "message": "", "size": 1, "cards": 1, "attempt": 1, "retries": 0}
    return JobInfo(name=name, uid=name, state=State(state), sweep=member, created_at=None, **constant, **fields)


def test_a_sweep_folds_into_one_row_where_only_the_latest_runs_count():
    def failed(index, hour, code):
        return info(f"s-{index}", "Failed", index, ended_at=datetime(2026, 1, 1, hour, tzinfo=UTC), exit_code=code)

    jobs = [failed(0, 1, 5), info("alone", "Running"), failed(1, 3, 6), failed(2, 2, 7)]
    sweep, alone = fold_sweeps([*jobs, info("s-0-r2", "Running", 0, run=2)])
    assert (sweep.name, sweep.state, sweep.counts, alone) == ("s", "Running", {"Running": 1, "Failed": 2}, jobs[1])
    sweep, _ = fold_sweeps([*jobs, info("s-0-r2", "Succeeded", 0, run=2)])
    assert (sweep.state, sweep.exit_code, sweep.ended_at.hour) == ("Failed", 7, 3)
