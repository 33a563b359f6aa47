"""The console on a real cluster: what each user's rights let them see and do."""

import re
import subprocess
import types

import pytest
from playwright.sync_api import expect

import drover
from tests.harness.browser import Console, chromium, connected, new_page, serious_faults, sign_in, token_of, visit
from tests.harness.cluster import HOST_IMAGE
from tests.harness.waiting import until

pytestmark = pytest.mark.profile("shares")

MARKUP = "<b>bold</b>"


@pytest.fixture(scope="module")
def console(cluster):
    """The chart's own, reached as its documentation says."""
    command = ["kubectl", "-n", "drover-system", "port-forward", "service/drover-console", ":8080"]
    with subprocess.Popen(command, env=cluster.env, stdout=subprocess.PIPE, text=True) as forward:
        yield types.SimpleNamespace(url="http://" + re.search(r"127\.0\.0\.1:\d+", forward.stdout.readline())[0])
        forward.terminate()


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


def test_a_job_is_followed_entered_and_steered_by_its_user_and_hidden_from_another(
    cluster, client, namespace, queue, console, browser
):
    owner, other = new_page(browser), new_page(browser)
    sign_in(owner, console, token_of(cluster, namespace, "owner"))
    client.create_queue(queue, service_accounts=[f"{namespace}/owner"])
    script = f"echo '{MARKUP}'; echo 'ValueError: no data'; exec sleep 600"
    spec = drover.JobSpec(name="private", image=HOST_IMAGE, gpus=1, queue=queue, command=script)
    client.submit(spec.replace(pod={"terminationGracePeriodSeconds": 1}))

    visit(owner, f"{console.url}/jobs")
    owner.get_by_role("link", name="private").click()
    expect(owner.locator(".sentence")).to_contain_text("Running")
    address = f"{console.url}/jobs/{namespace}/private"

    visit(owner, f"{address}?tab=logs")
    expect(owner.get_by_label("Log", exact=True)).to_contain_text(MARKUP)
    owner.get_by_label("Search the log").fill("valueerror")
    expect(owner.get_by_text("1 of 2 lines")).to_be_visible()
    with owner.expect_download() as download:
        owner.get_by_role("button", name="Download").click()
    assert MARKUP in download.value.path().read_text()
    assert serious_faults(owner) == []

    visit(owner, f"{address}?tab=terminal")
    owner.get_by_role("button", name="Open a shell").click()
    expect(owner.locator(".xterm-rows")).to_contain_text(re.compile(r"[#$] "))
    owner.keyboard.type("echo $((6 * 7))$HOSTNAME\n")
    expect(owner.locator(".xterm-rows")).to_contain_text("42private")

    for tab, words in (("use", ", card "), ("events", "Started"), ("yaml", "name: private")):
        visit(owner, f"{address}?tab={tab}")
        expect(owner.locator(".page")).to_contain_text(words)
    visit(owner, f"{console.url}/cards")
    expect(owner.get_by_role("button", name=f"{namespace}/private")).to_be_visible()

    sign_in(other, console, token_of(cluster, "default", namespace))
    expect(other.get_by_role("heading", name="My queues")).to_be_visible()
    assert queue not in other.locator(".page").inner_text()
    for path in (f"/jobs?namespace={namespace}", "/jobs?namespace=*", f"/jobs/{namespace}/private?tab=logs"):
        visit(other, console.url + path)
        expect(other.get_by_role("alert")).to_contain_text(re.compile("may not|forbidden"))
    assert other.request.get(f"{address}/log").status == 404
    visit(other, f"{console.url}/cards?namespace=default")
    expect(other.get_by_role("button", name="another namespace").first).to_be_visible()
    assert "private" not in other.content()

    visit(owner, address)
    owner.get_by_role("button", name="Suspend").click()
    owner.get_by_role("dialog").get_by_role("button", name="Suspend").click()
    expect(owner.locator(".sentence")).to_contain_text("Suspended")
    owner.get_by_role("button", name="Resubmit").click()
    expect(owner).not_to_have_url(address)
    connected(owner)
    assert {job.submitter for job in client.list()} == {"admin", f"system:serviceaccount:{namespace}:owner"}
    assert owner.faults == other.faults == []


def test_tensorboard_has_another_origin_and_ends_with_the_session(cluster, client, namespace, browser):
    spec = drover.JobSpec(name="board", image=HOST_IMAGE, command="true", tensorboard="/logs")
    client.submit(spec)
    with Console(cluster.kubeconfig) as console:
        page = new_page(browser)
        visit(page, console.link)
        entry = page.request.get(f"{console.url}/jobs/{namespace}/board/tensorboard", max_redirects=0).headers[
            "location"
        ]
        board = entry.partition("?")[0]
        assert board.startswith("http://localhost:")
        assert page.request.get(board).status == 401

        page.request.get(entry)
        until(lambda: page.request.get(f"{board}data/environment").ok, what="TensorBoard to answer")
        assert "TensorBoard" in page.request.get(board).text()
        assert new_page(browser).request.get(entry).status == 401

        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
        assert page.request.get(board).status == 401
