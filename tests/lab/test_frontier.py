import pytest

import ctxlab
from ctxlab.lab.frontier import frontier


@pytest.fixture(scope="module")
def result():
    strategies = {"last_50%": "window", "bm25": "bm25"}
    return frontier("assistant", strategies, windows=[600, 1500], prices=3, part=2, cache=False, progress=False)


def test_each_point_has_the_tokens_really_spent_and_the_full_history_is_one(result):
    table = result.table()
    assert table["strategy"].tolist() == ["last_50%", "last_50%", "bm25", "bm25", "full"]
    assert (table["prompt_tokens"][:4] <= table["window"][:4]).all()
    assert table["prompt_tokens"][4] > 7000
    assert table["on_frontier"][[1, 4]].tolist() == [False, True]
    assert "for bm25" in result.finding()


def test_the_latex_table_is_wide_and_escaped(result):
    rows = [line for line in result.latex().splitlines() if line.endswith(r"\\")]
    assert [row.count("&") for row in rows] == [2, 6, 6, 6, 6]
    assert rows[2].startswith(r"last\_50\% &")
    assert [row.count("textbf") for row in rows[2:]] == [0, 2, 0]


def test_a_saved_frontier_opens_with_its_charts(result, tmp_path):
    loaded = ctxlab.load(result.save(tmp_path / "r.json.gz"))
    assert loaded.latex() == result.latex()
    assert list(loaded.figures()) == ["quality_by_tokens", "quality_by_cost"]
