"""Pods of whole cards and of shares come and go on the same cards. It is judged from what the containers report.

It needs a T4 and eight V100s, on any nodes.
"""

import itertools
import json
import random
import re
from pathlib import Path
from typing import NamedTuple

from drover.local.node_root import VOLUMES
from tests.harness.manifests import container, pod
from tests.harness.waiting import until


class Ask(NamedTuple):
    limits: dict[str, int]
    cards: int = 1
    mib: int = 0  # Of each card, or 0 for all of it.
    compute: int = 0


class Stay(NamedTuple):
    """A container on one card."""

    name: str
    card: str
    ask: Ask
    began: float
    ended: float


ASKS = (
    Ask({"nvidia.com/gpu": 1}),
    Ask({"nvidia.com/gpu": 2}, 2),
    Ask({"nvidia.com/gpu": 4}, 4),
    Ask({"baidu.com/v100_32g_cgpu": 1}),
    Ask({"drover.dev/card": 1, "drover.dev/card-memory": 12000, "drover.dev/card-compute": 30}, 1, 12000, 30),
    Ask({"drover.dev/card": 2, "drover.dev/card-memory": 20000}, 2, 20000),
    Ask({"baidu.com/t4_cgpu_core": 40, "baidu.com/t4_cgpu_memory": 6}, 1, 6144, 40),
    Ask({"baidu.com/v100_cgpu": 2, "baidu.com/v100_cgpu_core": 120, "baidu.com/v100_cgpu_memory": 8}, 2, 4096, 60),
    Ask({"nvidia.com/gpu": 1, "nvidia.com/gpumem": 9000, "nvidia.com/gpucores": 50}, 1, 9000, 50),
    Ask({"volcano.sh/vgpu-number": 1, "volcano.sh/vgpu-memory": 14000}, 1, 14000),
    Ask({"aliyun.com/gpu-mem": 10}, 1, 10240),
)
_MOST_ALIVE = 24  # Several times what fits.
# It beats for as long as it runs, SIGTERM or not. Only builtins run in the loop, since CPU is scarce.
_SCRIPT = """
trap '' TERM; exec >/reports/{name} 3<> <(:)
echo "beat $EPOCHREALTIME"; nvidia-smi -L
for ((n = 0; n < {beats}; n++)); do echo "beat $EPOCHREALTIME"; read -t 0.1 -u 3; done; echo "beat $EPOCHREALTIME"
"""


def churn(cluster, namespace, count, scheduler="drover", *, seed=1):
    """Run `count` pods, and delete every fifth by force as it runs. Returns the most containers seen on one card."""
    chance, reports = random.Random(seed), Path(cluster.home, "volumes", namespace)
    waiting = [(f"churn-{n}", asks, n % 5 == 4) for n, asks in zip(range(count), _mixes(chance), strict=False)]
    asked = {f"{name}.c{n}": ask for name, asks, _ in waiting for n, ask in enumerate(asks)}
    alive, given = {}, {}

    def step():
        while waiting and len(alive) < _MOST_ALIVE:
            name, asks, doomed = waiting.pop(0)
            beats = 3000 if doomed else chance.randint(5, 30)
            cluster.create(_manifest(name, asks, beats, namespace, scheduler), namespace)
            alive[name] = doomed
        for each in cluster.list("Pod", namespace):
            name, phase = each["metadata"]["name"], each["status"]["phase"]
            if phase == "Failed":
                raise RuntimeError(f"pod {name} failed: {each['status']}")
            looked = all("UUID" in _read(reports / own) for own in asked if own.startswith(f"{name}."))
            if name in alive and (phase == "Succeeded" or (alive[name] and looked)):
                containers = json.loads(each["metadata"]["annotations"]["drover.dev/cards"])["containers"]
                given.update({f"{name}.{own}": grants for own, grants in containers.items()})
                cluster.delete("Pod", name, namespace, gracePeriodSeconds=0)
                del alive[name]
        return not (waiting or alive)

    until(step, timeout=120 + 5 * count, what=f"{count} pods to have their turn")
    cards = {card["id"]: card for node in cluster.list("NodeCards") for card in node["status"].get("cards", [])}
    stays = [stay for name, ask in asked.items() for stay in _stays(name, ask, given[name], _read(reports / name))]
    return max(_tenants_beside(stay, stays, cards[stay.card]) for stay in stays)


def _mixes(chance):
    """Every ask comes round, and one pod in six has a second container, with a share."""
    for n, ask in enumerate(itertools.chain.from_iterable(chance.sample(ASKS, len(ASKS)) for _ in itertools.count())):
        yield (ask, ASKS[4]) if n % 6 == 5 and "baidu.com/t4_cgpu_core" not in ask.limits else (ask,)


def _manifest(name, asks, beats, namespace, scheduler):
    containers = [
        container(
            f"c{n}",
            command=["bash", "-c", _SCRIPT.format(name=f"{name}.c{n}", beats=beats)],
            resources={"limits": ask.limits},
            volumeMounts=[{"name": "reports", "mountPath": "/reports"}],
        )
        for n, ask in enumerate(asks)
    ]
    volume = {"name": "reports", "hostPath": {"path": f"{VOLUMES}/{namespace}", "type": "DirectoryOrCreate"}}
    return pod(name, *containers, volumes=[volume], schedulerName=scheduler)


def _read(report):
    return report.read_text() if report.exists() else ""


def _stays(name, ask, grants, report):
    seen = sorted(re.findall(r"UUID: (GPU-[0-9a-f-]+)", report))
    on_pod = sorted((grant["id"], grant.get("memoryMib", 0), grant.get("compute", 0)) for grant in grants)
    assert len(seen) == ask.cards, f"{name} asked for {ask.limits}, and saw {seen}"
    assert on_pod == [(card, ask.mib, ask.compute) for card in seen], f"{name} saw {seen}, but its pod has {on_pod}"
    beats = [float(beat) for beat in re.findall(r"beat ([0-9.]+)\n", report)]
    return [Stay(name, card, ask, beats[0], beats[-1]) for card in seen]


def _tenants_beside(stay, stays, card):
    """A card is at its fullest just as some container starts."""
    there = [each for each in stays if each.card == stay.card and each.began <= stay.began <= each.ended]
    assert len(there) == 1 or all(each.ask.mib for each in there), f"a whole card was shared: {there}"
    assert sum(each.ask.mib for each in there) <= card["memoryMib"] - card["reservedMib"], f"too much memory: {there}"
    assert sum(each.ask.compute for each in there) <= 100, f"too much compute: {there}"
    return len(there)
