"""Which faults a seed brings, in what order, and for how long. The timing of all else is the machine's."""

import math
import random
from typing import NamedTuple

STORM = 50
"""After so many faults comes a lull. A stuck job shows only then, since the next restart might free it by chance."""
CARD_FAULTS = ("xid=48", "xid=79", "xid=94", "lost")
_BRIEF_SECONDS = 13

# How many of each a storm has, and the range of seconds for which one stands. A lease lasts 12 s, and a node is lost
# after about 25, so freezes and outages fall on both sides of those.
KINDS = {
    "kill operator": (6, 0, 0),
    "kill scheduler": (6, 0, 0),
    "kill agent": (7, 0, 0),
    "restart kubelet": (7, 0, 0),
    "restart kube-apiserver": (1, 0, 0),
    "restart etcd": (2, 0, 0),
    "freeze operator": (3, 6, 22),
    "freeze scheduler": (3, 6, 22),
    "cut node": (2, 10, 50),
    "reboot node": (2, 0, 35),
    "fault card": (11, 4, 15),
}


class Fault(NamedTuple):
    kind: str
    pause: float  # Before it.
    seconds: float
    node: str
    card: int
    code: str

    @property
    def claims(self):
        """Two faults that claim the same do not overlap."""
        verb, what = self.kind.split()
        if what == "card":
            return {f"{self.node} card {self.card}"}
        if what in ("operator", "scheduler"):
            return {what}
        if what in ("kube-apiserver", "etcd"):
            return {"control plane"}
        return {self.node, "an outage"} if verb in ("cut", "reboot") else {self.node}

    @property
    def halts_all(self):
        """Further faults would strike a cluster in which nothing moves, and starve the server as it starts."""
        return self.kind == "restart kube-apiserver"

    def __str__(self):
        what = self.kind.split()[1]
        where = f" {self.card} of {self.node} with {self.code}" if what == "card" else f" {self.node}"
        is_local = what in ("card", "node", "agent", "kubelet")
        return self.kind + (where if is_local else "") + (f" for {self.seconds:.0f} s" if self.seconds else "")


def storms(seed, count, nodes, cards_a_node, *, brief=False):
    """Lists of faults. Each has every kind, if it is long enough for that."""
    chance = random.Random(f"faults {seed}")
    further = [kind for kind, (number, *_) in KINDS.items() for _ in range(number - 1)]

    def fault(kind):
        seconds = min(chance.uniform(*KINDS[kind][1:]), _BRIEF_SECONDS if brief else math.inf)
        where = chance.choice(nodes), chance.randrange(cards_a_node)
        return Fault(kind, chance.uniform(0.5, 3 if brief else 5), seconds, *where, chance.choice(CARD_FAULTS))

    for first in range(0, count, STORM):
        kinds = [*chance.sample(list(KINDS), len(KINDS)), *chance.sample(further, len(further))][: count - first]
        yield [fault(kind) for kind in chance.sample(kinds, len(kinds))]
