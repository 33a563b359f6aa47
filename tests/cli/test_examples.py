"""Every command has examples in its help, and every example there or in the manual uses flags that exist."""

import importlib
import re

import click
import pytest

from drover.cli.main import drover
from tests.harness.manual import PAGES, ROOT, invocations, scripts


def commands(group, path):
    yield " ".join(path), group
    for name in group.list_commands(None) if isinstance(group, click.Group) else ():
        if not (command := group.get_command(None, name)).hidden:
            yield from commands(command, (*path, name))


def program(name):
    module = {"drover": "drover.cli.main", "arena": "drover.cli.arena.main"}[name]
    return getattr(importlib.import_module(module), name)


def parse(words):
    """As far as names and counts of flags and arguments go. Values are not judged, and nothing is run."""
    command, rest = program(words[0]), words[1:]
    ctx = click.Context(command, **command.context_settings)
    while True:
        given, rest, _ = command.make_parser(ctx).parse_args(rest)
        if not isinstance(command, click.Group):
            assert not rest or ctx.allow_extra_args, f"{rest} is too much in {words}"
        if not (isinstance(command, click.Group) and rest):
            return given
        _, command, rest = command.resolve_command(ctx, rest)
        ctx = click.Context(command, parent=ctx, **command.context_settings)


@pytest.mark.slow
def test_every_help_has_examples_that_parse():
    without = []
    for path, command in commands(drover, ("drover",)):
        shown = re.search(r"^\s*Examples?:\n((?: +\S.*\n?)+)", command.help or "", re.MULTILINE)
        examples = list(invocations(shown[1].replace("\\\n", " "))) if shown else []
        without += [path] * (not examples)
        for words in examples:
            parse(words)
    assert not without, " | ".join(without)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_manuals_commands_parse(page):
    for script in scripts(page):
        for words in invocations(script):
            if not any(word.startswith("[-") for word in words):  # A synopsis.
                parse(words)


def test_commands_are_found_among_the_shells_syntax():
    script = """A=1 drover get x -o json > out  # it's a comment
        cat <<EOF | drover submit -f - && echo drover\ndrover not this\nEOF
        eval "$(true)"; until drover exec x -- sh -c 'a; b # c'; do :; done
    """
    assert list(invocations(script)) == [
        ["drover", "get", "x", "-o", "json"],
        ["drover", "submit", "-f", "-"],
        ["drover", "exec", "x", "--", "sh", "-c", "a; b # c"],
    ]


@pytest.mark.parametrize("line", ["drover lsit", "drover list --al", "drover top nodes", "drover wait a b"])
def test_a_wrong_example_would_be_caught(line):
    with pytest.raises((click.UsageError, AssertionError)):
        parse(line.split())
