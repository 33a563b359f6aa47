"""The API server's refusals, as errors that callers can tell apart."""

import re

import msgspec

from drover.errors import Conflict, DroverError, Forbidden, InvalidInput, NotFound, Unreachable

STRAY_FIELD = re.compile(r'unknown field "([^"]+)"')  # In a refusal under `fieldValidation=Strict`.
# The messages of Drover's own policies say all that a user needs.
_OWN_POLICY = re.compile(
    r"^\S+ \S+ is forbidden: ValidatingAdmissionPolicy 'drover-[^']*' with binding \S+ denied request: "
)


class AlreadyExists(Conflict):
    pass


class NotServed(NotFound):
    """The cluster has no such resource type, as when a CRD is not installed."""


class Expired(DroverError):
    """A resource version or a page token is too old: list again."""


class Status(msgspec.Struct):
    code: int = 0
    reason: str = ""
    message: str = ""


def read_refusal(code: int, body: bytes) -> DroverError:
    try:
        status = msgspec.json.decode(body, type=Status)
    except msgspec.DecodeError:
        status = Status(message=" ".join(body[:200].decode(errors="replace").split()))
    status.code = code
    return refusal(status)


def refusal(status: Status) -> DroverError:
    message = _OWN_POLICY.sub("", status.message) or f"HTTP status {status.code}"
    match status.code:
        case 400 | 413 | 422:
            return InvalidInput(message)
        case 401:
            return Forbidden(
                "The cluster did not accept your credentials.",
                "Sign in again, or check the kubeconfig's user.",
            )
        case 403 if "not yet ready to handle request" in message:
            # The admission plugins of a server that has just started say so, until they have filled their caches.
            return Unreachable(f"The API server is still starting: {message}", "Try again shortly.")
        case 403:
            return Forbidden(message)
        case 404 if not status.reason or "could not find the requested resource" in message:
            return NotServed(message)
        case 404:
            return NotFound(message)
        case 409:
            return AlreadyExists(message) if status.reason == "AlreadyExists" else Conflict(message)
        case 410:
            return Expired(message)
        case 504 if "Too large resource version" in message:
            # The store was restored to an earlier point, so the version will never come.
            return Expired(message)
        case 429 | 500 | 502 | 503 | 504:
            return Unreachable(f"The API server cannot answer now: {message}", "Try again shortly.")
        case _:
            return DroverError(f"The API server answered {status.code}: {message}")
