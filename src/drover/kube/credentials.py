"""Turns a Config into headers and a TLS context, and renews them when they expire."""

import asyncio
import base64
import math
import os
import ssl
import sys
import tempfile
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

import msgspec

from drover.errors import Misconfigured
from drover.kube.config import Cluster, Config, ExecPlugin, User
from drover.objects.meta import Json, Wire

_TOKEN_FILE_SECONDS = 60  # The kubelet rotates a pod's token with minutes to spare.
_EXPIRY_MARGIN_SECONDS = 10
_EXEC_EXTENSION = "client.authentication.k8s.io/exec"


@dataclass(frozen=True)
class Credential:
    headers: tuple[tuple[str, str], ...]
    tls: ssl.SSLContext
    expires: float = math.inf


class _Issued(Wire):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _ExecCredential(Wire):
    status: _Issued


class Credentials:
    def __init__(self, config: Config) -> None:
        self._cluster, self._user = config.cluster, config.user
        self._current: Credential | None = None
        self._token = config.user.token  # Its owner may put a renewed one there.
        self._renewing = asyncio.Lock()
        self._tls: tuple[tuple[bytes, bytes], ssl.SSLContext] | None = None

    async def current(self) -> Credential:
        async with self._renewing:
            if self._current is None or time.time() >= self._current.expires or self._token != self._user.token:
                self._token = self._user.token
                self._current = await self._obtain()
            return self._current

    def reject(self, credential: Credential) -> bool:
        """Forget a credential that the server refused. True if asking again may give another."""
        if self._current is credential:
            self._current = None
        return bool(self._user.plugin or self._user.token_file)

    async def _obtain(self) -> Credential:
        user = self._user
        certificate = user.client_certificate_data or _read(user.client_certificate, "client certificate")
        key = user.client_key_data or _read(user.client_key, "client key")
        token, expires = user.token, math.inf
        if user.token_file:
            token, expires = (
                _read(user.token_file, "token").decode().strip(),
                time.time() + _TOKEN_FILE_SECONDS,
            )
        elif user.plugin and not token:
            issued = await _run_plugin(user.plugin, self._cluster)
            token = issued.token
            if issued.client_certificate_data:
                certificate, key = issued.client_certificate_data.encode(), issued.client_key_data.encode()
            if issued.expiration_timestamp:
                expires = issued.expiration_timestamp.timestamp() - _EXPIRY_MARGIN_SECONDS
        elif user.auth_provider and not token:
            token = user.auth_provider.config.get("id-token", "")

        # Connections are pooled by context, so keep it for as long as the certificate stays the same.
        if self._tls is None or self._tls[0] != (certificate, key):
            self._tls = ((certificate, key), _tls_context(self._cluster, certificate, key))
        return Credential(_headers(user, token), self._tls[1], expires)


def _read(path: str, what: str) -> bytes:
    try:
        return Path(path).read_bytes() if path else b""
    except OSError as error:
        raise Misconfigured(f"Cannot read the {what} {path}: {error.strerror}.", "Check the kubeconfig.") from None


def _authority(cluster: Cluster) -> bytes:
    return cluster.certificate_authority_data or _read(cluster.certificate_authority, "certificate authority")


async def _run_plugin(plugin: ExecPlugin, cluster: Cluster) -> _Issued:
    interactive = plugin.interactive_mode != "Never" and sys.stdin is not None and sys.stdin.isatty()
    spec: Json = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = {
            "server": cluster.server,
            "certificate-authority-data": _authority(cluster),
            "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
            "tls-server-name": cluster.tls_server_name,
            "proxy-url": cluster.proxy_url,
            "config": next((e.extension for e in cluster.extensions if e.name == _EXEC_EXTENSION), None),
        }
    request = msgspec.json.encode({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec})
    try:
        process = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args,
            env={
                **os.environ,
                **{v.name: v.value for v in plugin.env},
                "KUBERNETES_EXEC_INFO": request.decode(),
            },
            stdin=None if interactive else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,  # Its stderr stays ours: that is where it asks the user to sign in.
        )
    except OSError as error:
        raise Misconfigured(
            f"Cannot run the kubeconfig's credential plugin {plugin.command}: {error.strerror}.",
            plugin.install_hint or "Install it, or put it on PATH.",
        ) from None
    output, _ = await process.communicate()
    if process.returncode:
        raise Misconfigured(f"The credential plugin {plugin.command} exited with code {process.returncode}.")
    try:
        return msgspec.json.decode(output, type=_ExecCredential).status
    except msgspec.DecodeError as error:
        raise Misconfigured(f"The credential plugin {plugin.command} printed no ExecCredential: {error}") from None


def _tls_context(cluster: Cluster, certificate: bytes, key: bytes) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if cluster.insecure_skip_tls_verify:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        elif authority := _authority(cluster):
            context.load_verify_locations(cadata=authority.decode("ascii", errors="ignore"))
        else:
            context.load_default_certs()
        if certificate:
            # `ssl` loads keys only from files. The folder is private, and gone at once.
            with tempfile.TemporaryDirectory() as folder:
                chain = Path(folder, "client.pem")
                chain.write_bytes(certificate + b"\n" + key)
                context.load_cert_chain(chain)
    except (ssl.SSLError, ValueError) as error:
        raise Misconfigured(f"A certificate or key in the kubeconfig is not valid PEM: {error}") from None
    return context


def _headers(user: User, token: str) -> tuple[tuple[str, str], ...]:
    headers = []
    if token:
        headers.append(("Authorization", f"Bearer {token.strip()}"))
    elif user.username:
        secret = base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
        headers.append(("Authorization", f"Basic {secret}"))
    if user.as_user:
        headers.append(("Impersonate-User", user.as_user))
    if user.as_uid:
        headers.append(("Impersonate-Uid", user.as_uid))
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for name, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(name, safe='')}", value) for value in values]
    return tuple(headers)
