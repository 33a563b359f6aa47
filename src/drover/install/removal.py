"""`drover uninstall`. It takes what runs, and leaves what users have stored."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from drover.errors import NotFound
from drover.install import checks, history, pull_secrets, rollout, standing
from drover.install.helm import Helm, Release
from drover.kube.client import Client
from drover.objects.nodehealth import NodeHealth
from drover.objects.quarantine import is_quarantined
from drover.objects.resources import LEASES, NAMESPACES, NODES, SECRETS

_WARNINGS = {
    "drover-extender": "Take the extender out of kube-scheduler's configuration, or pods that ask for cards will wait.",
    "drover-nvidia-driver": "The driver containers go too, so their nodes lose NVIDIA's driver.",
}


@dataclass(frozen=True)
class Removal:
    history: history.History
    workloads: list[str]
    secrets: list[str]  # The namespaces that have the pull secret.
    warnings: list[str]


async def plan(client: Client, namespace: str | None) -> Removal:
    await checks.administrator(client)
    past = await history.read(client, Release(namespace=namespace or Release.namespace))
    checks.installed(past, namespace)
    checks.not_locked(past, datetime.now(UTC))
    workloads = [each["metadata"]["name"] for each in (await rollout.look(client, past.release)).workloads]
    warnings = [text for start, text in _WARNINGS.items() if any(name.startswith(start) for name in workloads)]
    nodes = await client.list(NODES, into=NodeHealth)
    if closed := [node.metadata.name for node in nodes if is_quarantined(node.spec.taints)]:
        warnings.append(f"Quarantined nodes keep their taint. To lift it: drover node release {' '.join(closed)}")
    if moved := await standing.moved(client, NAMESPACES):
        command = f"drover move namespace {' '.join(moved)} --back"
        warnings.append(f"If other controllers are to run the jobs of moved namespaces, first: {command}")
    return Removal(past, workloads, sorted(await pull_secrets.existing(client)), warnings)


async def carry_out(client: Client, helm: Helm, removal: Removal, report: Callable[[str], None]) -> None:
    release = removal.history.release
    report(f"Removing {', '.join(removal.workloads) or 'the release'}")
    await helm.uninstall(release)
    for namespace in removal.secrets:
        await client.delete(SECRETS, pull_secrets.NAME, namespace=namespace)
    if left := await rollout.gone(client, release):
        report(f"Still stopping, perhaps on nodes that are down: {', '.join(left[:5])}")
        return
    # The leaders lost their rights before they could give these up, and the next install would wait them out.
    for name in {*removal.workloads} & {"drover-operator", "drover-scheduler"}:
        with contextlib.suppress(NotFound):
            await client.delete(LEASES, name, namespace=release.namespace)
