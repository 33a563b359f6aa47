"""Which container an `Allocate` is for. The call names only a resource and some IDs.

The kubelet admits one pod at a time and its containers in order, and checkpoints each before it asks for the
next. Its own list of pods ends at the one being admitted. So the container is the one that the kubelet knows,
that asks for the resource, and that is not in the checkpoint yet.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from drover.agent.pods import Pod


class Candidate(NamedTuple):
    pod: Pod
    container: str


def candidates(
    resource: str,
    count: int,
    *,
    pods: Iterable[Pod],
    known_to_kubelet: Collection[str],
    served: Collection[tuple[str, str]],
) -> list[Candidate]:
    """`pods` are the API server's, and `served` holds the checkpoint's (pod UID, container) for this resource.

    There are several while a pod that the kubelet has just refused does not show as Failed yet.
    """
    found = []
    for pod in pods:
        if not pod.live or pod.uid not in known_to_kubelet:
            continue
        requests = pod.requests
        waiting = (name for name, asked in requests.items() if resource in asked and (pod.uid, name) not in served)
        if (container := next(waiting, None)) and requests[container][resource] == count:
            found.append(Candidate(pod, container))
    # Pods that were admitted long ago are missing from a checkpoint that was lost.
    return [candidate for candidate in found if candidate.pod.status.start_time is None] or found
