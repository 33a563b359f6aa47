"""The public Python API. It raises `drover.errors`, and never prints.

Its names and modules load on first use, so that the command line starts quickly.
"""

import importlib.util
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from drover.model.outlook import Verdict
    from drover.model.progress import Failure, State
    from drover.model.quarantine import Quarantine, Strike
    from drover.objects.sweeps import Member
    from drover.sdk.blocking import Client
    from drover.sdk.building.checks import InvalidSpec
    from drover.sdk.building.spec import JobSpec, RoleSpec
    from drover.sdk.card_hours import CardHours, CardHoursRow
    from drover.sdk.client import AsyncClient
    from drover.sdk.data import DataInfo
    from drover.sdk.drains import DrainInfo
    from drover.sdk.entering import Outcome, Place, Streams
    from drover.sdk.forwarding import Forward
    from drover.sdk.health import FaultInfo
    from drover.sdk.idle import IdleInfo
    from drover.sdk.jobs import JobInfo
    from drover.sdk.links import Links
    from drover.sdk.logs import LogLine
    from drover.sdk.namespaces import Identity
    from drover.sdk.nodes import CardInfo, NodeInfo
    from drover.sdk.outlook import Forecast
    from drover.sdk.project import project_defaults
    from drover.sdk.queues import QueueInfo
    from drover.sdk.removal import Removal
    from drover.sdk.rendering import render
    from drover.sdk.replicas import ReplicaInfo
    from drover.sdk.sessions import session
    from drover.sdk.sweeps import fold_sweeps
    from drover.sdk.teams import TeamInfo
    from drover.sdk.timeline import EventInfo
    from drover.sdk.usage import UsageInfo

_HOMES = {
    "drover.model.outlook": ("Verdict",),
    "drover.model.progress": ("Failure", "State"),
    "drover.model.quarantine": ("Quarantine", "Strike"),
    "drover.objects.sweeps": ("Member",),
    ".blocking": ("Client",),
    ".building.checks": ("InvalidSpec",),
    ".building.spec": ("JobSpec", "RoleSpec"),
    ".card_hours": ("CardHours", "CardHoursRow"),
    ".client": ("AsyncClient",),
    ".data": ("DataInfo",),
    ".drains": ("DrainInfo",),
    ".entering": ("Outcome", "Place", "Streams"),
    ".forwarding": ("Forward",),
    ".health": ("FaultInfo",),
    ".idle": ("IdleInfo",),
    ".jobs": ("JobInfo",),
    ".links": ("Links",),
    ".logs": ("LogLine",),
    ".namespaces": ("Identity",),
    ".nodes": ("CardInfo", "NodeInfo"),
    ".outlook": ("Forecast",),
    ".project": ("project_defaults",),
    ".queues": ("QueueInfo",),
    ".removal": ("Removal",),
    ".rendering": ("render",),
    ".replicas": ("ReplicaInfo",),
    ".sessions": ("session",),
    ".sweeps": ("fold_sweeps",),
    ".teams": ("TeamInfo",),
    ".timeline": ("EventInfo",),
    ".usage": ("UsageInfo",),
}

__all__ = [
    "AsyncClient",
    "CardHours",
    "CardHoursRow",
    "CardInfo",
    "Client",
    "DataInfo",
    "DrainInfo",
    "EventInfo",
    "Failure",
    "FaultInfo",
    "Forecast",
    "Forward",
    "Identity",
    "IdleInfo",
    "InvalidSpec",
    "JobInfo",
    "JobSpec",
    "Links",
    "LogLine",
    "Member",
    "NodeInfo",
    "Outcome",
    "Place",
    "Quarantine",
    "QueueInfo",
    "Removal",
    "ReplicaInfo",
    "RoleSpec",
    "State",
    "Streams",
    "Strike",
    "TeamInfo",
    "UsageInfo",
    "Verdict",
    "fold_sweeps",
    "project_defaults",
    "render",
    "session",
]

if not TYPE_CHECKING:  # So that a checker still knows a wrong name for one.

    def __getattr__(name):
        if home := next((home for home, names in _HOMES.items() if name in names), None):
            return getattr(importlib.import_module(home, __name__), name)
        if not name.startswith("_") and importlib.util.find_spec(f".{name}", __name__):
            return importlib.import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
