"""The extender's entry in a kube-scheduler's configuration: a `Policy`, or a `KubeSchedulerConfiguration`."""

import codecs
import json
from typing import NamedTuple
from urllib.parse import urlsplit

import yaml

from drover.errors import InvalidInput
from drover.objects.spellings import spelling

MOST_BYTES = 256 * 1024
_MOST_BRACKETS = 2000  # YAML's parser takes time by the square of their depth.
_EXAMPLE = 'It needs "extenders": [{"urlPrefix": "http://127.0.0.1:39999/gpushare-scheduler"}].'


class Policy(NamedTuple):
    port: int
    path: str  # With no slash at its end.
    resources: tuple[str, ...]  # With none, the extender is asked about every pod.


def read_policy(content: bytes, source: str) -> Policy:
    """Of several extenders, the first that manages cards."""
    policies = [_policy(each, source) for each in _list(_parse(content, source), "extenders", source)]
    if not policies:
        raise InvalidInput(f"{source} names no extender.", _EXAMPLE)
    ours = [each for each in policies if any(map(spelling, each.resources))]
    if not (ours := ours or [each for each in policies if not each.resources]):
        raise InvalidInput(f"No extender in {source} manages a resource of cards.", "Check its managedResources.")
    return ours[0]


def _parse(content: bytes, source: str) -> object:
    if len(content) > MOST_BYTES or content.count(b"[") + content.count(b"{") > _MOST_BRACKETS:
        raise InvalidInput(f"{source} is past the limit of {MOST_BYTES >> 10} KiB and {_MOST_BRACKETS} brackets.")
    try:
        wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = content.decode("utf-16" if wide else "utf-8-sig").removesuffix("\x1a").replace("\xa0", " ")
        return json.loads(text) if text.lstrip().startswith("{") else next(filter(None, yaml.safe_load_all(text)), {})
    except UnicodeDecodeError:
        raise InvalidInput(f"{source} is not UTF-8 text.", "Save the file as UTF-8.") from None
    except RecursionError:
        raise InvalidInput(f"{source} is nested too deeply for a scheduler's configuration.") from None
    except (ValueError, yaml.YAMLError) as error:
        raise InvalidInput(f"{source} is neither JSON nor YAML: {' '.join(str(error).split())[:300]}") from None


def _policy(extender: object, source: str) -> Policy:
    prefix = _field(extender, "urlPrefix")
    try:
        url = urlsplit(prefix.strip() if isinstance(prefix, str) else "")
        port = url.port or {"http": 80, "https": 443}[url.scheme]
    except (ValueError, KeyError):
        raise InvalidInput(f"An extender in {source} has no urlPrefix that is a web address.", _EXAMPLE) from None
    names = [_field(each, "name") for each in _list(extender, "managedResources", source)]
    if not all(isinstance(name, str) for name in names):
        raise InvalidInput(f"Each of the managedResources in {source} needs a name.")
    return Policy(port, url.path.rstrip("/"), tuple(str(name).strip() for name in names))


def _list(parent: object, name: str, source: str) -> list[object]:
    items = _field(parent, name) or []
    if not isinstance(items, list) or len(items) > 1000:
        raise InvalidInput(f"{name} in {source} must be a list of at most 1,000.")
    return items


def _field(parent: object, name: str) -> object:
    """Go reads keys without regard to case."""
    fields = parent.items() if isinstance(parent, dict) else ()
    return next((value for key, value in fields if str(key).lower() == name.lower()), None)
