"""Whom the administrator lets jobs notify.

An address is often a secret, so no sentence and no label holds more of one than its host.
"""

import hashlib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from yarl import URL

from drover.errors import Forbidden
from drover.logs import Logger

SECRET = "drover-receivers"  # In the operator's namespace: an address under each receiver's name.

# No user, no fragment, and nothing in the path that a server might decode into another path.
_PLAIN = re.compile(r"(?i)https?://[-a-z0-9._:\[\]]+(?P<path>/[-\w.~:@!$&'()*+=/]*)?(\?[^\s#\\]*)?", re.ASCII)

log = Logger(__name__)


class Receiver(NamedTuple):
    label: str
    url: URL


class Scope(NamedTuple):
    """An address and all below it. With `subdomains`, on the hosts under its own."""

    url: URL
    subdomains: bool

    @classmethod
    def read(cls, written: str) -> "Scope | None":
        url = _parse(written.strip().replace("://*.", "://", 1))
        return None if url is None or url.query_string else cls(url, "://*." in written)

    def holds(self, url: URL) -> bool:
        own, host, steps = self.url, url.raw_host or "", _steps(self.url)
        is_host = host.endswith(f".{own.raw_host}") if self.subdomains else host == own.raw_host
        return is_host and (url.scheme, url.port) == (own.scheme, own.port) and _steps(url)[: len(steps)] == steps


@dataclass(frozen=True)
class Allowed:
    scopes: Sequence[Scope] = ()
    namespaces: Mapping[str, Collection[str]] = field(default_factory=dict)  # A receiver that is not here is for all.

    @classmethod
    def read(cls, scopes: Sequence[str], limits: Sequence[str]) -> "Allowed":
        """Each limit is `RECEIVER=NAMESPACE,...`. A scope that cannot be read allows nothing, and stops no job."""
        found = [Scope.read(each) for each in scopes]
        for place in (place for place, scope in enumerate(found, 1) if scope is None):
            log.warning("an entry of notifications.allow is not a plain address, and is ignored", entry=place)
        parts = (each.partition("=") for each in limits)
        return cls(tuple(filter(None, found)), {name: namespaces.split(",") for name, _, namespaces in parts})

    def receiver(self, written: str, namespace: str, named: Mapping[str, str]) -> Receiver:
        """`named` holds the Secret's addresses. Raises Forbidden."""
        if "://" not in written:
            return self._named(written, namespace, named)
        if (url := _parse(written)) is None:
            raise Forbidden("An address is not notified: it has a user, a fragment, or `..`, `;` or `%` in its path.")
        if not any(scope.holds(url) for scope in self.scopes):
            hint = "An administrator can add it to the chart's notifications.allow."
            raise Forbidden(f"An address at {url.origin()} is not notified: it is not among those allowed.", hint)
        return Receiver(f"{url.raw_host}#{hashlib.blake2s(str(url).encode(), digest_size=4).hexdigest()}", url)

    def _named(self, name: str, namespace: str, named: Mapping[str, str]) -> Receiver:
        usable = sorted(each for each in named if namespace in self.namespaces.get(each, (namespace,)))
        if name not in usable:
            hint = (
                f"It has {', '.join(usable[:16])}."
                if usable
                else f"An administrator can add it to the Secret {SECRET}."
            )
            raise Forbidden(f"{name} is not notified: this namespace has no receiver of that name.", hint)
        try:
            url = URL(named[name].strip().lstrip("\ufeff"))
        except ValueError:
            url = URL()
        if url.scheme not in ("http", "https") or not url.raw_host:
            raise Forbidden(f"{name} is not notified: what the Secret {SECRET} holds for it is not an address.")
        return Receiver(name, url)


def _parse(written: str) -> URL | None:
    """With the parser of the client that sends to it, so that both see one host."""
    plain = _PLAIN.fullmatch(written)
    if plain is None or any(step in (".", "..") for step in (plain["path"] or "").split("/")):
        return None
    try:
        url = URL(written)
        return url if url.raw_host and url.port else None
    except ValueError:
        return None


def _steps(url: URL) -> list[str]:
    return url.raw_path.rstrip("/").split("/")
