"""Reads claims, volumes and storage classes."""

from msgspec import field

from drover.errors import InvalidInput
from drover.model.neighbours import Labels
from drover.model.nodes import Affinity, Requirement, both
from drover.model.volumes import Claim, LateClass, Offer, Volume
from drover.objects.meta import Meta, Wire
from drover.objects.nodes import NodeSelector
from drover.objects.podspec import LabelSelector
from drover.objects.quantity import Quantity, units

SELECTED_NODE = "volume.kubernetes.io/selected-node"
_NO_PROVISIONER = "kubernetes.io/no-provisioner"
_BEYOND_ANY_SIZE = 1 << 128
_PLACES = tuple(
    (f"topology.kubernetes.io/{place}", f"failure-domain.beta.kubernetes.io/{place}") for place in ("zone", "region")
)


def read_size(quantity: Quantity) -> int:
    try:
        return units(quantity)
    except InvalidInput:
        return _BEYOND_ANY_SIZE  # The API server has checked all but its magnitude.


class _Terms(Wire):
    storage_class_name: str = ""
    access_modes: frozenset[str] = frozenset()
    volume_mode: str = "Filesystem"
    volume_attributes_class_name: str = ""

    def offer(self, amounts: dict[str, Quantity]) -> Offer:
        size, attributes = read_size(amounts.get("storage", 0)), self.volume_attributes_class_name
        return Offer(
            size=size, access_modes=self.access_modes, volume_mode=self.volume_mode, attributes_class=attributes
        )


class _Resources(Wire):
    requests: dict[str, Quantity] = field(default_factory=dict)


class _ClaimSpec(_Terms):
    volume_name: str = ""
    resources: _Resources = field(default_factory=_Resources)
    selector: LabelSelector = field(default_factory=LabelSelector)


class _Status(Wire):
    phase: str = "Pending"


class ClaimObject(Wire):
    metadata: Meta
    spec: _ClaimSpec = field(default_factory=_ClaimSpec)
    status: _Status = field(default_factory=_Status)

    def read(self) -> Claim:
        spec = self.spec
        return Claim(
            volume=spec.volume_name if self.status.phase == "Bound" else "",
            # A claim that names its volume is bound at once, whatever its class says.
            storage_class="" if spec.volume_name else spec.storage_class_name,
            terminating=self.metadata.deletion_timestamp is not None,
            wants=spec.offer(spec.resources.requests),
            selector=spec.selector.read(),
            selected_node=self.metadata.annotations.get(SELECTED_NODE, ""),
        )


class _VolumeAffinity(Wire):
    required: NodeSelector | None = None


class _Csi(Wire):
    driver: str = ""


class _VolumeSpec(_Terms):
    csi: _Csi | None = None
    node_affinity: _VolumeAffinity = field(default_factory=_VolumeAffinity)
    capacity: dict[str, Quantity] = field(default_factory=dict)
    claim_ref: Meta | None = None


class VolumeObject(Wire):
    metadata: Meta
    spec: _VolumeSpec = field(default_factory=_VolumeSpec)
    status: _Status = field(default_factory=_Status)

    def read(self) -> Volume:
        spec, required = self.spec, self.spec.node_affinity.required
        unbound = self.status.phase == "Available" and self.metadata.deletion_timestamp is None
        return Volume(
            reach=both(required.read() if required else None, _zones(self.metadata.labels)),
            driver=spec.csi.driver if spec.csi else "",
            storage_class=spec.storage_class_name,
            gives=spec.offer(spec.capacity),
            labels=self.metadata.labels,
            available=unbound and spec.claim_ref is None,
            promised_to=spec.claim_ref.key if spec.claim_ref and (unbound or self.status.phase == "Bound") else None,
        )


def _zones(labels: Labels) -> Affinity | None:
    """Older volumes say by labels where they are. As for kube-scheduler, a node that is in no zone reaches them all."""
    reach = None
    for keys in _PLACES:
        if text := labels.get(keys[0]) or labels.get(keys[1]):
            reach = both(reach, tuple((Requirement(key, "In", tuple(text.split("__"))),) for key in keys))
    nowhere = tuple(Requirement(key, "DoesNotExist") for keys in _PLACES for key in keys)
    return reach and (*reach, nowhere)


class _TopologyLabel(Wire):
    key: str = ""
    values: tuple[str, ...] = ()


class _Topology(Wire):
    match_label_expressions: tuple[_TopologyLabel, ...] = ()


class StorageClassObject(Wire):
    metadata: Meta
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[_Topology, ...] = ()

    def read(self) -> LateClass | None:
        """None if it binds at once, and so needs nothing of a scheduler."""
        if self.volume_binding_mode != "WaitForFirstConsumer":
            return None
        reach = tuple(
            tuple(Requirement(label.key, "In", label.values) for label in topology.match_label_expressions)
            for topology in self.allowed_topologies
        )
        provisions = self.provisioner != _NO_PROVISIONER
        return LateClass(provisions=provisions, driver=self.provisioner if provisions else "", reach=reach or None)
