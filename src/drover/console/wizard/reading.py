"""Fills in a form from a manifest."""

import copy
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from drover.console.wizard import lines
from drover.console.wizard.form import CardKind, Cards, Code, CodeKind, Form, Mount, Origin, Pair, Role
from drover.console.wizard.frameworks import BY_KEY
from drover.errors import InvalidInput
from drover.kinds.addons import annotations, data, pull_secrets, tensorboard, terms
from drover.kinds.ascend.job import FRAMEWORK_LABEL
from drover.kinds.table import kind_of, read_job
from drover.model.job import Job
from drover.objects.demands import MODELS_ANNOTATION
from drover.objects.duration import write_duration
from drover.objects.jobs import JobObject
from drover.objects.meta import Json
from drover.objects.sources import CODE_ANNOTATION, PATH_ANNOTATION, REF_ANNOTATION, SECRET_ANNOTATION, Way, read_source
from drover.objects.spellings import NVIDIA_GPU, is_single
from drover.objects.terms import DELAY_TOLERANCE, PREEMPTABLE, QUEUE_ANNOTATION, TIME_LIMIT
from drover.objects.uploads import NO_UPLOAD_YET
from drover.sdk.building.cards import demand_of
from drover.sdk.building.commands import without_torchrun
from drover.sdk.building.draft import Draft, open_draft
from drover.sdk.building.layouts import WORKER, word_of
from drover.sdk.intake import take_in
from drover.sdk.manifest import Document, read_manifest

MOST_BYTES = 256 << 10  # With its anchors written out. It is checked at each keystroke.

WITH_FIELDS = (
    *(CODE_ANNOTATION, REF_ANNOTATION, SECRET_ANNOTATION, PATH_ANNOTATION, data.DATA, pull_secrets.SECRETS),
    *(tensorboard.LOG_PATH, tensorboard.SERVICE, DELAY_TOLERANCE, PREEMPTABLE, QUEUE_ANNOTATION, TIME_LIMIT),
)
"""Annotations that other fields of the form stand for."""


def from_text(text: str) -> Form:
    """YAML or JSON of one job, and of any objects beside it. Raises InvalidInput, which names the line."""
    _check_size(len(text))
    return _from_documents(read_manifest(text.encode(errors="replace"), "YAML"))


def from_objects(objects: Sequence[Json]) -> Form:
    return _from_documents([Document(copy.deepcopy(each), "The job") for each in objects])


def from_origin(origin: Origin) -> Form:
    draft = draft_of(copy.deepcopy(origin.job))
    job = read_job(draft.kind, msgspec.convert(origin.job, JobObject))
    meta, notes, asked = origin.job["metadata"], draft.annotations, terms.read(job)
    word = word_of(draft.kind)
    framework = BY_KEY.get(word) or BY_KEY[f"{word}-{draft.framework}"]
    restarts = {name.lower(): str(role.restart) for name, role in job.roles.items()}
    roles = {name: _role(draft, name, restarts.get(name.lower(), "Never")) for name in draft.roles()}
    single = list(roles) == [framework.lone] and draft.count(framework.lone) == 1
    form = Form(
        name=meta.get("name", ""),
        namespace=meta.get("namespace", ""),
        queue=asked.queue,
        priority=asked.priority_class,
        overcommit=asked.preemptable,
        delay_tolerance=write_duration(asked.delay_tolerance) if asked.delay_tolerance else "",
        time_limit=notes.get(TIME_LIMIT, ""),
        code=_code(notes),
        data=[_mount(item) for item in annotations.items(job, data.DATA)],
        framework=framework,
        distributed=not single,
        roles={WORKER: roles[framework.lone]} if single else roles,
        retries=_retries(draft, job),
        pull_secrets=annotations.items(job, pull_secrets.SECRETS),
        tensorboard=tensorboard.LOG_PATH in notes,
        tensorboard_path=notes.get(tensorboard.LOG_PATH, ""),
        tensorboard_service=notes.get(tensorboard.SERVICE, "ClusterIP"),
        labels=_pairs(meta.get("labels", {}), but=(FRAMEWORK_LABEL,) * (word == "ascend")),
        annotations=_pairs(notes, but=WITH_FIELDS),
        origin=origin,
    )
    _gather_command(form)
    form.follow(framework, distributed=form.distributed)
    return form


def draft_of(body: Json) -> Draft:
    kind = kind_of(body["apiVersion"], body["kind"])
    assert kind is not None
    return open_draft(kind, body)


def _from_documents(documents: Sequence[Document]) -> Form:
    for document in documents:
        meta = document.content.get("metadata")
        notes = meta.get("annotations") if isinstance(meta, dict) else None
        if isinstance(notes, dict) and str(notes.get(CODE_ANNOTATION)).strip().startswith("."):
            notes[CODE_ANNOTATION] = NO_UPLOAD_YET
    items = take_in(documents, namespace=None, default_namespace="")
    jobs = [item.body for item in items if item.kind]
    if len(jobs) > 1:
        raise InvalidInput(f"This holds {len(jobs)} jobs, and the wizard makes one.", "For all: drover submit -f FILE")
    _check_size(len(msgspec.json.encode([item.body for item in items])))
    job = msgspec.json.decode(msgspec.json.encode(jobs[0]))
    if not job["metadata"].get("annotations"):
        job["metadata"].pop("annotations", None)
    return from_origin(Origin(job, tuple(item.body for item in items if not item.kind)))


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise InvalidInput(f"This is over the wizard's limit of {MOST_BYTES >> 10} KiB.", "Use: drover submit -f FILE")


def _role(draft: Draft, name: str, restart: str) -> Role:
    main = draft.main(name)
    image, version = lines.split_image(main.get("image", ""))
    resources = main.get("resources", {})
    amounts = resources.get("limits", {}) | resources.get("requests", {})
    command, args = main.get("command", []), main.get("args", [])
    if command and (inner := without_torchrun([*command, *args])):
        command, args = inner, []
    return Role(
        used=draft.count(name) > 0,
        replicas=str(draft.count(name) or 1),
        restart=restart,
        image=image,
        version=version,
        cpu=str(amounts.get("cpu", "")),
        memory=str(amounts.get("memory", "")),
        cards=_cards(main, draft.roles()[name]["template"].get("metadata", {}).get("annotations", {})),
        env=[Pair(each["name"], each.get("value", "")) for each in main.get("env", ()) if "valueFrom" not in each],
        command=shlex.join(command) if args else lines.line_of(command),
        args=shlex.join(args),
        post_start=_hook(main, "postStart"),
        pre_stop=_hook(main, "preStop"),
    )


def _hook(main: Json, name: str) -> str:
    match main:
        case {"lifecycle": dict(hooks)} if isinstance(hooks.get(name), dict):
            match hooks[name]:
                case {"exec": {"command": list(words)}}:
                    in_shell = len(words) == 3 and words[:2] in (["sh", "-c"], ["/bin/sh", "-c"])
                    return str(words[2]) if in_shell else shlex.join(map(str, words))
    return ""


def _cards(main: Json, notes: Mapping[str, str]) -> Cards:
    if (demand := demand_of(main)) is None:
        return Cards()
    cards = Cards(CardKind.GPU, str(demand.count), demand.model or notes.get(MODELS_ANNOTATION, ""))
    amounts = {"Mi": demand.memory_mib, "Gi": demand.memory_units, "%": demand.memory_percent}
    if demand.memory_mib % 1024 == 0 and demand.memory_mib:
        amounts = {"Gi": demand.memory_mib // 1024}
    if memory := next((f"{amount}{unit}" for unit, amount in amounts.items() if amount), ""):
        cards.kind, cards.memory, cards.compute = CardKind.SHARE, memory, str(demand.compute or "")
    elif is_slice(demand.resource):
        cards.kind, cards.resource = CardKind.SLICE, demand.resource
    elif demand.resource != NVIDIA_GPU:
        cards.kind = CardKind.NPU
    return cards


def is_slice(resource: str) -> bool:
    return is_single(resource) or resource.startswith("nvidia.com/mig-")


def _code(notes: Mapping[str, str]) -> Code:
    if CODE_ANNOTATION not in notes:
        return Code()
    source = read_source(notes[CODE_ANNOTATION])
    if source.way is Way.UPLOAD:
        return Code(CodeKind.UPLOAD, earlier_upload="" if source.address == NO_UPLOAD_YET else source.address)
    kind = CodeKind.GIT if source.way is Way.GIT else CodeKind.STORE
    return Code(kind, source.address, notes.get(REF_ANNOTATION, ""), notes.get(SECRET_ANNOTATION, ""))


def _mount(item: str) -> Mount:
    kind, *source, path = item.removesuffix(":ro").removesuffix(":rw").split(":")
    return Mount(kind, ":".join(source), path, item.endswith(":ro"))


def _retries(draft: Draft, job: Job[Any]) -> str:
    if "tasks" in draft.spec:
        return str(max(draft.spec.get("maxRetry", 1) - 1, 0) or "")
    return str(job.policy.retries or "")


def _pairs(values: Mapping[str, str], but: Sequence[str]) -> list[Pair]:
    return [Pair(name, value) for name, value in values.items() if name not in but]


def _gather_command(form: Form) -> None:
    """A command that all roles have is the job's."""
    roles = [role for name, role in form.used_roles().items() if form.framework.takes_job_command(name)]
    if len({role.command for role in roles}) == 1:
        form.command = roles[0].command
        for role in roles:
            role.command = ""
