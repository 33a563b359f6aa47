import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.md")])


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def test_every_claim_of_security_names_a_test_that_exists():
    tables = re.findall(
        r"^\| Claim \| Test \|\n.*\n((?:\|.*\n)+)", (ROOT / "docs/security.md").read_text(), re.MULTILINE
    )
    named = [re.findall(r"`(test_\w+)`", row) for table in tables for row in table.splitlines()]
    assert named
    assert all(named)
    written = {name for file in ROOT.glob("tests/**/test_*.py") for name in re.findall(r"def (\w+)", file.read_text())}
    assert {name for names in named for name in names} - written == set()
