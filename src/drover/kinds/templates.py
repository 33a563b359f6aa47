"""Checks the parts of a pod template that Drover reads or adds to. The API server judges the rest."""

from typing import Annotated

import msgspec

from drover.errors import InvalidInput
from drover.objects.demands import template_demands
from drover.objects.meta import Json, Wire
from drover.objects.quantity import parse
from drover.objects.schema import InvalidField, Path, Port, check, schema_of, suggestion
from drover.objects.spellings import NVIDIA_GPU, spelling

_BUILT_IN = ("cpu", "memory", "ephemeral-storage")
MOST_REPLICAS = 10_000
Replicas = Annotated[int, msgspec.Meta(ge=0, le=MOST_REPLICAS)]
Template = Annotated[Json, msgspec.Meta(description="A pod template. Its fields reach the pod untouched.")]


class _Variable(Wire):
    name: str
    value: str | None = None


class _Port(Wire):
    container_port: Port
    name: str | None = None
    protocol: str | None = None


class _Resources(Wire):
    requests: Json | None = None
    limits: Json | None = None


class _Mount(Wire):
    name: str
    mount_path: str


class _Capabilities(Wire):
    add: list[str] | None = None


class _Security(Wire):
    capabilities: _Capabilities | None = None


class _Container(Wire):
    name: str
    image: str
    command: list[str] | None = None
    args: list[str] | None = None
    working_dir: str | None = None
    restart_policy: str | None = None
    env: list[_Variable] | None = None
    ports: list[_Port] | None = None
    resources: _Resources | None = None
    volume_mounts: list[_Mount] | None = None
    security_context: _Security | None = None


class _NodeAffinity(Wire):
    preferred_during_scheduling_ignored_during_execution: list[Json] | None = None


class _Affinity(Wire):
    node_affinity: _NodeAffinity | None = None


class _Named(Wire):
    name: str


class _PodSecurity(Wire):
    fs_group: int | None = None
    supplemental_groups: list[int] | None = None


class _Dns(Wire):
    searches: list[str] | None = None


class _Spec(Wire):
    containers: list[_Container]
    init_containers: list[_Container] | None = None
    volumes: list[_Named] | None = None
    affinity: _Affinity | None = None
    security_context: _PodSecurity | None = None
    dns_config: _Dns | None = None
    node_selector: dict[str, str] | None = None
    scheduler_name: str | None = None
    restart_policy: str | None = None
    priority_class_name: str | None = None


class _Metadata(Wire):
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None


class _Template(Wire):
    spec: _Spec
    metadata: _Metadata | None = None


def check_template(template: Json, path: Path) -> None:
    check(template, schema_of(_Template), path, strict=False)
    if not template["spec"]["containers"]:
        raise InvalidField((*path, "spec", "containers"), "must hold a container")
    for group in ("initContainers", "containers"):
        for index, container in enumerate(template["spec"].get(group, ())):
            _check_container(container, (*path, "spec", group, index))


def _check_container(container: Json, path: Path) -> None:
    if not container["image"].strip():
        raise InvalidField((*path, "image"), "is empty")
    for side in ("requests", "limits"):
        for resource, quantity in container.get("resources", {}).get(side, {}).items():
            where = (*path, "resources", side, resource)
            if "/" not in resource and resource not in _BUILT_IN and not resource.startswith("hugepages-"):
                hint = f"Write {NVIDIA_GPU}." if "gpu" in resource.lower() else suggestion(resource, _BUILT_IN)
                raise InvalidField(where, "is not the name of a resource", hint)
            try:
                amount = parse(str(quantity))
            except InvalidInput as error:
                raise InvalidField(where, f"is {str(quantity)[:64]!r}, which is not a quantity", error.hint) from None
            if amount < 0:
                raise InvalidField(where, "must not be negative")
            if spelling(resource) and amount.denominator != 1:
                raise InvalidField(where, f"is {quantity}, but must be a whole number of cards")
    try:
        template_demands({"spec": {"containers": [container]}})
    except InvalidInput as error:
        rule = f"cannot be met: c{error.message[1:].removesuffix('.')}"
        raise InvalidField((*path, "resources"), rule, error.hint) from None
