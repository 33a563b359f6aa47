"""The tree of queues."""

from msgspec.structs import replace

from drover.model.queues import DEFAULT, ROOT, Queue

DEEPEST = 16

Chain = tuple[Queue, ...]
"""A queue and its ancestors. The root is last."""


class QueueTree:
    """`root` and `default` exist whether or not they have objects. A queue that is cut off hangs under the root."""

    def __init__(self) -> None:
        self._stated: dict[str, Queue] = {}
        self._chains: dict[str, Chain] = {}
        self._children: dict[str, list[Queue]] | None = None
        self._guaranteed: frozenset[str] | None = None

    def set(self, name: str, queue: Queue | None) -> bool:
        """Returns whether that changed anything."""
        if self._stated.get(name) == queue:
            return False
        if queue is None:
            del self._stated[name]
        else:
            self._stated[name] = queue
        self._chains, self._children, self._guaranteed = {}, None, None
        return True

    def get(self, name: str) -> Queue | None:
        return self._stated.get(name) or (Queue(name=name) if name in (ROOT, DEFAULT) else None)

    def chain(self, name: str) -> Chain:
        if name in self._chains:
            return self._chains[name]
        root = self._stated.get(ROOT) or Queue(name=ROOT)
        queue = self.get(name)
        if queue is None:  # Not cached, since anyone can make a name up.
            return Queue(name=name), root
        self._chains[name] = chain = (root,) if name == ROOT else self._climb(queue, root)
        return chain

    def children(self, name: str) -> list[Queue]:
        if self._children is None:
            self._children = {}
            for each in sorted({DEFAULT, *self._stated} - {ROOT}):
                queue, parent, *_ = self.chain(each)
                self._children.setdefault(parent.name, []).append(queue)
        return self._children.get(name, [])

    def guaranteed(self) -> frozenset[str]:
        """The resources of which some queue has a guarantee."""
        if self._guaranteed is None:
            self._guaranteed = frozenset(key for queue in self._stated.values() for key in queue.guarantee)
        return self._guaranteed

    def _climb(self, queue: Queue, root: Queue) -> Chain:
        chain = [queue]
        while (name := chain[-1].parent) != ROOT:
            parent = self.get(name)
            if parent is None:
                return replace(queue, fault=f"Its ancestor {name[:253]} does not exist."), root
            if len(chain) == DEEPEST:
                return replace(queue, fault=f"Its parents go round in a circle, or more than {DEEPEST} deep."), root
            chain.append(parent)
        return *chain, root


def parting(one: Chain, other: Chain) -> tuple[Chain, Chain]:
    """What is left of each below their nearest common ancestor."""
    while one and other and one[-1].name == other[-1].name:
        one, other = one[:-1], other[:-1]
    return one, other
