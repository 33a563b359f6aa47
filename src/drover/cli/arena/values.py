"""Reads the values of arena's repeatable flags."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from drover.cli.arena.session import report
from drover.errors import InvalidInput
from drover.objects.meta import Json
from drover.sdk.building.replicas import MOST_FILE_BYTES

_TOLERATION = re.compile(r"(?P<key>[^=:,]*)(=(?P<value>[^=:,]*))?(:(?P<effect>[^=:,]*))?(,(?P<operator>[^=:,]*))?")


def pairs(flag: str, written: Iterable[str]) -> dict[str, str]:
    found = {}
    for each in written:
        key, equals, value = each.partition("=")
        if equals:
            found[key] = value
        else:  # arena drops it too, so a script that has one must still run.
            report("warn", f"{flag} {each[:60]!r} is left out, since it is not of the form KEY=VALUE.")
    return found


def claims(written: Iterable[str]) -> list[tuple[Json, str]]:
    """Each volume, and where it is mounted."""
    found = []
    for each in written:
        claim, _, path = each.partition(":")
        if not claim or not path.startswith("/") or ":" in path:
            raise InvalidInput(f"--data {each[:80]!r} is not of the form CLAIM:/PATH.", "See: arena data list")
        found.append(({"persistentVolumeClaim": {"claimName": claim}}, path))
    return found


def host_folders(written: Iterable[str]) -> list[tuple[Json, str]]:
    found = []
    for each in written:
        paths = each.split(":")
        if len(paths) > 2 or not all(path.startswith("/") for path in paths):
            raise InvalidInput(f"--data-dir {each[:80]!r} is not of the form /FOLDER or /FOLDER:/PATH.")
        found.append(({"hostPath": {"path": paths[0]}}, paths[-1]))
    return found


def tolerations(written: Iterable[str]) -> list[Json]:
    found: list[Json] = []
    for each in written:
        if not (parts := _TOLERATION.fullmatch("" if each == "all" else each)) or not each:
            raise InvalidInput(f"--toleration {each[:80]!r} is neither `all` nor KEY=VALUE:EFFECT,OPERATOR.")
        given = {name: value for name, value in parts.groupdict().items() if value}
        given.setdefault("operator", "Equal" if "value" in given else "Exists")
        if given["operator"] == "Exists":
            given.pop("value", None)
        found.append(given)
    return found


def config_files(written: Iterable[str]) -> dict[str, str]:
    """Each one's text, by its path in the container."""
    found = {}
    for each in written:
        drive, rest = os.path.splitdrive(each)
        local, _, remote = rest.partition(":")
        try:
            path = Path(drive + local).expanduser().absolute()
            with path.open("rb") as file:
                content = file.read(MOST_FILE_BYTES + 1)
            if len(content) > MOST_FILE_BYTES:
                raise InvalidInput(f"--config-file {path} is over {MOST_FILE_BYTES >> 10} KiB.", "Put it on a volume.")
            found[remote or path.as_posix()] = content.decode()
        except UnicodeDecodeError:
            raise InvalidInput(f"--config-file {local} is not UTF-8 text.", "Put it on a volume.") from None
        except (OSError, RuntimeError) as error:
            raise InvalidInput(f"Cannot read --config-file {local}: {getattr(error, 'strerror', error)}.") from None
    return found
