"""Uploaded code as the cluster keeps it: a compressed tar file, cut into ConfigMaps that are named by its digest."""

import base64
import re
from dataclasses import dataclass

from msgspec import field

from drover.errors import InvalidInput, Misconfigured
from drover.objects.installation import PUBLIC_NAMESPACE
from drover.objects.meta import Json, Meta, Named
from drover.objects.quantity import units

VERSION = 1
MOST_BYTES = 10 << 20
CHUNK_BYTES = 1000 << 10  # A ConfigMap holds 1 MiB.
CHUNK_KEY = "chunk"
SIZE_LABEL = "drover.dev/upload-bytes"  # A label, so that chunks can be found and summed without being read.

SETTINGS_NAME = "drover-uploads"  # In the public namespace. The chart writes it, and the operator adds `used`.
USED_KEY = "used"

_REFERENCE = re.compile(rf"upload:v{VERSION}:([0-9a-f]{{64}}):([1-9][0-9]{{0,8}})")


@dataclass(frozen=True)
class Upload:
    digest: str  # SHA-256 of the whole file.
    size: int

    def __str__(self) -> str:
        return f"upload:v{VERSION}:{self.digest}:{self.size}"

    @property
    def head_name(self) -> str:
        return f"drover-code-{self.digest[:32]}"

    @property
    def chunk_names(self) -> list[str]:
        return [f"{self.head_name}-{index}" for index in range(-(-self.size // CHUNK_BYTES))]


NO_UPLOAD_YET = str(Upload("0" * 64, 1))  # Stands in while a job is checked, which comes before any packing.


class Chunk(Named):
    binary_data: dict[str, bytes] = field(default_factory=dict)


class Settings(Named):
    data: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Allowance:
    """What the administrator allows, and how much of it is taken."""

    budget: int | None = None
    used: int = 0
    bucket: str = ""
    secret: str = ""  # The name of the bucket's Secret, in each namespace.
    client_endpoint: str = ""


def read_allowance(settings: Settings) -> Allowance:
    data, where = settings.data, f"ConfigMap {PUBLIC_NAMESPACE}/{SETTINGS_NAME}"
    if data.get("version") != str(VERSION):
        raise Misconfigured(
            f"{where} has format {data.get('version')}, and this Drover reads {VERSION}.", "Upgrade Drover."
        )
    try:
        budget, used = (units(data.get(key, "0")) for key in ("budget", USED_KEY))
    except InvalidInput as error:
        raise Misconfigured(f"In {where}, {error.message}", "Ask the administrator to check uploads.budget.") from None
    return Allowance(budget, used, *(data.get(key, "") for key in ("bucket", "secret", "clientEndpoint")))


def read_upload(text: str) -> Upload:
    """Raises InvalidInput, whose message follows the name of the field."""
    if (version := re.match(r"upload:v([0-9]{1,6}):", text)) and int(version[1]) > VERSION:
        raise InvalidInput(f"is an upload of format {version[1]}, and this Drover reads {VERSION}", "Upgrade Drover.")
    if not (match := _REFERENCE.fullmatch(text)) or int(match[2]) > MOST_BYTES:
        raise InvalidInput("does not name an upload", "To make one: drover submit -f FILE --code FOLDER")
    return Upload(match[1], int(match[2]))


def write_chunk(name: str, content: bytes, owners: list[Json]) -> Json:
    return {
        "metadata": {"name": name, "labels": {SIZE_LABEL: str(len(content))}, "ownerReferences": owners},
        "immutable": True,
        "binaryData": {CHUNK_KEY: base64.b64encode(content).decode()},
    }


def chunk_size(chunk: Meta) -> int:
    """Users write the label, so it is believed only up to what a chunk can hold."""
    text = chunk.labels.get(SIZE_LABEL, "")
    return min(int(text), CHUNK_BYTES) if text.isdecimal() else CHUNK_BYTES
