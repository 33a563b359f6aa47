"""The arrangement of `--extender`: the chart runs one on the first node, and kube-scheduler calls it."""

import base64
from pathlib import Path

from drover.local import network
from drover.local.home import Home
from drover.local.plan import node_name
from drover.objects.meta import Json
from drover.scheduler.extender import configuration, tls

CONFIGURATION = Path("run/kube-scheduler.yaml")
_TLS = Path("pki/extender")
_SECRET = "drover-extender"
_NODE = 1
_ADDRESS = network.node_address(_NODE)

VALUES = (
    "webhook.routing=false",
    "extender.enabled=true",
    f"extender.tlsSecret={_SECRET}",
    f"extender.address={_ADDRESS}",
    rf"extender.nodeSelector.kubernetes\.io/hostname={node_name(_NODE)}",
)


def configure_scheduler(home: Home) -> None:
    """With this file, kube-scheduler ignores its flags for the connection."""
    connection = {"kubeconfig": "run/kube-scheduler.kubeconfig", "qps": 500, "burst": 1000}
    own = {"clientConnection": connection, "leaderElection": {"leaderElect": False}}
    if not (home.path / _TLS / configuration.CERTIFICATE_FILE).exists():
        tls.write_certificate(home.path / _TLS)
    endpoint = configuration.Endpoint(_ADDRESS, tls_folder=_TLS)
    whole = configuration.scheduler_configuration(endpoint, configuration.usual_names()) | own
    (home.path / CONFIGURATION).write_text(configuration.as_yaml(whole))


def secret(home: Home, namespace: str) -> Json:
    """kube-scheduler's certificate, for the extender. Every pod here can reach the node's address."""
    files = (configuration.CERTIFICATE_FILE, configuration.KEY_FILE)
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "kubernetes.io/tls",
        "metadata": {"name": _SECRET, "namespace": namespace},
        "data": {name: base64.b64encode((home.path / _TLS / name).read_bytes()).decode() for name in files},
    }
