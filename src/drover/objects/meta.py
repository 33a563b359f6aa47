"""What all Kubernetes objects share."""

from datetime import UTC, datetime
from typing import Any, Protocol

from msgspec import Struct, field

Json = dict[str, Any]


class Wire(Struct, kw_only=True, rename="camel", omit_defaults=True):
    """Base of the types that JSON is decoded into. A reader declares only the fields that it needs."""


class OwnerReference(Wire):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False


class Meta(Wire):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    owner_references: list[OwnerReference] = field(default_factory=list)

    @property
    def key(self) -> tuple[str, str]:
        return (self.namespace, self.name)

    @property
    def created(self) -> float:
        """In seconds since 1970, or 0 for an object that was never stored."""
        return self.creation_timestamp.timestamp() if self.creation_timestamp else 0.0

    @property
    def controller(self) -> OwnerReference | None:
        return next((owner for owner in self.owner_references if owner.controller), None)


class HasMeta(Protocol):
    @property
    def metadata(self) -> Meta: ...


class Named(Wire):
    """Any object, when only its metadata matters."""

    metadata: Meta


def timestamp(moment: datetime) -> str:
    """A moment as Kubernetes writes it: UTC, in whole seconds."""
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
