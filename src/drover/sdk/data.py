"""The data that jobs can mount: a namespace's claims."""

from datetime import datetime

from msgspec import field

from drover.kube.client import Client, Selection
from drover.objects.meta import Named, Wire
from drover.objects.resources import CLAIMS
from drover.sdk.namespaces import usual_queues


class DataInfo(Wire, kw_only=True):
    name: str
    namespace: str
    state: str  # Bound, Pending or Lost.
    size: str | None = None
    access_modes: list[str]
    description: str | None = None  # This and the owner are the claim's annotations of those names.
    owner: str | None = None
    created_at: datetime | None


class _Resources(Wire):
    requests: dict[str, str] = field(default_factory=dict)


class _Spec(Wire):
    access_modes: list[str] = field(default_factory=list)
    resources: _Resources = field(default_factory=_Resources)


class _Status(Wire):
    phase: str = "Pending"
    capacity: dict[str, str] = field(default_factory=dict)


class _Claim(Named):
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)


async def list_data(client: Client, namespace: str | None) -> list[DataInfo]:
    claims = await client.list(CLAIMS, Selection(namespace), into=_Claim)
    if not claims:
        await usual_queues(client, namespace)  # It tells an empty namespace from a mistyped one.
    return [
        DataInfo(
            name=claim.metadata.name,
            namespace=claim.metadata.namespace,
            state=claim.status.phase,
            size=(claim.spec.resources.requests | claim.status.capacity).get("storage"),
            access_modes=claim.spec.access_modes,
            description=claim.metadata.annotations.get("description"),
            owner=claim.metadata.annotations.get("owner"),
            created_at=claim.metadata.creation_timestamp,
        )
        for claim in claims
    ]
