"""Takes letters to their receivers. Each address has a line of its own, so a slow one delays no other."""

import asyncio
import os
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from typing import NamedTuple

import aiohttp
from yarl import URL

from drover import metrics
from drover.kube.vitals import persist
from drover.version import VERSION

MOST_FOR_AN_ADDRESS = 32
MOST_OF_A_NAMESPACE = 256
MOST_LETTERS = 2048

_HEADERS = {"Content-Type": "application/json", "User-Agent": f"drover/{VERSION}"}
_MAY_PASS = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)

_TRIES = metrics.counter(
    "notification_tries_total", "Tries to deliver a notification.", outcome=("delivered", "failed", "abandoned")
)


class Pace(NamedTuple):
    """In seconds."""

    between: float = 1.0  # Slack takes one message a second.
    answer_within: float = 10.0
    longest_pause: float = 60.0


@dataclass(frozen=True, kw_only=True)
class Letter:
    namespace: str
    url: URL
    body: bytes
    expires: float  # A try that fails after this is its last.
    report: Callable[["Report"], None]  # After each try.


class Report(NamedTuple):
    fault: str = ""  # It holds neither the address nor the receiver's words, which may be secrets.
    is_last: bool = True
    wait: float = 0  # As long as the receiver asks to be left alone.


def new_session() -> aiohttp.ClientSession:
    connector = aiohttp.TCPConnector(limit=0, force_close=True)
    return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar(), headers=_HEADERS)


class Courier:
    def __init__(
        self, session: aiohttp.ClientSession, tasks: asyncio.TaskGroup, leads: Callable[[], bool], pace: Pace
    ) -> None:
        self._session, self._tasks, self._leads, self._pace = session, tasks, leads, pace
        self._lines: dict[URL, deque[Letter]] = {}
        self._held: Counter[str] = Counter()  # By namespace.

    def take(self, letter: Letter) -> bool:
        """False if it has too many just now."""
        line, held = self._lines.get(letter.url), self._held
        if len(line or ()) >= MOST_FOR_AN_ADDRESS or held[letter.namespace] >= MOST_OF_A_NAMESPACE:
            return False
        if held.total() >= MOST_LETTERS:
            return False
        if line is None:
            line = self._lines[letter.url] = deque()
            self._tasks.create_task(persist(lambda: self._serve(letter.url)))
        line.append(letter)
        held[letter.namespace] += 1
        return True

    async def _serve(self, url: URL) -> None:
        line, pace, pause = self._lines[url], self._pace, self._pace.between
        while line:
            if self._leads():
                letter, report = line[0], await self._post(line[0])
                report = report._replace(is_last=report.is_last or time.time() > letter.expires)
                _TRIES.labels("delivered" if not report.fault else "abandoned" if report.is_last else "failed").inc()
                if report.is_last:
                    self._held -= Counter([line.popleft().namespace])
                letter.report(report)
                pause = min(max(pace.between if report.is_last else 2 * pause, report.wait), pace.longest_pause)
            await asyncio.sleep(pause)
        del self._lines[url]

    async def _post(self, letter: Letter) -> Report:
        try:
            async with (
                asyncio.timeout(self._pace.answer_within),
                self._session.post(letter.url, data=letter.body, allow_redirects=False) as answer,
            ):
                return _judge(answer.status, answer.headers.get("Retry-After", ""))
        except TimeoutError:
            return Report(f"it did not answer within {self._pace.answer_within:g} s", is_last=False)
        except aiohttp.ClientSSLError:
            return Report("its certificate is not trusted, or it does not speak TLS", is_last=False)
        except aiohttp.ClientConnectorDNSError:
            return Report("its host name cannot be resolved", is_last=False)
        except OSError as error:
            return Report(os.strerror(error.errno).lower() if error.errno else "it cannot be reached", is_last=False)
        except aiohttp.InvalidURL:
            return Report("its address is not valid")
        except (aiohttp.ClientError, ValueError):
            return Report("it gave no proper answer", is_last=False)


def _judge(status: int, retry_after: str) -> Report:
    if HTTPStatus.OK <= status < HTTPStatus.MULTIPLE_CHOICES:
        return Report()
    if status < HTTPStatus.BAD_REQUEST:
        return Report(f"it answered with a redirect ({status}), and none is followed")
    may_pass = status in _MAY_PASS or status >= HTTPStatus.INTERNAL_SERVER_ERROR
    wait = int(retry_after[:6]) if retry_after.isascii() and retry_after.isdecimal() else 0
    return Report(f"it answered with status {status}", is_last=not may_pass, wait=wait)
