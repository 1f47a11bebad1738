"""The examples of the docs, the docstrings and 0.3.0's docs run, links lead somewhere, and no field is undocumented."""

import argparse
import doctest
import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest

from ctxlab import Policy
from ctxlab.policy import PRESETS

ROOT = Path(__file__).parent.parent
DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", *DOCS, ROOT / "data/README.md"]
TEXTS = {str(page.relative_to(ROOT)): page.read_text(encoding="utf-8") for page in PAGES}
RELEASED = (ROOT / "tests/fixtures/examples_0_3_0.md").read_text(encoding="utf-8").split("\n## ")[1:]


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def programs():
    """Each page's Python blocks. A page of 0.3.0 is left out while today's pages show all of its blocks."""
    found = {name: blocks(text, "python") for name, text in TEXTS.items()}
    shown = {block for page in found.values() for block in page}
    for section in RELEASED:
        if not shown.issuperset(examples := blocks(section, "python")):
            found[f"0.3.0/{section.split()[0]}"] = examples
    return [pytest.param(examples, id=name) for name, examples in found.items() if examples]


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)
    headings = re.findall(r"^#+ (.+)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("examples", programs())
def test_the_examples_run(examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for example in examples:
        exec(example, names)


def test_the_examples_in_docstrings_run(monkeypatch):
    monkeypatch.chdir(ROOT)  # some read the recorded results
    paths = [path for path in sorted(ROOT.glob("ctxlab/**/*.py")) if ">>> " in path.read_text(encoding="utf-8")]
    names = [".".join(path.relative_to(ROOT).with_suffix("").parts) for path in paths]
    assert names
    assert [name for name in names if doctest.testmod(import_module(name), optionflags=doctest.ELLIPSIS).failed] == []


def test_each_command_that_is_shown_has_valid_options():
    script = "".join(block for text in [*TEXTS.values(), *RELEASED] for block in blocks(text, "sh"))
    commands = re.findall(r"^ctxlab (.+)", script.replace("\\\n", ""), re.MULTILINE)
    assert commands
    for verb, *words in (shlex.split(command, comments=True) for command in commands):
        parser = argparse.ArgumentParser(verb, allow_abbrev=False)
        import_module(f"ctxlab.cli.{verb}").configure(parser)
        parser.parse_args(words)


def test_links_lead_to_files_and_headings():
    for name, text in TEXTS.items():
        for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", text):
            path = (ROOT / name).parent / target if target else ROOT / name
            assert path.exists(), f"{name} links to {target}"
            assert not anchor or anchor in anchors(path), f"{name} links to {target}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in DOCS if f"docs/{page.name}" not in TEXTS["README.md"]] == []


def test_the_policy_page_gives_every_field_its_true_values():
    rows = re.findall(r"^\| `(\w+)` \|(.*?)\|(.*?)\|(.*?)\|", TEXTS["docs/policy.md"], re.MULTILINE)
    for column, preset in enumerate(PRESETS, 1):
        written = {row[0]: row[column].strip() or row[1].strip() for row in rows}
        assert written.keys() == Policy.model_fields.keys()
        assert Policy(**written) == Policy.preset(preset)
