"""The manual's examples, typed as they stand."""

import pytest

from tests.harness.manual import PAGES, ROOT, run_page, scripts

RUNNABLE = [str(page.relative_to(ROOT)) for page in PAGES if any(scripts(page, "default"))]


@pytest.mark.parametrize("page", RUNNABLE)
def test_every_command_of_a_page_succeeds(cluster, namespace, tmp_path, page):
    run_page(cluster, namespace, page, tmp_path)
