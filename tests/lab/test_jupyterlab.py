"""The committed notebooks and a report, opened in a real JupyterLab. No cell is run."""

# ruff: noqa: F811
import re
from pathlib import Path

import nbformat
import pytest
from nbformat.sign import NotebookNotary
from playwright.sync_api import expect

import ctxlab
from tests.fakes.browser import browser, jupyterlab  # noqa: F401
from tests.fakes.results import example

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
PATIENCE_MS = 90_000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("served")


@pytest.fixture(scope="module")
def lab(folder, tmp_path_factory):
    with jupyterlab(folder, tmp_path_factory.mktemp("jupyter")) as running:
        yield running


@pytest.fixture
def open_notebook(browser, lab, folder):
    pages = []

    def opened(number, trusted=True):
        [source] = NOTEBOOKS.glob(f"{number:02}_*.ipynb")
        notebook = nbformat.read(source, 4)
        notebook.metadata["copy"] = name = f"{'trusted' if trusted else 'foreign'}_{source.name}"  # its own signature
        nbformat.write(notebook, folder / name)
        if trusted:
            NotebookNotary(data_dir=lab.signatures).sign(notebook)
        pages.append(page := lab.open(browser, name))
        page.set_default_timeout(PATIENCE_MS)
        page.locator("[data-picture], .jp-RenderedHTML").first.wait_for()
        return page

    yield opened
    for page in pages:
        page.close()


def test_the_quickstart_s_picture_works_from_its_saved_output(open_notebook):
    page = open_notebook(1)
    page.locator(".strip span").nth(3).click()
    text = page.locator(".opened pre")
    expect(text).to_contain_text("def parse_invoice")
    expect(page.locator(".reason").first).to_contain_text("recalled")
    page.get_by_label("turn", exact=True).fill("2")
    expect(page.locator(".reason").first).to_contain_text("raw")
    expect(text).to_contain_text("def parse_invoice")
    page.locator(".strip").first.press("ArrowRight")  # the notebook's own shortcuts must not take the key
    expect(page.locator(".opened b")).to_contain_text("Message 4")


def test_a_notebook_that_is_not_trusted_shows_the_last_turn_in_colour(open_notebook):
    page = open_notebook(1, trusted=False)
    marks = page.locator(".jp-RenderedHTML span[title]")
    marks.first.wait_for()
    assert len(set(marks.evaluate_all("marks => marks.map(mark => getComputedStyle(mark).backgroundColor)"))) == 5
    assert not page.locator(".strip").count()
    assert "Error displaying widget" not in page.inner_text("body")


@pytest.mark.parametrize(("number", "control"), [(3, "facts_share"), (3, "summaries_share"), (4, "compact_at")])
def test_a_control_moves_its_own_side(open_notebook, number, control):
    page = open_notebook(number)
    left, right = page.locator(".panel").nth(0), page.locator(".panel").nth(1)
    before = left.locator("svg").inner_html(), right.locator("svg").inner_html()
    left.get_by_label(control).press("End")
    assert left.locator("svg").inner_html() != before[0]
    assert right.locator("svg").inner_html() == before[1]


def test_a_tuning_run_gives_a_decision_and_shows_the_policy_at_work(open_notebook):
    page = open_notebook(8)
    expect(page.locator(".jp-OutputArea strong").first).to_have_text(re.compile("^(Keep the default|Deploy)"))
    page.get_by_label("turn", exact=True).fill("0")
    expect(page.locator("[data-total=raw]")).to_have_text("1")


def test_the_viewer_says_how_to_trust_a_report_and_then_downloads(browser, lab, folder):
    ctxlab.report(example(), out=folder / "report.html")
    page = lab.open(browser, "report.html")
    page.set_default_timeout(PATIENCE_MS)
    report = page.frame_locator("iframe")
    report.locator("h1").wait_for()
    assert "press Trust HTML" in report.locator("body").inner_text()
    page.get_by_role("button", name="Trust HTML").click()
    report.get_by_label("Search").wait_for()
    for name, start in {"CSV": '\ufeff"strategy"', "SVG": "<?xml"}.items():
        with page.expect_download() as download:
            report.get_by_role("link", name=name).first.click()
        assert download.value.path().read_text().startswith(start)
