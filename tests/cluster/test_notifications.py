"""Notifications from the chart's own operator, to a receiver in a pod."""

import json

import pytest

from tests.harness.jobs import GATED, job, open_gate, reaches, role
from tests.harness.manifests import container, pod
from tests.harness.waiting import until

SYSTEM, SECRET = "drover-system", "drover-receivers"
RECEIVER = """
import http.server, os
class Hook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body, is_down = self.rfile.read(int(self.headers["Content-Length"])), os.path.exists("/tmp/down")
        if not is_down:
            print(self.path, body.decode(), flush=True)
        self.send_response(503 if is_down else 200)
        self.end_headers()
    def log_message(self, *_):
        pass
http.server.HTTPServer(("", 8000), Hook).serve_forever()
"""


@pytest.fixture
def hook(cluster, namespace):
    """The address of a receiver, which the administrator has named `team` and the namespace notifies."""
    serving = container(command=["python", "-c", RECEIVER])
    cluster.create(pod("hook", serving), namespace)
    address = f"http://{cluster.pod_in_phase('hook', namespace, 'Running')['status']['podIP']}:8000"
    cluster.kubectl("-n", SYSTEM, "create", "secret", "generic", SECRET, f"--from-literal=team={address}/secret")
    cluster.patch("Namespace", namespace, {"metadata": {"annotations": {"drover.dev/notify": "team"}}})
    yield address
    cluster.delete("Secret", SECRET, SYSTEM)


def test_each_event_arrives_once_through_an_outage_and_a_restart(cluster, client, namespace, hook):
    def letters(count):
        def arrived():
            lines = [line.split(" ", 1) for line in cluster.log("hook", namespace).splitlines()]
            assert len(lines) >= count, lines
            assert {path for path, _ in lines} == {"/secret"}
            return [json.loads(body) for _, body in lines]

        return until(arrived, timeout=60)

    client.submit(job(spec={"runPolicy": {"ttlSecondsAfterFinished": 0}}, Worker=role(f"{GATED}; exit 3")))
    node = reaches(client, "train", "Running").replicas[0].node
    assert "train of" in letters(1)[0]["text"]
    try:
        client.drain(node, by="2h", reason="<!channel> fans")
        assert "(&lt;!channel&gt; fans)" in letters(2)[1]["text"]
    finally:
        client.undrain(node)

    both = f"team,{hook}/unlisted"
    cluster.patch("PyTorchJob", "train", {"metadata": {"annotations": {"drover.dev/notify": both}}}, namespace)
    until(lambda: f"An address at {hook} is not notified" in " ".join(client.get("train").not_notified))
    cluster.kubectl("exec", "-n", namespace, "hook", "--", "touch", "/tmp/down")
    open_gate(cluster, client.get("train"))
    until(lambda: "has not been delivered yet: it answered with status 503" in client.get("train").not_notified[-1])

    cluster.kubectl("-n", SYSTEM, "delete", "pod", "-l", "app.kubernetes.io/component=operator")
    cluster.kubectl("exec", "-n", namespace, "hook", "--", "rm", "/tmp/down")
    until(lambda: not client.list(), what="the job to expire, now that it has told of its end")
    told = [each["drover"] for each in letters(3)]
    assert [(each["event"], each["reason"]) for each in told] == [
        ("start", ""),
        ("drain", "Maintenance"),
        ("failure", "Error"),
    ]
    assert "exited with code 3" in told[-1]["message"]
    cluster.kubectl("-n", SYSTEM, "rollout", "status", "deploy/drover-operator")
