"""What a spec must be before anything is built from it. Each error's path is the spec's own field."""

import os
import re
import typing
from collections.abc import Mapping
from functools import cache
from typing import Any

import msgspec

from drover.errors import InvalidInput
from drover.kinds.templates import MOST_REPLICAS
from drover.model.job import RestartPolicy
from drover.objects.duration import read_duration
from drover.objects.names import is_object_name
from drover.objects.quantity import parse
from drover.objects.schema import MOST_INT32, InvalidField, Path
from drover.sdk.building.spec import Duration, JobSpec, RoleSpec

LONGEST_JOB_NAME = 65
_RANGES = {
    "workers": (1, MOST_REPLICAS),
    "replicas": (0, MOST_REPLICAS),
    "gpus": (0, 1024),
    "npus": (0, 1024),
    "gpu_compute": (1, 100),
    "processes": (1, 4096),
    "retries": (0, MOST_INT32 - 1),
    "at_once": (1, MOST_INT32),
}
_READ_ELSEWHERE = ("function", "arguments", "array", "code", "roles")
_IN_WORDS = {"str": "text", "int": "a whole number", "float": "a number", "bool": "true or false"}
_IN_WORDS |= {"array": "a list", "object": "a mapping"}


class InvalidSpec(InvalidField):
    """A field of a JobSpec is wrong. `path` names it, so that a form can show the message beside it."""

    def __init__(self, path: Path, rule: str, hint: str = "") -> None:
        super().__init__(path, rule, hint)
        self.rule = rule


def check_spec(spec: JobSpec) -> None:
    _check_fields(spec, ())
    if not isinstance(spec.roles, Mapping) or not all(isinstance(role, RoleSpec) for role in spec.roles.values()):
        raise InvalidSpec(("roles",), "must map each role's name to a RoleSpec")
    for name, role in spec.roles.items():
        _check_fields(role, ("roles", str(name)))
    if spec.name is not None and not is_object_name(spec.name, LONGEST_JOB_NAME):
        hint = f"Use up to {LONGEST_JOB_NAME} lower-case letters, digits and dashes, such as {tidy_name(spec.name)}."
        raise InvalidSpec(("name",), f"is {spec.name[:80]!r}, which Kubernetes does not take as a name", hint)
    if spec.code is not None and not isinstance(spec.code, str | os.PathLike):
        raise InvalidSpec(("code",), "must be a path or an address")
    if spec.function is not None and spec.command is not None:
        raise InvalidSpec(("function",), "cannot stand beside a command", "Keep one.")
    if spec.arguments and spec.function is None:
        raise InvalidSpec(("arguments",), "are for a function, and there is none")


def seconds(field: str, written: Duration) -> int:
    found = read_duration(written if isinstance(written, str) else f"{written:f}")
    if found is None:
        rule = f"is {str(written)[:40]!r}, which is not a length of time of up to ten years"
        raise InvalidSpec((field,), rule, "Write it like 90s, 30m, 1h30m or 7d.")
    return max(round(found), int(found > 0))


def tidy_name(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:40].strip("-") or "job"


def _check_fields(spec: JobSpec | RoleSpec, within: Path) -> None:
    for name, value in spec.said().items():
        path = (*within, name)
        if name not in _READ_ELSEWHERE:
            _check_type(path, value, _types()[name])
        if name in _RANGES and not _RANGES[name][0] <= value <= _RANGES[name][1]:
            shown = str(value).removesuffix(".0")
            raise InvalidSpec(path, "is {}, but must be from {} to {:,}".format(shown, *_RANGES[name]))
        if name == "restart" and value not in list(RestartPolicy):
            raise InvalidSpec(path, f"is {value[:40]!r}, but must be one of {', '.join(RestartPolicy)}")
        if name in ("image", "command", "post_start", "pre_stop") and not (
            value.strip() if isinstance(value, str) else value
        ):
            raise InvalidSpec(path, "is empty")
    for variable in spec.env:
        if not variable or "=" in variable or not (variable.isascii() and variable.isprintable()):
            raise InvalidSpec((*within, "env"), f"has {variable[:80]!r}, which is not the name of a variable")
    _check_amount((*within, "cpu"), spec.cpu, 0.001, "Write cores, such as 4 or 500m.")
    unit = "a unit that has no B" if str(spec.memory).lower().endswith("b") else "its unit"
    _check_amount((*within, "memory"), spec.memory, 1 << 20, f"Write it with {unit}, such as 16Gi.")


def _check_type(path: Path, value: object, form: Any) -> None:
    try:
        msgspec.json.encode(msgspec.convert(dict(value) if isinstance(value, Mapping) else value, form))
    except msgspec.ValidationError as error:
        wanted, found = [*re.findall(r"`([^`]*)`", str(error)), "", ""][:2]
        words = " or ".join(_IN_WORDS[each] for each in wanted.split(" | ") if each in _IN_WORDS)
        must = "must hold only" if " - at " in str(error) else "must be"
        raise InvalidSpec(path, f"{must} {words}, not {_IN_WORDS.get(found, found)}") from None
    except UnicodeError:
        raise InvalidSpec(path, "holds bytes that are not UTF-8 text, which Kubernetes cannot carry") from None
    except (TypeError, RecursionError):
        raise InvalidSpec(path, "must be plain data") from None


def _check_amount(path: Path, written: str | float | None, least: float, hint: str) -> None:
    try:
        if written is None or float(parse(written)) >= least:
            return
    except InvalidInput:
        pass
    raise InvalidSpec(path, f"is {str(written)[:40]!r}, which is not a usable amount", hint)


@cache
def _types() -> dict[str, Any]:
    return typing.get_type_hints(JobSpec) | typing.get_type_hints(RoleSpec)
