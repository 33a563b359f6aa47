"""Which nodes a pod's rules allow, worked out from an index of labels and taints."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from drover.model.nodes import CORDON, NODE_NAME, Affinity, Node, Requirement, Rules, Taint, Term

Mask = NDArray[np.bool_]
Column = NDArray[np.float64]  # Exact for whole numbers up to 2**53, and no absurd request overflows it.
Domains = NDArray[np.intp]  # Nodes with the same value of a label share a number. 0 is for those without it.

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")


class Rule(Enum):
    SELECTOR = auto()
    AFFINITY = auto()
    CORDON = auto()
    TAINT = auto()
    VOLUME = auto()
    FENCE = auto()


@dataclass(frozen=True, slots=True)
class Eligibility:
    allowed: Mask
    barred: dict[Rule, Mask]  # Only rules that bar some node. Several may bar the same one.
    liking: Column  # A whole number, 0 or more.


class NodeIndex:
    def __init__(self) -> None:
        self._labels: dict[str, dict[str, set[int]]] = {}
        self._taints: dict[Taint, set[int]] = {}

    def add(self, node: Node, row: int) -> None:
        for key, value in _labels(node):
            self._labels.setdefault(key, {}).setdefault(value, set()).add(row)
        for taint in node.taints:
            self._taints.setdefault(taint, set()).add(row)

    def remove(self, node: Node, row: int) -> None:
        for key, value in _labels(node):
            values = self._labels[key]
            values[value].remove(row)
            if not values[value]:
                del values[value]
            if not values:
                del self._labels[key]
        for taint in node.taints:
            self._taints[taint].remove(row)
            if not self._taints[taint]:
                del self._taints[taint]

    def judge(self, rules: Rules, present: Mask) -> Eligibility:
        size = len(present)
        untolerated = [taint for taint in self._taints if not rules.tolerates(taint)]
        barred = {
            Rule.SELECTOR: ~self._meeting([Requirement(k, "In", (v,)) for k, v in rules.selector], size),
            Rule.AFFINITY: ~self._reaching([] if rules.affinity is None else [rules.affinity], size),
            Rule.CORDON: self._tainted((t for t in untolerated if t == CORDON), size),
            Rule.TAINT: self._tainted((t for t in untolerated if t != CORDON and t.forbids), size),
            Rule.VOLUME: ~self._reaching(rules.volumes, size),
            Rule.FENCE: ~self._reaching((fence.within for fence in rules.fences), size),
        }
        allowed = present.copy()
        for mask in barred.values():
            mask &= present
            allowed &= ~mask

        # As in kube-scheduler, a PreferNoSchedule taint outweighs the pod's own preferences.
        shunned = self._tainted((taint for taint in untolerated if not taint.forbids), size)
        liking = np.where(shunned, 0.0, 1.0 + sum(weight for weight, _ in rules.preferences))
        for weight, term in rules.preferences:
            liking += weight * self._matching(term, size)
        return Eligibility(allowed, {rule: mask for rule, mask in barred.items() if mask.any()}, liking)

    def domains(self, key: str, size: int) -> Domains:
        domains = np.zeros(size, np.intp)
        for number, rows in enumerate(self._labels.get(key, {}).values(), 1):
            domains[list(rows)] = number
        return domains

    def _reaching(self, affinities: Iterable[Affinity], size: int) -> Mask:
        mask = np.ones(size, np.bool_)
        for affinity in affinities:
            matched = np.zeros(size, np.bool_)
            for term in affinity:
                matched |= self._matching(term, size)
            mask &= matched
        return mask

    def _matching(self, term: Term, size: int) -> Mask:
        return self._meeting(term, size) if term else np.zeros(size, np.bool_)

    def _meeting(self, requirements: Iterable[Requirement], size: int) -> Mask:
        mask = np.ones(size, np.bool_)
        for requirement in requirements:
            rows = self._labels.get(requirement.key, {})
            found = _mask((rows.get(value, ()) for value in _values_meant(requirement, rows)), size)
            mask &= ~found if requirement.operator in ("NotIn", "DoesNotExist") else found
        return mask

    def _tainted(self, taints: Iterable[Taint], size: int) -> Mask:
        return _mask((self._taints[taint] for taint in taints), size)


def _labels(node: Node) -> Iterator[tuple[str, str]]:
    yield from node.labels.items()
    yield NODE_NAME, node.name


def _values_meant(requirement: Requirement, known: Iterable[str]) -> Iterable[str]:
    match requirement.operator, requirement.values:
        case "In" | "NotIn", values:
            return values
        case "Exists" | "DoesNotExist", _:
            return known
        case "Gt", (bound,) if _INTEGER.fullmatch(bound):
            return (value for value in known if _INTEGER.fullmatch(value) and int(value) > int(bound))
        case "Lt", (bound,) if _INTEGER.fullmatch(bound):
            return (value for value in known if _INTEGER.fullmatch(value) and int(value) < int(bound))
    return ()


def _mask(row_sets: Iterable[Iterable[int]], size: int) -> Mask:
    mask = np.zeros(size, np.bool_)
    mask[np.fromiter(chain.from_iterable(row_sets), np.intp)] = True
    return mask
