"""What CSI drivers say of their limits."""

from msgspec import field

from drover.model.volumes import Space
from drover.objects.meta import Meta, Wire
from drover.objects.podspec import LabelSelector
from drover.objects.quantity import Quantity
from drover.objects.resources import Resource
from drover.objects.volumes import read_size

CSI_NODES = Resource("storage.k8s.io", "v1", "csinodes", "CSINode", namespaced=False)
CSI_DRIVERS = Resource("storage.k8s.io", "v1", "csidrivers", "CSIDriver", namespaced=False)
CSI_CAPACITIES = Resource("storage.k8s.io", "v1", "csistoragecapacities", "CSIStorageCapacity")


class _Allocatable(Wire):
    count: int | None = None


class _NodeDriver(Wire):
    name: str = ""
    allocatable: _Allocatable = field(default_factory=_Allocatable)


class _NodeSpec(Wire):
    drivers: tuple[_NodeDriver, ...] | None = None


class CsiNodeObject(Wire):
    metadata: Meta
    spec: _NodeSpec = field(default_factory=_NodeSpec)

    def limits(self) -> dict[str, int]:
        """By driver, how many volumes the node can have attached."""
        drivers = self.spec.drivers or ()
        return {driver.name: count for driver in drivers if (count := driver.allocatable.count) is not None}


class _DriverSpec(Wire):
    storage_capacity: bool = False


class CsiDriverObject(Wire):
    metadata: Meta
    spec: _DriverSpec = field(default_factory=_DriverSpec)


class CapacityObject(Wire):
    metadata: Meta
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Quantity = 0
    maximum_volume_size: Quantity | None = None

    def read(self) -> Space | None:
        """None if no node can reach it."""
        if self.node_topology is None:
            return None
        term, largest = self.node_topology.read(), self.maximum_volume_size
        return Space(
            self.storage_class_name, (term,) if term else None, read_size(self.capacity if largest is None else largest)
        )
