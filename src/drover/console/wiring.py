"""Which of a node's cards the map draws as linked."""

import functools

from drover.model.topology import Topology

_DIRECT = 100  # Closeness from here up is a link between the cards themselves, and below it a path through PCIe.


@functools.lru_cache(maxsize=64)
def links_of(topologies: tuple[Topology, ...]) -> dict[int, tuple[int, ...]]:
    """By index, the others in its ring or on its NVLinks."""
    links: dict[int, tuple[int, ...]] = {}
    for topology in topologies:
        for index, row in enumerate(topology.closeness):
            links[index] = tuple(
                other for other, closeness in enumerate(row) if closeness >= _DIRECT and other != index
            )
        layout = topology.layout()
        for group in layout.groups if layout else ():
            links |= {index: tuple(other for other in group if other != index) for index in group}
    return links
