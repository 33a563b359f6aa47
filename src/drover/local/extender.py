"""The arrangement of `--extender`: the chart runs one on the first node, and kube-scheduler calls it."""

from pathlib import Path

from drover.local import network
from drover.local.home import Home
from drover.local.plan import node_name
from drover.scheduler.extender.configuration import Endpoint, as_yaml, scheduler_configuration, usual_names

CONFIGURATION = Path("run/kube-scheduler.yaml")
_NODE = 1
_ADDRESS = network.node_address(_NODE)

VALUES = (
    "webhook.routing=false",
    "extender.enabled=true",
    f"extender.address={_ADDRESS}",
    rf"extender.nodeSelector.kubernetes\.io/hostname={node_name(_NODE)}",
)


def configure_scheduler(home: Home) -> None:
    """With this file, kube-scheduler ignores its flags for the connection."""
    connection = {"kubeconfig": "run/kube-scheduler.kubeconfig", "qps": 500, "burst": 1000}
    own = {"clientConnection": connection, "leaderElection": {"leaderElect": False}}
    (home.path / CONFIGURATION).write_text(as_yaml(scheduler_configuration(Endpoint(_ADDRESS), usual_names()) | own))
