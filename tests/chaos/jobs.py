"""The seeded stream of jobs. None has a retry to spare, so its script alone decides how it must end."""

import itertools
import random
from pathlib import Path

from tests.chaos.checker.world import Order
from tests.harness.jobs import job, role, volcano_job

_WORK = Path(__file__).with_name("work.sh").read_text()
_VOLUMES = "/var/lib/shared-volumes"  # Where every node has the cluster's folder volumes/.
_STEPS_A_SECOND = 4
_ROLES = {"PyTorchJob": "Master", "XGBoostJob": "Master", "TFJob": "Chief"}  # The one whose success is the job's.
_SHARES = ((6000, 20), (12000, 30), (14000, 50), (20000, 0))


def stream(seed, namespace, cards_a_node, *, brief=False):
    """Pairs of an Order and its manifest, without end. Every sort comes round before any comes again."""
    chance, half = random.Random(f"jobs {seed}"), max(1, cards_a_node // 2)
    kinds = ("PyTorchJob", "TFJob", "JAXJob", "XGBoostJob", "Job")
    numbers = itertools.count(1)
    while True:
        sorts = [
            ("gang", {"kind": chance.choice(kinds), "size": 2, "cards": cards_a_node, "seconds": 10}),
            ("gang", {"kind": chance.choice(kinds), "size": 3, "cards": half, "seconds": 15}),
            ("share", {"kind": chance.choice(kinds), "size": 2, "share": chance.choice(_SHARES), "seconds": 15}),
            ("share", {"kind": chance.choice(kinds), "share": chance.choice(_SHARES), "seconds": 20}),
            ("short", {"kind": chance.choice(kinds), "seconds": 0, "expires": True}),
            ("cardless", {"kind": chance.choice(kinds), "size": chance.choice((1, 2)), "cards": 0, "seconds": 10}),
            ("failing", {"kind": chance.choice(kinds[:-1]), "size": 2, "seconds": 2, "fails": "always"}),
            ("flaky", {"kind": chance.choice(kinds[:-1]), "size": 2, "seconds": 6, "fails": "once"}),
            ("lent", {"kind": chance.choice(kinds), "size": 2, "cards": half, "seconds": 25, "priority": "low"}),
            ("urgent", {"kind": "JAXJob", "size": 2, "cards": cards_a_node, "seconds": 3, "priority": "high"}),
        ]
        chance.shuffle(sorts)
        for sort, fields in sorts:
            fields["seconds"] //= 3 if brief else 1
            restart = "OnFailure" if sort == "flaky" else chance.choice(("Never", "Never", "OnFailure"))
            yield build(
                f"{sort}-{next(numbers)}", namespace, restart=restart, cleans_up=chance.random() < 0.3, **fields
            )


def build(name, namespace, *, seconds, fails="", restart="Never", priority=None, privileged=False, **fields):
    """`fails` is "once" or "always", and `fields` are the Order's."""
    order = Order(name=name, outcome="Failed" if fails == "always" else "Succeeded", **fields)
    order.finishers = 1 if order.kind in _ROLES else order.size
    order.cleans_up &= order.kind != "Job"
    variables = {"JOB": name, "SIZE": order.size, "STEPS": seconds * _STEPS_A_SECOND, "FAILS": fails}
    own = {"POD": "metadata.name", "POD_UID": "metadata.uid"}

    def replicas(count):
        reports = {"name": "reports", "hostPath": {"path": f"{_VOLUMES}/{namespace}", "type": "DirectoryOrCreate"}}
        return role(
            replicas=count,
            restart=restart,
            pod={"volumes": [reports]} | ({"priorityClassName": priority} if priority else {}),
            command=["bash", "-c", _WORK.replace("$", "$$")],  # Kubernetes reads $$ as $, and expands $(NAME).
            env=[{"name": key, "value": str(value)} for key, value in variables.items()]
            + [{"name": key, "valueFrom": {"fieldRef": {"fieldPath": path}}} for key, path in own.items()],
            resources={"limits": _limits(order)},
            volumeMounts=[{"name": "reports", "mountPath": "/reports"}],
            securityContext={"privileged": privileged},
        )

    annotations = {"volcano.sh/preemptable": "true"} if priority == "low" else {}
    expiry = {"ttlSecondsAfterFinished": 5} if order.expires else {}
    if order.kind == "Job":
        template = replicas(order.size)["template"]
        template["spec"]["restartPolicy"] = restart
        task = {"name": "work", "replicas": order.size, "template": template}
        return order, volcano_job(task, name=name, annotations=annotations, maxRetry=1, **expiry)
    first = _ROLES.get(order.kind)
    counts = {first: 1, "Worker": order.size - 1} if first else {"Worker": order.size}
    policy = {"backoffLimit": 1 if fails else 0, "cleanPodPolicy": "All" if order.cleans_up else "None", **expiry}
    roles = {each: replicas(count) for each, count in counts.items() if count}
    return order, job(order.kind, name, annotations=annotations, spec={"runPolicy": policy}, **roles)


def _limits(order):
    if not order.share:
        return {"nvidia.com/gpu": order.cards} if order.cards else {}
    mib, percent = order.share
    return {"drover.dev/card": 1, "drover.dev/card-memory": mib} | (
        {"drover.dev/card-compute": percent} if percent else {}
    )
