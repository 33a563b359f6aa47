import csv
import json

import pytest
from click.testing import CliRunner

from drover.cli.simulate import command

ONE_NODE = "name,cards\nn,8\n"


@pytest.fixture
def simulate(tmp_path, monkeypatch):
    """Runs the command on files with that text. Returns its reports, and the rows of `--out`."""
    monkeypatch.chdir(tmp_path)

    def run(jobs, *flags, nodes=ONE_NODE):
        files = []
        for name, content in (("nodes", nodes), ("jobs", jobs)):
            if content is not None:
                (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
                files += f"--{name}", name
        arguments = [*files, "--out", "out.csv", "-o", "json", *flags]
        result = CliRunner().invoke(command, arguments, catch_exceptions=False, standalone_mode=False)
        with (tmp_path / "out.csv").open(encoding="utf-8") as out:
            header, *rows = csv.reader(out)
        assert header == ["job", "node", "cards", "start", "end"]
        return json.loads(result.stdout)["runs"], rows

    return run
