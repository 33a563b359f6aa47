"""The wizard in Chromium, as far as it needs no real cluster."""

import pytest
import yaml
from playwright.sync_api import expect

from drover.console.wizard.uploads import relative_path
from drover.errors import InvalidInput
from tests.harness.api_standin import StandIn
from tests.harness.browser import Console, chromium, new_page, serious_faults, visit
from tests.harness.forms import fill, press
from tests.harness.frameworks import EXAMPLES

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with StandIn(tmp_path_factory.mktemp("api")) as api, chromium() as browser:
        about = {"name": "mnist", "namespace": "default", "annotations": {"description": "<b>Digits</b>"}}
        api.put("persistentvolumeclaims", {"metadata": about})
        with Console(api.kubeconfig, "--upload-limit", "1", "--image", "registry.invalid/base:1") as console:
            visit(page := new_page(browser), console.link)
            yield page, console.url
            assert page.faults == []


def shown_job(page, having):
    text = page.get_by_role("region", name="The job as YAML")
    expect(text).to_contain_text(having)
    return list(yaml.safe_load_all(text.inner_text()))


def test_errors_stand_beside_their_fields_and_an_upload_has_its_limit(site):
    page, url = site
    visit(page, f"{url}/datasets")
    expect(page.get_by_role("cell", name="<b>Digits</b>")).to_be_visible()
    page.get_by_role("searchbox").fill("digits")
    page.wait_for_url("**/datasets?q=digits")
    visit(page, url + page.get_by_role("link", name="Use in a job").get_attribute("href"))

    name = page.get_by_role("textbox", name="Name", exact=True)
    press(page, "Next")
    expect(name).to_have_accessible_description("This is required.")
    expect(name).to_be_focused()
    name.fill("My_Job")
    expect(page.get_by_text("as in my-job")).to_be_visible()
    name.fill("my-job")
    press(page, "Next")

    page.get_by_label("Upload").check()
    files = page.get_by_label("Choose files")
    files.set_input_files({"name": "big.bin", "mimeType": "text/plain", "buffer": bytes(2 << 20)})
    expect(page.get_by_text("over the limit of 1 MiB")).to_be_visible()
    files.set_input_files({"name": "code.zip", "mimeType": "text/plain", "buffer": b"no archive"})
    expect(page.get_by_text("./code/code.zip")).to_be_visible()
    files.set_input_files({"name": "träin.py", "mimeType": "text/plain", "buffer": b"print(1)"})
    expect(page.get_by_text("Received träin.py")).to_be_visible()
    assert serious_faults(page) == []

    press(page, "Create job")
    expect(page.get_by_label("Image")).to_be_focused()
    assert page.locator("datalist option").get_attribute("value") == "registry.invalid/base:1"
    fill(page, {"Image": "registry.invalid/base"})
    [job] = shown_job(page, "registry.invalid/base:latest")
    assert job["metadata"]["annotations"]["drover.dev/data"] == "dataset:mnist:/data:ro"
    assert serious_faults(page) == []


@pytest.mark.parametrize("name", ["..%2Fx", "%2Fetc%2Fx", "a%2F..%2F..%2Fx", "", "a%00"])
def test_an_uploaded_file_stays_in_its_folder(name):
    with pytest.raises(InvalidInput, match="outside the code's folder"):
        relative_path(name)


def test_pasted_yaml_fills_in_the_form_and_keeps_the_rest(site):
    page, url = site
    visit(page, f"{url}/new")
    press(page, "Start from YAML")
    fill(page, {"Manifest": "kind: MXJob\n\tname: x"})
    press(page, "Fill in the form")
    expect(page.get_by_text("YAML:2: this line is indented with a tab")).to_be_visible()
    fill(page, {"Manifest": (pasted := (EXAMPLES / "mxnet.yaml").read_text())})
    press(page, "Fill in the form")
    press(page, "Roles")
    fill(page.get_by_role("region", name="Worker"), {"Replicas": "5"})

    script, job = yaml.safe_load_all(pasted)
    job["spec"]["mxReplicaSpecs"]["Worker"]["replicas"] = 5
    script["metadata"]["namespace"] = job["metadata"]["namespace"] = "default"
    assert shown_job(page, "replicas: 5") == [script, job]
