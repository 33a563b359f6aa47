"""Query: a question to the scheduler, which answers in its status and deletes it within a minute.

It asks about exactly one of `podGroup`, `pod` and `trial`, in its own namespace.
"""

from typing import Annotated, Any

import msgspec
from msgspec import field

from drover.model.outlook import Outlook
from drover.objects.meta import Meta, Wire

MOST_TRIAL_PODS = 10_000


class LikePods(Wire):
    pod: dict[str, Any]  # A Pod as the API server would store it. Copies get `-1`, `-2` and so on after its name.
    count: Annotated[int, msgspec.Meta(ge=1, le=MOST_TRIAL_PODS)] = 1


class Trial(Wire):
    """A gang that does not exist. Without a PodGroup it is its first pod alone."""

    pods: list[LikePods]
    pod_group: dict[str, Any] | None = None


class QuerySpec(Wire):
    pod_group: str = ""
    pod: str = ""  # It stands for its whole gang.
    trial: Trial | None = None


class QueryStatus(Wire):
    outlook: Outlook | None = None
    error: str = ""  # Why there is none.


class Query(Wire):
    metadata: Meta
    spec: QuerySpec = field(default_factory=QuerySpec)
    status: QueryStatus = field(default_factory=QueryStatus)  # A subresource, which only the scheduler may write.
