"""The images that the chart names."""

import json
import re
from collections.abc import Iterable, Iterator

from drover.errors import InvalidInput
from drover.objects.installation import SITE_NAME
from drover.objects.meta import Json

_NAME = re.compile(
    r"(?P<repository>(?:[A-Za-z0-9.-]+(?::[0-9]+)?/)?[a-z0-9]+(?:[._/-]+[a-z0-9]+)*)"
    r"(?::(?P<tag>\w[\w.-]{0,127}))?(?P<digest>@sha256:[0-9a-f]{64})?",
    re.ASCII,
)


def as_values(image: str) -> list[str]:
    """Helm's flags for an image. With neither tag nor digest, it is the one of this version."""
    if len(image) > 512 or not (found := _NAME.fullmatch(image)):
        raise InvalidInput(
            f"--image {image[:100]!r} is not the name of an image.",
            "Write [REGISTRY/]NAME[:TAG] with the name in lower case, as in registry.example.com/ml/drover.",
        )
    # The chart joins the two with a colon, which a digest has too.
    repository, _, tag = image.rpartition(":") if found["digest"] else (found["repository"], "", found["tag"] or "")
    # Helm reads --set-string after --set, wherever it stands, so that would not let a later flag overrule this one.
    return [f"--set-json=image.repository={json.dumps(repository)}", f"--set-json=image.tag={json.dumps(tag)}"]


def own(objects: Iterable[Json]) -> str:
    """Drover's image, in the rendered chart."""
    (site,) = (each for each in objects if each["kind"] == "ConfigMap" and each["metadata"]["name"] == SITE_NAME)
    return str(site["data"]["image"])


def needed(objects: list[Json]) -> list[str]:
    """Every image that the rendered chart runs, or has the operator add to jobs."""
    found = [own(objects)]
    for container in containers(objects):
        arguments = container.get("args") or []
        found.append(container["image"])
        if "--tensorboard-image" in arguments:
            found.append(arguments[arguments.index("--tensorboard-image") + 1])
    return list(dict.fromkeys(filter(None, found)))


def pods(objects: Iterable[Json]) -> Iterator[Json]:
    return filter(None, ((each.get("spec") or {}).get("template", {}).get("spec") for each in objects))


def containers(objects: Iterable[Json]) -> Iterator[Json]:
    for pod in pods(objects):
        yield from (*pod.get("initContainers", ()), *pod.get("containers", ()))
