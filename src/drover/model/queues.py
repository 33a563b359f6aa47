"""Queues: whose turn it is, and how much they may hold."""

from collections.abc import Mapping

from msgspec import Struct

DEFAULT = "default"
ROOT = "root"

MODEL_PREFIX = "cards.drover.dev/"
"""Names a card model in a quota: `cards.drover.dev/a100` is either size, and `cards.drover.dev/a100-80g` is one."""

Amounts = Mapping[str, int]
"""By resource, in thousandths: of a card, a CPU or a byte. What is not named is not limited."""


class NodeGroups(Struct, frozen=True, kw_only=True):
    required: tuple[str, ...] = ()
    preferred: tuple[str, ...] = ()
    barred: tuple[str, ...] = ()
    shunned: tuple[str, ...] = ()


class Queue(Struct, frozen=True, kw_only=True):
    name: str
    parent: str = ROOT
    weight: int = 1
    priority: int = 0
    guarantee: Amounts = {}  # Kept for it even while it is idle.
    deserved: Amounts = {}  # Its quota. Only work that may be preempted goes beyond it.
    capability: Amounts = {}  # Its ceiling.
    reclaimable: bool = True
    closed: bool = False
    strict: bool = False  # A gang that cannot start holds up all behind it.
    node_groups: NodeGroups | None = None

    user_limit: Amounts = {}
    default_time_limit: float | None = None
    longest_time_limit: float | None = None
    priorities: tuple[str, ...] = ()  # The classes that its work may name. Empty allows all.
    least_run_time: float = 0  # Before which its work is not preempted.
    checkpoint_grace: float = 0  # What its preempted pods get at least, between SIGTERM and SIGKILL.
    preemptable: bool = False  # For work that does not say.

    fault: str = ""  # Why its settings cannot be read. It then starts nothing.
