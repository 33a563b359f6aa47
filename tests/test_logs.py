"""Each runs in a process of its own, since logging is set up once for a whole one."""

import json
import re
import subprocess
import sys

import pytest

NOISE = r"""
import logging, threading, warnings
log = logs.Logger("drover.test")
log.debug("unheard")
log.info("placed", job='a "b"\nlevel=error', cards=8, ready=True, level="Fatal", share=float("nan"))
logging.getLogger("aiohttp.server").warning("%d%% slow", 5)
try:
    1 / 0
except ZeroDivisionError:
    log.exception("reconcile failed", key="x")
warnings.warn("old")
thread = threading.Thread(target=lambda: [][0])
thread.start()
thread.join()
class Careless:
    def __del__(self):
        raise OSError
Careless()
raise KeyError("the end")
"""


def log_of(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)
    return done.returncode, done.stderr.splitlines()


def test_text_keeps_a_users_words_inside_their_field():
    _, lines = log_of("-c", f"from drover import logs; logs.configure()\n{NOISE}")
    assert re.match(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z ", lines[0])
    assert lines[0].endswith(r'INFO placed job="a \"b\"\nlevel=error" cards=8 ready=True level=Fatal share=nan')


def test_every_line_is_json_whoever_wrote_it():
    _, lines = log_of("-c", f"from drover import logs; logs.configure(as_json=True)\n{NOISE}")
    own, library, handled, warned, *uncaught = map(json.loads, lines)
    assert own.pop("time").endswith("Z")
    assert own == {
        "level": "info",
        "logger": "drover.test",
        "message": "placed",
        "job": 'a "b"\nlevel=error',
        "cards": 8,
        "ready": True,
        "field_level": "Fatal",
        "share": "nan",
    }
    assert (library["logger"], library["level"], library["message"]) == ("aiohttp.server", "warning", "5% slow")
    assert (handled["key"], "ZeroDivisionError" in handled["traceback"]) == ("x", True)
    assert "UserWarning: old" in warned["message"]
    errors = [line["traceback"].splitlines()[-1].partition(":")[0] for line in uncaught]
    assert errors == ["IndexError", "OSError", "KeyError"]


@pytest.mark.slow
def test_the_error_that_ends_a_component_is_json_too(tmp_path):
    code, (line,) = log_of("-m", "drover", "scheduler", "--log-format=JSON", f"--kubeconfig={tmp_path}/none")
    assert (code, json.loads(line)["message"]) == (78, "cannot go on")
    assert f"{tmp_path}/none" in json.loads(line)["error"]
