"""Which namespaces the operator serves, and in which it may take jobs over from other controllers."""

from collections.abc import Callable
from typing import NamedTuple

from drover.kube.cache import Cache
from drover.kube.client import Client, Selection
from drover.objects.meta import Named
from drover.objects.moving import MOVED_LABEL
from drover.objects.resources import NAMESPACES


class Mandate(NamedTuple):
    confined: bool = False  # To the namespaces that have moved.
    adopts_everywhere: bool = False


class Territory:
    def __init__(self, client: Client, mandate: Mandate, touch: Callable[[str], None]) -> None:
        self.mandate, self._touch = mandate, touch
        moved = Selection(labels=f"{MOVED_LABEL}=true")
        self.cache = Cache(client, NAMESPACES, moved, into=Named, on_change=self._on_change)

    def serves(self, namespace: str) -> bool:
        return not self.mandate.confined or self.cache.get(namespace) is not None

    def adopts_in(self, namespace: str) -> bool:
        return self.mandate.adopts_everywhere or self.cache.get(namespace) is not None

    def _on_change(self, old: Named | None, new: Named | None) -> None:
        if (old is None or new is None) and (changed := new or old):
            self._touch(changed.metadata.name)
