"""What the loss of a replica leads to. The table in docs/failures.md says the same in words."""

from drover.errors import TimedOut
from drover.model.job import Action, Job, RestartPolicy
from drover.model.progress import Cause
from drover.objects.jobpods import WAIT_CONTAINER
from drover.operator.troubles import Trouble

_FIRST_SIGNAL_CODE = 128


def respond(job: Job[object], trouble: Trouble, *, joined: bool) -> Action:
    """`joined` is whether the replica may have met its peers. If not, none of them will miss it."""
    role = job.roles[trouble.replica.role]
    if trouble.cause is Cause.BAD_IMAGE or (trouble.container, trouble.exit_code) == (
        WAIT_CONTAINER,
        TimedOut.exit_code,
    ):
        return Action.FAIL
    if not (job.faults.retries_all or _is_retried(role.restart, trouble)):
        return Action.GO_ON if role.dispensable else Action.FAIL
    by_role = job.faults.restart is None or trouble.restarts > 0
    alone = job.faults.restart is Action.REPLACE or (by_role and role.can_rejoin(trouble.replica))
    if trouble.restarts and (alone or job.size == 1 or trouble.container != role.container):
        return Action.RESTART_IN_PLACE
    return Action.RESTART_GANG if joined and not alone else Action.REPLACE


def _is_retried(policy: RestartPolicy, trouble: Trouble) -> bool:
    if policy is RestartPolicy.NEVER:
        by_kubelet = trouble.cause is Cause.EVICTED and trouble.pod is not None and not trouble.pod.is_leaving
        return not (trouble.cause.is_own or by_kubelet)
    if policy is RestartPolicy.EXIT_CODE and trouble.exit_code is not None:
        return trouble.exit_code >= _FIRST_SIGNAL_CODE
    return True
