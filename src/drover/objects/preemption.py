"""PriorityClasses and PodDisruptionBudgets."""

from msgspec import field

from drover.model.disruption import Budget
from drover.model.terms import Priority
from drover.objects.meta import Meta, Wire
from drover.objects.podspec import LabelSelector

PREEMPTS = "drover.dev/preempts"
"""Overrides `preemptionPolicy: Never`, which then only keeps kube-scheduler from evicting what Drover protects."""


class PriorityClassObject(Wire):
    metadata: Meta
    value: int = 0
    preemption_policy: str = ""

    def read(self) -> Priority:
        return Priority(
            self.value, self.preemption_policy != "Never" or self.metadata.annotations.get(PREEMPTS) == "true"
        )


class _BudgetSpec(Wire):
    selector: LabelSelector | None = None


class _BudgetStatus(Wire):
    observed_generation: int = 0
    disruptions_allowed: int = 0


class BudgetObject(Wire):
    metadata: Meta
    spec: _BudgetSpec = field(default_factory=_BudgetSpec)
    status: _BudgetStatus = field(default_factory=_BudgetStatus)

    def read(self) -> Budget | None:
        """None if it selects nothing. As for the Eviction API, one whose status is out of date allows nothing."""
        current = self.status.observed_generation >= self.metadata.generation
        selector = self.spec.selector
        return Budget(selector.read(), self.status.disruptions_allowed if current else 0) if selector else None
