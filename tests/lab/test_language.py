"""Every phrase that a result can say has its Chinese, and a Chinese report has no English left in it."""

import ast
import re
from pathlib import Path
from string import Formatter

import pytest

import ctxlab
from ctxlab import CtxlabError, Policy
from ctxlab.lab import language
from ctxlab.lab.compare import prose
from ctxlab.lab.data import load
from ctxlab.lab.metrics import DEFINITIONS
from ctxlab.lab.results import reasons, tables, terms
from ctxlab.lab.timeline import bursts
from tests.fakes.browser import browser, opened  # noqa: F401

LAB = Path(language.__file__).parent


def strings(value):
    if isinstance(value, str):
        return [value]
    return [text for item in (value.values() if isinstance(value, dict) else value) for text in strings(item)]


def phrases():
    """The literal arguments of `say`, and the tables whose entries are passed to it."""
    found = []
    for path in LAB.rglob("*.py"):
        if "ctxlab.lab.language import" in (source := path.read_text()):
            calls = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)]
            said = [call.args[0] for call in calls if getattr(call.func, "id", "") == "say"]
            found += [argument.value for argument in said if isinstance(argument, ast.Constant)]
    for path in LAB.rglob("*.html"):
        found += [phrase for _, phrase in re.findall(r"""say\((["'])(.+?)\1[,)]""", path.read_text())]
    for module in (prose, reasons, terms):
        found += strings([value for name, value in vars(module).items() if name.isupper() and _is_wording(name, value)])
    return dict.fromkeys([*found, *strings([tables.HEADINGS, DEFINITIONS])])


def _is_wording(name, value):
    return isinstance(value, dict) and name != "_VERBATIM"


def fields(phrase):
    return {(name, spec) for _, name, spec, _ in Formatter().parse(phrase) if name}


def test_every_phrase_has_a_translation_with_the_same_fields():
    assert [phrase for phrase in phrases() if phrase not in language.chinese()] == []
    assert [english for english, chinese in language.chinese().items() if fields(english) != fields(chinese)] == []


def test_a_chinese_report_has_no_english_sentence(browser, tmp_path):  # noqa: F811
    chats = [{"messages": sample.messages} for sample in load("dev") if sample.language == "zh"][:2]
    policy, quiet = Policy(window=600, reply=0, embedder="none"), {"progress": False, "tokenizer": len}
    results = [
        ctxlab.compare(chats, {"window": "window", "default": policy}, model=None, window=600, replay=True, **quiet),
        ctxlab.tune(chats, policy=policy, trials=2, jobs=1, **quiet),
        ctxlab.sweep(chats, {"facts_share": [0.1, 0.3]}, policy=policy, window=600, jobs=1, **quiet),
        ctxlab.picture(chats[0]["messages"], policy, tokenizer=len),
        ctxlab.frontier(chats, {"window": "window", "default": policy}, windows=[600], jobs=1, **quiet),
        bursts([{"messages": chats[0]["messages"][:30]}], window=300, speed=200, **quiet),
    ]
    page, _ = opened(browser, ctxlab.report(results, out=tmp_path / "r.html", language="zh"))
    assert page.locator("html").get_attribute("lang") == "zh"
    text = " | ".join(
        page.locator("h1, h2, h3, p, th, dt, summary, .terms dd, .miss, .legend span").all_text_contents()
    )
    text = re.sub("debounce only|anchors only|rejected candidate", "", text)  # names, which the page defines
    charts = " | ".join(page.locator("img").evaluate_all("images => images.map(image => image.alt)"))
    assert re.findall(r"[A-Za-z]+ [a-z]+\b[^|]{0,30}", text + charts) == []
    assert results[0].finding().isascii()
    headings = {heading for heading in page.locator("th").all_text_contents() if heading.isascii()}
    assert headings <= {"n", *Policy.model_fields}
    assert not {"ok", "step"} & {*page.locator("td, dd, option").all_text_contents()}


def test_a_kind_with_no_translation_stays_wholly_in_english_and_says_so(browser, tmp_path):  # noqa: F811
    result = ctxlab.load(LAB.parents[1] / "data/results/drift.json.gz")
    page, _ = opened(browser, ctxlab.report(result, out=tmp_path / "r.html", language="zh"))
    assert "没有中文版" in page.locator("header .note").inner_text()
    assert "".join(page.locator("h1, .finding, th, .terms").all_text_contents()).isascii()


def test_an_unknown_language_is_named():
    with pytest.raises(CtxlabError, match="zh"), language.speaking("fr"):
        pass
