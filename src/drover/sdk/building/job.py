"""Builds a manifest from a spec, or changes one by it. A new job is an empty one, changed."""

import dataclasses
import secrets
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import msgspec

from drover.kinds.kind import Kind
from drover.objects.meta import Json
from drover.sdk.building.attachments import write_attachments, write_folders
from drover.sdk.building.checks import InvalidSpec, check_spec, tidy_name
from drover.sdk.building.draft import Draft, new_draft, open_draft
from drover.sdk.building.functions import SCRIPT_PATH, script_of
from drover.sdk.building.launch import Before, write_launch
from drover.sdk.building.layouts import WORKER, find_kind, word_of
from drover.sdk.building.replicas import set_env, write_replica, write_shared
from drover.sdk.building.spec import JobSpec, RoleSpec

_FOR_WORKERS = ("gpus", "gpu_memory", "gpu_compute", "npus", "models", "cpu", "memory", "resources")
_OF_REPLICA = tuple(each.name for each in dataclasses.fields(RoleSpec))
_AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}  # As most images run.


def build(spec: JobSpec) -> Json:
    """Its `code` and `array` are left to whoever submits it."""
    check_spec(spec)
    draft = new_draft(find_kind(spec.kind or "pytorch"), spec.framework)
    layout = draft.layout
    leaders = [layout.leader] if layout.leader and not layout.leader_optional else []
    for role in (*layout.helpers, *(leaders or [WORKER])):
        draft.add_role(role)
    if draft.is_mpi:
        set_env(draft.main("launcher"), _AS_ROOT)
    name = spec.name or _made_up_name(spec, draft)
    _write(draft, spec.replace(name=name, workers=spec.workers or 1, retries=spec.retries or 0), is_new=True)
    for role in draft.roles():
        if "image" not in draft.main(role):
            raise InvalidSpec(("image",), "is required", "Give it here, or once for the project in drover.toml.")
    _end_with_workers(draft)
    return _tidied(draft.body)


def amend(kind: Kind[Any], body: Json, changes: JobSpec) -> Json:
    """A copy of a checked manifest, with what the spec says. What that does not speak of stays."""
    check_spec(changes)
    draft = open_draft(kind, msgspec.json.decode(msgspec.json.encode(body)))  # Roles may be one YAML anchor.
    if changes.kind is not None and find_kind(changes.kind) is not kind:
        raise InvalidSpec(("kind",), f"cannot change: the job is of kind {word_of(kind)}")
    if changes.framework not in (None, draft.framework):
        raise InvalidSpec(("framework",), f"cannot change: the job's is {draft.framework}")
    _write(draft, changes, is_new=False)
    return _tidied(draft.body)


def _write(draft: Draft, spec: JobSpec, *, is_new: bool) -> None:
    if spec.function is not None:
        script = {SCRIPT_PATH: script_of(spec.function, spec.arguments)}
        command = [*(["mpirun"] if draft.is_mpi else []), "python", SCRIPT_PATH]
        spec = spec.replace(command=command, files={**spec.files, **script})
    if spec.name is not None:
        draft.body["metadata"]["name"] = spec.name
    own = {name.lower(): role for name, role in spec.roles.items()}
    before = Before.of(draft)
    _size(draft, spec.workers, own, is_new=is_new)
    workers = draft.workers()
    for name, role in draft.roles().items():
        said = {key: value for key, value in spec.said().items() if key in _OF_REPLICA}
        said = {key: value for key, value in said.items() if name in workers or key not in _FOR_WORKERS}
        if draft.is_mpi and name == WORKER and "launcher" in draft.roles():
            said.pop("command", None)  # The launcher starts what runs there.
        path = ("roles", name) if name in own else ()
        write_replica(role["template"], draft.main(name), own.get(name, RoleSpec()).over(RoleSpec(**said)), path)
        write_shared(role["template"], draft.main(name), spec)
    write_attachments(draft, spec)
    for name, said_of_role in own.items():
        if said_of_role.restart is not None and name in draft.roles():
            draft.set_restart(name, said_of_role.restart)
    write_folders(draft, spec, is_new=is_new)
    write_launch(draft, spec.replace(roles=own), workers, before)


def _size(draft: Draft, workers: int | None, own: dict[str, RoleSpec], *, is_new: bool) -> None:
    for name in own:
        if name not in draft.roles():
            draft.add_role(name, None if is_new else draft.workers()[0])
    if workers is not None:
        rest = workers - draft.count(draft.layout.leader)
        if rest and WORKER not in draft.roles():
            if draft.layout.leader not in draft.roles():
                hint = f"Give the replicas of one of its roles: {', '.join(draft.roles())}."
                raise InvalidSpec(("workers",), "has no meaning for a job with no role named worker", hint)
            draft.add_role(WORKER, draft.layout.leader)
        if WORKER in draft.roles():
            draft.resize(WORKER, max(rest, 0))
    for name, role in own.items():
        if role.replicas is not None:
            draft.resize(name, role.replicas)
        if is_new and role.replicas == 0 and len(draft.roles()) > 1:
            draft.remove_role(name)


def _end_with_workers(draft: Draft) -> None:
    """A Volcano job would wait for ever for a task that only serves."""
    roles = draft.roles()
    if "tasks" in draft.spec and roles.keys() - {draft.layout.leader, WORKER}:
        deciding = roles.get(draft.layout.leader) or roles[WORKER]
        deciding["policies"] = [{"event": "TaskCompleted", "action": "CompleteJob"}]


def _made_up_name(spec: JobSpec, draft: Draft) -> str:
    stem = next(_stems(spec), word_of(draft.kind))
    return f"{tidy_name(stem)}-{''.join(secrets.choice('bcdfghjkmnpqrstvwxz23456789') for _ in range(5))}"


def _stems(spec: JobSpec) -> Iterator[str]:
    if spec.function is not None:
        yield getattr(spec.function, "__name__", "job")
    words = spec.command.split() if isinstance(spec.command, str) else spec.command or ()
    yield from (PurePosixPath(word).stem for word in words if word.endswith((".py", ".sh")))


def _tidied(body: Json) -> Json:
    if not body["metadata"].get("annotations"):
        body["metadata"].pop("annotations", None)
    return body
