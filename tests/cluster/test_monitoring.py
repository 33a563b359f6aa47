"""A real Prometheus scrapes all five components, from a pod, with the configuration that the chart's folder gives."""

import json
import re

import pytest

from drover.bundled import CHART
from drover.errors import Forbidden
from drover.kube.client import Client
from drover.kube.config import Config, User, load_config
from tests.harness import manifests
from tests.harness.jobs import job, reaches, role
from tests.harness.manual import ROOT
from tests.harness.monitoring import MONITORING, alerts, panels, queries_of
from tests.harness.programs import conda_prefix
from tests.harness.scraping import SYSTEM, scrape, token_of
from tests.harness.waiting import until

pytestmark = pytest.mark.profile("extender")

COMPONENTS = {"agent", "console", "extender", "operator", "scheduler"}
METRIC = re.compile(r"\b(?:drover|process)_\w+")
LABELS = re.compile(r"by \(([^)]*)\)|(\w+)(?:=~?|![=~])\"")


class Prometheus:
    def __init__(self, cluster, namespace):
        self._api, self._path = cluster.api, f"/api/v1/namespaces/{namespace}/pods/prometheus:9090/proxy/api/v1"

    def get(self, path, **params):
        from kubernetes.dynamic.exceptions import DynamicApiError

        try:
            answer = self._api.request("GET", f"{self._path}/{path}", query_params=[*params.items()], serialize=False)
        except DynamicApiError as error:
            raise AssertionError(f"{params}: {error.body}") from None
        return json.loads(answer.data)["data"]

    def query(self, query):
        return self.get("query", query=query)["result"]

    def value(self, query):
        found = self.query(query)
        assert len(found) == 1, (query, found)
        return float(found[0]["value"][1])


@pytest.fixture
def prometheus(cluster, namespace):
    account = f"--serviceaccount={namespace}:default"
    cluster.kubectl("create", "clusterrolebinding", namespace, "--clusterrole=drover-metrics-reader", account)
    cluster.kubectl("create", "rolebinding", namespace, "-n", SYSTEM, "--clusterrole=view", account)
    files = {name: (MONITORING / name).read_text() for name in ("prometheus.yaml", "alerts.yaml")}
    files["prometheus.yaml"] += "global: {scrape_interval: 2s, evaluation_interval: 2s}\n"
    cluster.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "files"}, "data": files}, namespace)
    token = {"serviceAccountToken": {"audience": "drover-metrics", "path": "token"}}
    volumes = {
        "/program": {"hostPath": {"path": str(conda_prefix("prometheus ==2.34.0") / "bin")}},
        "/files": {"configMap": {"name": "files"}},
        "/var/run/secrets/drover": {"projected": {"sources": [token]}},
    }
    server = manifests.container(
        script="exec /program/prometheus --config.file=/files/prometheus.yaml --storage.tsdb.path=/tmp/data",
        volumeMounts=[{"name": f"v{number}", "mountPath": path} for number, path in enumerate(volumes)],
    )
    sources = [{"name": f"v{number}", **source} for number, source in enumerate(volumes.values())]
    cluster.create(manifests.pod("prometheus", server, volumes=sources), namespace)
    yield Prometheus(cluster, namespace)
    cluster.delete("ClusterRoleBinding", namespace)
    cluster.delete("RoleBinding", namespace, SYSTEM)


def components(cluster):
    return cluster.list("Pod", SYSTEM, f"app.kubernetes.io/component in ({','.join(COMPONENTS)})")


def one_of_each(cluster):
    found = {pod["metadata"]["labels"]["app.kubernetes.io/component"]: pod for pod in components(cluster)}
    assert found.keys() == COMPONENTS
    return found


def test_prometheus_sees_what_goes_on(cluster, namespace, client, queue, prometheus):
    client.create_queue(queue, deserved={"nvidia.com/gpu": 2})
    in_queue = {"scheduling.volcano.sh/queue-name": queue}
    targets = [pod["metadata"]["name"] for pod in components(cluster)]
    until(lambda: sorted(each["metric"]["pod"] for each in prometheus.query("up == 1")) == sorted(targets))
    restarts = prometheus.value('sum(drover_job_restarts_total{cause="Deleted"})')
    cluster.create(job(name="runs", annotations=in_queue, Master=role(gpus=2, restart="OnFailure")), namespace)
    (replica,) = reaches(client, "runs", "Running").replicas
    cluster.delete("Pod", replica.pod, namespace)
    until(lambda: prometheus.value('sum(drover_job_restarts_total{cause="Deleted"})') == restarts + 1)
    reaches(client, "runs", "Running")
    cluster.create(job(name="waits", annotations=in_queue, Master=role(gpus=1)), namespace)

    gpus = f'{{queue="{queue}", resource="nvidia.com/gpu"}}'
    expected = {
        "sum(drover_leader)": 2,
        "sum(drover_metrics_open)": 0,
        'drover_nodes{state="open"}': 3,
        f'drover_gangs_waiting{{queue="{queue}", reason="Quota"}}': 1,
        f"drover_queue_held{gpus}": 2,
        f"drover_queue_quota{gpus}": 2,
        'drover_cards{model="v100-32g", state="held"}': 2,
        'sum(drover_cards{state="free"})': 8,
        'drover_jobs{kind="PyTorchJob", state="Running"}': 1,
        'drover_jobs{kind="PyTorchJob", state="Pending"}': 1,
        f'count(drover_share_memory_limit_bytes{{namespace="{namespace}", pod="{replica.pod}"}})': 2,
        "count(count by (component) (process_resident_memory_bytes > 1e7))": len(COMPONENTS),
        'count(count by (component) (drover_api_requests_total{code=~"2.."}))': len(COMPONENTS),
    }

    timed = ("scheduler_cycle", "scheduler_bind", "operator_reconcile", "webhook")
    expected |= {f"sum(drover_{each}_seconds_count) > bool 0": 1 for each in timed}

    def all_is_shown():
        assert {query: prometheus.value(query) for query in expected} == expected
        return True

    until(all_is_shown)
    check_every_query(prometheus)
    check_the_manual(prometheus)


def check_every_query(prometheus):
    served, drawn = prometheus.get("metadata"), [query for panel in panels() for query in queries_of(panel)]
    for query in (*drawn, *(alert["expr"] for alert in alerts())):
        prometheus.query(query)
        names = METRIC.findall(query)
        for name in names:
            assert name in served or re.sub("_(bucket|sum|count)$", "", name) in served, (name, query)
        if series := [each["metric"] for name in names for each in prometheus.query(name)]:
            used = {label for pair in LABELS.findall(query) for label in re.findall(r"\w+", " ".join(pair))}
            assert used <= {label for each in series for label in each}, query
    rules = [rule for group in prometheus.get("rules")["groups"] for rule in group["rules"]]
    assert [rule["name"] for rule in rules if rule["health"] == "err" or rule["state"] == "firing"] == []
    assert len(rules) == len(alerts())


def check_the_manual(prometheus):
    """The agent's page shortens the names of its cards' metrics."""
    listed = set(re.findall(r"`(drover_\w+)", (ROOT / "docs/monitoring.md").read_text()))
    served = {name for name in prometheus.get("metadata") if re.match("drover_(?!card_|share_)", name)}
    assert listed == served


async def test_metrics_are_closed_to_all_but_readers(cluster, namespace):
    config = load_config(cluster.kubeconfig)
    async with Client(config) as kube:
        narrow = await token_of(kube, audiences=["drover-metrics"])
        statuses = {
            "": 401,
            "made-up": 401,
            await token_of(kube, audiences=["another-service"]): 401,
            await token_of(kube, "default", namespace): 403,
            (plain := await token_of(kube)): 200,
            narrow: 200,
        }
        for name, pod in one_of_each(cluster).items():
            for token, wanted in statuses.items():
                status, text = await scrape(kube, pod, token)
                assert (status, "drover_" in text) == (wanted, wanted == 200), (name, text)

    for token, refusal in ((narrow, "did not accept your credentials"), (plain, "cannot get path")):
        async with Client(Config(config.cluster, User(token=token))) as overhearer:
            with pytest.raises(Forbidden, match=refusal):
                await overhearer.transport.request("GET", "/metrics")


def test_an_upgrade_leaves_the_agents_metrics_as_they_were(cluster, namespace):
    def access(where, *flags):
        options = ("--dry-run=server", "--is-upgrade", "--show-only=templates/agent.yaml", *flags)
        rendered = cluster.run("helm", "template", "drover", CHART, "-n", where, *options).stdout
        return re.search(r"--metrics-access=(\w+)", rendered)[1]

    released = manifests.deployment("drover-agent", manifests.pod("", nodeSelector={"no-such": "node"}))
    del released["spec"]["replicas"]
    cluster.create(released | {"kind": "DaemonSet"}, namespace)
    assert [access(SYSTEM), access(namespace), access(namespace, "--set=metrics.access=token")] == [
        "token",
        "open",
        "token",
    ]


def test_every_line_of_every_log_is_json(cluster):
    for name, pod in one_of_each(cluster).items():
        lines = [json.loads(line) for line in cluster.log(pod["metadata"]["name"], SYSTEM).splitlines()]
        assert lines, name
        assert all(line.keys() >= {"time", "level", "logger", "message"} for line in lines), name
