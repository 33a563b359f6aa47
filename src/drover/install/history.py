"""What the cluster knows of Drover's Helm release."""

import contextlib
from dataclasses import dataclass

from drover.errors import NotFound
from drover.install.helm import Release
from drover.kube.client import Client, Selection
from drover.objects.configmaps import ConfigMap
from drover.objects.installation import PUBLIC_NAMESPACE, SITE_NAME
from drover.objects.meta import Meta, Named
from drover.objects.resources import CONFIG_MAPS, SECRETS


@dataclass(frozen=True)
class History:
    release: Release
    records: list[Meta]
    """Helm's own, one for each revision."""
    version: str = ""
    image: str = ""

    @property
    def deployed(self) -> int | None:
        """The revision in force. A rollback that fails leaves none so marked, though Drover still runs."""

        def last(*statuses: str) -> int:
            found = (each.labels for each in self.records if each.labels["status"] in statuses)
            return max((int(labels["version"]) for labels in found), default=0)

        revision = last("deployed") or last("superseded")
        return revision if revision > last("uninstalling", "uninstalled") else None

    @property
    def pending(self) -> list[Meta]:
        """Helm is at work on these, or was killed. They stop every other Helm."""
        return [each for each in self.records if each.labels["status"].startswith("pending-")]


async def read(client: Client, usual: Release) -> History:
    """Of the release that the cluster has, under whatever name and namespace, or else of the usual one."""
    release, version, image = usual, "", ""
    with contextlib.suppress(NotFound):
        site = await client.get(CONFIG_MAPS, SITE_NAME, namespace=PUBLIC_NAMESPACE, into=ConfigMap)
        release = owner(site.metadata) or usual
        version, image = site.metadata.labels.get("app.kubernetes.io/version", ""), site.data.get("image", "")
    records = Selection(release.namespace, labels=f"owner=helm,name={release.name}", metadata_only=True)
    return History(release, [each.metadata for each in await client.list(SECRETS, records, into=Named)], version, image)


async def unlock(client: Client, history: History) -> None:
    for record in history.pending:
        await client.delete(SECRETS, record.name, namespace=record.namespace)


def owner(metadata: Meta) -> Release | None:
    name, namespace = (metadata.annotations.get(f"meta.helm.sh/release-{key}") for key in ("name", "namespace"))
    return Release(name, namespace) if name and namespace else None
