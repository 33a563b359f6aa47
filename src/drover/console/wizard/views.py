"""The same job as YAML, as a command and as Python."""

import shlex
import textwrap
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from drover.console.wizard.form import Form
from drover.console.wizard.specs import new_spec
from drover.console.wizard.writing import manifests
from drover.objects.meta import Json
from drover.objects.sources import CODE_ANNOTATION
from drover.sdk import JobSpec, RoleSpec
from drover.sdk.yaml_text import as_yaml

_REPEATED = {"data": "data", "pull_secrets": "pull-secret", "labels": "label", "annotations": "annotation"}
_WIDTH = 60


class Views(NamedTuple):
    yaml: str
    command: str
    python: str


def views(form: Form) -> Views:
    """Flags and a `JobSpec` say a new job. One that came from a manifest may hold more than they can, and stays one."""
    objects = manifests(form)
    text, spec = as_yaml(objects), None if form.origin else new_spec(form)
    code = objects[-1]["metadata"].get("annotations", {}).get(CODE_ANNOTATION, "")
    local = code if code.startswith(".") else ""
    command = _flags(spec, form.namespace) if spec else None
    return Views(text, command or _piped(text, local), _python(spec, objects, form.namespace, local))


def _flags(spec: JobSpec, namespace: str) -> str | None:
    """None if the flags cannot say it."""
    if any(role.container or len(role.models) > 1 for role in spec.roles.values()):
        return None
    said = spec.said()
    kind, command, roles = said.pop("kind"), said.pop("command", None), said.pop("roles", {})
    parts = [["drover", "submit", kind, "--name", said.pop("name")], ["--namespace", namespace]]
    for name, value in said.items():
        flag = f"--{_REPEATED.get(name, name.replace('_', '-'))}"
        if isinstance(value, bool):
            parts.append([flag if value else f"--no-{flag[2:]}"])
        else:
            parts += [[flag, each] for each in _each(value)]
    for name, role in roles.items():
        parts += [["--role", each] for each in _role_flags(name, role)]
    if isinstance(command, str) or (command and len(command) > 1):
        parts.append(["--", *(["sh", "-c", command] if isinstance(command, str) else command)])
    elif command:
        if any(mark in command[0] for mark in " \n;|&"):
            return None  # The command line would hand that to a shell.
        parts.append(["--", *command])
    return " \\\n  ".join(map(shlex.join, parts)) + "\n"


def _role_flags(name: str, role: RoleSpec) -> Iterator[str]:
    said = role.said()
    head = [f"{name}={said.pop('replicas')}" if "replicas" in said else name]
    last = [f"env={each}" for each in _each(said.pop("env", {}))]
    for field, value in said.items():
        key = {"models": "model"}.get(field, field.replace("_", "-"))
        if field in ("command", "args") and not isinstance(value, str):
            last.append(f"{'exec' if field == 'command' else key}={shlex.join(value)}")
        else:
            (last if field in ("command", "post_start", "pre_stop") else head).append(f"{key}={_each(value)[0]}")
    if head != [name] or not last:
        yield ",".join(head)
    yield from (f"{name},{each}" for each in last)


def _each(value: object) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{key}={each}" for key, each in value.items()]
    return list(value) if isinstance(value, list) else [str(value)]


def _piped(text: str, local: str) -> str:
    """No line of the YAML is the end mark, since a manifest's top level holds only keys."""
    code = f" --code {shlex.quote(local)}" if local else ""
    return f"drover submit -f -{code} <<'END'\n{text}END\n"


def _python(spec: JobSpec | None, objects: list[Json], namespace: str, local: str) -> str:
    given, call = (f"spec = {_source(spec)}", "spec") if spec else (f"manifests = {_source(objects)}", "*manifests")
    code = f", code={local!r}" if local and not spec else ""
    submit = f"with drover.Client(namespace={namespace!r}) as client:\n    [job] = client.submit({call}{code})"
    return f"import drover\n\n{given}\n\n{submit}\n"


def _source(value: object) -> str:
    if isinstance(value, JobSpec | RoleSpec):
        ends, parts = (f"drover.{type(value).__name__}(", ")"), [f"{k}={_source(v)}" for k, v in value.said().items()]
    elif isinstance(value, Mapping):
        ends, parts = ("{", "}"), [f"{key!r}: {_source(each)}" for key, each in value.items()]
    elif isinstance(value, list):
        ends, parts = ("[", "]"), [_source(each) for each in value]
    else:
        return repr(value)
    if len(line := ", ".join(parts)) <= _WIDTH and "\n" not in line:
        return line.join(ends)
    return ("\n" + textwrap.indent(",\n".join(parts), "    ") + ",\n").join(ends)
