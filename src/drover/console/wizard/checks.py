"""What is wrong with a form, by the field that it belongs to. It needs no cluster."""

import contextlib
import re
from collections.abc import Iterator, Sequence

import msgspec

from drover.console.wizard import lines
from drover.console.wizard.form import CardKind, Cards, CodeKind, Form, Mount, Pair, Role
from drover.console.wizard.reading import WITH_FIELDS, draft_of, is_slice
from drover.console.wizard.specs import card_fields
from drover.console.wizard.writing import manifests
from drover.errors import InvalidInput
from drover.kinds import addons
from drover.kinds.addons import data, tensorboard
from drover.kinds.table import read_job
from drover.kinds.templates import MOST_REPLICAS
from drover.objects.jobs import JobObject
from drover.objects.names import is_dns_label, is_object_name
from drover.objects.schema import InvalidField, Path, dotted
from drover.objects.sources import CODE_ANNOTATION, PATH_ANNOTATION, Way, read_source
from drover.objects.uploads import NO_UPLOAD_YET
from drover.sdk import JobSpec, RoleSpec
from drover.sdk.building.attachments import ANNOTATION_OF
from drover.sdk.building.cards import write_cards
from drover.sdk.building.checks import LONGEST_JOB_NAME, check_spec, seconds, tidy_name

Problems = dict[str, str]
"""By the path of the field in the form, such as `name`, `data.0` or `roles.worker.cards.memory`."""

WHOLE_JOB = ""
REQUIRED = "This is required."
NO_FILES = "Choose the files to upload."
_HALF_A_MOUNT = "Say what to mount, and where."
UNFILLED = (REQUIRED, NO_FILES, _HALF_A_MOUNT)
"""These are no mistakes until the user moves on."""

_WORD = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_KEY = re.compile(rf"([a-z0-9]([-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_WORD}")
_IMAGE = re.compile(r"[A-Za-z0-9\[][\w.:/@\[\]-]{0,400}", re.ASCII)
_VERSION = re.compile(r"\w[\w.-]{0,127}|sha\d+:[0-9a-f]{32,128}", re.ASCII)
_FIELD_OF = {key: name for name, key in ANNOTATION_OF.items() if key in WITH_FIELDS}
_FIELD_OF |= {ANNOTATION_OF[f"code_{name}"]: f"code.{name}" for name in ("ref", "secret")}
_FIELD_OF |= {CODE_ANNOTATION: "code", PATH_ANNOTATION: "code", tensorboard.LOG_PATH: "tensorboard_path"}


def problems(form: Form) -> Problems:
    """First each field by itself, so that all are told at once. If those are sound, the job as a whole."""
    found: Problems = {}
    _check_basics(form, found)
    _check_code(form, found)
    for index, mount in enumerate(form.data):
        with _at(found, f"data.{index}"):
            _check_mount(mount, form.data[:index])
    for name, role in form.used_roles().items():
        _check_role(form, name, role, found)
    if not form.used_roles():
        found["roles"] = "A job needs at least one role."
    if form.tensorboard and not form.tensorboard_path.strip():
        found["tensorboard_path"] = REQUIRED
    _check_pairs(form.labels, "labels", found)
    _check_pairs(form.annotations, "annotations", found)
    return found or _of_whole(form)


def _check_basics(form: Form, found: Problems) -> None:
    name, origin = form.name.strip(), form.origin.job["metadata"] if form.origin else {}
    if not name and not origin.get("generateName"):
        found["name"] = REQUIRED
    elif name != origin.get("name", "") and len(name) > LONGEST_JOB_NAME:
        found["name"] = f"This has {len(name)} characters, and may have {LONGEST_JOB_NAME}."
    elif name and not is_object_name(name):
        found["name"] = f"Use lower-case letters and digits, with dashes or dots between, as in {tidy_name(name)}."
    if not is_dns_label(form.namespace):
        found["namespace"] = "This is not the name of a namespace." if form.namespace else REQUIRED
    for field, text in (("delay_tolerance", form.delay_tolerance), ("time_limit", form.time_limit)):
        with _at(found, field):
            seconds(field, text.strip() or "1s")
    with _at(found, "command"):
        lines.command(form.command)
    with _at(found, "retries"):
        _check_number(form.retries.strip() or "0", 0, 2**31 - 2)


def _check_code(form: Form, found: Problems) -> None:
    code = form.code
    if code.kind is CodeKind.UPLOAD and not (code.upload or code.earlier_upload):
        found["code"] = NO_FILES
    if code.kind not in (CodeKind.GIT, CodeKind.STORE):
        return
    example = (
        "https://HOST/REPO or git@HOST:REPO" if code.kind is CodeKind.GIT else "bos://BUCKET/KEY or s3://BUCKET/KEY"
    )
    try:
        way = read_source(code.address).way
    except InvalidInput as error:
        hint = f"Write it like {example}." if "not an address" in error.message else error.hint
        found["code"] = f"This {error.message}. {hint}".strip() if code.address.strip() else REQUIRED
        return
    if way in (Way.LOCAL, Way.UPLOAD) or (way is Way.GIT) != (code.kind is CodeKind.GIT):
        found["code"] = f"Write it like {example}."


def _check_mount(mount: Mount, earlier: Sequence[Mount]) -> None:
    if not mount.path.strip() or not (mount.source.strip() or mount.kind == "temp"):
        raise InvalidInput(_HALF_A_MOUNT)
    if "," in str(mount):
        raise InvalidInput("A name or a path cannot hold a comma.")
    data.read_item(str(mount))
    if any(each.path.strip().rstrip("/") == mount.path.strip().rstrip("/") for each in earlier):
        raise InvalidInput("Something else is mounted there.")


def _check_role(form: Form, name: str, role: Role, found: Problems) -> None:
    at = f"roles.{name}"
    with _at(found, f"{at}.replicas"):
        if form.distributed:
            _check_number(role.replicas, 1, MOST_REPLICAS)
    if not role.image.strip() and name == next(iter(form.used_roles())):
        found[f"{at}.image"] = REQUIRED
    elif role.image.strip() and not _IMAGE.fullmatch(role.image.strip()):
        found[f"{at}.image"] = "Write it like registry.example.com/team/train, with no spaces."
    if role.version.strip() and not _VERSION.fullmatch(role.version.strip()):
        found[f"{at}.version"] = "Write a tag such as 1.9.1, or a digest."
    with _at(found, f"{at}.cpu"):
        check_spec(JobSpec(cpu=role.cpu.strip() or None))
    with _at(found, f"{at}.memory"):
        check_spec(JobSpec(memory=role.memory.strip() or None))
    for field in ("command", "args", "post_start", "pre_stop"):
        with _at(found, f"{at}.{field}"):
            (lines.words if field == "args" else lines.command)(getattr(role, field))
    _check_cards(role.cards, f"{at}.cards", found)
    _check_pairs(role.env, f"{at}.env", found)


def _check_cards(cards: Cards, at: str, found: Problems) -> None:
    if cards.kind is CardKind.NONE:
        return
    before = len(found)
    with _at(found, f"{at}.count"):
        _check_number(cards.count, 1, 1024)
    if cards.kind is CardKind.SLICE and not is_slice(cards.resource.strip()):
        found[f"{at}.resource"] = "Choose one, such as nvidia.com/mig-1g.10gb."
    if cards.kind is CardKind.SHARE:
        with _at(found, f"{at}.compute"):
            _check_number(cards.compute.strip() or "1", 1, 100)
        if not cards.memory.strip():
            found[f"{at}.memory"] = REQUIRED
    if len(found) == before:
        with _at(found, f"{at}.memory" if cards.kind is CardKind.SHARE else f"{at}.model"):
            write_cards({"name": "main"}, RoleSpec(**card_fields(cards)), ())


def _check_pairs(pairs: Sequence[Pair], at: str, found: Problems) -> None:
    seen = set()
    for index, pair in enumerate(pairs):
        with _at(found, f"{at}.{index}"):
            name = pair.name.strip()
            if name in seen:
                raise InvalidInput(f"{name[:80]} is there twice.")
            if name:
                seen.add(name)
                _check_pair(name, pair.value, at)
            elif pair.value:
                raise InvalidInput("Give it a name.")


def _check_pair(name: str, value: str, at: str) -> None:
    if at.endswith(".env"):
        check_spec(JobSpec(env={name: value}))
    elif not _KEY.fullmatch(name):
        raise InvalidInput("Write a name like team or example.com/team, with no spaces.")
    elif at == "labels" and value and not re.fullmatch(_WORD, value):
        raise InvalidInput("A value is up to 63 letters and digits, with dashes, dots or underscores between.")
    elif at == "annotations" and name in WITH_FIELDS:
        raise InvalidInput("The wizard writes this one, from a field of its own.")


def _check_number(text: str, least: int, most: int) -> None:
    if not (re.fullmatch(r"[0-9]{1,10}", text.strip()) and least <= int(text) <= most):
        raise InvalidInput(f"Give a whole number from {least} to {most:,}.")


def _of_whole(form: Form) -> Problems:
    try:
        job = manifests(form)[-1]
        if form.code.kind is CodeKind.UPLOAD:
            job["metadata"]["annotations"][CODE_ANNOTATION] = NO_UPLOAD_YET
        addons.refuse_unknown(read_job(draft_of(job).kind, msgspec.convert(job, JobObject), strict=True))
    except InvalidField as error:
        field = _field_of(form, error.path)
        return {field: _in_words(error) if field not in (WHOLE_JOB, "roles") else f"{error.message} {error.hint}"}
    except InvalidInput as error:
        return {WHOLE_JOB: str(error)}
    return {}


def _field_of(form: Form, path: Path) -> str:
    match path:
        case ("metadata", "annotations", str(key)):
            own = (f"annotations.{at}" for at, pair in enumerate(form.annotations) if pair.name.strip() == key)
            return _FIELD_OF.get(key) or next(own, WHOLE_JOB)
        case ("spec", _, str(role), "replicas") if form.distributed and role.lower() in form.roles:
            return f"roles.{role.lower()}.replicas"
        case ("spec", str(field), *_) if field.lower().endswith("specs") or field == "tasks":
            return "roles"
    return WHOLE_JOB


@contextlib.contextmanager
def _at(found: Problems, field: str) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        found[field] = _in_words(error)


def _in_words(error: InvalidInput) -> str:
    """Beside its field, an error need not name it."""
    message = "This" + error.message.removeprefix(dotted(error.path)) if isinstance(error, InvalidField) else ""
    return f"{message or error.message} {error.hint}".strip()
