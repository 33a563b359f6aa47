"""Writes the OCI image format. Nothing has a date or an owner, so equal contents have equal digests."""

import gzip
import hashlib
import io
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from drover.objects.meta import Json
from image import contents

_TYPE = "application/vnd.oci.image"


class Layer(NamedTuple):
    file: Path
    diff_id: str


def pack(root: Path, file: Path) -> Layer:
    with gzip.GzipFile(file, "wb", compresslevel=4, mtime=0) as packed, tarfile.open(fileobj=packed, mode="w|") as tar:
        for path in sorted(root.iterdir()):
            tar.add(path, path.name, filter=_anonymous)
    with gzip.open(file) as unpacked:
        return Layer(file, f"sha256:{hashlib.file_digest(unpacked, 'sha256').hexdigest()}")


def write_archive(path: Path, name: str, images: Mapping[str, Sequence[Layer]]) -> None:
    """`images` has the layers for each architecture, and `name` is what `ctr images import` will call it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    with tarfile.open(draft, "w") as tar:
        manifests = [_add_image(tar, architecture, layers) for architecture, layers in images.items()]
        index = _add_document(tar, "index", manifests=manifests)
        names = {"io.containerd.image.name": name, "org.opencontainers.image.ref.name": name.rpartition(":")[2]}
        top = {"schemaVersion": 2, "manifests": [index | {"annotations": names}]}
        _add(tar, "index.json", msgspec.json.encode(top))
        _add(tar, "oci-layout", b'{"imageLayoutVersion":"1.0.0"}')
    draft.replace(path)


def _add_image(tar: tarfile.TarFile, architecture: str, layers: Sequence[Layer]) -> Json:
    platform = {"architecture": architecture, "os": "linux"}
    rootfs = {"type": "layers", "diff_ids": [layer.diff_id for layer in layers]}
    config = _add_blob(
        tar, "config.v1+json", msgspec.json.encode(platform | {"config": contents.CONFIG, "rootfs": rootfs})
    )
    blobs = [_add_blob(tar, "layer.v1.tar+gzip", layer.file.read_bytes()) for layer in layers]
    return _add_document(tar, "manifest", config=config, layers=blobs) | {"platform": platform}


def _add_document(tar: tarfile.TarFile, kind: str, **fields: object) -> Json:
    document = {"schemaVersion": 2, "mediaType": f"{_TYPE}.{kind}.v1+json", **fields}
    return _add_blob(tar, f"{kind}.v1+json", msgspec.json.encode(document))


def _add_blob(tar: tarfile.TarFile, kind: str, content: bytes) -> Json:
    digest = hashlib.sha256(content).hexdigest()
    _add(tar, f"blobs/sha256/{digest}", content)
    return {"mediaType": f"{_TYPE}.{kind}", "digest": f"sha256:{digest}", "size": len(content)}


def _add(tar: tarfile.TarFile, name: str, content: bytes) -> None:
    entry = tarfile.TarInfo(name)
    entry.size = len(content)
    tar.addfile(entry, io.BytesIO(content))


def _anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = entry.mtime = 0
    entry.uname = entry.gname = ""
    return entry
