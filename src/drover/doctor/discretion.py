"""What may be repeated of text that could hold a secret. Each rule lists what passes, and the rest is withheld."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

WITHHELD = "(withheld)"

_PHRASES = (
    *("401 Unauthorized", "403 Forbidden", "access denied", "manifest unknown", "no match for platform"),
    *("violates PodSecurity", "exceeded quota", "is forbidden", "denied request", "failed calling webhook"),
    *("Insufficient cpu", "Insufficient memory", "untolerated taint", "node affinity/selector", "Too many pods"),
    *("connection refused", "connection reset", "no route to host", "network is unreachable", "no such host"),
    *("does not resolve", "did not answer in time", "i/o timeout", "deadline exceeded", "the connection broke"),
    *("certificate has expired", "unknown authority", "certificate verify failed", "did not accept your credentials"),
    *("cannot answer now", "Too many requests", "has been modified", "already exists", "is invalid", "not found"),
    *("could not find the requested resource", "probe failed", "hostPath type check failed", "exec format error"),
    *("permission denied", "no space left on device", "read-only file system", "no such file or directory"),
    *("No driver is installed", "The driver has not answered", "finds no chip", "version mismatch"),
    *("may no longer be the leader", "no answer in time", "is being terminated"),
)
_PATTERN = re.compile(
    r'cannot (?:get|list|watch|create|update|patch|delete) resource "[a-z/]{1,60}"|'
    r"'[\w.]{1,60}' object has no attribute '\w{1,40}'"
)

_FLAGS = frozenset(
    f"--{name}"
    for name in (
        *("port", "webhook-port", "metrics-port", "metrics-access", "log-format", "image-pull-policy", "scheduler"),
        *("name", "network-label", "mend-within", "usage-days", "node-lost-after", "quarantine-jobs"),
        *("quarantine-percent", "cluster-domain", "rdma-resource", "nvidia-driver-root", "kubelet-certificate"),
        *("tenants", "core", "memory-unit", "mps", "gpu-type", "overuse-seconds", "idle-percent", "idle-after"),
        *("health-check", "xid", "session", "upload-limit", "tensorboard-port"),
    )
)
_FLAG = re.compile(r"--[a-z][a-z-]{0,40}")
_SETTING = re.compile(r"(?!.*//)[\w./,=-]{0,1000}|\[[0-9, ]*\]")
_IMAGE = re.compile(r"([\w.-]+(:[0-9]+)?/)?[\w./-]+(:[\w.-]+)?(@sha256:[0-9a-f]{64})?")
_LABELS = re.compile(
    r"kubernetes\.io/(os|arch)|accelerator|accelerator-type|drover\.dev/needs-nvidia-driver|"
    r"nvidia\.com/(gpu|cuda|mig)\..+|feature\.node\.kubernetes\.io/pci-.+"
)

_HEAD = re.compile(r"([0-9T:.-]{23}Z) (DEBUG|INFO|WARNING|ERROR|CRITICAL) (.*)")
_CALL = re.compile(r'\b(?:log\.[a-z]+|report)\(\s*"([^"\n]+)"')
_PAIR = re.compile(r' ([a-z_]+)=("(?:[^"\\]|\\.)*"|[^ "]+)')
_PAIRS = re.compile(f"(?:{_PAIR.pattern})*")
_FIELDS = frozenset(
    (
        *("pod", "pods", "job", "jobs", "key", "gang", "queue", "namespace", "name", "container", "node", "nodes"),
        *("card", "cards", "answering", "vendor", "code", "level", "resource", "resources", "lease", "loop", "call"),
        *("seconds", "state", "verdict", "victim", "uid", "nvidia", "ascend"),
    )
)
_FRAME = re.compile(r'[ |]*(File "[\w./<> -]+", line [0-9]+, in [\w<>]+)')
_RAISED = re.compile(r"[ |]*((?:[a-z_]+\.)*[A-Z][A-Za-z]*(?:Error|Exception|Group)|drover[a-z_.]+[A-Z][A-Za-z]+)(:.*)?")


def gist(text: str) -> str:
    """The known phrases in a message. The rest of it may quote a user's value, or a signed URL."""
    lower = text.lower()
    return ", ".join([*(phrase for phrase in _PHRASES if phrase.lower() in lower), *_PATTERN.findall(text)[:1]])


def flags(arguments: Iterable[str]) -> list[str]:
    """A component's flags, each as one word, with the values of those that are known to be harmless."""
    pairs: list[tuple[str, str | None]] = []
    for argument in arguments:
        name, equals, value = argument.partition("=")
        if pairs and pairs[-1][1] is None and not argument.startswith("-"):
            pairs[-1] = (pairs[-1][0], argument)
        elif _FLAG.fullmatch(name):
            pairs.append((name, value if equals else None))
    return [name if value is None else f"{name}={_kept(value, name in _FLAGS)}" for name, value in pairs]


def image(name: str) -> str:
    return name if _IMAGE.fullmatch(name) else WITHHELD


def holder(identity: str) -> str:
    """Of a lease: a pod's UID, or nobody."""
    return identity if re.fullmatch("([0-9a-f-]{36})?", identity) else WITHHELD


def labels(of_node: Mapping[str, str], wanted: Iterable[str] = ()) -> dict[str, str]:
    """Those that tell of hardware, and any that are `wanted`."""
    keys = set(wanted)
    return {key: value for key, value in of_node.items() if key in keys or _LABELS.fullmatch(key)}


def log(lines: Iterable[str]) -> Iterator[str]:
    """A component's log, in either format, as text."""
    for line in lines:
        if head := _HEAD.fullmatch(line):
            time, level, rest = head.groups()
            start = first.start() if (first := _PAIR.search(rest)) else len(rest)
            whole = _PAIRS.match(rest, start)  # A line that was cut short ends inside somebody's words.
            yield _entry(time, level, rest[:start], _PAIR.findall(whole[0] if whole else ""))
        elif fields := _json_entry(line):
            time, level, message = (fields.pop(key) for key in ("time", "level", "message"))
            trace = fields.pop("traceback", "")
            fields.pop("logger", None)
            yield _entry(time, level.upper(), message, fields.items())
            yield from filter(None, map(_of_traceback, trace.splitlines()))
        elif kept := _of_traceback(line) or (gist(line) and _summary(line)):
            yield kept


def _json_entry(line: str) -> dict[str, str] | None:
    with contextlib.suppress(ValueError, RecursionError):
        if line.startswith("{"):
            fields = {key: str(value) for key, value in json.loads(line).items() if re.fullmatch("[a-z_]+", key)}
            if "message" in fields and _HEAD.fullmatch(f"{fields.get('time')} {fields.get('level', '').upper()} "):
                return fields
    return None


def _entry(time: str, level: str, message: str, fields: Iterable[tuple[str, str]]) -> str:
    if message not in _own_messages():  # A library's, in which what looks like a field may be anything.
        return f"{time} {level} {_summary(message)}"
    return " ".join((time, level, message, *(f"{key}={_kept(value, key in _FIELDS)}" for key, value in fields)))


@cache
def _own_messages() -> frozenset[str]:
    """Drover logs only constants, so its source is the list of them."""
    sources = Path(__file__).parents[1].rglob("*.py")
    return frozenset(message for source in sources for message in _CALL.findall(source.read_text("utf-8")))


def _of_traceback(line: str) -> str:
    if frame := _FRAME.fullmatch(line):
        return f"  {frame[1]}"
    return f"{raised[1]}: {_summary(line)}" if (raised := _RAISED.fullmatch(line)) else ""


def _kept(value: str, harmless: bool) -> str:
    return value if harmless and _SETTING.fullmatch(value.strip('"')) else _summary(value.replace('\\"', '"'))


def _summary(text: str) -> str:
    return f"(withheld, but for: {found})" if (found := gist(text)) else WITHHELD
