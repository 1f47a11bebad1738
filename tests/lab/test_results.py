import gzip
import json
from pathlib import Path

import matplotlib
import pandas as pd
import pytest
from rich.console import Console

import ctxlab
from ctxlab.lab import plots
from ctxlab.lab.results import loading
from ctxlab.lab.results.tables import readable, to_latex
from tests.fakes.results import HOSTILE, example


def test_a_saved_result_loads_equal(tmp_path):
    result = example(questions=["我住在哪?"])
    result.rows["f1"] = [0.1 + 0.2, float("nan")] * (len(result.rows) // 2)
    result.rows["accuracy"] = float("nan")
    loaded = ctxlab.load(result.save(tmp_path / "r.json.gz", include_text=True))
    pd.testing.assert_frame_equal(loaded.df, result.df, check_exact=True)
    assert (type(loaded), loaded.meta) == (type(result), result.meta)
    assert (tmp_path / "r.json.gz").stat().st_mode & 0o077 == 0


def test_a_small_price_is_not_shown_as_zero():
    shown = readable(pd.DataFrame({"cost_per_turn": [0.000472, 0.000702], "cost_per_chat": [0.0179, 0.0291]}))
    assert shown.to_numpy().tolist() == [["0.00047", "0.018"], ["0.00070", "0.029"]]


def test_saving_leaves_out_text_but_no_number(tmp_path):
    result = example()
    path = result.save(tmp_path / "r.json.gz")
    assert b"Zelda" not in gzip.decompress(path.read_bytes())
    assert b"Quentin" not in gzip.decompress(path.read_bytes())
    pd.testing.assert_frame_equal(ctxlab.load(path).table(), result.table())
    assert "Zelda" in result.df.question[0]


def test_meta_holds_no_path_key_or_address():
    meta = example(
        data=Path("/home/ann/chats.jsonl"),
        folder="C:\\Users\\ann\\My Files\\more.jsonl",
        error="cannot read /home/ann/x.db: gone",
        model={"name": "org/model@http://ann:pw@localhost:1/v1?key=ann", "api_key": "ann", "max_tokens": 3},
    ).meta
    assert "ann" not in json.dumps(meta).replace("cannot", "")
    assert meta["settings"] == {
        "data": "chats.jsonl",
        "folder": "more.jsonl",
        "error": "cannot read x.db: gone",
        "model": {"name": "org/model@http://HOST", "max_tokens": 3},
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<html>", "not a saved"),
        (gzip.compress(b"[]"), "not a saved"),
        (gzip.compress(b"[" * 5000), "not a saved"),
        (gzip.compress(b'{"format": 1}' * 9)[:-12], "cut short"),
        (gzip.compress(b'{"format": 2}'), "has format 2"),
        (gzip.compress(b'{"format": 1, "kind": "os.system", "meta": {}, "rows": {}}'), "does not know"),
        (gzip.compress(b" " * 10_001), "limit"),
    ],
    ids=lambda value: "file" if isinstance(value, bytes) else None,  # gzip holds the time, and workers must agree
)
def test_a_bad_file_gets_its_cause(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(loading, "MAX_BYTES", 10_000)
    (tmp_path / "r").write_bytes(content)
    with pytest.raises(ctxlab.CtxlabError, match=message):
        ctxlab.load(tmp_path / "r")


def test_notebook_and_terminal_show_hostile_text_as_text():
    result = example(HOSTILE, HOSTILE)
    assert "<script>" not in result._repr_html_()
    assert "&lt;script&gt;" in result._repr_html_()
    console = Console(width=200, record=True)
    console.print(result)
    shown = console.export_text()
    assert "[red]我住在南山区" in shown
    assert "\x1b" not in shown + repr(result)


def test_charts_leave_matplotlib_alone_and_render_the_same_twice():
    before = dict(matplotlib.rcParams.copy())
    table = pd.DataFrame({"by": ["a", "a", "b"], "x": [1, 2, 1], "y": [0.1, None, 0.3], "y_low": 0.0, "y_high": 0.5})
    first, second = (plots.render(plots.lines(table, "x", "y", "by", title="$a_$"), "svg") for _ in range(2))
    assert first == second
    assert all(matplotlib.rcParams[name] == before[name] for name in ("font.family", "text.parse_math", "axes.grid"))


def test_a_strategy_keeps_its_colour_in_any_company():
    crowd = plots.colours(["mine", "bm25", "default", *"abcdef"])
    assert crowd["default"] == plots.colours(["default"])["default"]
    assert len(set(crowd.values())) == len(crowd)


def test_bounds_are_written_as_pdflatex_takes_them():
    assert r"$\geq$ 5 and $\leq$ 6" in to_latex(pd.DataFrame({"holds_if": ["≥ 5 and ≤ 6"]}))


def test_a_peer_has_its_own_colour_and_a_variant_takes_its_familys_if_that_is_free():
    assert plots.colours(["langmem", "llamaindex"])["llamaindex"] == plots.colours(["llamaindex"])["llamaindex"]
    assert plots.colours(["bm25:b=0.3", "dense"])["bm25:b=0.3"] == plots.COLOURS["bm25"]
    assert len(set(plots.colours(["bm25:b=0.3", "bm25"]).values())) == 2
