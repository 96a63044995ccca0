"""The report in a real browser."""

import contextlib
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright
from tiny_projects import make_project, run

from causalshift.data.store.csv_files import read_csv

pytestmark = pytest.mark.xdist_group("page")
CLASSES = ("<b>", "$x$", "=1+1")
DOMAINS = {"NA": (25, 0.8), "007": (25, 0.8), "猫": (25, 0.8)}


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    settings = {"data.holdout": "all", "enable.tsne": False, "enable.dag": False, "compare.eiil.enabled": False}
    project = make_project(tmp_path_factory.mktemp("page"), settings, DOMAINS, CLASSES)
    with contextlib.chdir(project):
        run()
    return project / "reports"


@pytest.fixture(params=[1280, 375])
def page(request, reports, tmp_path):
    """A copy of the page with nothing beside it, in a browser that is offline."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    alone = Path(shutil.copy(reports / "index.html", tmp_path))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page, problems = browser.new_page(viewport={"width": request.param, "height": 800}, offline=True), []
        page.on("console", lambda message: problems.append(message.text))
        page.on("requestfailed", lambda failed: problems.append(failed.url))
        page.goto(alone.as_uri())
        yield page
        assert not problems
        browser.close()


def test_the_page_reads_wide_and_narrow(page):
    assert "ship" in page.inner_text("#verdict h2").lower()
    assert page.locator("#verdict h2").bounding_box()["y"] < 400
    last = page.locator("#cam details").last
    assert not last.locator("img").is_visible()
    last.locator("summary").click()
    assert last.locator("img").is_visible()

    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth && image.width)")
    assert len(widths) > 10
    assert min(widths) > 300
    assert page.evaluate("[...document.querySelectorAll('nav a')].every(link => document.querySelector(link.hash))")
    assert set(page.locator("#data tbody th").all_inner_texts()) == set(CLASSES)
    assert set(page.locator("#data thead th").all_inner_texts()) == {"Class", *DOMAINS}
    assert "enable.tsne" in page.inner_text("#tsne")


def test_names_stay_text_in_tables_and_plots(reports):
    assert set(read_csv(reports / "results.csv")["holdout"]) == set(DOMAINS)
    assert ",'=1+1," in (reports / "groups.csv").read_text(encoding="utf-8")
    chart = ElementTree.parse(next(reports.glob("figures/results/*/errors.svg")))
    assert set(CLASSES) <= set(chart.getroot().itertext())
