"""The public Python API. It raises `drover.errors`, and never prints."""

from drover.model.outlook import Verdict
from drover.model.progress import Failure, State
from drover.objects.sweeps import Member
from drover.sdk.blocking import Client
from drover.sdk.building.checks import InvalidSpec
from drover.sdk.building.spec import JobSpec, RoleSpec
from drover.sdk.client import AsyncClient
from drover.sdk.data import DataInfo
from drover.sdk.entering import Outcome, Place, Streams
from drover.sdk.forwarding import Forward
from drover.sdk.health import FaultInfo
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
from drover.sdk.timeline import EventInfo
from drover.sdk.usage import UsageInfo

__all__ = [
    "AsyncClient",
    "CardInfo",
    "Client",
    "DataInfo",
    "EventInfo",
    "Failure",
    "FaultInfo",
    "Forecast",
    "Forward",
    "Identity",
    "InvalidSpec",
    "JobInfo",
    "JobSpec",
    "Links",
    "LogLine",
    "Member",
    "NodeInfo",
    "Outcome",
    "Place",
    "QueueInfo",
    "Removal",
    "ReplicaInfo",
    "RoleSpec",
    "State",
    "Streams",
    "UsageInfo",
    "Verdict",
    "fold_sweeps",
    "project_defaults",
    "render",
    "session",
]
