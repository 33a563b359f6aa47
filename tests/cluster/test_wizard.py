"""The wizard and the pages beside it, in Chromium, on the real cluster."""

import base64
import json
import re

import pytest
import yaml
from playwright.sync_api import expect

import drover
from tests.harness.browser import Console, chromium, connected, new_page, serious_faults, sign_in, token_of, visit
from tests.harness.forms import fill, press
from tests.harness.frameworks import EXAMPLES, LEARNED, add_image, results


@pytest.fixture(scope="module")
def console(cluster):
    with Console(cluster.kubeconfig, "--shared", "--port", "0", "--image", "drover.local/mxnet") as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


def signed_in(browser, console, token):
    sign_in(page := new_page(browser), console, token)
    return page


def test_a_user_builds_distributed_mxnet_on_shared_cards_and_sees_it_succeed(
    cluster, namespace, client, queue, console, browser, tmp_path
):
    add_image(cluster, "mxnet")
    client.create_queue(queue, deserved={"gpu": 2}, service_accounts=[f"{namespace}/researcher"])
    client.create_queue(f"{queue}-of-others")
    (tmp_path / "model").mkdir()
    (tmp_path / "model/fit.py").write_text(
        next(yaml.safe_load_all((EXAMPLES / "mxnet.yaml").read_text()))["data"]["train.py"]
    )
    (tmp_path / "train.py").write_text("import mxnet  # A server or the scheduler stays in here.\nimport model.fit\n")
    page = signed_in(browser, console, token_of(cluster, namespace, "researcher"))
    page.get_by_role("link", name="New job").first.click()
    page.wait_for_url("**/new")
    connected(page)

    assert set(page.get_by_label("Queue").locator("option").all_inner_texts()) == {"default", queue}
    fill(page, {"Name": "mxnet-job", "Queue": queue, "Priority": "high", "Overcommit": "Allowed"})
    press(page, "Next")
    page.get_by_label("Upload").check()
    page.get_by_label("Choose a folder").set_input_files(tmp_path)
    expect(page.get_by_text("Received 2 files")).to_be_visible()
    fill(page, {"Command": "python -u train.py"})
    press(page, "+ Add mount")
    fill(page, {"Mount 1 kind": "Temporary", "Mount 1 path": "/scratch"})
    press(page, "Next")

    fill(page, {"Framework": "MXNet"})
    page.get_by_label("Distributed").check()
    for title, memory, compute in (
        ("Chief (Scheduler)", "1Gi", "5"),
        ("PS (Server)", "1Gi", "5"),
        ("Worker", "99Gi", "20"),
    ):
        role = page.get_by_role("region", name=title, exact=True)
        role.get_by_label("Shared GPUs").check()
        fill(role, {"Model": "v100-32g", "Card memory": memory, "Card compute, in percent": compute})
    role.get_by_text("Environment and lifecycle").click()
    press(role, "+ Add variable")
    fill(role, {"Image": "drover.local/mxnet", "Replicas": "2", "Pre-stop": "sleep 1"})
    fill(role, {"Variable 1 name": "OMP_NUM_THREADS", "Variable 1 value": "1"})
    page.get_by_role("checkbox", name="Evaluator").check()
    fill(page.get_by_role("region", name="Evaluator"), {"Start command": 'echo "in the store: ${DMLC_ROLE:-no}"'})
    expect(page.get_by_text("It would never start")).to_be_visible()
    fill(role, {"Card memory": "4Gi"})
    expect(page.get_by_text(f"It would start now in queue {queue}")).to_be_visible()
    press(page, "Next")

    press(page, "+ Add credentials")
    dialog = page.get_by_role("dialog")
    fill(dialog, {"Name of the Secret": "registry", "Registry": "registry.invalid", "User": "me"})
    fill(dialog, {"Password or token": "hush-hush"})
    press(dialog, "Save the Secret")
    expect(page.get_by_role("region", name="The job as YAML")).to_contain_text("drover.dev/pull-secrets: registry")
    assert "hush-hush" not in page.content()
    press(page, "Create job")

    page.wait_for_url(f"**/jobs/{namespace}/mxnet-job")
    expect(page.locator(".sentence .state")).to_contain_text("Succeeded", timeout=150_000)
    assert results(cluster, namespace, "mxnet-job", 2) == [LEARNED] * 2
    assert cluster.log("mxnet-job-evaluator-0", namespace) == "in the store: no\n"
    job = client.get("mxnet-job")
    assert (job.queue, job.priority_class, job.submitter) == (
        queue,
        "high",
        f"system:serviceaccount:{namespace}:researcher",
    )
    limits = cluster.get("Pod", "mxnet-job-worker-1", namespace)["spec"]["containers"][0]["resources"]["limits"]
    assert (limits["drover.dev/card-memory"], limits["drover.dev/card-compute"]) == ("4096", "20")
    config = json.loads(base64.b64decode(cluster.get("Secret", "registry", namespace)["data"][".dockerconfigjson"]))
    assert config["auths"]["registry.invalid"]["password"] == "hush-hush"

    visit(page, f"{console.url}/new?from=mxjob/mxnet-job")
    expect(page.get_by_text("It would start now")).to_be_visible()
    copy = yaml.safe_load(page.get_by_role("region", name="The job as YAML").inner_text())
    assert copy["spec"] == cluster.get("MXJob", "mxnet-job", namespace)["spec"]
    fill(page, {"Name": "mxnet-job"})
    expect(page.get_by_label("Name", exact=True)).to_have_accessible_description(re.compile("has a job of this name"))
    assert page.faults == []

    stranger = signed_in(browser, console, token_of(cluster, "default", f"stranger-{namespace}", role="view"))
    visit(stranger, f"{console.url}/queues?queue={queue}")
    expect(stranger.get_by_role("link", name="default")).to_be_visible()
    assert queue not in stranger.locator("#content").inner_text()
    for path in (f"/jobs?namespace={namespace}", f"/new?namespace={namespace}&from=mxnet-job"):
        visit(stranger, console.url + path)
        expect(stranger.get_by_role("alert").first).to_be_visible()
        assert "drover.local/mxnet" not in stranger.content()
        expect(stranger.get_by_role("link", name="mxnet-job")).to_have_count(0)
    for kind in ("ServiceAccount", "RoleBinding"):
        cluster.delete(kind, f"stranger-{namespace}", "default")


@pytest.fixture
def administrator(cluster, namespace):
    """Their token."""
    account = f"--serviceaccount={namespace}:boss"
    cluster.kubectl("create", "clusterrolebinding", namespace, "--clusterrole=cluster-admin", account)
    yield token_of(cluster, namespace, "boss")
    cluster.delete("ClusterRoleBinding", namespace)


def test_an_administrator_makes_a_queue_links_a_user_and_cordons_a_card(
    namespace, client, queue, console, browser, administrator
):
    page = signed_in(browser, console, administrator)
    visit(page, f"{console.url}/queues?queue={queue}&namespace={namespace}")
    press(page, "New queue")
    fill(dialog := page.get_by_role("dialog"), {"Name": queue, "Deserved": "gpu 8"})
    dialog.get_by_label("Closed").check()
    press(dialog, "Save")
    expect(dialog.get_by_label("Deserved")).to_have_accessible_description(re.compile("Write it like gpu=8"))
    fill(dialog, {"Deserved": "gpu=8, cpu=4"})
    press(dialog, "Save")
    expect(page.get_by_text("0 of 4 cpu")).to_be_visible()

    press(page, "Edit")
    fill(dialog, {"Deserved": "gpu=4"})
    press(dialog, "Save")
    expect(page.get_by_text("0 of 4 gpu")).to_be_visible()
    press(page, "Link someone")
    fill(dialog, {"Name": "<b>someone</b>"})
    press(dialog, "Link")
    expect(page.get_by_role("button", name="Unlink User <b>someone</b>")).to_be_visible()
    made = client.queue(queue)
    assert (made.deserved, made.links.users) == ({"nvidia.com/gpu": "4"}, ["<b>someone</b>"])

    client.submit(drover.JobSpec(name="patient", image="drover.local/host", gpus=1, queue=queue))
    expect(page.get_by_role("row", name="patient")).to_contain_text("closed")
    assert serious_faults(page) == []

    visit(page, f"{console.url}/nodes?node=node1")
    try:
        press(page, "Cordon card 7")
        fill(dialog, {"Reason": "Its <i>fan</i> rattles"})
        press(dialog, "Cordon")
        expect(page.get_by_role("row", name=re.compile("node1 7 Cordoned"))).to_contain_text("Its <i>fan</i> rattles")
        assert serious_faults(page) == []
        press(page, "Uncordon card 7")
        press(dialog, "Uncordon")
        expect(page.get_by_text("No card has a fault.")).to_be_visible()
    finally:
        client.uncordon_card("node1", 7)
    assert page.faults == []
