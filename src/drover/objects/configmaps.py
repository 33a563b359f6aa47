"""A ConfigMap that holds text."""

from msgspec import field

from drover.objects.meta import Named


class ConfigMap(Named):
    data: dict[str, str] = field(default_factory=dict)
