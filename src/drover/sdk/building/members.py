"""Makes the jobs of a sweep from the one that they are all like."""

import re
import shlex
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Any

import msgspec

from drover.kinds.containers import literal
from drover.kinds.kind import Kind
from drover.objects.meta import Json
from drover.objects.names import LONGEST_LABEL
from drover.objects.schema import suggestion
from drover.objects.sweeps import MEMBER_ANNOTATION, SWEEP_LABEL, Member, write_member
from drover.sdk.building.checks import InvalidSpec
from drover.sdk.building.commands import past_torchrun, without_torchrun
from drover.sdk.building.draft import open_draft
from drover.sdk.building.parameters import INDEX, read_array
from drover.sdk.building.replicas import set_env
from drover.sdk.building.spec import Array

INDEX_VARIABLE = "DROVER_INDEX"
_PLACEHOLDER = re.compile(r"(?<!\$)\{([A-Za-z_][A-Za-z0-9_.-]*)\}")
_SHELLS = ("sh", "bash", "dash", "ash", "zsh")


def members_like(kind: Kind[Any], body: Json, array: Array, at_once: int | None) -> Iterator[Json]:
    name, encoded = body["metadata"].get("name", ""), msgspec.json.encode(body)
    if not 1 <= len(name) <= LONGEST_LABEL:
        raise InvalidSpec(("name",), f"must have from 1 to {LONGEST_LABEL} characters, since it names a sweep")
    if isinstance(array, str) and (slurm := re.fullmatch(r"([-0-9,:]+)%([1-9][0-9]{0,5})", array)):
        array, at_once = slurm[1], at_once or int(slurm[2])
    for index, parameters in read_array(array).items():
        copy: Json = msgspec.json.decode(encoded)
        member = Member(sweep=name, index=index, at_once=at_once, parameters=parameters)
        enrol(copy, member)
        fill_in(kind, copy, member)
        yield copy


def enrol(body: Json, member: Member) -> None:
    metadata = body["metadata"]
    metadata["name"] = f"{member.sweep}-{member.index}" + (f"-r{member.run}" if member.run > 1 else "")
    metadata.setdefault("labels", {})[SWEEP_LABEL] = member.sweep
    metadata.setdefault("annotations", {})[MEMBER_ANNOTATION] = write_member(member)


def fill_in(kind: Kind[Any], body: Json, member: Member) -> None:
    """Each parameter becomes a variable, and takes the place of `{name}` in the command and in other variables."""
    draft, values = open_draft(kind, body), {INDEX: str(member.index), **member.parameters}
    plain = {name: literal(value) for name, value in values.items()}
    quoted = {name: literal(shlex.quote(value)) for name, value in values.items()}
    for main in map(draft.main, draft.roles()):
        for entry in (each for each in main.get("env", ()) if "value" in each):
            entry["value"] = _filled(entry["value"], plain)
        set_env(main, {INDEX_VARIABLE: str(member.index), **member.parameters})
        words = [*main.get("command", ()), *main.get("args", ())]
        script, escape = _script_at(words), str if without_torchrun(words) is None else past_torchrun
        filled = (_filled(word, quoted if at == script else plain, escape) for at, word in enumerate(words))
        main |= {part: [next(filled) for _ in main[part]] for part in ("command", "args") if part in main}


def _script_at(words: list[str]) -> int | None:
    """Which word a shell will read as its script. A value in that one must stay one word, whatever it holds."""
    for at, word in enumerate(words[:-2]):
        if PurePosixPath(word).name in _SHELLS:
            flags = (n for n in range(at + 1, len(words) - 1) if re.fullmatch(r"-[a-z]*c[a-z]*", words[n]))
            return next((n + 1 for n in flags), None)
    return None


def _filled(text: str, values: dict[str, str], escape: Callable[[str], str] = str) -> str:
    def fill(match: re.Match[str]) -> str:
        name = match[1] if match[1] in values else next((n for n in values if n.lower() == match[1].lower()), None)
        if name is not None:
            return escape(values[name])
        if hint := suggestion(match[1], values, likeness=0.8):
            raise InvalidSpec(("array",), f"has no parameter for {match[0]}", hint)
        return match[0]

    return _PLACEHOLDER.sub(fill, text)
