"""Answers lost replicas: records who failed, spends retries, and restarts what has to restart."""

import copy
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from drover.kinds import names
from drover.model.job import Action, Replica, Rule
from drover.model.progress import Attempt, Cause, Failure, Progress, State
from drover.objects.assignment import CARDS_ANNOTATION
from drover.operator import rules
from drover.operator.failure_policy import respond
from drover.operator.snapshot import Snapshot
from drover.operator.troubles import Trouble, crash_key

SETTLING = timedelta(seconds=3)  # Kubelets look at their containers once a second, so news comes out of order.
SILENCE_PATIENCE = timedelta(minutes=10)
STEADY = timedelta(minutes=10)  # A job that ran this long restarts without a pause.
LINGER = timedelta(seconds=5)  # Old pods may say their last; the kubelet restarts a crash a second time after 10 s.
LONGEST_PAUSE_SECONDS = 300
FAILURES_KEPT = 5
NODES_AVOIDED = 4
_LAST_LINES = 10
_LONGEST_LINE = 400
_MAY_BE_THE_NODE = (Cause.ERROR, Cause.EVICTED, Cause.NODE_LOST, Cause.REFUSED, Cause.CARD_FAULT, Cause.CARD_DEGRADED)
_MAY_REPEAT_AT_ONCE = (Cause.ERROR, Cause.OUT_OF_MEMORY, Cause.OVER_LIMIT, Cause.POLICY, Cause.REFUSED)


class _Answer(NamedTuple):
    trouble: Trouble
    action: Action
    rule: Rule | None  # The one that chose the action, or that will have its turn after a delay.


def recover(snapshot: Snapshot, progress: Progress, troubles: list[Trouble]) -> Progress:
    """The first trouble that ends the attempt decides: those after it are taken for its consequences."""
    recovery = _Recovery(snapshot, progress)
    answers = [recovery.answer(trouble) for trouble in troubles]
    decisive = next((answer for answer in answers if answer.action.ends_attempt), None)
    if decisive is not None and recovery.more_may_come(troubles, decisive.trouble):
        since = progress.attempt.troubled_since or snapshot.now
        if snapshot.now < since + (SILENCE_PATIENCE if _may_have_lost_a_peer(snapshot, troubles) else SETTLING):
            return replace(progress, attempt=replace(progress.attempt, troubled_since=since))

    first = decisive or answers[0]
    if not (first.action is Action.GO_ON and progress.attempt.given_up):  # The first to be given up stays first.
        recovery.record(first.trouble)
    for answer in [decisive] if decisive else answers:
        recovery.act(answer)
    return recovery.progress


def _may_have_lost_a_peer(snapshot: Snapshot, troubles: list[Trouble]) -> bool:
    """Ranks crash within seconds of a peer's death, long before anyone can say that its node is dead."""
    troubled = {trouble.replica for trouble in troubles}
    return any(pod.replica not in troubled for pod in snapshot.silent_pods(snapshot.progress.attempt))


def fail(progress: Progress, reason: str, message: str, now: datetime) -> Progress:
    return replace(progress, state=State.FAILED, reason=reason, message=message, ended_at=now)


class _Recovery:
    """Works on a copy of its own, in place: thousands of replicas can be lost at once."""

    def __init__(self, snapshot: Snapshot, progress: Progress) -> None:
        self._snapshot, self._job, self._now = snapshot, snapshot.job, snapshot.now
        self._pods = snapshot.current(progress.attempt)
        self._any_started = any(pod.has_started for pod in self._pods.values())
        self._crashes = rules.crashes_by_role(self._pods.values())
        self.progress = copy.deepcopy(progress)
        self.progress.attempt.troubled_since = None

    def answer(self, trouble: Trouble) -> _Answer:
        role = self._job.roles[trouble.replica.role]
        rule = trouble.rule or rules.matching(role, trouble, self._crashes[role.name])
        if rule is not None and (trouble.rule or not rule.delay_seconds):
            return _Answer(trouble, rule.action, rule)
        return _Answer(trouble, respond(self._job, trouble, joined=self._joined(trouble)), rule)

    def more_may_come(self, troubles: list[Trouble], first: Trouble) -> bool:
        """Whether the real cause may be a replica whose kubelet has not spoken yet, or a card whose agent has not."""
        troubled = {trouble.replica for trouble in troubles}
        others = (pod for replica, pod in self._pods.items() if replica not in troubled)
        had_cards = first.pod is not None and CARDS_ANNOTATION in first.pod.metadata.annotations
        return (
            first.cause.is_own
            and first.exit_code is not None
            and (had_cards or any(pod.spec.node_name and not pod.has_ended for pod in others))
        )

    def record(self, trouble: Trouble) -> None:
        progress, tails = self.progress, self._snapshot.tails
        progress.incidents += 1
        progress.earlier_failures = [replace(each, last_lines=[]) for each in progress.failures[1 - FAILURES_KEPT :]]
        progress.first_failure = Failure(
            replica=str(trouble.replica),
            pod=trouble.pod.metadata.name if trouble.pod else "",
            attempt=progress.attempt.number,
            cause=trouble.cause,
            message=trouble.sentence,
            at=trouble.at or self._now,
            node=trouble.node,
            container=trouble.container,
            exit_code=trouble.exit_code,
            last_lines=[line.text[-_LONGEST_LINE:] for line in tails.get(trouble.replica, ())[-_LAST_LINES:]],
            logs=names.object_name(self._job.name, f"logs-{self._job.uid[:5]}-{progress.incidents}") if tails else "",
        )
        since = progress.attempt.running_since
        if since is not None and self._now - max([since, *(each.at for each in progress.earlier_failures)]) >= STEADY:
            progress.streak = 0
        progress.streak += trouble.cause in _MAY_REPEAT_AT_ONCE

    def act(self, answer: _Answer) -> None:
        (trouble, action, rule), attempt = answer, self.progress.attempt
        if self.progress.state.ended or str(trouble.replica) in attempt.replacing:
            return
        if action is Action.FAIL:
            self.progress = fail(self.progress, (rule and rule.reason) or trouble.cause, trouble.sentence, self._now)
        elif action is Action.COMPLETE:
            message = f"{trouble.sentence} By the job's own policy, that completes it."
            self.progress = replace(
                self.progress, state=State.SUCCEEDED, reason="", message=message, ended_at=self._now
            )
        elif not self._spend_retries(answer):
            message = f"{trouble.sentence} The job has no retries left: it has reached its backoff limit."
            self.progress = fail(self.progress, "BackoffLimitExceeded", message, self._now)
        else:
            self._go_on(answer)

    def _joined(self, trouble: Trouble) -> bool:
        if self._job.faults.peers_pinned and self._any_started:
            return True
        if trouble.pod is not None and trouble.cause is not Cause.REFUSED:
            return trouble.pod.has_started
        if self.progress.attempt.running_since is not None:
            return True  # A kubelet that restarts can refuse a pod that was running, and wipes its status as it does.
        return self._any_started if trouble.pod is None else trouble.pod.has_started

    def _spend_retries(self, answer: _Answer) -> bool:
        """False if the job has too few left."""
        policy = self._job.policy
        if answer.action is Action.RESTART_IN_PLACE:
            cost = answer.trouble.restarts if policy.counts_restarts_in_place and answer.trouble.cause.is_own else 0
        else:
            cost = int(answer.trouble.cause.is_own and answer.action is not Action.GO_ON)
        self.progress.retries += cost
        if cost and policy.retries is not None and self.progress.retries > policy.retries:
            self.progress.retries = policy.retries
            return False
        return True

    def _go_on(self, answer: _Answer) -> None:
        (trouble, action, rule), progress, attempt = answer, self.progress, self.progress.attempt
        lost = trouble.replica
        if trouble.rule is not None:
            attempt.countdowns.pop(str(lost), None)
        elif rule is not None and rule.delay_seconds:
            attempt.countdowns.setdefault(str(lost), rules.countdown(self._job.roles[lost.role], rule, self._now))

        if action is Action.GO_ON:
            attempt.given_up.setdefault(lost.role, set()).add(lost.number)
            return
        if action is Action.RESTART_IN_PLACE:
            assert trouble.pod is not None
            key = crash_key(trouble.pod, trouble.container)
            attempt.crashes[key] = attempt.crashes.get(key, 0) + trouble.restarts
            return

        if trouble.node and trouble.cause in _MAY_BE_THE_NODE:
            others = [node for node in progress.avoid_nodes if node != trouble.node]
            progress.avoid_nodes = [*others, trouble.node][-NODES_AVOIDED:]
        not_before = _pause(progress.streak, self._now) if trouble.cause in _MAY_REPEAT_AT_ONCE else None
        if action is Action.RESTART_GANG:
            progress.state = State.RESTARTING
            stop_at = not_before and self._now + LINGER
            progress.attempt = Attempt(number=attempt.number + 1, not_before=not_before, stop_old_pods_at=stop_at)
            return
        attempt.not_before = not_before
        for replica in self._company(lost, action):
            self._replace(replica)

    def _company(self, lost: Replica, action: Action) -> list[Replica]:
        """The replicas that restart along with a lost one, itself included."""
        role = self._job.roles[lost.role]
        size = {Action.RESTART_ROLE: role.replicas, Action.RESTART_PARTITION: role.partition_size}.get(action, 1)
        first = lost.number - lost.number % size
        return [Replica(role.name, number) for number in range(first, min(first + size, role.replicas))]

    def _replace(self, replica: Replica) -> None:
        attempt, pod = self.progress.attempt, self._pods.get(replica)
        attempt.replacing.setdefault(str(replica), pod.metadata.uid if pod else "")
        for done in (attempt.succeeded, attempt.given_up):
            done.get(replica.role, set()).discard(replica.number)
            if not done.get(replica.role):
                done.pop(replica.role, None)


def _pause(streak: int, now: datetime) -> datetime | None:
    """None before the first restart, then 2 s, doubling."""
    return now + timedelta(seconds=min(2 ** min(streak - 1, 10), LONGEST_PAUSE_SECONDS)) if streak > 1 else None
