"""The public Python API. It raises `drover.errors`, and never prints."""

from drover.model.progress import Failure, State
from drover.sdk.blocking import Client
from drover.sdk.client import AsyncClient
from drover.sdk.data import DataInfo
from drover.sdk.entering import Outcome, Place, Streams
from drover.sdk.forwarding import Forward
from drover.sdk.jobs import JobInfo
from drover.sdk.logs import LogLine
from drover.sdk.namespaces import Identity
from drover.sdk.nodes import CardInfo, NodeInfo
from drover.sdk.replicas import ReplicaInfo
from drover.sdk.timeline import EventInfo

__all__ = [
    "AsyncClient",
    "CardInfo",
    "Client",
    "DataInfo",
    "EventInfo",
    "Failure",
    "Forward",
    "Identity",
    "JobInfo",
    "LogLine",
    "NodeInfo",
    "Outcome",
    "Place",
    "ReplicaInfo",
    "State",
    "Streams",
]
