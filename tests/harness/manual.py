"""The commands that the manual shows. A block fenced as `sh run`, or `sh run=PROFILE`, is one that tests run."""

import json
import re
import shlex
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.md")])
PROGRAMS = ("drover", "arena")

_FENCE = re.compile(r"^```(sh|console)(?: (run)(?:=(\S+))?)?\n(.*?)^```", re.MULTILINE | re.DOTALL)
_HERE_DOCUMENT = re.compile(r"<<-?\s*['\"]?(\w+)['\"]?(.*\n)(?:.*\n)*?\1\n")
_COMMENT = re.compile(r"""('[^']*'|"[^"]*")|(?<!\S)#.*""")
_BEFORE_A_COMMAND = re.compile(r"\w+=.*|if|then|else|do|until|while|!|time", re.DOTALL)


def scripts(page, profile=None):
    """Of every block, or of those to be run on that profile's cluster."""
    for language, runs, wanted, text in _FENCE.findall(page.read_text()):
        if profile is None or (runs and (wanted or "default") == profile):
            text = text.replace("\\\n", " ")
            yield "".join(re.findall(r"^\$ (.*\n)", text, re.MULTILINE)) if language == "console" else text


def invocations(script):
    """The words of each use of our programs, without the shell's own syntax."""
    script = _COMMENT.sub(r"\1", _HERE_DOCUMENT.sub(r"\2", script))
    lexer = shlex.shlex(script, posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    words, skipping = [], False
    for word in [*lexer, "\n"]:
        if re.fullmatch(r"&?[<>]+&?", word):
            skipping = True  # A redirection.
        elif word and not word.strip("();|&\n"):
            if words and words[0] in PROGRAMS:
                yield words
            words, skipping = [], False
        elif not skipping and (words or not _BEFORE_A_COMMAND.fullmatch(word)):
            words.append(word)


def run_page(cluster, namespace, page, folder, *, profile="default"):
    """Run a page's blocks in order in one shell, in that namespace and folder. Returns what they printed."""
    config = json.loads(cluster.kubectl("config", "view", "--flatten", "--minify", "-o", "json").stdout)
    config["contexts"][0]["context"]["namespace"] = namespace
    (folder / ".kubeconfig").touch(0o600)
    (folder / ".kubeconfig").write_text(json.dumps(config))
    (folder / "examples").symlink_to(ROOT / "examples")
    setting = f"""
        cd {shlex.quote(str(folder))}
        export KUBECONFIG=$PWD/.kubeconfig PATH={shlex.quote(str(Path(sys.executable).parent))}:$PATH
        trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
        set -ex
    """
    return cluster.run("bash", "-c", "\n".join([setting, *scripts(ROOT / page, profile)]), stdin="").stdout
