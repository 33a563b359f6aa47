"""Cards, pods and checkpoints, with only the fields that a test is about."""

import base64
import json

import msgspec

from drover.agent.kubelet import protocol
from drover.agent.pods import Pod
from drover.agent.vendor import Access, Discovery, Vendor
from drover.model.cards import Card, Grant
from drover.objects.assignment import CARDS_ANNOTATION, write_assignment
from drover.objects.spellings import CARD, CARD_COMPUTE, CARD_MEMORY

GPU = "nvidia.com/gpu"


def card(index, model="v100-32g", **fields):
    fields = {"resource": GPU, "memory_mib": 16384, "tenants": 4, **fields}
    return Card(id=f"GPU-{index}", index=index, vendor="acme", model=model, product=model, **fields)


def given(**indices):
    return {name: tuple(Grant(index, f"GPU-{index}") for index in own) for name, own in indices.items()}


def share(mib, compute=0):
    return {CARD: 1, CARD_MEMORY: mib, CARD_COMPUTE: compute}


def shares(**grants):
    """Each container has one, as (index, MiB, compute)."""
    return {name: (Grant(index, f"GPU-{index}", *amounts),) for name, (index, *amounts) in grants.items()}


def pod(uid, *, init=None, sidecars=None, cards=None, phase="Pending", started=False, states=(), **containers):
    """`containers`, `init` and `sidecars` map names to counts of whole cards, or to resource limits."""

    def specs(counts, **fields):
        limits = {name: n if isinstance(n, dict) else {GPU: n} for name, n in (counts or {}).items()}
        return [{"name": name, "resources": {"limits": own}, **fields} for name, own in limits.items()]

    annotations = {CARDS_ANNOTATION: write_assignment(cards)} if cards else {}
    fields = {
        "metadata": {"name": uid, "namespace": "team", "uid": uid, "annotations": annotations},
        "spec": {
            "initContainers": specs(sidecars, restartPolicy="Always") + specs(init),
            "containers": specs(containers or {"main": 1}),
        },
        "status": {
            "phase": phase,
            "startTime": "2026-01-01T00:00:00Z" if started else None,
            "containerStatuses": [{"state": {state: {}}} for state in states],
        },
    }
    return msgspec.convert(fields, Pod)


def write_checkpoint(folder, entries, registered=None):
    """Each entry is (pod UID, container, device IDs, Access), and may end with a resource."""

    def entry(uid, container, ids, access, resource=GPU):
        response = protocol._read("AllocateResponse", protocol.write_allocated(access)).containers[0]
        return {
            "PodUID": uid,
            "ContainerName": container,
            "ResourceName": resource,
            "DeviceIDs": {"-1": ids},
            "AllocResp": base64.b64encode(response.SerializeToString()).decode(),
        }

    data = {"PodDeviceEntries": [entry(*fields) for fields in entries] or None, "RegisteredDevices": registered}
    (folder / "kubelet_internal_checkpoint").write_text(json.dumps({"Data": data, "Checksum": 1}))


class Acme(Vendor):
    """A vendor whose scans a test dictates."""

    name = "acme"

    def __init__(self, count):
        self.found = Discovery("1.0", tuple(map(card, range(count))))
        self.first_minor = 0

    def scan(self, node):
        if isinstance(self.found, Exception):
            raise self.found
        return self.found

    def access(self, recipient):
        return Access({f"/dev/acme{self.first_minor + card.index}": "/dev/null" for card in recipient.cards}, {}, {})
