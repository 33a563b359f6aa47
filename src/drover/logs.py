"""Logs of the server processes: a constant message, then fields, as `key=value` or as JSON."""

import json
import logging
import math
import re
import sys
import threading
import time
from types import TracebackType
from typing import NamedTuple

_BARE = re.compile(r"[\w./:@+,-]+")
_OWN_KEYS = ("time", "level", "logger", "message", "traceback")


class Logger:
    def __init__(self, name: str) -> None:
        self._logger = logging.getLogger(name)

    def debug(self, message: str, /, **fields: object) -> None:
        self._write(logging.DEBUG, message, fields)

    def info(self, message: str, /, **fields: object) -> None:
        self._write(logging.INFO, message, fields)

    def warning(self, message: str, /, **fields: object) -> None:
        self._write(logging.WARNING, message, fields)

    def error(self, message: str, /, **fields: object) -> None:
        self._write(logging.ERROR, message, fields)

    def exception(self, message: str, /, **fields: object) -> None:
        """Log the exception being handled, with its traceback."""
        self._logger.exception(_Entry(message, fields))

    def _write(self, level: int, message: str, fields: dict[str, object]) -> None:
        if self._logger.isEnabledFor(level):
            self._logger.log(level, _Entry(message, fields))


def configure(*, verbose: bool = False, as_json: bool = False) -> None:
    """Send logs to stderr. Only server processes call this: the SDK never prints."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if as_json else _Text("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("drover").setLevel(logging.DEBUG if verbose else logging.INFO)
    if as_json:  # Python would print these as they are.
        logging.captureWarnings(True)
        sys.excepthook = _log_uncaught
        sys.unraisablehook = lambda it: _log_uncaught(it.exc_type, it.exc_value, it.exc_traceback)
        threading.excepthook = lambda it: _log_uncaught(it.exc_type, it.exc_value, it.exc_traceback)


class _Entry(NamedTuple):
    message: str
    fields: dict[str, object]

    def __str__(self) -> str:
        # Quoting keeps users' text, line breaks included, inside its own field.
        texts = ((key, str(value)) for key, value in self.fields.items())
        pairs = (f"{key}={text if _BARE.fullmatch(text) else json.dumps(text)}" for key, text in texts)
        return " ".join((self.message, *pairs))


class _Text(logging.Formatter):
    converter = staticmethod(time.gmtime)
    default_time_format = "%Y-%m-%dT%H:%M:%S"
    default_msec_format = "%s.%03dZ"


class _Json(_Text):
    def format(self, record: logging.LogRecord) -> str:
        entry = record.msg if isinstance(record.msg, _Entry) else _Entry(record.getMessage(), {})
        line: dict[str, object] = {
            "time": self.formatTime(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": entry.message,
        }
        line |= {f"field_{key}" if key in _OWN_KEYS else key: _plain(value) for key, value in entry.fields.items()}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


def _plain(value: object) -> object:
    is_number = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return value if is_number or value is None else str(value)


def _log_uncaught(kind: type[BaseException], error: BaseException | None, trace: TracebackType | None) -> None:
    logging.getLogger("drover").error("uncaught exception", exc_info=(kind, error or kind(), trace))


logging.getLogger("drover").addHandler(logging.NullHandler())
