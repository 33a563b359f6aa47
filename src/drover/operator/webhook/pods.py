"""The parts of a pod that mutations reach into. They work on its JSON, so that its other fields pass untouched."""

from msgspec import convert, field

from drover.objects.demands import Container
from drover.objects.meta import Json, Wire


class _Variable(Wire):
    name: str
    value: str = ""


class _Container(Container, kw_only=True):
    env: tuple[_Variable, ...] = ()
    security_context: Json = field(default_factory=dict)


class _Term(Wire):
    match_fields: tuple[Json, ...] = ()


class _Selector(Wire):
    node_selector_terms: tuple[_Term, ...] | None = None


class _NodeAffinity(Wire):
    required_during_scheduling_ignored_during_execution: _Selector = field(default_factory=_Selector)


class _Affinity(Wire):
    node_affinity: _NodeAffinity = field(default_factory=_NodeAffinity)


class _Spec(Wire):
    containers: tuple[_Container, ...] | None = None  # The API server validates a pod only after its mutations.
    init_containers: tuple[_Container, ...] = ()
    ephemeral_containers: tuple[_Container, ...] = ()
    node_name: str = ""
    affinity: _Affinity = field(default_factory=_Affinity)


class _Pod(Wire):
    spec: _Spec


def spec_of(pod: Json) -> Json:
    """Raises ValidationError for what no API server would send."""
    convert(pod, _Pod)
    spec: Json = pod["spec"]
    return spec
