"""etcd, the API server, the controller manager, the default scheduler and DNS.

They run in the cluster's folder and name its files by relative paths, which no odd DROVER_HOME can break.
"""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

from drover.local import network
from drover.local.certificates import Authority, ensure_signing_key
from drover.local.home import Home
from drover.local.probes import Probes
from drover.local.process import Program
from drover.objects.meta import Json
from drover.objects.resources import CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, Resource

API_PORT = 6443
API_URL = f"https://{network.GATEWAY}:{API_PORT}"
SUPERVISOR_KUBECONFIG = Path("run/supervisor.kubeconfig")
_ETCD = "http://127.0.0.1:2379"  # pods cannot reach this namespace's loopback, and nor can the host
_KUBELET_CLIENT = "kube-apiserver-kubelet-client"
_DNS_USER = "system:coredns"
_RBAC = "rbac.authorization.k8s.io"


def issue_credentials(home: Home, port: int) -> None:
    authority = Authority.open(home.pki)
    ensure_signing_key(home.pki / "service-accounts.key")
    service = ("kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local")
    hosts = ("127.0.0.1", "localhost", network.GATEWAY, network.API_SERVICE, *service)
    authority.write_pair(home.run / "kube-apiserver", "kube-apiserver", hosts=hosts)
    authority.write_pair(home.run / _KUBELET_CLIENT, _KUBELET_CLIENT)
    for name in ("kube-controller-manager", "kube-scheduler"):
        authority.write_pair(home.run / name, name, hosts=["127.0.0.1"])
        authority.write_kubeconfig(home.run / f"{name}.kubeconfig", API_URL, f"system:{name}")
    authority.write_kubeconfig(home.run / "coredns.kubeconfig", API_URL, _DNS_USER)
    authority.write_kubeconfig(home.path / SUPERVISOR_KUBECONFIG, API_URL, "drover-supervisor", "system:masters")
    authority.write_kubeconfig(home.kubeconfig, f"https://127.0.0.1:{port}", "admin", "system:masters")


def etcd(probes: Probes) -> Program:
    command = [
        "etcd",
        "--data-dir=etcd/data",
        f"--listen-client-urls={_ETCD}",
        f"--advertise-client-urls={_ETCD}",
        "--listen-peer-urls=http://127.0.0.1:2380",
        "--logger=zap",
        "--log-level=warn",
        "--snapshot-count=10000",  # the log since the last snapshot is held in memory
    ]
    serves = functools.partial(probes.answers, f"{_ETCD}/health")
    return Program("etcd", command, serves, {"ETCD_UNSUPPORTED_ARCH": "arm64"})


def api_server(probes: Probes) -> Program:
    flags = [
        f"--etcd-servers={_ETCD}",
        f"--advertise-address={network.GATEWAY}",
        f"--service-cluster-ip-range={network.SERVICES}",
        "--authorization-mode=Node,RBAC",
        "--enable-admission-plugins=NodeRestriction,OwnerReferencesPermissionEnforcement",
        "--allow-privileged",
        "--enable-aggregator-routing",  # to call a webhook at its pod: no kube-proxy runs beside the API server
        "--client-ca-file=pki/ca.crt",
        "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
        "--service-account-key-file=pki/service-accounts.key",
        "--service-account-signing-key-file=pki/service-accounts.key",
        "--kubelet-certificate-authority=pki/ca.crt",
        f"--kubelet-client-certificate=run/{_KUBELET_CLIENT}.crt",
        f"--kubelet-client-key=run/{_KUBELET_CLIENT}.key",
        "--kubelet-preferred-address-types=InternalIP",
        "--max-requests-inflight=800",
        "--max-mutating-requests-inflight=400",
    ]
    return _component("kube-apiserver", flags, probes, f"{API_PORT}/readyz")


def controller_manager(probes: Probes) -> Program:
    flags = [
        *_client_flags("kube-controller-manager"),
        "--use-service-account-credentials",
        "--service-account-private-key-file=pki/service-accounts.key",
        "--root-ca-file=pki/ca.crt",
        "--cluster-signing-cert-file=pki/ca.crt",
        "--cluster-signing-key-file=pki/ca.key",
        "--flex-volume-plugin-dir=run/flex-volumes",
        # Kubernetes waits 50 s, which is long for someone who has just stopped a node to see what happens.
        "--node-monitor-grace-period=20s",
        "--node-monitor-period=2s",
    ]
    return _component("kube-controller-manager", flags, probes, "10257/healthz")


def scheduler(probes: Probes, flags: Sequence[str], kubernetes: str) -> Program:
    health = "10259/healthz" if kubernetes == "1.30" else "10259/readyz"
    return _component("kube-scheduler", [*_client_flags("kube-scheduler"), *flags], probes, health)


def dns(home: Home, probes: Probes, *, offline: bool) -> Program:
    elsewhere = "template ANY ANY {\n rcode NXDOMAIN\n }" if offline else f"forward . {network.UPLINK_DNS}"
    (home.run / "Corefile").write_text(f"""\
cluster.local in-addr.arpa ip6.arpa {{
    errors
    ready 127.0.0.1:8181
    kubernetes {{
        kubeconfig run/coredns.kubeconfig drover-local
        pods insecure
    }}
}}
. {{
    {elsewhere}
}}
""")
    serves = functools.partial(probes.answers, "http://127.0.0.1:8181/ready")
    return Program("coredns", ["coredns", "-conf", "run/Corefile"], serves)


def permissions() -> Iterator[tuple[Resource, Json]]:
    """What the programs here need beyond the roles that Kubernetes ships."""
    rules = [
        {"apiGroups": [""], "resources": ["endpoints", "namespaces", "pods", "services"], "verbs": ["list", "watch"]},
        {"apiGroups": ["discovery.k8s.io"], "resources": ["endpointslices"], "verbs": ["list", "watch"]},
    ]
    yield _named(CLUSTER_ROLES, _DNS_USER, rules=rules)
    for user, role in ((_DNS_USER, _DNS_USER), (_KUBELET_CLIENT, "system:kubelet-api-admin")):
        granted = {"apiGroup": _RBAC, "kind": CLUSTER_ROLES.kind, "name": role}
        yield _named(
            CLUSTER_ROLE_BINDINGS, user, roleRef=granted, subjects=[{"apiGroup": _RBAC, "kind": "User", "name": user}]
        )


def _named(resource: Resource, name: str, **fields: object) -> tuple[Resource, Json]:
    return resource, {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": name}, **fields}


def _client_flags(name: str) -> list[str]:
    return [
        f"--kubeconfig=run/{name}.kubeconfig",
        "--bind-address=127.0.0.1",
        "--leader-elect=false",
        "--kube-api-qps=500",
        "--kube-api-burst=1000",
    ]


def _component(name: str, flags: Sequence[str], probes: Probes, health: str) -> Program:
    command = [name, f"--tls-cert-file=run/{name}.crt", f"--tls-private-key-file=run/{name}.key", *flags]
    return Program(name, command, functools.partial(probes.answers, f"https://127.0.0.1:{health}"))
