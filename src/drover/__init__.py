"""Drover: a training platform for Kubernetes clusters with accelerators.

The names here are the public Python API. They load on first use, so that the command line starts quickly.
"""

import importlib
from typing import TYPE_CHECKING

from drover.errors import (
    Conflict,
    DroverError,
    Forbidden,
    InvalidInput,
    Misconfigured,
    NotFound,
    TimedOut,
    Unreachable,
)
from drover.version import VERSION as __version__  # noqa: N811

if TYPE_CHECKING:
    from drover.sdk import (
        AsyncClient,
        CardHours,
        CardHoursRow,
        CardInfo,
        Client,
        DataInfo,
        DrainInfo,
        EventInfo,
        Failure,
        FaultInfo,
        Forecast,
        Forward,
        Identity,
        IdleInfo,
        InvalidSpec,
        JobInfo,
        JobSpec,
        Links,
        LogLine,
        Member,
        NodeInfo,
        Outcome,
        Quarantine,
        QueueInfo,
        Removal,
        ReplicaInfo,
        RoleSpec,
        State,
        Strike,
        TeamInfo,
        UsageInfo,
        Verdict,
        fold_sweeps,
        project_defaults,
        render,
        session,
    )

__all__ = [
    "AsyncClient",
    "CardHours",
    "CardHoursRow",
    "CardInfo",
    "Client",
    "Conflict",
    "DataInfo",
    "DrainInfo",
    "DroverError",
    "EventInfo",
    "Failure",
    "FaultInfo",
    "Forbidden",
    "Forecast",
    "Forward",
    "Identity",
    "IdleInfo",
    "InvalidInput",
    "InvalidSpec",
    "JobInfo",
    "JobSpec",
    "Links",
    "LogLine",
    "Member",
    "Misconfigured",
    "NodeInfo",
    "NotFound",
    "Outcome",
    "Quarantine",
    "QueueInfo",
    "Removal",
    "ReplicaInfo",
    "RoleSpec",
    "State",
    "Strike",
    "TeamInfo",
    "TimedOut",
    "Unreachable",
    "UsageInfo",
    "Verdict",
    "__version__",
    "fold_sweeps",
    "project_defaults",
    "render",
    "session",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'drover' has no attribute {name!r}")
    return getattr(importlib.import_module("drover.sdk"), name)
