"""Turns a form into manifests. One that has an origin is that, with only the fields that were changed written anew."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from drover.console.wizard.form import USUAL_RETRIES, Form, Origin
from drover.console.wizard.reading import draft_of, from_origin
from drover.console.wizard.specs import full_spec, new_spec, restarts
from drover.objects.demands import MODELS_ANNOTATION
from drover.objects.meta import Json
from drover.objects.sources import CODE_ANNOTATION, PATH_ANNOTATION
from drover.objects.spellings import spelling
from drover.objects.terms import PREEMPTABLE, QUEUE_ANNOTATION
from drover.sdk import JobSpec, RoleSpec
from drover.sdk.building.attachments import ANNOTATION_OF, CODE_FOLDER
from drover.sdk.building.draft import Draft
from drover.sdk.building.job import amend, build

# Fields that are written together, since one has no meaning without the others.
_CARDS = {"gpus", "npus", "gpu_memory", "gpu_compute", "models", "container"}
_WORDS = {"command", "args"}
_HOOKS = {"post_start": "postStart", "pre_stop": "preStop"}
_IN_POLICY = {"queue": ("queue",), "priority": ("priorityClass", "priorityClassName")}


def manifests(form: Form) -> list[Json]:
    """The job comes last. An upload is named as a local path. Raises InvalidField."""
    job = _amended(form, form.origin) if form.origin else build(new_spec(form))
    if code := full_spec(form).code:
        job["metadata"].setdefault("annotations", {})[CODE_ANNOTATION] = code
    objects = [*copy.deepcopy(form.origin.beside if form.origin else ()), job]
    home = job["metadata"].get("namespace")
    for each in objects if form.namespace else ():
        if each["kind"] != "Namespace" and each["metadata"].get("namespace") in (None, home):
            each["metadata"] = {"name": "", "namespace": ""} | each["metadata"] | {"namespace": form.namespace}
            each["metadata"] = {key: value for key, value in each["metadata"].items() if value != ""}
    return objects


def _amended(form: Form, origin: Origin) -> Json:
    old, new = full_spec(from_origin(origin)), full_spec(form)
    changed = _differing(old, new) - {"roles"}
    if not changed and old.roles == new.roles:
        return copy.deepcopy(origin.job)
    draft = draft_of(copy.deepcopy(origin.job))
    for name in new.roles.keys() - draft.roles().keys():
        draft.add_role(name)
    for name in old.roles.keys() - new.roles.keys():
        draft.remove_role(name)
    roles = {name: _role_change(draft, name, old.roles.get(name, RoleSpec()), new.roles[name]) for name in new.roles}
    said = _job_change(draft, old, new, changed)
    if new.retries is None and ("retries" in changed or restarts(roles)):
        said["retries"] = USUAL_RETRIES if restarts(new.roles) else 0
    if "retries" in said:  # That would set each role's policy.
        roles = {name: role.replace(restart=new.roles[name].restart) for name, role in roles.items()}
    return amend(draft.kind, draft.body, JobSpec(**said, roles={n: role for n, role in roles.items() if role.said()}))


def _job_change(draft: Draft, old: JobSpec, new: JobSpec, changed: set[str]) -> dict[str, Any]:
    """Erases what the changed fields said before, wherever the manifest had it, and gives what they say now."""
    said = {name: getattr(new, name) for name in changed - {"code"}}
    _erase(draft, "annotations", [ANNOTATION_OF[name] for name in changed & ANNOTATION_OF.keys()])
    for section in changed & {"labels", "annotations"}:
        before, after = getattr(old, section), getattr(new, section)
        _erase(draft, section, before.keys() - after.keys())
        said[section] = _news(before, after)
    if "overcommit" in changed:
        _erase(draft, "labels", [PREEMPTABLE])
    if "queue" in changed:
        _erase(draft, "annotations", [QUEUE_ANNOTATION])
    for key in (key for name in changed & _IN_POLICY.keys() for key in _IN_POLICY[name]):
        for holder in _policies(draft):
            holder.pop(key, None)
    if new.code is None and old.code is not None:
        _leave_code_folder(draft)
    if old.code is None and new.code is not None and not any("workingDir" in draft.main(n) for n in draft.roles()):
        draft.annotations[PATH_ANNOTATION], said["working_dir"] = CODE_FOLDER, "."
    return said


def _role_change(draft: Draft, name: str, old: RoleSpec, new: RoleSpec) -> RoleSpec:
    main, changed = draft.main(name), _differing(old, new)
    changed |= {field for group in (_CARDS, _WORDS) if changed & group for field in group}
    said = {field: getattr(new, field) for field in changed}
    stays_npu = bool(old.npus and new.npus)  # The resource's name then says which family.
    for amounts in (main.get("resources", {}).get(side, {}) for side in ("requests", "limits")):
        for key in list(amounts):
            if key in changed or (spelling(key) and "gpus" in changed and not stays_npu):
                del amounts[key]
    if "models" in changed:
        draft.roles()[name]["template"].get("metadata", {}).get("annotations", {}).pop(MODELS_ANNOTATION, None)
    for field in changed & _HOOKS.keys():
        if isinstance(main.get("lifecycle"), dict):
            main["lifecycle"].pop(_HOOKS[field], None)
    if "env" in changed:
        said["env"] = _change_env(main, old.env, new.env)
    if "command" in changed:
        for key in _WORDS:
            main.pop(key, None)
        if _speaks_to_kubelet(str([old.command, old.args])):
            command = ["sh", "-c", new.command] if isinstance(new.command, str) else new.command
            main |= {key: list(words) for key, words in (("command", command), ("args", new.args)) if words}
            said |= {"command": None, "args": ()}
    return RoleSpec(**said)


def _change_env(main: Json, old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str]:
    main["env"] = [each for each in main.get("env", ()) if each["name"] in new or each["name"] not in old]
    news = _news(old, new)
    for entry in main["env"]:
        if entry["name"] in news and _speaks_to_kubelet(entry.get("value", "")):
            entry["value"] = news.pop(entry["name"])
    if not main["env"]:
        del main["env"]
    return news


def _speaks_to_kubelet(text: str) -> bool:
    """The form shows such text as the manifest has it, so an edit of it must not be escaped once more."""
    return "$(" in text or "$$" in text


def _leave_code_folder(draft: Draft) -> None:
    folder = draft.annotations.pop(PATH_ANNOTATION, None)
    for main in map(draft.main, draft.roles()):
        if folder and main.get("workingDir") == folder:
            del main["workingDir"]


def _erase(draft: Draft, section: str, keys: Iterable[str]) -> None:
    for key in keys:
        for owner in (draft.body, *(role["template"] for role in draft.roles().values())):
            owner.get("metadata", {}).get(section, {}).pop(key, None)


def _policies(draft: Draft) -> Iterator[Json]:
    yield draft.spec
    yield from (owner.get("schedulingPolicy", {}) for owner in (draft.spec, draft.spec.get("runPolicy", {})))
    yield from (role["template"]["spec"] for role in draft.roles().values())


def _differing(old: JobSpec | RoleSpec, new: JobSpec | RoleSpec) -> set[str]:
    before, after = old.said(), new.said()
    return {name for name in before.keys() | after.keys() if before.get(name) != after.get(name)}


def _news(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in new.items() if old.get(key) != value}
