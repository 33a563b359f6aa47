"""Who is signed in. Credentials stay in this process's memory, and a browser holds only a random name for them."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field

from drover.console.access import Access
from drover.console.feeds import Feeds
from drover.errors import DroverError, Forbidden, NotFound
from drover.kube.config import Config
from drover.logs import Logger
from drover.sdk import Identity

PULSE_SECONDS = 3.0
_ANSWER_SECONDS = 8.0
_IDENTITY_SECONDS = 15.0
_MOST_IDENTITIES = 32
_MOST_OF_A_USER = 10
_SERVICE_ACCOUNT = "system:serviceaccount:"

Renewal = Callable[[], Awaitable[str | None]]
"""Gives a new token when one is due. Forbidden if there will be no more."""

log = Logger(__name__)


@dataclass(eq=False)
class Session:
    user: str
    access: Access = field(repr=False)
    namespace: str  # The last that the user chose.
    everywhere: bool  # Whether lists show all namespaces.
    feeds: Feeds = field(default_factory=Feeds)
    tabs: set[str] = field(default_factory=set)
    silent_since: float | None = None  # When the cluster last answered, if it no longer does.
    ending: asyncio.Event = field(default_factory=asyncio.Event)
    _identities: dict[str, tuple[float, Identity]] = field(default_factory=dict)

    async def identity(self, namespace: str) -> Identity:
        """It decides only what is offered. The API server decides what is done."""
        asked, known = self._identities.get(namespace, (0.0, None))
        if known is None or (time.monotonic() - asked > _IDENTITY_SECONDS and self.silent_since is None):
            known = await self.access.within(namespace).whoami()
            self._identities.pop(namespace, None)
            self._identities[namespace] = (time.monotonic(), known)
            if len(self._identities) > _MOST_IDENTITIES:
                del self._identities[next(iter(self._identities))]
        return known


class Sessions:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._by_key: dict[str, Session] = {}
        self._keepers: set[asyncio.Task[None]] = set()

    def __iter__(self) -> Iterator[Session]:
        return iter(self._by_key.values())

    def get(self, key: str) -> Session | None:
        session = self._by_key.get(key)
        return None if session is None or session.ending.is_set() else session

    async def open(self, config: Config, renewal: Renewal | None = None) -> str:
        """Returns the key for the cookie, once the API server has said who this is."""
        access = Access(config)
        try:
            session = await _recognise(access)
        except BaseException:
            await access.close()
            raise
        for oldest in [each for each in self._by_key.values() if each.user == session.user][: 1 - _MOST_OF_A_USER]:
            oldest.ending.set()
        self._by_key[key := secrets.token_urlsafe(32)] = session
        self._keepers.add(keeper := asyncio.create_task(self._keep(key, session, renewal)))
        keeper.add_done_callback(self._keepers.discard)
        log.info("signed in", user=session.user)
        return key

    async def idle_for(self, seconds: float) -> None:
        """Returns once no tab has been open for that long."""
        busy = time.monotonic()
        while time.monotonic() - busy < seconds:
            await asyncio.sleep(min(seconds, PULSE_SECONDS))
            if any(session.tabs for session in self._by_key.values()):
                busy = time.monotonic()

    async def close(self) -> None:
        for session in self._by_key.values():
            session.ending.set()
        await asyncio.gather(*self._keepers)

    async def _keep(self, key: str, session: Session, renewal: Renewal | None) -> None:
        pulse = asyncio.create_task(_pulse(session, renewal))
        pulse.add_done_callback(lambda _: session.ending.set())
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(session.ending.wait(), self.seconds)
        session.ending.set()
        pulse.cancel()
        del self._by_key[key]
        await session.feeds.close()
        await asyncio.sleep(0.5)  # Its terminals hang up first.
        await session.access.close()
        log.info("session ended", user=session.user)


async def _recognise(access: Access) -> Session:
    try:
        identity = await access.whoami()
    except NotFound:  # The kubeconfig's namespace is yet to be made.
        identity = await access.within("default").whoami()
    if identity.name in ("", "system:anonymous"):
        raise Forbidden("The cluster does not know who you are.")
    namespace = identity.namespace
    if namespace == "default" and identity.name.startswith(_SERVICE_ACCOUNT):
        namespace = identity.name.split(":")[2]
    return Session(identity.name, access, namespace, everywhere=identity.all_namespaces)


async def _pulse(session: Session, renewal: Renewal | None) -> None:
    """Notices a cluster that has gone silent, which a quiet watch does not. Returns once the credential is void."""
    answered = time.time()
    while True:
        await asyncio.sleep(PULSE_SECONDS)
        try:
            if renewal and (token := await renewal()):
                session.access.kube.config.user.token = token
            if session.tabs:
                await asyncio.wait_for(session.access.ping(), _ANSWER_SECONDS)
            answered, session.silent_since = time.time(), None
        except Forbidden:
            return
        except (DroverError, TimeoutError):
            session.silent_since = answered
