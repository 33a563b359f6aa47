"""Who may read metrics. The API server says whose a bearer token is, and whether they may."""

import asyncio
import hashlib
import time
from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

from msgspec import field

from drover.errors import DroverError
from drover.kube.client import Client, decode
from drover.logs import Logger
from drover.objects.meta import Json, Wire
from drover.objects.resources import Resource

AUDIENCE = "drover-metrics"
# Not /metrics, which would also grant the API server's own. So a token that is overheard opens nothing else.
RIGHT = "/drover/metrics"
TRUSTED_SECONDS = 60.0
OUTAGE_SECONDS = 3600.0  # Metrics are most wanted while the API server is down.
REFUSED_SECONDS = 10.0
STRANGERS_A_SECOND = 10
MOST_REMEMBERED = 256
_LONGEST_TOKEN = 8000
_ANSWER_SECONDS = 3.0  # Well within the 10 s that Prometheus gives a scrape.

_TOKEN_REVIEWS = Resource("authentication.k8s.io", "v1", "tokenreviews", "TokenReview", namespaced=False)
_ACCESS_REVIEWS = Resource("authorization.k8s.io", "v1", "subjectaccessreviews", "SubjectAccessReview", False)

log = Logger(__name__)


class Verdict(Enum):
    """Each is an HTTP status, and its words."""

    ALLOWED = 200, ""
    UNKNOWN = 401, "Send a bearer token that the cluster knows. See docs/monitoring.md."
    FORBIDDEN = 403, "This user may not read metrics. Bind the ClusterRole drover-metrics-reader to them."
    BUSY = 429, "Too many unknown tokens have come in the last second."
    UNDECIDED = 503, "The token cannot be checked. See this component's log."


class _User(Wire):
    username: str = ""
    uid: str = ""
    groups: list[str] = field(default_factory=list)
    extra: dict[str, list[str]] = field(default_factory=dict)


class _Status(Wire):
    authenticated: bool = False
    user: _User = field(default_factory=_User)
    allowed: bool = False


class _Review(Wire):
    status: _Status = field(default_factory=_Status)


class _Remembered(NamedTuple):
    verdict: Verdict
    at: float


class Scrapers:
    """Strangers can neither load the API server through this, nor crowd out a scraper that it knows."""

    def __init__(self, client: Client, clock: Callable[[], float] = time.monotonic) -> None:
        self._client, self._clock = client, clock
        self._allowed: dict[bytes, _Remembered] = {}  # Both by the token's digest, oldest first.
        self._refused: dict[bytes, _Remembered] = {}
        self._second, self._strangers = 0, 0

    async def judge(self, authorization: str) -> Verdict:
        """`authorization` is the request's header of that name."""
        scheme, _, token = authorization.strip().partition(" ")
        token = token.strip()
        if scheme.lower() != "bearer" or not (0 < len(token) <= _LONGEST_TOKEN and token.isascii()):
            return Verdict.UNKNOWN
        key, now = hashlib.sha256(token.encode()).digest(), self._clock()
        known, refused = self._allowed.get(key), self._refused.get(key)
        if known and now - known.at < TRUSTED_SECONDS:
            return Verdict.ALLOWED
        if refused and now - refused.at < REFUSED_SECONDS:
            return refused.verdict
        if not known and not self._has_room(now):
            return Verdict.BUSY

        try:
            verdict = await asyncio.wait_for(self._review(token), _ANSWER_SECONDS)
        except (DroverError, TimeoutError) as error:
            log.warning("cannot check a scraper's token", error=str(error) or "no answer in time")
            return Verdict.ALLOWED if known and now - known.at < OUTAGE_SECONDS else Verdict.UNDECIDED
        self._remember(key, _Remembered(verdict, now))
        return verdict

    def _has_room(self, now: float) -> bool:
        if int(now) != self._second:
            self._second, self._strangers = int(now), 0
        self._strangers += 1
        return self._strangers <= STRANGERS_A_SECOND

    async def _review(self, token: str) -> Verdict:
        who = await self._ask(_TOKEN_REVIEWS, {"token": token, "audiences": [AUDIENCE]})
        if not who.authenticated:  # A PodMonitor can send only a Secret's token, which is for the API server.
            who = await self._ask(_TOKEN_REVIEWS, {"token": token})
        if not who.authenticated:
            return Verdict.UNKNOWN
        user = who.user
        subject = {"user": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra}
        may = await self._ask(_ACCESS_REVIEWS, subject | {"nonResourceAttributes": {"path": RIGHT, "verb": "get"}})
        return Verdict.ALLOWED if may.allowed else Verdict.FORBIDDEN

    async def _ask(self, resource: Resource, spec: Json) -> _Status:
        body = {"apiVersion": resource.api_version, "kind": resource.kind, "spec": spec}
        return decode(await self._client.create(resource, body), _Review).status

    def _remember(self, key: bytes, answer: _Remembered) -> None:
        self._allowed.pop(key, None)
        self._refused.pop(key, None)
        table = self._allowed if answer.verdict is Verdict.ALLOWED else self._refused
        if len(table) >= MOST_REMEMBERED:
            del table[next(iter(table))]
        table[key] = answer
