"""The messages of the device-plugin API (`v1beta1`), with the fields that the agent uses."""

from collections.abc import Mapping
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from drover.agent.vendor import Access

VERSION = "v1beta1"
REGISTER = f"/{VERSION}.Registration/Register"
SERVICE = f"{VERSION}.DevicePlugin"

# A map is a repeated message of key and value on the wire, which is how `envs` is declared here.
_SCHEMA = {
    "Options": ["bool pre_start_required = 1"],
    "RegisterRequest": ["string version = 1", "string endpoint = 2", "string resource_name = 3", "Options options = 4"],
    "Device": ["string id = 1", "string health = 2"],
    "ListAndWatchResponse": ["repeated Device devices = 1"],
    "DeviceIds": ["repeated string ids = 1"],  # Both ContainerAllocateRequest and PreStartContainerRequest.
    "AllocateRequest": ["repeated DeviceIds containers = 1"],
    "Variable": ["string key = 1", "string value = 2"],
    "Mount": ["string container_path = 1", "string host_path = 2", "bool read_only = 3"],
    "DeviceSpec": ["string container_path = 1", "string host_path = 2", "string permissions = 3"],
    "ContainerResponse": ["repeated Variable envs = 1", "repeated Mount mounts = 2", "repeated DeviceSpec devices = 3"],
    "AllocateResponse": ["repeated ContainerResponse containers = 1"],
}
_OPTIONS = {"pre_start_required": True}


def write_options() -> bytes:
    return _write("Options", **_OPTIONS)


def write_registration(resource: str, socket_name: str) -> bytes:
    return _write("RegisterRequest", version=VERSION, endpoint=socket_name, resource_name=resource, options=_OPTIONS)


def write_devices(healthy_by_id: Mapping[str, bool]) -> bytes:
    devices = [{"id": id_, "health": "Healthy" if well else "Unhealthy"} for id_, well in healthy_by_id.items()]
    return _write("ListAndWatchResponse", devices=devices)


def read_allocate(request: bytes) -> list[list[str]]:
    """The device IDs for each container."""
    return [list(container.ids) for container in _read("AllocateRequest", request).containers]


def write_allocated(access: Access) -> bytes:
    container = {
        "envs": [{"key": key, "value": value} for key, value in access.env.items()],
        "mounts": [
            {"container_path": path, "host_path": source, "read_only": path not in access.writable}
            for path, source in {**access.files, **access.writable}.items()
        ],
        "devices": [{"container_path": c, "host_path": h, "permissions": "rw"} for c, h in access.devices.items()],
    }
    return _write("AllocateResponse", containers=[container])


def read_container_response(response: bytes) -> Access:
    """One container's part of an answer to `Allocate`, as the checkpoint keeps it."""
    container = _read("ContainerResponse", response)
    return Access(
        devices={device.container_path: device.host_path for device in container.devices},
        files={mount.container_path: mount.host_path for mount in container.mounts if mount.read_only},
        writable={mount.container_path: mount.host_path for mount in container.mounts if not mount.read_only},
        env={variable.key: variable.value for variable in container.envs},
    )


def read_pre_start(request: bytes) -> list[str]:
    return list(_read("DeviceIds", request).ids)


def _write(message: str, **fields: object) -> bytes:
    encoded: bytes = _MESSAGES[message](**fields).SerializeToString()
    return encoded


def _read(message: str, encoded: bytes) -> Any:
    try:
        return _MESSAGES[message].FromString(encoded)
    except DecodeError:
        raise ValueError(f"not a {message} message") from None


def _compile(schema: Mapping[str, list[str]]) -> dict[str, Any]:
    field = descriptor_pb2.FieldDescriptorProto
    scalars = {"bool": field.TYPE_BOOL, "string": field.TYPE_STRING}
    file = descriptor_pb2.FileDescriptorProto(name="deviceplugin.proto", package=VERSION, syntax="proto3")
    for message, declarations in schema.items():
        fields = file.message_type.add(name=message).field
        for declaration in declarations:
            *repeated, kind, name, _, number = declaration.split()
            fields.add(
                name=name,
                number=int(number),
                label=field.LABEL_REPEATED if repeated else field.LABEL_OPTIONAL,
                type=scalars.get(kind, field.TYPE_MESSAGE),
                type_name=None if kind in scalars else f".{VERSION}.{kind}",
            )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"{VERSION}.{name}")) for name in schema}


_MESSAGES = _compile(_SCHEMA)
