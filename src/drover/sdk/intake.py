"""Turns what is handed to `submit` into checked objects, with no help from the cluster."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path as File
from typing import Any

import msgspec
from msgspec import field

from drover.errors import InvalidInput
from drover.kinds import addons
from drover.kinds.kind import Kind
from drover.kinds.table import KINDS, kind_of, read_job
from drover.model.job import Job
from drover.objects.jobs import PROGRESS_ANNOTATION, JobObject
from drover.objects.meta import Json, Wire
from drover.objects.names import is_object_name
from drover.objects.schema import InvalidField, check, dotted, schema_of, suggestion, without_nulls
from drover.objects.sweeps import Member, read_member
from drover.objects.terms import SUBMITTER_ANNOTATION
from drover.sdk.building.attachments import ANNOTATION_OF
from drover.sdk.building.checks import InvalidSpec
from drover.sdk.building.job import amend, build
from drover.sdk.building.members import fill_in, members_like
from drover.sdk.building.spec import JobSpec
from drover.sdk.local_code import take_local_path
from drover.sdk.manifest import Document, read_file, read_manifest

Manifest = JobSpec | str | os.PathLike[str] | bytes | Mapping[str, Any]
"""A job as data; a file's path, or the bytes of one; or one Kubernetes object as data."""

Code = str | os.PathLike[str]
"""A local folder, archive or file to upload, or an address as in `drover.dev/code`."""

_SET_BY_SERVER = (
    *("uid", "resourceVersion", "generation", "creationTimestamp", "selfLink", "managedFields", "ownerReferences"),
    *("deletionTimestamp", "deletionGracePeriodSeconds"),
)
_OF_THE_ORIGINAL = ("kubectl.kubernetes.io/last-applied-configuration", SUBMITTER_ANNOTATION, PROGRESS_ANNOTATION)


class _Metadata(Wire):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    finalizers: list[str] = field(default_factory=list)


class _Head(Wire):
    api_version: str
    kind: str
    metadata: Json


class _JobHead(_Head):
    spec: Json


@dataclasses.dataclass(frozen=True)
class Item:
    """One object to create. Only a job has `kind` and `job`."""

    document: Document
    body: Json
    namespace: str
    kind: Kind[Any] | None = None
    job: Job[Any] | None = None
    local_code: File | None = None
    built: bool = False  # From a spec or another job, and not written as a manifest.
    first: bool = True  # False for the later jobs of a sweep, which are like the first but for their parameters.
    warnings: list[str] = dataclasses.field(default_factory=list)

    @property
    def name(self) -> str:
        return str(self.body["metadata"].get("name", ""))

    @property
    def annotations(self) -> dict[str, str]:
        """A job's own, which may still be changed."""
        found: dict[str, str] = self.body["metadata"].setdefault("annotations", {}) if self.kind else {}
        return found

    @property
    def member(self) -> Member | None:
        return read_member(self.annotations)


def take_in(
    manifests: Sequence[Manifest | Document],
    *,
    namespace: str | None,
    default_namespace: str,
    code: Code | None = None,
    changes: JobSpec | None = None,
) -> list[Item]:
    """In the order in which they are to be made. A `namespace` that is given must agree with the manifests'."""
    if not manifests:
        raise InvalidInput("There is no manifest to submit.")
    changes = (changes or JobSpec()).replace(**({} if code is None else {"code": code}))
    items: list[Item] = []
    for manifest in manifests:
        if isinstance(manifest, JobSpec):
            spec = changes.over(manifest)
            body = build(spec)
            item = Item(
                Document(body, f"Job {body['metadata']['name']}"), body, namespace or default_namespace, built=True
            )
            items += _as_jobs(item, spec, None)
            continue
        folder = File(manifest).parent if isinstance(manifest, str | os.PathLike) else None
        for document in documents_of(manifest):
            item = read_head(document, namespace, default_namespace)
            items += _as_jobs(item, changes, folder) if kind_of(item.body["apiVersion"], item.body["kind"]) else [item]
    _check_together(items)
    return sorted(items, key=lambda item: (item.kind is not None, item.body["kind"] != "Namespace"))


def documents_of(manifest: Manifest | Document) -> list[Document]:
    if isinstance(manifest, Document):
        return [manifest]
    if isinstance(manifest, bytes):
        return read_manifest(manifest, "<input>")
    if isinstance(manifest, str) and "\n" in manifest:
        raise InvalidInput("Text is taken for a file's path.", "For a manifest's own text, pass text.encode().")
    if isinstance(manifest, str | os.PathLike):
        return read_file(File(manifest))
    if not isinstance(manifest, Mapping):
        raise InvalidInput(
            f"A manifest is a JobSpec, a path, bytes or a dict, not a {type(manifest).__name__}.",
            "For several: submit(*manifests)",
        )
    try:
        documents = read_manifest(msgspec.json.encode(dict(manifest)), "<data>")
    except (TypeError, RecursionError, UnicodeError) as error:
        raise InvalidInput(f"The manifest is not plain data: {error}.") from None
    return [Document(each.content, each.source) for each in documents]  # Line numbers would mean nothing.


def read_head(document: Document, given: str | None, default: str) -> Item:
    """Says only which object it is."""
    with _located(document, JobSpec()):
        body = _fresh_copy(document.content)
        namespace = body["metadata"].get("namespace") or given or default
        if given and namespace != given:
            rule = f"is {namespace}, but {given} was asked for"
            raise InvalidField(("metadata", "namespace"), rule, "Drop one of them.")
    return Item(document, body, namespace)


def not_a_job(item: Item) -> InvalidInput:
    written, version = item.body["kind"], item.body["apiVersion"]
    versions = {kind.resource.kind: kind.resource.api_version for kind in KINDS}
    hint = (
        suggestion(written, versions, likeness=0.8)
        or f"It runs {', '.join(versions)}. Apply other objects with kubectl."
    )
    if written in versions:
        hint = f"The apiVersion of Drover's {written} is {versions[written]}."
    return InvalidInput(
        f"{item.document.where(('kind',))}: {version} {written} is not a kind of job that Drover runs.", hint
    )


def _as_jobs(item: Item, spec: JobSpec, folder: File | None) -> list[Item]:
    """One, or those of a sweep. A built item has its spec in it already, and any other is changed by it."""
    body, kind = item.body, kind_of(item.body["apiVersion"], item.body["kind"])
    assert kind is not None
    with _located(item.document, spec):
        check(body, schema_of(_JobHead), (), strict=True)
        local_code = take_local_path(body["metadata"].setdefault("annotations", {}), spec.code, folder)
        if not item.built and spec.replace(code=None).said():
            _read(kind, body)
            body = amend(kind, body, spec)
            if (member := read_member(body["metadata"].get("annotations", {}))) and (spec.command or spec.env):
                fill_in(kind, body, member)
        item = dataclasses.replace(item, body=body, kind=kind, job=_read(kind, body), local_code=local_code)
        if spec.array is None:
            if spec.at_once is not None:
                raise InvalidSpec(("at_once",), "is for a sweep", "Give its indices or parameters too, as the array.")
            return [item]
        bodies = enumerate(members_like(kind, body, spec.array, spec.at_once))
        return [dataclasses.replace(item, body=each, job=_read(kind, each), first=not at) for at, each in bodies]


def _read(kind: Kind[Any], body: Json) -> Job[Any]:
    name = body["metadata"].get("name")
    if name and not is_object_name(name):
        hint = "Use lower-case letters, digits, - and ., start and end with a letter or digit, and keep to 253."
        raise InvalidField(("metadata", "name"), f"is {name[:80]!r}, which Kubernetes does not take as a name", hint)
    job = read_job(kind, msgspec.convert(body, JobObject), strict=True)
    addons.refuse_unknown(job)
    return job


@contextlib.contextmanager
def _located(document: Document, spec: JobSpec) -> Iterator[None]:
    """An error is told where its user wrote it: in a field of the spec, or on a line of the manifest."""
    try:
        yield
    except InvalidSpec:
        raise
    except InvalidField as error:
        for name in spec.said().keys() & ANNOTATION_OF.keys():
            if error.path == ("metadata", "annotations", ANNOTATION_OF[name]):
                rule = error.message.removeprefix(dotted(error.path)).strip().removesuffix(".")
                raise InvalidSpec((name,), rule, error.hint) from None
        raise InvalidInput(f"{document.where(error.path)}: {error.message}", error.hint) from None


def _fresh_copy(content: Json) -> Json:
    """Without what the server adds, so that the output of `kubectl get -o yaml` can be submitted again."""
    check(content, schema_of(_Head), (), strict=False)
    body = without_nulls({key: value for key, value in content.items() if key != "status"})
    assert isinstance(body, dict)
    body["metadata"] = {key: value for key, value in body["metadata"].items() if key not in _SET_BY_SERVER}
    check(body["metadata"], schema_of(_Metadata), ("metadata",), strict=True)
    for key in _OF_THE_ORIGINAL:
        body["metadata"].get("annotations", {}).pop(key, None)
    if not body["metadata"].get("name") and not body["metadata"].get("generateName"):
        raise InvalidField(("metadata", "name"), "is required")
    return body


def _check_together(items: Sequence[Item]) -> None:
    seen: dict[tuple[str, str, str], Item] = {}
    for item in items:
        first = seen.setdefault((item.body["kind"], item.namespace, item.name), item)
        if item.name and first is not item:
            what = f"{item.body['kind']} {item.name}"
            raise InvalidInput(f"{item.document.where()}: {what} is already defined at {first.document.where()}.")
    if all(item.kind is None for item in items):
        raise not_a_job(items[-1])
