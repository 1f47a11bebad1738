# ruff: noqa: F811
import base64
import csv
import io
import re

import ctxlab
from ctxlab.cli import main
from ctxlab.lab.report import export, write
from tests.fakes.browser import browser, opened  # noqa: F401
from tests.fakes.results import HOSTILE, example


def with_attachments(path):
    html = path.read_text()
    return html + "".join(base64.b64decode(data).decode() for data in re.findall(r";base64,([^\"]*)", html))


def test_hostile_text_stays_text_and_nothing_is_requested(browser, tmp_path):
    result = example(HOSTILE, HOSTILE, note=HOSTILE[0])
    path = ctxlab.report(result, result, out=tmp_path / "r.html", title=HOSTILE[1], include_text=True)
    page, events = opened(browser, path, width=375)
    page.evaluate("document.querySelectorAll('details').forEach(node => node.open = true)")
    assert events == [path.as_uri()]
    assert page.evaluate("window.hacked") is None
    assert page.locator("h1").all_inner_texts() == [HOSTILE[1]]
    assert page.locator("script").count() == 1
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
    misses = page.locator(".misses").first.inner_text()
    assert all(text in misses for text in (*HOSTILE[:5], "{{ 7 * 7 }} [red]我住在南山区"))
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_the_finding_leads_and_tables_sort_by_number(browser, tmp_path):
    page, _ = opened(browser, ctxlab.report(example(), out=tmp_path / "r.html"))
    assert page.locator("h1").inner_text() == "default was measured first."
    names = page.locator("tbody td:first-child")
    page.get_by_role("button", name="Prompt tokens").click()
    assert names.all_inner_texts() == ["bm25", "default", "window"]
    page.get_by_role("button", name="Prompt tokens").click()
    assert names.all_inner_texts() == ["window", "default", "bm25"]


def test_a_miss_opens_under_its_layer_and_downloads_work(browser, tmp_path):
    page, _ = opened(browser, ctxlab.report(example(), out=tmp_path / "r.html"))
    assert not page.locator(".miss").first.is_visible()
    page.locator("summary", has_text="default").click()
    page.locator("summary", has_text="Lost by recall").first.click()
    assert "Conversation#1" in page.locator(".miss:visible").first.inner_text()
    for name, start in {"CSV": '\ufeff"strategy"', "SVG": "<?xml"}.items():
        with page.expect_download() as download:
            page.get_by_role("link", name=name).first.click()
        assert download.value.path().read_text().startswith(start)


def test_print_fits_the_page_and_opens_the_layers(browser, tmp_path):
    page, _ = opened(browser, ctxlab.report(example(HOSTILE), out=tmp_path / "r.html"), width=680)
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") <= 680
    assert page.evaluate("document.querySelector('details details').checkVisibility()")
    assert not page.locator(".save").first.is_visible()


def test_text_and_ids_are_in_no_file_unless_asked_for(tmp_path):
    result = example(questions=["Is Zelda's password: hunter2hunter2 right?"])
    files = [write(result, tmp_path / f"one.{ending}") for ending in ("html", "csv", "tex", "svg")]
    for path in files + export(result, folder=tmp_path, formats=["csv", "tex", "svg"]):
        assert not re.search("Zelda|Quentin", with_attachments(path)), path.name
    asked = with_attachments(ctxlab.report(result, out=tmp_path / "asked.html", include_text=True))
    assert "Zelda" in asked
    assert "Quentin" in asked
    assert "hunter2" not in asked


def test_exports_keep_text_inert(tmp_path):
    texts = (*HOSTILE, "+1", " @x", "-2+3", "\t=1", "a;=1")
    paths = {path.name: path for path in export(example(texts), folder=tmp_path / "new")}
    rows = list(csv.reader(io.StringIO(paths["example_results.csv"].read_text("utf-8-sig"))))
    assert [row[0].removeprefix("'") for row in rows[1:]] == list(texts)
    assert not any(row[0].lstrip().startswith(tuple("=+-@")) for row in rows)
    latex = paths["example_results.tex"].read_text()
    assert r"\textbackslash{}input\{secret\} 100\% \$\textbackslash{}frac\$ \& \#\_" in latex
    assert {line.count(" & ") for line in latex.splitlines() if line.endswith(r"\\")} == {3}
    assert paths["example_recall.png"].read_bytes().startswith(b"\x89PNG")
    assert paths["example_recall.pdf"].read_bytes().startswith(b"%PDF")


def test_the_command_reports_saved_results(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    example().save("a.json.gz")
    assert main(["report", "a.json.gz", "a.json.gz", "--include-text"]) == 0
    html = (tmp_path / "report.html").read_text()
    assert 'id="example_2"' in html
    assert "saved without its text" in html
    assert main(["report", "a.json.gz", "--export", "out", "--formats", "tex"]) == 0
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["example_results.tex"]
    assert main(["report", "report.html"]) == 2
    assert "is not a saved ctxlab result" in capsys.readouterr().err
