"""A submit as a manifest that needs nothing else: local code goes into it as ConfigMaps, and comes out again."""

import base64
import binascii
import contextlib
import io
from collections.abc import Sequence
from pathlib import Path

from drover.errors import InvalidInput
from drover.objects.meta import Json
from drover.objects.resources import CONFIG_MAPS
from drover.objects.sources import CODE_ANNOTATION
from drover.objects.uploads import CHUNK_BYTES, CHUNK_KEY, Upload, read_upload, write_chunk
from drover.sdk.building.spec import JobSpec
from drover.sdk.intake import Item, Manifest, take_in

MOST_CARRIED_BYTES = 2 << 20  # In base64, that leaves room for the jobs in the 3 MiB of a manifest.
_REMEDY = "A manifest can carry no more. Leave files out in .droverignore, or name code that the cluster can fetch."


def render(*manifests: Manifest, namespace: str | None = None, changes: JobSpec | None = None) -> list[Json]:
    """The objects that `submit` would create, for kubectl or for a later `submit`. It needs no cluster."""
    return render_items(take_in(manifests, namespace=namespace, default_namespace="", changes=changes))


def render_items(items: Sequence[Item]) -> list[Json]:
    packed: dict[tuple[Path, str], Upload] = {}
    objects: list[Json] = []
    for item in items:
        if item.local_code is not None:
            if (key := (item.local_code, item.namespace)) not in packed:
                packed[key], chunks = _pack(item.local_code)
                objects += [_placed(chunk, item.namespace) for chunk in chunks]
            item.annotations[CODE_ANNOTATION] = str(packed[key])
        objects.append(_placed(item.body, item.namespace if item.kind else ""))
    return objects


def split_off_uploads(items: Sequence[Item]) -> tuple[list[Item], dict[Upload, bytes]]:
    """Code that `render` put beside its jobs becomes an upload like any other, which goes when they do."""
    maps = {item.name: item for item in items if item.body["kind"] == CONFIG_MAPS.kind}
    carried: dict[Upload, bytes] = {}
    for written in {item.annotations.get(CODE_ANNOTATION, "") for item in items if item.local_code is None}:
        with contextlib.suppress(InvalidInput, KeyError, TypeError, binascii.Error):
            upload = read_upload(written)
            pieces = (maps[name].body["binaryData"][CHUNK_KEY] for name in upload.chunk_names)
            carried[upload] = b"".join(map(base64.b64decode, pieces))
    taken = {name for upload in carried for name in upload.chunk_names}
    return [item for item in items if item.kind or item.name not in taken], carried


def _pack(path: Path) -> tuple[Upload, list[Json]]:
    from drover.sdk.parcels import pack_parcel

    upload = pack_parcel(path, file := io.BytesIO(), MOST_CARRIED_BYTES, _REMEDY)
    file.seek(0)
    head = {"apiVersion": CONFIG_MAPS.api_version, "kind": CONFIG_MAPS.kind}
    return upload, [head | write_chunk(name, file.read(CHUNK_BYTES), []) for name in upload.chunk_names]


def _placed(body: Json, namespace: str) -> Json:
    metadata = {"name": "", "namespace": namespace} | body["metadata"]
    return body | {"metadata": {key: value for key, value in metadata.items() if value}}
