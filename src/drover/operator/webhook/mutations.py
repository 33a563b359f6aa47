"""What the webhook changes in an object, as JSON patches. Pure.

The chart's webhook.yaml says which requests each mutation sees. None of them ever refuses one.
"""

from collections.abc import Sequence
from copy import deepcopy

from msgspec import convert, field

from drover.objects.card_variables import guard
from drover.objects.meta import Json, Meta, Wire
from drover.objects.respelling import countable
from drover.objects.terms import SUBMITTER_ANNOTATION
from drover.operator.webhook.pods import spec_of

Patch = list[Json]


class User(Wire):
    username: str = ""


class Request(Wire):
    uid: str
    namespace: str = ""
    user_info: User = field(default_factory=User)
    object: Json = field(default_factory=dict)
    old_object: Json | None = None


def stamp(request: Request) -> Patch:
    """Names the submitter of what is new, and keeps the name through a `kubectl replace` that leaves it out."""
    meta, user = _meta(request.object), request.user_info.username
    written = meta.annotations.get(SUBMITTER_ANNOTATION)
    if request.old_object is not None:
        submitter = written or _meta(request.old_object).annotations.get(SUBMITTER_ANNOTATION)
    elif meta.controller is not None and user.startswith("system:"):
        submitter = written  # A controller acts for someone else.
    else:
        submitter = user
    return annotate(meta, SUBMITTER_ANNOTATION, submitter)


def respell(request: Request) -> Patch:
    """Raises InvalidInput for a demand that no card could meet."""
    spec = spec_of(request.object)
    return [_set(f"/spec/{key}", value) for key, value in countable(spec).items() if value != spec[key]]


def guard_cards(request: Request, *, strict: bool) -> Patch:
    """An update adds ephemeral containers, and may change no others."""
    spec, before = spec_of(request.object), spec_of(request.old_object) if request.old_object else None
    patch = []
    for group in ("initContainers", "containers") if before is None else ("ephemeralContainers",):
        had = {each["name"] for each in (before or {}).get(group, ())}
        for index, container in enumerate(spec.get(group) or ()):
            guard(guarded := dict(container), strict=strict)
            if container["name"] not in had and guarded != container:
                patch.append(_set(f"/spec/{group}/{index}/env", guarded["env"]))
    return patch


def route(scheduler: str, request: Request) -> Patch:
    return [_set("/spec/schedulerName", scheduler)]


def unpin(scheduler: str, request: Request) -> Patch:
    """A pod that names its node would skip its queue. It still goes to that node, but when its turn comes."""
    spec = spec_of(request.object)
    if "nodeName" not in spec:
        return []
    affinity = deepcopy(spec.get("affinity", {}))
    required = affinity.setdefault("nodeAffinity", {}).setdefault("requiredDuringSchedulingIgnoredDuringExecution", {})
    there = {"key": "metadata.name", "operator": "In", "values": [spec["nodeName"]]}
    terms = required.get("nodeSelectorTerms") or [{}]
    required["nodeSelectorTerms"] = [{**term, "matchFields": [*term.get("matchFields", ()), there]} for term in terms]
    return [{"op": "remove", "path": "/spec/nodeName"}, _set("/spec/affinity", affinity), *route(scheduler, request)]


def annotate(meta: Meta, key: str, value: str | None, path: Sequence[str] = ()) -> Patch:
    """`path` leads to the template that `meta` is of."""
    if meta.annotations.get(key) == value:
        return []
    return [_set("/".join(("", *path, "metadata/annotations")), {**meta.annotations, key: value})]


def _meta(found: Json) -> Meta:
    return convert(found.get("metadata", {}), Meta)


def _set(path: str, value: object) -> Json:
    return {"op": "add", "path": path, "value": value}
