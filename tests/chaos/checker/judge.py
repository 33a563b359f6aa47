"""Turns findings into violations: some at once, and some when they have lasted too long."""

from collections import Counter

from tests.chaos.checker import rules
from tests.chaos.checker.world import moment

MENDING_SECONDS = 90
"""For a partial gang or a leak, counting only the time in which Drover could have mended it."""
CALM_SECONDS = 300
"""For every job to end and the cluster to heal, once the faults have stopped."""
_RENEWED_WITHIN_SECONDS = 5


class Judge:
    def __init__(self):
        self._lasted = {}
        self.violations = {}
        self.pending = []
        """The findings that may yet pass."""
        self.longest = Counter()
        """By rule, the most seconds that one lasted."""

    def after_change(self, world):
        self._convict(_findings(rules.AT_EVERY_CHANGE, world))

    def after_time(self, world, seconds, *, calm):
        self._convict(_findings(rules.NEVER, world))
        counted = seconds if calm or _is_served(world) else 0
        timed = [(each, MENDING_SECONDS) for each in _findings(rules.NOT_FOR_LONG, world)]
        timed += [(each, CALM_SECONDS) for each in _findings(rules.NOT_ONCE_CALM if calm else (), world)]
        self._lasted = {each[:2]: self._lasted.get(each[:2], -counted) + counted for each, _ in timed}
        for finding, patience in timed:
            lasted = self._lasted[finding[:2]]
            self.longest[finding.rule] = max(self.longest[finding.rule], lasted)
            if lasted > patience:
                self._convict([finding._replace(text=f"For {lasted:.0f} s: {finding.text}")])
        self.pending = [each for each, _ in timed if each[:2] not in self.violations]

    def _convict(self, findings):
        for each in findings:
            self.violations.setdefault(each[:2], each)


def _findings(some_rules, world):
    return [finding for rule in some_rules for finding in rule(world)]


def _is_served(world):
    """The operator and the scheduler each have a leader, which reaches the API server."""
    renewals = [each["spec"].get("renewTime") for each in world.all("Lease")]
    return sum(bool(each) and world.now - moment(each) < _RENEWED_WITHIN_SECONDS for each in renewals) >= 2
