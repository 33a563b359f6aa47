"""The configuration files of a node's containerd, kubelet and kube-proxy."""

import json
import shlex
import sys
import sysconfig
from pathlib import Path
from typing import Any

from drover.local import control_plane, host_image, identity, network, registry, runc_hook
from drover.local.certificates import Authority
from drover.local.node_root import HIDDEN, PREFIXES, SETTINGS
from drover.local.plan import NodePlan, Plan

CONTAINERD_SOCKET = "/run/containerd/containerd.sock"
KUBELET_HEALTH_PORT = 10248
PROXY_HEALTH_PORT = 10256


def write(folder: Path, plan: Plan, node: NodePlan, authority: Authority, snapshotter: str) -> None:
    """Fill `folder`, which the node sees at `SETTINGS`."""
    files = {
        "ca.crt": authority.pem.decode(),
        "containerd.toml": _containerd(plan, snapshotter),
        "registries/_default/hosts.toml": _mirror(offline=plan.offline),
        "cni/10-drover.conflist": json.dumps(_pod_network(node), indent=2),
        "kubelet.json": json.dumps(_kubelet(node), indent=2),
        "kube-proxy.json": json.dumps(_kube_proxy(plan, node), indent=2),
        "runc-hook.json": json.dumps(_hook(plan, node), indent=2),
        "runc": _runc(plan),
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    (folder / "runc").chmod(0o755)
    user, server = f"system:node:{node.name}", control_plane.API_URL
    authority.write_pair(folder / "kubelet", user, hosts=[node.name, network.node_address(node.number)])
    authority.write_kubeconfig(folder / "kubelet.kubeconfig", server, user, "system:nodes")
    authority.write_kubeconfig(folder / "kube-proxy.kubeconfig", server, "system:kube-proxy")


def _containerd(plan: Plan, snapshotter: str) -> str:
    unused = ("aufs", "btrfs", "devmapper", "zfs")
    disabled = ["io.containerd.internal.v1.opt", *(f"io.containerd.snapshotter.v1.{name}" for name in unused)]
    cri = 'plugins."io.containerd.grpc.v1.cri"'
    return f"""\
version = 2
disabled_plugins = {json.dumps(disabled)}
[debug]
level = "warn"
[{cri}]
sandbox_image = "{host_image.SANDBOX}"
disable_cgroup = true
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
[{cri}.containerd]
snapshotter = "{snapshotter}"
[{cri}.containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {{ BinaryName = "{SETTINGS}/runc" }}
[{cri}.cni]
bin_dir = {json.dumps(plan.programs.cni, ensure_ascii=False)}
conf_dir = "{SETTINGS}/cni"
[{cri}.registry]
config_path = "{SETTINGS}/registries"
"""


def _mirror(*, offline: bool) -> str:
    """Offline, our registry is the only one. Otherwise it is asked first, and then the image's own."""
    if offline:
        return f'server = "{registry.URL}"\n[host]\n'
    return f'[host."{registry.URL}"]\ncapabilities = ["pull", "resolve"]\n'


def _pod_network(node: NodePlan) -> dict[str, Any]:
    addresses = {
        "type": "host-local",
        "ranges": [[{"subnet": network.pod_range(node.number)}]],
        "routes": [{"dst": "0.0.0.0/0"}],
        "dataDir": "/run/cni",
    }
    return {"cniVersion": "0.4.0", "name": "drover", "plugins": [{"type": "ptp", "ipam": addresses}]}


def _kubelet(node: NodePlan) -> dict[str, Any]:
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{CONTAINERD_SOCKET}",
        "authentication": {"x509": {"clientCAFile": f"{SETTINGS}/ca.crt"}, "webhook": {"enabled": True}},
        # A refusal is remembered briefly, since a pod may ask just before its role arrives.
        "authorization": {"mode": "Webhook", "webhook": {"cacheUnauthorizedTTL": "1s"}},
        "tlsCertFile": f"{SETTINGS}/kubelet.crt",
        "tlsPrivateKeyFile": f"{SETTINGS}/kubelet.key",
        "healthzBindAddress": network.node_address(node.number),
        "clusterDNS": [network.GATEWAY],
        "clusterDomain": "cluster.local",
        "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        # New cards reach the Node at the next update, which is sent only if something changed.
        "nodeStatusUpdateFrequency": "1s",
        "nodeStatusReportFrequency": "5m",
        "nodeLeaseDurationSeconds": 16,  # renewed every 4 s, well within the controller manager's patience
        "kubeAPIQPS": 200,
        "kubeAPIBurst": 400,
        "registryPullQPS": 0,
        "serializeImagePulls": False,
        # The cgroups, swap, disk and sysctls are the host's, and none of this kubelet's business.
        "featureGates": {"KubeletInUserNamespace": True},
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "failSwapOn": False,
        "oomScoreAdj": _oom_score(),
        "localStorageCapacityIsolation": False,
        "evictionHard": {},
        "imageGCHighThresholdPercent": 100,
        "makeIPTablesUtilChains": False,
    }


def _kube_proxy(plan: Plan, node: NodePlan) -> dict[str, Any]:
    return {
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        "clientConnection": {"kubeconfig": f"{SETTINGS}/kube-proxy.kubeconfig"},
        "hostnameOverride": node.name,
        "clusterCIDR": network.PODS,
        "mode": "nftables",
        "featureGates": {"NFTablesProxyMode": True} if plan.kubernetes == "1.30" else {},
        "oomScoreAdj": _oom_score(),
        "conntrack": {"maxPerCore": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"},
    }


def _oom_score() -> int:
    """Ours, since only the host's root may lower it."""
    return int(Path("/proc/self/oom_score_adj").read_text())


def _hook(plan: Plan, node: NodePlan) -> dict[str, Any]:
    return {
        "container_mounts": node.container_mounts,
        "writable": node.writable,
        "system": plan.environment.system,
        "folders": [*plan.environment.folders, *host_image.SYSTEM_SETTINGS],
        "prefixes": str(PREFIXES),
        "hidden": HIDDEN,
        "library_folders": ["/usr/lib64", f"/usr/lib/{sysconfig.get_config_var('MULTIARCH') or ''}"],
        "private": plan.environment.private,
        "single_id": identity.is_single(),
    }


def _runc(plan: Plan) -> str:
    hook = shlex.join([sys.executable, "-IS", runc_hook.__file__, f"{SETTINGS}/runc-hook.json"])
    return f"""\
#!/bin/sh
case " $* " in *" create --bundle "*) {hook} "$@" || exit ;; esac
exec {shlex.quote(plan.programs.find("runc"))} "$@"
"""
