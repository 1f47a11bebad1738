# ruff: noqa: F811
import ast
import base64
import csv
import io
import re
from inspect import signature
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.image import imread

import ctxlab
from ctxlab.cli import main
from ctxlab.lab import plots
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


@pytest.fixture(scope="module")
def compared():
    strategies = {"window": "window", "bm25": "bm25", "mine": ctxlab.Policy(embedder="none", facts=False)}
    return ctxlab.compare("dev", strategies, model=None, window=500, part=2, progress=False)


def test_misses_agree_with_the_headline_measure_and_can_be_filtered(browser, compared, tmp_path):
    page, _ = opened(browser, ctxlab.report(compared, out=tmp_path / "r.html"))
    score = compared.estimate("window")
    missed = round(score.n * (1 - score.mean))
    assert f"{missed} of {score.n}" in page.locator(".misses > details > summary").first.inner_text()
    assert compared.reasons().query("strategy == 'window'")["misses"].sum() == missed

    page.get_by_label("Strategy", exact=True).select_option(label="window")
    assert page.locator(".miss:visible").count() == missed
    assert "Use a strategy that searches" in page.locator(".advice:visible", has_text="Use").inner_text()
    first = compared.details().iloc[0]
    page.get_by_label("Kind", exact=True).select_option(label=first["kind"])
    page.get_by_label("Search").fill(first["question"].upper())
    wanted = compared.details().query("strategy == 'window' and kind == @first.kind and question == @first.question")
    assert page.locator(".miss:visible").count() == len(wanted) < missed


def test_terms_are_defined_before_the_table_and_shares_are_percentages(browser, compared, tmp_path):
    page, _ = opened(browser, ctxlab.report(compared, out=tmp_path / "r.html"))
    headings = page.locator("table").first.locator("th").all_text_contents()[1:]
    assert {"window", "bm25", *headings} <= set(page.locator(".lead dt").all_inner_texts())
    assert not re.search(r"\b[01]\.\d\d", " ".join(page.locator("table, header").all_inner_texts()))


@pytest.mark.parametrize("width", [340, 700, 1000])
def test_no_table_is_cut_off(browser, compared, tmp_path, width):
    many = example([f"strategy {number}" for number in range(20)])
    page, _ = opened(browser, ctxlab.report(compared, many, out=tmp_path / "r.html"), width)
    hidden = page.locator("html, .scroll").evaluate_all("nodes => nodes.map(n => n.scrollWidth - n.clientWidth)")
    hidden += page.locator(".scroll").evaluate_all("nodes => nodes.map(n => n.scrollHeight - n.clientHeight)")
    assert set(hidden) == {0}


def test_a_table_that_scrolls_says_so(browser, tmp_path):
    many = example([f"strategy {number}" for number in range(41)])
    page, _ = opened(browser, ctxlab.report(many, out=tmp_path / "r.html"))
    assert "see all 41 rows" in page.locator(".scroll + .note").inner_text()


def test_the_page_follows_a_dark_theme(browser, tmp_path):
    path = ctxlab.report(example(), out=tmp_path / "r.html")
    for scheme, dark_page in (("light", False), ("dark", True)):
        page, _ = opened(browser, path, color_scheme=scheme)
        shot = imread(io.BytesIO(page.screenshot()))[..., :3]
        assert (shot.mean() < 0.25) == dark_page


def test_a_bar_s_label_stands_at_its_end_however_wide_its_interval():
    table = pd.DataFrame({"arm": ["a", "b"], "share": [0, 0.5], "share_low": [0, 0.1], "share_high": [0.55, 0.9]})
    labels = plots.bars(table, "arm", "share", title="", percent=True).axes[0].texts
    assert [(label.get_text(), label.xy[0]) for label in labels] == [("0%", 0), ("50%", 0.5)]


def test_a_precision_keeps_its_colour_in_every_chart():
    assert len({*plots.colours(["nf4, cold", "nf4, cached"]).values(), plots.colours(["fp16", "nf4"])["nf4"]}) == 1


def test_the_program_for_reproducing_runs_as_written(browser, compared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, _ = opened(browser, ctxlab.report(compared, out=tmp_path / "r.html"))
    names = {}
    exec(page.locator("pre").inner_text(), names)
    assert names["result"].table().equals(compared.table())


def test_what_was_held_in_memory_becomes_a_variable_to_set(tmp_path):
    result = example(data="...", strategies_=[object()], api_key="k3y", policy=ctxlab.Policy(reply=1))
    html = ctxlab.report(result, out=tmp_path / "r.html").read_text()
    assert "(data=data, strategies_=strategies_, policy=ctxlab.Policy(window=4096, reply=1))" in html
    assert "First set data, strategies_ as" in html
    assert "k3y" not in html


def recorded():
    """One recorded result of each kind."""
    results = map(ctxlab.load, sorted((Path(__file__).parents[2] / "data/results").glob("*.json.gz")))
    return list({result.kind: result for result in results}.values())


def test_each_kind_of_report_fits_a_phone_sorts_and_names_a_real_command(browser, tmp_path):
    quiet = {"tokenizer": len, "part": 1, "progress": False}
    policy = ctxlab.Policy(window=1500, reply=0, embedder="none")
    fresh = [
        ctxlab.sweep("dev", {"facts_share": [0.1, 0.3]}, policy=policy, jobs=1, **quiet),
        ctxlab.tune("dev", policy=policy, trials=2, jobs=1, **quiet),
    ]
    path = ctxlab.report(recorded(), fresh, out=tmp_path / "r.html")
    page, events = opened(browser, path, width=360)
    assert events == [path.as_uri()]
    hidden = page.locator("html, .scroll").evaluate_all("nodes => nodes.map(n => n.scrollWidth - n.clientWidth)")
    assert set(hidden) == {0}
    page.set_viewport_size({"width": 1400, "height": 800})
    for article in page.locator("article").all():
        heading = article.locator("th:visible").first
        heading.click()
        assert heading.get_attribute("aria-sort")
        command = article.locator("pre").inner_text()
        if command.startswith("import"):
            call = ast.parse(command).body[1].value
            signature(eval(ast.unparse(call.func))).bind(**{keyword.arg: None for keyword in call.keywords})
        else:
            assert "/" not in "".join(re.findall(r"--out (\S+)", command))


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
