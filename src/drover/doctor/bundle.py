"""An archive for whoever helps: the report, the snapshot, the jobs' states, and what may be repeated of the logs."""

import asyncio
import io
import tarfile
from collections.abc import Iterator, Mapping

import msgspec

from drover.doctor import discretion, wording
from drover.doctor.findings import Report
from drover.doctor.snapshot import OwnPod, Snapshot, Unread
from drover.doctor.survey import attempt
from drover.kube.client import Client
from drover.objects.meta import Json
from drover.sdk import listing

VERSION = 1
FOLDER = "drover-bundle"
MOST_NODES = 20
LOG_LINES = 2000
_LOG_BYTES = 2 << 20
_AT_ONCE = 8
_JOB_FIELDS = (
    *("namespace", "name", "kind", "uid", "state", "size", "cards", "attempt", "retries"),
    *("created_at", "started_at", "ended_at", "exit_code"),
)


async def collect(client: Client, snapshot: Snapshot, report: Report, timeout: float) -> dict[str, bytes]:
    """The files, by name."""
    turn = asyncio.Semaphore(_AT_ONCE)

    async def log(pod: OwnPod, previous: bool) -> str | Unread:
        async with turn:
            return await attempt("read the log", _log(client, snapshot.namespace, pod, previous), timeout)

    wanted = {
        f"logs/{pod.name}{'.previous' * previous}.log": (pod, previous)
        for pod in chosen_pods(snapshot, report)
        for previous in (False, True)[: 2 if pod.restarts else 1]
    }
    logs = await asyncio.gather(*(log(*each) for each in wanted.values()))
    parts: dict[str, object] = {
        "report.txt": "".join(f"{line}\n" for line in wording.lines(report, whole=True)),
        "report.json": report,
        "snapshot.json": snapshot,
        "jobs.json": await attempt("list all namespaces' jobs", _jobs(client), timeout),
        **dict(zip(wanted, logs, strict=True)),
    }
    left_out = {name: part.why for name, part in parts.items() if isinstance(part, Unread)}
    parts["bundle.json"] = {"version": VERSION, "leftOut": left_out}
    return {name: _encoded(part) for name, part in parts.items() if name not in left_out}


def chosen_pods(snapshot: Snapshot, report: Report) -> Iterator[OwnPod]:
    """Every Deployment's, and the DaemonSets' on a few nodes: first one for each finding, and so on round."""
    if isinstance(snapshot.pods, Unread):
        return
    workloads = [] if isinstance(snapshot.workloads, Unread) else snapshot.workloads
    central = {each.component for each in workloads if each.kind == "Deployment"}
    down = set() if isinstance(snapshot.nodes, Unread) else {node.name for node in snapshot.nodes if not node.ready}
    pods = [pod for pod in snapshot.pods if pod.node and pod.node not in down]
    turns = [(turn, subject.node) for each in report.findings for turn, subject in enumerate(each.subjects)]
    ailing, present = [node for _, node in sorted(turns, key=lambda it: it[0])], dict.fromkeys(p.node for p in pods)
    nodes = [node for node in dict.fromkeys((*ailing, *present)) if node in present][:MOST_NODES]
    yield from (pod for pod in pods if pod.component in central or pod.node in nodes)


def pack(files: Mapping[str, bytes], modified: float) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=6) as archive:
        for name, data in sorted(files.items()):
            member = tarfile.TarInfo(f"{FOLDER}/{name}")
            member.size, member.mtime = len(data), int(modified)
            archive.addfile(member, io.BytesIO(data))
    return packed.getvalue()


async def _log(client: Client, namespace: str, pod: OwnPod, previous: bool) -> str:
    params = {"container": pod.container, "tailLines": str(LOG_LINES), "limitBytes": str(_LOG_BYTES)}
    found = client.log_lines(pod.name, namespace=namespace, params=params | {"previous": str(previous).lower()})
    lines = [line.decode(errors="replace").rstrip("\r\n") async for line in found]
    return "".join(f"{line}\n" for line in discretion.log(lines))


async def _jobs(client: Client) -> list[Json]:
    jobs = await listing.select(client, listing.Sieve("", all_namespaces=True), replicas=False)
    return [{name: getattr(job, name) for name in _JOB_FIELDS} for job in jobs]


def _encoded(part: object) -> bytes:
    return part.encode() if isinstance(part, str) else msgspec.json.format(msgspec.json.encode(part)) + b"\n"
