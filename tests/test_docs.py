"""The docs' examples run, their links lead somewhere, and the policy page is complete."""

import re
from pathlib import Path

import pytest

from ctxlab import Policy
from ctxlab.policy import PRESETS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for example in examples(page):
        exec(compile(example, page.name, "exec"), names)


def test_links_lead_to_files_and_the_readme_lists_every_page():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http|#)([^)#\s]+)[^)\s]*\)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text(encoding="utf-8")] == []


def test_the_policy_page_gives_every_field_its_true_values():
    rows = re.findall(r"^\| `(\w+)` \|(.*?)\|(.*?)\|(.*?)\|", (ROOT / "docs/policy.md").read_text(), re.MULTILINE)
    for column, preset in enumerate(PRESETS, 1):
        written = {row[0]: row[column].strip() or row[1].strip() for row in rows}
        assert written.keys() == Policy.model_fields.keys()
        assert Policy(**written) == Policy.preset(preset)
