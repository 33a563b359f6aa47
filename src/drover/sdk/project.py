"""A project's `drover.toml`: the fields of a JobSpec that its jobs have unless they say otherwise."""

import dataclasses
import os
import re
import tomllib
from pathlib import Path as File
from typing import Any

from drover.errors import InvalidInput
from drover.objects.schema import Path, dotted, suggestion
from drover.sdk.building.checks import InvalidSpec, check_spec
from drover.sdk.building.spec import JobSpec, RoleSpec
from drover.sdk.local_code import local_path_within_project
from drover.sdk.manifest import read_text, slip_in

FILE_NAME = "drover.toml"

_OF_ONE_JOB = ("name", "function", "arguments", "array", "at_once", "after")
_LISTS = ("data", "models", "secrets", "pull_secrets", "notify", "notify_on")
_TEXT_TABLES = ("env", "labels", "annotations", "node_selector")


def project_defaults(folder: str | os.PathLike[str] = ".") -> JobSpec:
    """From the nearest `drover.toml` at or above the folder, up to the top of its git repository or the user's home."""
    start = File(folder).absolute()
    for each in (start, *start.parents):
        if (each / FILE_NAME).is_file():
            return _read(each / FILE_NAME)
        if (each / ".git").exists() or each == File.home():
            break
    return JobSpec()


def _read(file: File) -> JobSpec:
    text = read_text(file)
    try:
        fields = _fields(tomllib.loads(text), JobSpec, ())
        roles = fields.get("roles", {})
        if isinstance(roles, dict) and all(isinstance(role, dict) for role in roles.values()):
            fields["roles"] = {
                name: RoleSpec(**_fields(role, RoleSpec, ("roles", name))) for name, role in roles.items()
            }
        check_spec(spec := JobSpec(**fields))
        return spec.replace(code=_code(spec.code, file.parent))
    except InvalidSpec as error:
        name = dotted(error.path).replace("_", "-")
        raise InvalidInput(f"{file}{_line_of(error.path, text)}: {name} {error.rule}.", error.hint) from None
    except tomllib.TOMLDecodeError as error:
        cause, at = re.sub(r" \(at .*", "", str(error)), re.search(r"at line (\d+)", str(error))
        lines = text.rstrip().split("\n")[: int(at[1]) if at else None]
        where = f"{file}:{len(lines)}"
        if slip := slip_in(lines[-1].lstrip("\t"), where):
            raise slip from None
        hint = 'Each line is like image = "NAME", with plain quotes round text.'
        raise InvalidInput(f"{where}: this is not valid TOML: {cause}.", hint) from None
    except (RecursionError, ValueError):
        raise InvalidInput(f"{file} is nested too deeply, or holds a number that is too long.") from None


def _fields(table: dict[str, Any], form: type[JobSpec | RoleSpec], within: Path) -> dict[str, Any]:
    known = [each.name for each in dataclasses.fields(form) if each.name not in _OF_ONE_JOB]
    fields: dict[str, Any] = {}
    for key, value in table.items():
        name = key.lower().replace("-", "_")
        if name in _OF_ONE_JOB:
            raise InvalidSpec((*within, key), "belongs to one job, and not to a project", "Give it when you submit.")
        if name not in known:
            hint = suggestion(key, (each.replace("_", "-") for each in known)) or "docs/submitting.md lists them."
            raise InvalidSpec((*within, key), "is not a known setting", hint)
        if name in fields:
            raise InvalidSpec((*within, key), "is already set, in another spelling", "Keep one.")
        if name in _LISTS and isinstance(value, str):
            value = [value]
        if name in _TEXT_TABLES and isinstance(value, dict):
            value = {each: _as_text((*within, key, each), item, known) for each, item in value.items()}
        fields[name] = value
    return fields


def _as_text(path: Path, value: object, settings: list[str]) -> object:
    if path[-2] == "env" and str(path[-1]).replace("-", "_") in settings:
        hint = "A line after [env] belongs to that table. Move it above."
        raise InvalidSpec(path, "has the name of a setting", hint)
    if isinstance(value, float):
        raise InvalidSpec(path, "is a number that may not stay as it is written", "Put it in quotes.")
    return str(value).lower() if isinstance(value, int) else value


def _code(written: str | os.PathLike[str] | None, folder: File) -> str | File | None:
    """The file may come from anyone's repository, so it uploads nothing from outside that."""
    try:
        return None if written is None else local_path_within_project(str(written), folder) or str(written)
    except InvalidInput as error:
        raise InvalidSpec(("code",), error.message, error.hint) from None


def _line_of(path: Path, text: str) -> str:
    """tomllib keeps no positions, so look for each step of the path in turn."""
    at = None
    for step in path:
        key = re.escape(str(step).replace("-", "_")).replace("_", "[-_]")
        found = re.compile(rf"(?im)^[^#=\n]*?(?<![\w-]){key}(?![\w-])").search(text, at or 0)
        at = found.start() if found else at
    return "" if at is None else f":{text.count(chr(10), 0, at) + 1}"
