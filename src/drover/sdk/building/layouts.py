"""Which roles a new job of each kind has, and which of them are its workers."""

from typing import Any, NamedTuple

from drover.kinds.kind import Kind
from drover.kinds.table import KINDS, spellings_of
from drover.objects.schema import suggestion
from drover.sdk.building.checks import InvalidSpec

WORKER = "worker"


class Layout(NamedTuple):
    leader: str = ""  # The first worker, where the kind gives that one a role of its own.
    leader_optional: bool = False
    helpers: tuple[str, ...] = ()  # Roles that a job cannot do without, and that do not train.
    torch: bool = False


_MASTER = Layout("master")
_TORCH = Layout("master", torch=True)
_TENSORFLOW = Layout("chief", leader_optional=True)

# By the word for the kind, and then by framework. The first is the default.
_LAYOUTS = {
    "pytorch": ("PyTorchJob", {"pytorch": _TORCH}),
    "tensorflow": ("TFJob", {"tensorflow": _TENSORFLOW}),
    "mpi": ("MPIJob", {"mpi": Layout(helpers=("launcher",))}),
    "mxnet": ("MXJob", {"mxnet": Layout(helpers=("scheduler", "server"))}),
    "paddle": ("PaddleJob", {"paddle": Layout()}),
    "xgboost": ("XGBoostJob", {"xgboost": _MASTER}),
    "jax": ("JAXJob", {"jax": Layout()}),
    "ascend": (
        "AscendJob",
        {"pytorch": _TORCH, "mindspore": Layout(helpers=("scheduler",)), "tensorflow": Layout("chief")},
    ),
    "volcano": ("Job", {"none": Layout(), "pytorch": _TORCH, "tensorflow": _TENSORFLOW}),
}
KIND_WORDS = tuple(_LAYOUTS)


def find_kind(written: str) -> Kind[Any]:
    """By its word, its name in a manifest, or a short name of kubectl's."""
    for kind in KINDS:
        if written.lower() in (word_of(kind), f"{word_of(kind)}job", *spellings_of(kind)):
            return kind
    hint = suggestion(written, KIND_WORDS) or f"The kinds are {', '.join(KIND_WORDS)}."
    raise InvalidSpec(("kind",), f"is {written[:40]!r}, which is not a kind of job", hint)


def word_of(kind: Kind[Any]) -> str:
    return next(word for word, (name, _) in _LAYOUTS.items() if name == kind.resource.kind)


def find_layout(kind: Kind[Any], framework: str | None) -> tuple[str, Layout]:
    layouts = _LAYOUTS[word_of(kind)][1]
    chosen = (framework or next(iter(layouts))).lower()
    if chosen not in layouts:
        rule = f"is {chosen[:40]!r}, but a job of kind {word_of(kind)} takes {' or '.join(layouts)}"
        raise InvalidSpec(("framework",), rule, suggestion(chosen, layouts))
    return chosen, layouts[chosen]
