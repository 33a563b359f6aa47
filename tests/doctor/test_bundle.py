"""Canaries are planted wherever a secret could be, and none may come out."""

import json
import logging

import msgspec
import pytest

from drover import logs
from drover.doctor import bundle, discretion, reading
from drover.doctor.examination import diagnose
from drover.objects.nodecards import Inventory
from tests.doctor.clinic import healthy

CANARY = "canary"  # A plain word, which no rule could tell by its shape.
URL = f"https://user:{CANARY}@git.example.com/{CANARY}?token={CANARY}"
HEAD = "2026-01-01T00:00:00.000Z WARNING"


@pytest.mark.parametrize("as_json", [False, True])
def test_a_log_keeps_its_story_and_loses_what_it_quotes(as_json, capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    level, log = logging.getLogger("drover").level, logs.Logger("drover.test")
    logs.configure()
    if as_json:  # `configure` would also take over the hooks for uncaught exceptions.
        logging.root.handlers[0].setFormatter(logs._Json())
    try:
        log.warning("bind failed", pod="team/a", node=URL, error=f'env "{CANARY}" pod={CANARY} is invalid', new=CANARY)
        logging.getLogger("aiohttp").warning(f"bad token {CANARY}")
        logging.getLogger("aiohttp").warning(f"bad token key={CANARY}\n{CANARY}")
        try:
            raise KeyError(f"{CANARY}\n{CANARY}")
        except KeyError:
            log.exception("reconcile failed", key="tfjobs/team/b")
    finally:
        logging.getLogger("drover").setLevel(level)
    kept = "\n".join(discretion.log(capsys.readouterr().err.splitlines()))
    assert CANARY not in kept
    assert "WARNING bind failed pod=team/a node=(withheld) error=(withheld, but for: is invalid) new=(withheld)" in kept
    assert "ERROR reconcile failed key=tfjobs/team/b" in kept
    assert 'test_bundle.py", line' in kept
    assert kept.endswith("KeyError: (withheld)")


@pytest.mark.parametrize(
    "line",
    [
        f'{HEAD} bind failed node=n1 error="cut short pod={CANARY}',
        f'{HEAD} bind failed error="cut short pod={CANARY}',
        json.dumps({"time": CANARY, "level": CANARY, "message": CANARY}),
        '{"a":' * 100_000,
        f"error: Cannot reach {URL}: connection refused.",
    ],
    ids=range(5),
)
def test_a_broken_line_gives_nothing_away(line):
    assert CANARY not in "".join(discretion.log([line]))


def test_flags_keep_only_known_values():
    given = ["drover", "operator", "--scheduler", "drover", f"--notify-allow={URL}", "--new", CANARY, "--verbose"]
    kept = ["--scheduler=drover", "--notify-allow=(withheld)", "--new=(withheld)", "--verbose", "--name=(withheld)"]
    assert discretion.flags([*given, f"--name={URL}"]) == kept


def test_logs_are_taken_from_a_few_nodes_and_from_each_findings_first():
    snapshot = healthy(1000)
    for node in snapshot.nodes[100:900]:
        node.allocatable = {}
    snapshot.nodes[950].quarantined = True
    chosen = [pod.name for pod in bundle.chosen_pods(snapshot, diagnose(snapshot))]
    assert len(chosen) == bundle.MOST_NODES + 2
    assert {"drover-operator-n1", "drover-agent-n101", "drover-agent-n951"} < set(chosen)


def test_no_free_text_of_an_object_reaches_the_snapshot():
    free = {"labels": {"team": CANARY}, "annotations": {"note": CANARY}, "creationTimestamp": "2026-01-01T00:00:00Z"}
    forged = {"drover.dev/cards": json.dumps({"version": 1, "containers": {CANARY: [{"index": 0, "id": CANARY}]}})}
    main = {"name": "main", "image": f"user:{CANARY}@registry/it", "command": ["sh", "-c", CANARY], "args": [URL]}
    main |= {"env": [{"name": CANARY, "value": CANARY}], "resources": {"limits": {"nvidia.com/gpu": 1}}}
    state = {"waiting": {"reason": "ErrImagePull", "message": URL}}
    status = {"name": "main", "state": state, "lastState": {"terminated": {"reason": "Error", "message": CANARY}}}
    pod = {"metadata": {"name": "a", **free, "annotations": forged}, "spec": {"containers": [main]}}
    pod["status"] = {"message": CANARY, "containerStatuses": [status]}
    node = {"metadata": {"name": "n1", **free}, "spec": {"taints": [{"key": CANARY, "effect": "NoSchedule"}]}}
    card = {"id": "0", "index": 0, "vendor": "v", "model": "m", "product": "p", "resource": "r", "memoryMib": 1}
    cordon = {"card": "0", "code": "Cordoned", "level": "Drain", "message": CANARY, "since": "2026-01-01T00:00:00Z"}
    read = [
        reading.own_pod(pod),
        reading.tenant(msgspec.convert(pod, reading.PodObject), {"0"}),
        reading.workload("Deployment", {"metadata": pod["metadata"], "spec": {"template": pod}}),
        reading.node(msgspec.convert(node, reading.NodeObject), ()),
        reading.inventory(msgspec.convert({"cards": [card | {"fault": CANARY}], "faults": [cordon]}, Inventory)),
        reading.event({"metadata": free, "involvedObject": {"name": "a"}, "message": f"{URL}: 401 Unauthorized"}),
        reading.lease({"metadata": {"name": "a", **free}, "spec": {"holderIdentity": CANARY}}),
    ]
    text = msgspec.json.encode(read).decode()
    assert all(read)
    assert CANARY not in text
    assert "ErrImagePull" in text
    assert "401 Unauthorized" in text
