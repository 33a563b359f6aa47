"""HTTP to one server: credentials, proxies, being told to slow down, and failures as Drover's errors."""

import asyncio
import ipaddress
import logging
import os
import time
import urllib.request
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager

import aiohttp
from yarl import URL

from drover.errors import Misconfigured, Unreachable
from drover.kube.config import Config
from drover.kube.credentials import Credentials
from drover.kube.errors import read_refusal
from drover.version import VERSION

CONNECT_SECONDS = 3.0
ANSWER_SECONDS = 30.0
ANY_JSON = "application/json, */*"
_TRIES = 8
_LONGEST_PAUSE_SECONDS = 30.0
_CHECK = "Check that the cluster is running and that the kubeconfig names it. Local cluster: drover cluster status"

REQUESTS = logging.getLogger("drover-requests")
"""Each request, at DEBUG. It is no child of `drover`, whose --verbose would then drown in them."""

ANSWERS: Counter[tuple[str, str]] = Counter()
"""This process's requests, by method and by HTTP status or `none`. No metric, since the SDK has no such library."""


class Transport:
    def __init__(self, config: Config) -> None:
        self._server = _server_url(config.cluster.server)
        self._root = URL(self._server, encoded=True)
        self._prefix = self._root.raw_path.rstrip("/")
        self._server_name = config.cluster.tls_server_name or None
        self._credentials = Credentials(config)
        self._proxy = config.cluster.proxy_url or _environment_proxy(self._server)
        self._failures: tuple[type[Exception], ...] = (aiohttp.ClientError, OSError)
        self._session: aiohttp.ClientSession | None = None

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()
            self._session = None

    async def request(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, str] | None = None,
        body: bytes | aiohttp.Payload | None = None,
        content_type: str = "application/json",
        accept: str = ANY_JSON,
    ) -> bytes:
        async with self._open(method, path, params, body, content_type, ANSWER_SECONDS, accept) as response:
            with self._failures_as_errors():
                return await response.read()

    async def stream(
        self, path: str, *, params: Mapping[str, str], silence: float | None, accept: str = ANY_JSON
    ) -> AsyncGenerator[bytes, None]:
        """Yield a long answer as it arrives. Unreachable if nothing does for `silence` seconds."""
        async with self._open("GET", path, params, None, "application/json", silence, accept) as response:
            with self._failures_as_errors():
                async for chunk in response.content.iter_any():
                    yield chunk

    @asynccontextmanager
    async def websocket(self, target: str, protocol: str) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        """`target` is a path and a query, already encoded."""
        credential = await self._credentials.current()
        with self._failures_as_errors():
            try:
                async with asyncio.timeout(ANSWER_SECONDS):
                    socket = await self._pool().ws_connect(
                        URL(f"{self._server}{target}", encoded=True),
                        protocols=[protocol],
                        headers=credential.headers,
                        ssl=credential.tls,
                        server_hostname=self._server_name,
                    )
            except aiohttp.WSServerHandshakeError as error:
                if error.status == 401:
                    self._credentials.reject(credential)
                # aiohttp drops the body, and with it the server's own words.
                words = f"{target.partition('?')[0]} was refused with HTTP status {error.status}."
                raise read_refusal(error.status, words.encode()) from None
        async with socket:
            yield socket

    @asynccontextmanager
    async def _open(
        self,
        method: str,
        path: str,
        params: Mapping[str, str] | None,
        body: bytes | aiohttp.Payload | None,
        content_type: str,
        silence: float | None,
        accept: str,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        url = self._root.with_path(self._prefix + path, encoded=True)
        if params:
            url = url.with_query(params)
        renewed = False
        for tries in range(1, _TRIES + 1):
            credential, began = await self._credentials.current(), time.monotonic()
            with self._failures_as_errors(), _counting_silence(method):
                response = await self._pool().request(
                    method,
                    url,
                    data=body,
                    headers=[*credential.headers, ("Content-Type", content_type), ("Accept", accept)],
                    ssl=credential.tls,
                    server_hostname=self._server_name,
                    timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=silence),
                    allow_redirects=False,
                )
            ANSWERS[method, str(response.status)] += 1
            REQUESTS.debug("%s %s %d in %.0f ms", method, url, response.status, (time.monotonic() - began) * 1000)
            async with response:
                if response.status < 300:
                    yield response
                    return
                with self._failures_as_errors():
                    refusal = response.status, await response.read()

            if response.status == 401 and not renewed and self._credentials.reject(credential):
                renewed = True
                continue
            pause = _pause_asked(response)
            if pause is None or tries == _TRIES or not isinstance(read_refusal(*refusal), Unreachable):
                break
            await asyncio.sleep(pause)
        raise read_refusal(*refusal)  # Held in a variable, it and its traceback would wait for the collector.

    def _pool(self) -> aiohttp.ClientSession:
        if self._session is not None:
            return self._session
        headers = {"User-Agent": f"drover/{VERSION}"}
        # No limit on connections: watches and followed logs each keep one, and callers bound their own writes.
        if self._proxy and self._proxy.startswith("socks"):
            import aiohttp_socks as socks

            self._failures += (socks.ProxyError, socks.ProxyConnectionError, socks.ProxyTimeoutError)
            connector = socks.ProxyConnector.from_url(self._proxy.replace("socks5h:", "socks5:"), limit=0)
            self._session = aiohttp.ClientSession(connector=connector, headers=headers)
        else:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0), headers=headers, proxy=self._proxy
            )
        return self._session

    @contextmanager
    def _failures_as_errors(self) -> Iterator[None]:
        try:
            yield
        except aiohttp.ClientConnectorCertificateError as error:
            why = getattr(error.certificate_error, "verify_message", error.certificate_error)
            raise Unreachable(
                f"The server at {self._server} is not the one that the kubeconfig trusts: {why}.",
                "If the cluster was made anew, fetch its kubeconfig again.",
            ) from None
        except self._failures as error:
            raise Unreachable(f"Cannot reach the cluster at {self._server}: {_cause(error)}.", _CHECK) from None


@contextmanager
def _counting_silence(method: str) -> Iterator[None]:
    try:
        yield
    except Exception:
        ANSWERS[method, "none"] += 1
        raise


def _server_url(server: str) -> str:
    try:
        url = URL(server if "://" in server else f"https://{server}")
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise Misconfigured(f"The kubeconfig's server {server!r} is not an address.", "Write https://HOST:PORT.")
    return str(url).rstrip("/")


def _environment_proxy(server: str) -> str | None:
    """HTTPS_PROXY and NO_PROXY as kubectl reads them: loopback is never proxied, and ranges are understood."""
    url = URL(server)
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme)
    if not proxy or url.host == "localhost" or urllib.request.proxy_bypass(f"{url.host}:{url.port}"):
        return None
    for exempt in ("127.0.0.0/8", "::1", *proxies.get("no", "").split(",")):
        try:
            if ipaddress.ip_address(url.host or "") in ipaddress.ip_network(exempt.strip(), strict=False):
                return None
        except ValueError:
            continue
    return proxy if "://" in proxy else f"http://{proxy}"


def _pause_asked(response: aiohttp.ClientResponse) -> float | None:
    header = response.headers.get("Retry-After", "")
    if header.isdecimal():
        return min(float(header), _LONGEST_PAUSE_SECONDS)
    return 1.0 if response.status == 429 else None


def _cause(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return f"the name {error.host} does not resolve"
    if isinstance(error, OSError) and error.errno and not isinstance(error, aiohttp.ClientSSLError):
        return os.strerror(error.errno).lower()
    return str(error).rstrip(".") or "the connection broke"
