"""What must hold before anything is changed."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta

from drover.errors import Conflict, Forbidden, InvalidInput, Misconfigured, NotFound
from drover.install import images
from drover.install.history import History
from drover.kube.client import Client, decode
from drover.objects.meta import Json, Meta
from drover.objects.refusals import ENFORCE_LABEL
from drover.objects.resources import SELF_ACCESS_REVIEWS
from drover.version import VERSION

OLDEST_KUBERNETES = "1.30"
NEWEST_KUBERNETES = "1.34"
_ABANDONED = timedelta(minutes=10)  # Twice the time that Helm gives itself.


async def kubernetes_version(client: Client) -> str:
    version = str(decode(await client.transport.request("GET", "/version"), Json)["gitVersion"])
    if numbers(version) < numbers(OLDEST_KUBERNETES):
        raise Misconfigured(
            f"The cluster runs Kubernetes {version}.", f"Upgrade it: Drover needs {OLDEST_KUBERNETES} or later."
        )
    return version


async def administrator(client: Client) -> None:
    """RBAC lets nobody grant a right that they lack, and the chart grants many in every namespace."""
    review = {"spec": {"resourceAttributes": {"verb": "*", "group": "*", "resource": "*"}}}
    if not decode(await client.create(SELF_ACCESS_REVIEWS, review), Json)["status"]["allowed"]:
        raise Forbidden(
            "Only an administrator of the whole cluster can install, upgrade or uninstall Drover.",
            "Use a kubeconfig whose user has the role cluster-admin.",
        )


def installed(history: History, namespace: str | None) -> None:
    if not history.records:
        raise NotFound("Drover is not installed in this cluster.", "Install it with: drover install")
    if namespace not in (None, history.release.namespace):
        raise NotFound(f"Drover is in namespace {history.release.namespace}, not {namespace}.", "Leave -n out.")


def not_installed(history: History) -> None:
    if history.deployed:
        raise Conflict(
            f"Drover {history.version} is installed already, in namespace {history.release.namespace}.",
            "To change it, use: drover upgrade",
        )


def not_locked(history: History, now: datetime) -> None:
    for record in history.pending:
        if record.creation_timestamp and now - record.creation_timestamp < _ABANDONED:
            raise Conflict(
                "Another Helm is changing Drover at this moment.",
                f"If it was killed, wait ten minutes, or: kubectl -n {record.namespace} delete secret {record.name}",
            )


def not_a_downgrade(history: History) -> None:
    if numbers(history.version) > numbers(VERSION):
        raise Conflict(
            f"The cluster has Drover {history.version}, and this command is {VERSION}.",
            "Upgrade the command first. Older CRDs would drop fields of your jobs.",
        )


def image_is_chosen(image: str, history: History) -> None:
    """For a command without --image."""
    if image == f"drover:{VERSION}" and image != history.image:
        raise InvalidInput(
            "Drover has no public image, so name your own with --image.",
            "To build one and push it, in a checkout: make image PUSH=registry.example.com/ml/drover",
        )
    if image == history.image and history.version != VERSION:
        raise InvalidInput(
            f"The image is pinned to {image}, which was installed with Drover {history.version}.",
            f"Name the image of {VERSION} with --image.",
        )


def namespace_fits(namespace: Meta, objects: Iterable[Json]) -> None:
    if namespace.deletion_timestamp:
        raise Conflict(f"Namespace {namespace.name} is being deleted.", "Wait until it is gone.")
    level = namespace.labels.get(ENFORCE_LABEL, "privileged")
    privileged = any(each.get("securityContext", {}).get("privileged") for each in images.containers(objects))
    if privileged and level != "privileged":
        raise Misconfigured(
            f"Namespace {namespace.name} enforces the Pod Security level {level}, which refuses the agent.",
            f"Allow it: kubectl label --overwrite namespace {namespace.name} {ENFORCE_LABEL}=privileged",
        )


def numbers(version: str) -> list[int]:
    return [int(each) for each in re.findall("[0-9]+", version)[:3]]
