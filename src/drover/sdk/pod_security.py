"""Fits a job that was built from a spec to a namespace that enforces `restricted`. A manifest stays as written."""

import contextlib
from collections.abc import Sequence

from drover.errors import Forbidden, NotFound
from drover.kinds import podspec
from drover.kube.client import Client
from drover.objects.meta import Json, Named
from drover.objects.refusals import ENFORCE_LABEL
from drover.objects.resources import NAMESPACES
from drover.sdk.building.draft import open_draft
from drover.sdk.intake import Item

RESTRICTED = "restricted"
LEVELS = ("privileged", "baseline", RESTRICTED)
_USER = 1000  # Most images for training name root, which the kubelet would then refuse to start.
# Python's getpass, and so PyTorch, fails for a user whom the image does not know, unless USER is set.
_OF_A_STRANGER = {"HOME": "/tmp", "USER": "drover"}


async def fit_to_pod_security(client: Client, items: Sequence[Item]) -> None:
    for namespace in {item.namespace for item in items if item.built}:
        if await _enforced_level(client, namespace) == RESTRICTED:
            for item in items:
                if item.built and item.namespace == namespace:
                    _fit(item)


def restrict(template: Json) -> bool:
    """Says what the template has left unsaid. True if that took choosing its user."""
    context, containers = template["spec"].setdefault("securityContext", {}), podspec.all_containers(template)
    context.setdefault("runAsNonRoot", True)
    context.setdefault("seccompProfile", {"type": "RuntimeDefault"})
    for container in containers:
        own = container.setdefault("securityContext", {})
        own.setdefault("allowPrivilegeEscalation", False)
        own.setdefault("capabilities", {}).setdefault("drop", ["ALL"])
    nameless = [each for each in containers if "runAsUser" not in context | each["securityContext"]]
    if nameless:
        context["runAsUser"] = _USER
        podspec.add_default_env(nameless, _OF_A_STRANGER)
    return bool(nameless)


async def _enforced_level(client: Client, namespace: str) -> str:
    with contextlib.suppress(Forbidden, NotFound):
        return (await client.get(NAMESPACES, namespace, into=Named)).metadata.labels.get(ENFORCE_LABEL, "")
    return ""


def _fit(item: Item) -> None:
    assert item.kind is not None
    assert item.job is not None
    sent = [role["template"] for role in open_draft(item.kind, item.body).roles().values()]
    judged = [dict(role.template) for role in item.job.roles.values()]
    chose_user = [restrict(template) for template in (*sent, *judged)]
    if any(chose_user) and item.first:
        item.warnings.append(
            f"Namespace {item.namespace} allows no root, so the job runs as user {_USER}. "
            "For another, set pod.securityContext.runAsUser in drover.toml."
        )
