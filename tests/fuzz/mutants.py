"""Strategies that spoil good samples a little, since what is nearly right gets furthest into a parser."""

import json
import os
import re

from hypothesis import Phase, given, note, settings
from hypothesis import strategies as st

ROUNDS = int(os.environ.get("DROVER_FUZZ_ROUNDS", "0"))  # `make fuzz` sets it.

NUMBERS = (0, 1, -1, 2, 3, 7, 100, 101, 1024, 10**6, 2**31 - 1, 2**31, 2**53 + 1, 2**63 - 1, -(2**63))
NUMERALS = (*map(str, NUMBERS), "0.5", "1e18", "9e99", "1e-99", "1e999", "9999", "0001", "nan", "inf", "9" * 5000)
ODD_DIGITS = ("\u00b2", "\u0663", "\uff11")  # Python takes them for digits in some places, and not in others.
MARKS = (*" \t\n\0,;:=|/\\.-+*?%$@#()[]{}'\"", "\r\n", "\ufeff", "\u0130", "\U0001f600", "..", "://", "Gi", "m", "{0}")
LONG = ("x" * 300, "a," * 300, "[" * 3000, '{"a":' * 3000)
VALUES = (None, True, 0, -1, 0.5, 1e300, "", "x", [], {}, [None], [[]], [{}], {"": None}, {"name": 1})


def fuzz(cases, *strategies, **named):
    """The same `cases` in each run of the tests. `make fuzz` tries many times as many, and others each time."""
    chosen = settings(max_examples=cases * (ROUNDS or 1), derandomize=not ROUNDS, phases=[Phase.generate])
    return lambda test: chosen(given(*strategies, **named)(test))


def made_by(make):
    """Of what `make` makes from a seeded source of chance."""

    def noted(chance):
        note(made := make(chance))
        return made

    return st.randoms(use_true_random=True).map(noted)


def spoil_text(chance, text):
    for _ in range(chance.choice((1, 1, 2, 3))):
        start = chance.randint(0, len(text))
        end = chance.choice((start, start + 1, chance.randint(start, len(text))))
        if (numbers := list(re.finditer("[0-9]+", text))) and chance.random() < 0.4:
            (start, end), pieces = chance.choice(numbers).span(), NUMERALS + ODD_DIGITS
        else:
            pieces = chance.choice((MARKS, MARKS, MARKS, NUMERALS, LONG, ("", text[start:end] * 2, text.upper())))
        text = text[:start] + chance.choice(pieces) + text[end:]
    return text


def spoil_data(chance, sample, *, keep_types=False):
    """With `keep_types`, only in ways that a schema would let through."""
    data = json.loads(json.dumps(sample))
    for _ in range(chance.choice((1, 1, 2, 3))):
        holder, key = chance.choice(list(_places(data)) or [([0], 0)])
        old, luck = holder[key], chance.random()
        if luck < 0.15:
            del holder[key]
        elif luck < 0.5 and not keep_types:
            holder[key] = json.loads(json.dumps(chance.choice(VALUES)))
        elif isinstance(old, bool):
            holder[key] = not old
        elif isinstance(old, int):
            holder[key] = chance.choice(NUMBERS)
        elif isinstance(old, str):
            holder[key] = spoil_text(chance, old)
        elif isinstance(old, list):
            holder[key] = json.loads(json.dumps(old * chance.choice((0, 2))))
        elif isinstance(old, dict) and old:
            name = chance.choice(list(old))
            old[spoil_text(chance, name)] = old.pop(name)
    return data


def spoil_bytes(chance, content):
    data = bytearray(content)
    written = [at for at, byte in enumerate(data) if byte] or [0]  # Most of a tar file is padding.
    for _ in range(chance.choice((1, 1, 2, 4))):
        at = chance.choice(written) + chance.randint(0, 2)
        piece = chance.choice((b"\0", b"\xff", b"\x80", b"7777", b"../", b"/", b"-1", b"\xff" * 8, chance.randbytes(1)))
        data[at : at + len(piece)] = piece
    return bytes(data[: chance.randint(0, len(data))] if chance.random() < 0.1 else data)


def spoil_request(chance, sample):
    body = json.dumps(spoil_data(chance, sample))
    if (luck := chance.random()) < 0.1:
        return spoil_bytes(chance, body.encode())
    return (spoil_text(chance, body) if luck < 0.2 else body).encode()


def _places(data):
    for key in list(data) if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from _places(data[key])
