"""Writes what a spec says of a replica into one role's pod template."""

import copy
import hashlib
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from drover.kinds import podspec
from drover.objects.demands import MODELS_ANNOTATION
from drover.objects.meta import Json
from drover.objects.schema import Path
from drover.sdk.building.cards import write_cards
from drover.sdk.building.checks import InvalidSpec
from drover.sdk.building.commands import set_command, verbatim, words_of
from drover.sdk.building.spec import JobSpec, RoleSpec

MOST_FILE_BYTES = 100 << 10  # A pod's annotations hold 256 KiB, and kubectl apply copies every role's into one.
_FILE_PREFIX = "files.drover.dev/"


def write_replica(template: Json, main: Json, said: RoleSpec, path: Path) -> None:
    if said.image is not None:
        main["image"] = said.image.strip()
    if said.command is not None:
        set_command(main, words_of(said.command))
    if said.args:
        main["args"] = words_of(said.args)
    for hook, command in (("postStart", said.post_start), ("preStop", said.pre_stop)):
        if command is not None:  # The kubelet expands nothing in these.
            words = ["sh", "-c", command] if isinstance(command, str) else list(command)
            main.setdefault("lifecycle", {})[hook] = {"exec": {"command": words}}
    set_env(main, said.env)
    write_cards(main, said, path)
    amounts = {"cpu": said.cpu, "memory": said.memory, **said.resources}
    for name, amount in amounts.items():
        for side in ("requests", "limits") if amount is not None else ():
            main.setdefault("resources", {}).setdefault(side, {})[name] = str(amount)
    if said.models:
        _metadata(template, "annotations")[MODELS_ANNOTATION] = ",".join(said.models)
    if said.node_selector:
        template["spec"].setdefault("nodeSelector", {}).update(said.node_selector)
    merge(template["spec"], said.pod)
    merge(main, said.container)


def write_shared(template: Json, main: Json, spec: JobSpec) -> None:
    """What only the job as a whole can say, and every replica gets."""
    if spec.labels:
        _metadata(template, "labels").update(spec.labels)
    merge(main, {"envFrom": [{"secretRef": {"name": name}} for name in spec.secrets]} if spec.secrets else {})
    if (size := sum(len(text.encode()) for text in spec.files.values())) > MOST_FILE_BYTES:
        hint = "Larger ones can travel with the code, or lie on a volume."
        raise InvalidSpec(("files",), f"hold {size:,} bytes, and the limit is {MOST_FILE_BYTES >> 10} KiB", hint)
    for path, text in spec.files.items():
        _add_file(template, main, path, text)


def set_env(container: Json, variables: Mapping[str, str]) -> None:
    """A variable that is there keeps its place, since those after it may refer to it."""
    for name, value in variables.items():
        entries, entry = container.setdefault("env", []), {"name": name, "value": verbatim(value)}
        if any(each["name"] == name for each in entries):
            entries[:] = [entry if each["name"] == name else each for each in entries]
        else:
            entries.append(entry)


def merge(into: Json, more: Mapping[str, Any]) -> None:
    """Mappings are merged, and a list of objects gains those that it lacks. Anything else is replaced."""
    for key, value in more.items():
        had = into.get(key)
        if isinstance(value, Mapping) and isinstance(had, dict):
            merge(had, value)
        elif isinstance(value, list | tuple) and isinstance(had, list) and all(isinstance(x, dict) for x in had):
            had.extend(copy.deepcopy(item) for item in value if item not in had)
        else:
            into[key] = copy.deepcopy(value)


def _add_file(template: Json, main: Json, path: str, text: str) -> None:
    """It rides in the pod's own annotations, so there is no other object to make, or to leave behind."""
    if not path.startswith("/") or not PurePosixPath(path).name or ".." in path.split("/"):
        raise InvalidSpec(("files",), f"has {path[:80]!r}, which is not the absolute path of a file")
    key = hashlib.sha256(path.encode()).hexdigest()[:12]
    _metadata(template, "annotations")[_FILE_PREFIX + key] = text
    item = {"path": "file", **podspec.from_field(f"metadata.annotations['{_FILE_PREFIX}{key}']")}
    merge(template["spec"], {"volumes": [{"name": f"file-{key}", "downwardAPI": {"items": [item]}}]})
    podspec.add_mount([main], f"file-{key}", path, subPath="file", readOnly=True)


def _metadata(template: Json, section: str) -> dict[str, str]:
    found: dict[str, str] = template.setdefault("metadata", {}).setdefault(section, {})
    return found
