"""`hccl.json`: which chip has which rank, and at which address HCCL reaches it."""

import ipaddress
from collections.abc import Mapping, Sequence
from itertools import count, groupby

import msgspec

from drover.errors import Misconfigured
from drover.kinds.ascend import ranks
from drover.model.job import Job, Replica
from drover.objects.ascend import CHIPS_ANNOTATION
from drover.objects.jobpods import JobPod
from drover.objects.meta import Json

TABLE_KEY, VERSION_KEY = "hccl.json", "version"
INITIALIZING = {TABLE_KEY: '{"status":"initializing"}', VERSION_KEY: "0"}


class _Chip(msgspec.Struct):
    device_id: str
    device_ip: str = ""
    super_device_id: str = ""


class _Server(msgspec.Struct):
    devices: list[_Chip]
    host_ip: str = ""


def files(job: Job[object], pods: Mapping[Replica, JobPod]) -> dict[str, str] | None:
    """None until every pod with chips has them, and an address. Raises Misconfigured if a node's word is of no use."""
    replicas = [replica for role in ranks.ranked_roles(job) for replica in role.members()]
    ranked = [pod for replica in replicas if (pod := pods.get(replica)) and pod.status.pod_ip and not pod.is_leaving]
    if len(ranked) < len(replicas) or any(CHIPS_ANNOTATION not in pod.metadata.annotations for pod in ranked):
        return None
    table = _table(job, ranked, [_read_server(pod) for pod in ranked])
    # Huawei's is the time of writing. This too grows with every reschedule, and any operator works out the same.
    newest = max(int(made.timestamp()) if (made := pod.metadata.creation_timestamp) else 1 for pod in ranked)
    return {TABLE_KEY: msgspec.json.encode(table).decode(), VERSION_KEY: str(newest)}


def _table(job: Job[object], pods: Sequence[JobPod], servers: Sequence[_Server]) -> Json:
    in_super_pods, rank = ranks.is_in_super_pods(job), count()
    hosts = [server.host_ip for server in servers]
    ids = hosts if all(hosts) and len(set(hosts)) == len(hosts) else [pod.metadata.uid for pod in pods]
    super_pods = [ranks.super_pod_of(job, pod.replica) for pod in pods]
    if len(set(super_pods) if in_super_pods else {pod.spec.node_name for pod in pods}) > 1:  # Then RoCE is used.
        for pod, server in zip(pods, servers, strict=True):
            _check_addresses(pod, server)

    def device(chip: _Chip) -> Json:
        extra = {"super_device_id": chip.super_device_id} if in_super_pods else {}
        return {"device_id": chip.device_id, "device_ip": chip.device_ip, **extra, "rank_id": str(next(rank))}

    table: Json = {
        "status": "completed",
        "version": "1.2" if in_super_pods else "1.0",
        "server_count": str(len(servers)),
        "server_list": [
            {
                "server_id": server_id,
                "host_ip": server.host_ip,
                "container_ip": pod.status.pod_ip,
                "device": list(map(device, server.devices)),
            }
            for server_id, pod, server in zip(ids, pods, servers, strict=True)
        ],
    }
    if in_super_pods:
        table["super_pod_list"] = [
            {"super_pod_id": str(number), "server_list": [{"server_id": server_id} for _, server_id in members]}
            for number, members in groupby(zip(super_pods, ids, strict=True), key=lambda pair: pair[0])
        ]
    return table


def _read_server(pod: JobPod) -> _Server:
    try:
        return msgspec.json.decode(pod.metadata.annotations[CHIPS_ANNOTATION], type=_Server)
    except (msgspec.DecodeError, RecursionError):
        message = f"The annotation {CHIPS_ANNOTATION} of {pod.replica} on {pod.spec.node_name} cannot be read."
        raise Misconfigured(message, "Only the node should write it. Delete the pod.") from None


def _check_addresses(pod: JobPod, server: _Server) -> None:
    for chip in server.devices:
        try:
            usable = not ipaddress.ip_address(chip.device_ip).is_unspecified
        except ValueError:
            usable = False
        if not usable:
            raise Misconfigured(
                f"Chip {chip.device_id} of {pod.replica} on {pod.spec.node_name} has no RoCE address.",
                "An administrator can give it one with hccn_tool. Then delete the pod.",
            )
