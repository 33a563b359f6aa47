"""A function travels as source, with what it uses from around it."""

import dataclasses
import json as js
import linecache
import subprocess
import sys
import threading
import xml.dom.minidom
from math import sqrt
from pathlib import Path

import pytest

from drover import InvalidSpec
from drover.sdk.building.functions import script_of

SCALE = {"by": 2}
FOLDER = Path("/data")
LOCK = threading.Lock()


@dataclasses.dataclass
class Model:
    size: int

    def root(self):
        return sqrt(self.size)


def depth(n):
    return n and 1 + depth(n - 1)


def train(size, note: pytest.Item = ""):
    tag = xml.dom.minidom.parseString("<a/>").firstChild.tagName
    print(js.dumps([Model(size).root() * SCALE["by"], depth(3), note, tag, str(FOLDER)]))


def locked():
    return LOCK


def run(function, tmp_path, **arguments):
    (tmp_path / "script.py").write_text(script_of(function, arguments))
    done = subprocess.run([sys.executable, "-S", tmp_path / "script.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_it_brings_modules_constants_functions_and_classes(tmp_path):
    note = 'it\'s "$(X)"\n'
    assert js.loads(run(train, tmp_path, size=9, note=note)) == [6, 3, note, "a", "/data"]


def test_an_inner_function_keeps_its_text_and_what_it_encloses(tmp_path):
    word = "x"

    async def inner():
        print(word, repr("""a
    b"""))  # fmt: skip

    assert run(inner, tmp_path) == "x 'a\\n    b'\n"


def test_a_notebook_has_its_cells_only_in_memory(tmp_path, monkeypatch):
    cells = [
        "class Net:\n    def size(self):\n        return WIDTH\n",
        "WIDTH = 4\ndef go():\n    print(Net().size())\n",
    ]
    space = {"__name__": "notebook"}
    for number, cell in enumerate(cells):
        name = f"<cell-{number}>"
        monkeypatch.setitem(linecache.cache, name, (len(cell), None, cell.splitlines(keepends=True), name))
        exec(compile(cell, name, "exec"), space)
    assert run(space["go"], tmp_path) == "4\n"


@pytest.mark.parametrize(
    ("function", "arguments", "words"),
    [
        (locked, {}, "uses LOCK, a lock"),
        (lambda: 0, {}, "defined with def"),
        (train, {}, "do not fit train"),
        (train, {"size": Model(1)}, "hold a Model as size"),
    ],
)
def test_what_cannot_travel_is_named(function, arguments, words):
    with pytest.raises(InvalidSpec, match=words):
        script_of(function, arguments)
