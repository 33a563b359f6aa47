"""What a container is given with its cards, and the folder in which its vendor keeps files for it."""

import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from msgspec import structs

from drover.agent.inventory import Inventory
from drover.agent.pods import Pod
from drover.agent.vendor import Access, Recipient
from drover.errors import DroverError
from drover.model.cards import Assignment, Grant
from drover.objects.assignment import CARDS_ANNOTATION, write_assignment


@dataclass(frozen=True)
class Equipment:
    inventory: Inventory
    folder: Path  # Has a folder for each pod, and in that one for each container.

    def access(self, pod: Pod, container: str, grants: Sequence[Grant]) -> Access:
        """For cards of one vendor."""
        recipient = self._recipient(pod, container, grants)
        access = self.inventory.vendor_of(recipient.cards[0]).access(recipient)
        return replace(
            access, files=_beside(access.files, recipient.mounts), writable=_beside(access.writable, recipient.mounts)
        )

    async def prepare(self, pod: Pod, container: str, grants: Sequence[Grant]) -> None:
        recipient = self._recipient(pod, container, grants)
        try:
            self.folder.mkdir(mode=0o700, exist_ok=True)  # What is writable to a container is not so to others.
            recipient.folder.mkdir(parents=True, exist_ok=True)
            await self.inventory.vendor_of(recipient.cards[0]).prepare(recipient)
        except OSError as error:
            raise DroverError(f"Cannot prepare the container's files on the node: {error}") from None

    def missing_annotations(self, pod: Pod, assignment: Assignment) -> dict[str, str]:
        held = {grant.id for grants in assignment.values() for grant in grants}
        # The kubelet writes a pod's first status only after it has admitted it.
        pod = structs.replace(
            pod, status=structs.replace(pod.status, host_ip=pod.status.host_ip or self.inventory.address)
        )
        annotations = {CARDS_ANNOTATION: write_assignment(assignment)}
        for vendor in {self.inventory.vendor_of(card) for card in self.inventory.cards if card.id in held}:
            annotations.update(vendor.pod_annotations(pod, assignment))
        return {key: value for key, value in annotations.items() if pod.metadata.annotations.get(key) != value}

    def sweep(self, keep: Collection[str]) -> None:
        """Remove the folders of all pods but those with these UIDs."""
        for folder in self.folder.glob("*"):
            if folder.name not in keep:
                shutil.rmtree(folder, ignore_errors=True)

    def _recipient(self, pod: Pod, container: str, grants: Sequence[Grant]) -> Recipient:
        by_id = {card.id: card for card in self.inventory.cards}
        spec = pod.container(container)
        return Recipient(
            pod=pod,
            container=container,
            cards=tuple(by_id[grant.id] for grant in grants),
            grants=tuple(grants),
            env={variable.name: variable.value for variable in spec.env if variable.value_from is None},
            mounts=tuple(mount.mount_path for mount in spec.volume_mounts),
            folder=self.folder / pod.uid / container,
        )


def _beside(mounts: Mapping[str, str], own: Sequence[str]) -> dict[str, str]:
    """A mount point inside the pod's own volume would be made in that volume, or fail if it is read-only."""
    folders = [PurePosixPath("/", path) for path in own]
    return {
        path: source for path, source in mounts.items() if not any(map(PurePosixPath(path).is_relative_to, folders))
    }
