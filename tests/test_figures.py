from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_committed_figure_is_shown_by_a_page_or_notebook():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("notebooks/*.ipynb")]
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    assert [path.name for path in (ROOT / "figures").iterdir() if f"figures/{path.name}" not in text] == []
