"""Claims on storage, and the volumes and classes that meet them."""

from msgspec import Struct

from drover.model.neighbours import Labels, meets
from drover.model.nodes import Affinity, Requirement


class Offer(Struct, frozen=True, kw_only=True):
    """What a volume gives, or the least that a claim accepts."""

    size: int = 0
    access_modes: frozenset[str] = frozenset()
    volume_mode: str = "Filesystem"
    attributes_class: str = ""


class Claim(Struct, frozen=True, kw_only=True):
    volume: str = ""  # Empty until it is bound.
    storage_class: str = ""
    terminating: bool = False
    wants: Offer = Offer()
    selector: tuple[Requirement, ...] = ()
    selected_node: str = ""  # A provisioner is making its volume for that node.

    @property
    def exclusive(self) -> bool:
        return "ReadWriteOncePod" in self.wants.access_modes


class Volume(Struct, frozen=True, kw_only=True):
    reach: Affinity | None = None  # None where every node can mount it.
    storage_class: str = ""
    gives: Offer = Offer()
    labels: Labels = {}
    driver: str = ""  # The CSI driver that attaches it, if any.
    available: bool = False
    promised_to: tuple[str, str] | None = None  # A claim's namespace and name. The claim learns of it later.

    def suits(self, claim: Claim) -> bool:
        gives, wants = self.gives, claim.wants
        alike = (self.storage_class, gives.volume_mode) == (claim.storage_class, wants.volume_mode)
        alike &= gives.attributes_class == wants.attributes_class
        enough = gives.size >= wants.size and gives.access_modes >= wants.access_modes
        return self.available and alike and enough and meets(self.labels, claim.selector)


class LateClass(Struct, frozen=True, kw_only=True):
    """A StorageClass that binds a claim only once a scheduler has chosen a node."""

    provisions: bool = True
    driver: str = ""
    reach: Affinity | None = None  # Where it can make volumes.


class Space(Struct, frozen=True):
    """What a CSI driver says that it can still make of one class, and where."""

    storage_class: str
    reach: Affinity | None
    largest: int


class VolumeOrder(Struct, frozen=True):
    """Gets a claim bound where its pod is to run."""

    namespace: str
    claim: str
    node: str
    volume: str = ""  # Empty if one is to be made.
