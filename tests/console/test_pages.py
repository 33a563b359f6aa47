"""The pages in a browser, before a stand-in for the API server."""

import csv
import re

import pytest
from playwright.sync_api import expect

from drover.model.usage import Figures, Line
from tests.harness import crowd
from tests.harness.api_standin import StandIn
from tests.harness.browser import Console, chromium, connected, new_page, serious_faults, sign_in, visit

pytestmark = pytest.mark.slow

MARKUP = '<img src=x onerror="window.ran=1"></script>`${window.ran=1}`{{1+1}}'


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with StandIn(tmp_path_factory.mktemp("api")) as standin:
        for number in range(60):
            standin.put("pytorchjobs", crowd.job(f"old-{number}", "Succeeded", age=9000 - number))
        standin.put("pytorchjobs", crowd.job("broken", "Failed", reason="Error", message=MARKUP))
        for name, node, cards, share in (("train", "n1", range(4), 0), ("serve", "n2", [0], 8192)):
            standin.put("nodecards", crowd.node_cards(node, use=[90, 80], faulty=[7], idle=[2, 3] * (node == "n1")))
            standin.put("pytorchjobs", owner := crowd.job(name, age=30))
            standin.put("pods", crowd.pod(owner, node, cards, memory_mib=share))
        for days_ago in (0, 20, 50):
            standin.put("usages", crowd.usage(days_ago, {Line(f"={MARKUP}", "vision", "t4"): Figures(3_600_000)}))
        yield standin


@pytest.fixture(scope="module")
def console(api):
    with Console(api.kubeconfig, "--shared") as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def tab(browser):
    return new_page(browser)


@pytest.fixture
def page(tab, console):
    sign_in(tab, console, "token-of-owner")
    yield tab
    assert not tab.faults


def test_the_list_is_paged_filtered_by_its_address_and_live(api, console, page):
    visit(page, f"{console.url}/jobs")
    expect(page.locator("tbody tr")).to_have_count(50)
    page.get_by_role("button", name="Next").click()
    expect(page.get_by_text("51 to 63 of 63")).to_be_visible()

    page.keyboard.press("/")
    page.keyboard.type("old-5")
    expect(page).to_have_url(re.compile("q=old-5"))
    watches = len(api.watches)
    visit(other := page.context.new_page(), page.url)
    expect(other.locator("tbody tr")).to_have_count(11)
    assert [plural for plural, *_ in api.watches[watches:] if plural.endswith("jobs")] == []

    api.put("pytorchjobs", crowd.job("old-5", "Suspended"))
    expect(other.locator("tbody tr", has=other.get_by_role("link", name="old-5", exact=True))).to_contain_text(
        "Suspended"
    )
    other.close()


def test_a_jobs_words_are_text_and_deleting_it_takes_a_second_click(api, console, page):
    expect(page.get_by_text(MARKUP)).to_be_visible()
    visit(page, f"{console.url}/jobs/default/broken")
    expect(page.locator(".sentence")).to_contain_text(MARKUP)
    assert page.evaluate("window.ran") is None

    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    assert ("default", "broken") in api.objects["pytorchjobs"]
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page).to_have_url(f"{console.url}/jobs")
    assert ("default", "broken") not in api.objects["pytorchjobs"]


def test_only_a_job_that_holds_cards_links_to_the_map(console, page):
    for name, links in (("train", 1), ("old-0", 0)):
        visit(page, f"{console.url}/jobs/default/{name}")
        expect(page.get_by_text("Replicas running")).to_be_visible()
        expect(page.get_by_role("link", name="on the map")).to_have_count(links)


def test_the_terminals_letters_are_equally_wide(console, page):
    visit(page, f"{console.url}/jobs/default/train?tab=terminal")
    page.get_by_role("button", name="Open a shell").click()
    narrow, wide = page.locator(".xterm-rows").evaluate(
        """rows => {
            const pen = new OffscreenCanvas(1, 1).getContext("2d");
            pen.font = `13px ${getComputedStyle(rows).fontFamily}`;
            return ["i", "W"].map(letter => pen.measureText(letter).width);
        }"""
    )
    assert narrow == wide


def test_usage_follows_its_period_flags_idle_cards_and_downloads_what_it_shows(page):
    expect(page.get_by_text("It holds 2 cards that have been idle for 2h")).to_be_visible()
    page.keyboard.type("gu")
    expect(page.locator(".figures td").first).to_have_text(f"={MARKUP}")
    expect(page.locator(".tiles strong")).to_have_text(["2.00", "Unknown", "Unknown", "Unknown"])
    expect(page.get_by_role("row", name="train")).to_contain_text("n1:2,3")
    connected(page)
    page.get_by_label("Since").fill("soon")
    expect(page.get_by_role("alert")).to_contain_text("not a date")
    page.get_by_label("Period").click()
    page.get_by_role("option", name="Last 7 days").click()
    expect(page.locator(".tiles strong").first).to_have_text("1.00")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    (row,) = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert (row["user"], row["held_hours"], page.evaluate("window.ran")) == (f"'={MARKUP}", "1", None)


def test_the_map_lights_a_jobs_cards_from_the_keyboard(api, page):
    page.keyboard.type("gc")
    expect(page.locator(".map .cell")).to_have_count(16)
    page.locator(".map").focus()
    for key in ("ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", name="n1, card 1")).to_be_visible()
    expect(page.locator(".map .cell:not(.dim)")).to_have_count(4)
    expect(page.locator(".map .resting")).to_have_count(2)

    api.put("nodecards", crowd.node_cards("n1", faulty=[1]))
    expect(page.locator(".map .chosen")).to_have_text("✕")


def test_axe_finds_no_serious_fault(console, page):
    for path, scheme in (
        ("/", "light"),
        ("/jobs?q=train", "dark"),
        ("/cards", "dark"),
        ("/usage", "dark"),
        ("/jobs/default/train", "light"),
    ):
        page.emulate_media(color_scheme=scheme)
        visit(page, console.url + path)
        expect(page.locator("tbody tr, .map .cell").first).to_be_visible()
        assert serious_faults(page) == [], path


def test_a_silent_cluster_is_noticed_and_a_void_token_signs_out(api, page):
    api.is_silent = True
    expect(page.get_by_text("This page may be stale")).to_be_visible()
    api.is_silent = False
    api.revoked.add("token-of-owner")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    api.revoked.clear()
    assert serious_faults(page) == []
