"""Takes a job's local code to the cluster: into ConfigMaps if it is small, and else to the administrator's bucket."""

import asyncio
import contextlib
import hashlib
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from drover.errors import DroverError, Forbidden, Misconfigured, NotFound
from drover.kube.client import Client
from drover.objects.installation import PUBLIC_NAMESPACE
from drover.objects.meta import Named, OwnerReference, Wire
from drover.objects.resources import CONFIG_MAPS, SECRETS
from drover.objects.sources import CODE_ANNOTATION, SECRET_ANNOTATION, Way
from drover.objects.uploads import (
    MOST_BYTES,
    SETTINGS_NAME,
    Allowance,
    Settings,
    Upload,
    read_allowance,
    read_upload,
)
from drover.sdk import chunks
from drover.sdk.local_code import way_of

MOST_BUCKET_BYTES = 2 << 30
_LEAVE_OUT = "Name what the job does not need in .droverignore"


class _Secret(Wire):
    data: dict[str, bytes] | None = None


@dataclass(frozen=True)
class Sent:
    annotations: dict[str, str]
    upload: Upload | None = None  # If it is to be stored in ConfigMaps, once its job exists.
    content: bytes = b""


async def _pack(path: Path, into: IO[bytes], allowance: Allowance) -> Upload:
    from drover.sdk.parcels import pack_parcel

    limit, remedy = MOST_BYTES, f"{_LEAVE_OUT}, or ask the administrator for a bucket (the chart's uploads.bucket)."
    if allowance.bucket:
        limit, remedy = MOST_BUCKET_BYTES, f"{_LEAVE_OUT}."
    return await asyncio.to_thread(pack_parcel, path, into, limit, remedy)


class Uploader:
    """Serves one submit. `undo` gets what takes back each step, should a later one fail.

    `carried` has the uploads that came in the manifest itself. A `server` reaches more than its users do, so it
    connects to no address that one of them wrote.
    """

    def __init__(
        self, client: Client, undo: contextlib.AsyncExitStack, carried: Mapping[Upload, bytes], *, server: bool = False
    ) -> None:
        self._client, self._undo, self._carried, self._is_server = client, undo, carried, server
        self._shared: dict[tuple[Upload, str], Sent] = {}
        self._owners: dict[tuple[Upload, str], tuple[bytes, list[OwnerReference]]] = {}
        self._sent: dict[tuple[Path, str], Sent] = {}

    async def prepare(self, path: Path | None, annotations: dict[str, str], namespace: str) -> Sent:
        if path is not None:
            if (path, namespace) not in self._sent:
                self._sent[path, namespace] = await self._send(path, namespace)
            return self._sent[path, namespace]
        if way_of(written := annotations.get(CODE_ANNOTATION, "").strip()) is Way.UPLOAD:
            if (key := (read_upload(written), namespace)) not in self._shared:
                self._shared[key] = await self._share(*key)
            return self._shared[key]
        return Sent({})

    async def attach(self, sent: Sent, api_version: str, kind: str, job: Named) -> None:
        if sent.upload is None:
            return
        owner = OwnerReference(api_version=api_version, kind=kind, name=job.metadata.name, uid=job.metadata.uid)
        _, owners = self._owners.setdefault((sent.upload, job.metadata.namespace), (sent.content, []))
        owners.append(owner)
        if len(owners) == 1:
            await chunks.store(self._client, job.metadata.namespace, sent.upload, sent.content, owners)

    async def finish(self) -> None:
        """The jobs after an upload's first become its owners in one write, since a sweep has hundreds."""
        for (upload, namespace), (content, owners) in self._owners.items():
            if len(owners) > 1:
                await chunks.store(self._client, namespace, upload, content, owners[1:])

    async def try_packing(self, path: Path) -> None:
        """Raises what would keep the path from being uploaded, and sends nothing."""
        with tempfile.TemporaryFile() as file:
            await _pack(path, file, await self._allowance())

    async def _send(self, path: Path, namespace: str) -> Sent:
        from drover.sdk.parcels import in_words

        allowance = await self._allowance()
        with tempfile.TemporaryFile() as file:  # After an interrupt, closing it also stops the thread.
            upload = await _pack(path, file, allowance)
            file.seek(0)
            if upload.size <= MOST_BYTES and await self._has_room(allowance, upload, namespace):
                return Sent({CODE_ANNOTATION: str(upload)}, upload, file.read())
            if allowance.bucket:
                return await self._send_to_bucket(allowance, file, upload, namespace)
        raise Forbidden(
            f"There is no room for {path} ({in_words(upload.size)}): uploads take {in_words(allowance.used)} of the "
            f"cluster's {in_words(allowance.budget or 0)}.",
            "Delete jobs that have ended, or ask the administrator to raise uploads.budget or set uploads.bucket.",
        )

    async def _allowance(self) -> Allowance:
        try:
            found = await self._client.get(CONFIG_MAPS, SETTINGS_NAME, namespace=PUBLIC_NAMESPACE, into=Settings)
        except (NotFound, Forbidden):
            return Allowance()
        return read_allowance(found)

    async def _has_room(self, allowance: Allowance, upload: Upload, namespace: str) -> bool:
        stored = await chunks.is_stored(self._client, namespace, upload)  # Also finds a user with no right to them.
        coming = sum(len(sent.content) for sent in self._sent.values())
        return stored or allowance.budget is None or allowance.used + coming + upload.size <= allowance.budget

    async def _send_to_bucket(self, allowance: Allowance, file: IO[bytes], upload: Upload, namespace: str) -> Sent:
        try:
            from drover.archive.buckets import ENDPOINT, bucket_errors, open_bucket
        except ModuleNotFoundError:
            raise Misconfigured(
                "This upload goes to a bucket, which needs the Python package obstore.",
                "Install Drover with its [bucket] extra: pip install '.[bucket]'",
            ) from None

        async def remove() -> None:
            with contextlib.suppress(DroverError), bucket_errors(address):
                await bucket.delete_async(key)

        if self._is_server and not allowance.client_endpoint:
            raise Misconfigured(
                "This upload goes to a bucket, which the console uses only at an endpoint that the chart names.",
                "Ask the administrator to set uploads.clientEndpoint. Meanwhile: drover submit --code",
            )
        secret = await self._read_secret(allowance.secret, namespace)
        if allowance.client_endpoint:
            secret[ENDPOINT] = allowance.client_endpoint
        address = f"{allowance.bucket.rstrip('/')}/{namespace}/{upload.digest}.tar.gz"
        bucket, key = open_bucket(address, secret)
        try:
            with bucket_errors(address):
                await bucket.head_async(key)
        except NotFound:
            self._undo.push_async_callback(remove)
        with bucket_errors(address):  # Even if it is there: a bucket's rule for expiry counts from the last write.
            await bucket.put_async(key, file)
        return Sent({CODE_ANNOTATION: address, SECRET_ANNOTATION: allowance.secret})

    async def _read_secret(self, name: str, namespace: str) -> dict[str, str]:
        try:
            found = await self._client.get(SECRETS, name, namespace=namespace, into=_Secret)
        except NotFound:
            raise Misconfigured(
                f"This upload goes to a bucket, but namespace {namespace} lacks its Secret {name}.",
                f"Ask the administrator for it. Or: {_LEAVE_OUT.lower()}.",
            ) from None
        return {key: value.decode(errors="replace").strip("\r\n") for key, value in (found.data or {}).items()}

    async def _share(self, upload: Upload, namespace: str) -> Sent:
        """The manifest is a copy of an earlier job's, so the new job becomes an owner of that one's upload."""
        with contextlib.suppress(NotFound):
            content = self._carried.get(upload) or await chunks.read_stored(self._client, namespace, upload)
            if hashlib.sha256(content).hexdigest() == upload.digest:
                return Sent({}, upload, content)
        raise NotFound(
            f"The upload that {CODE_ANNOTATION} names is not in namespace {namespace}: it went with its last job.",
            "Upload the code again, with --code.",
        )
