import subprocess
import sys

import pytest

from ctxlab.cli.entry import VERBS, main


def test_help_lists_the_verbs_and_loads_nothing_heavy():
    shown = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ctxlab", "--help"], capture_output=True, text=True
    )
    assert shown.returncode == 0
    assert all(verb in shown.stdout for verb in VERBS)
    assert not any(library in shown.stderr for library in ("pandas", "numpy", "pydantic", "transformers"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["tnue"], "did you mean 'tune'"),
        (["tune", "--trials", "many"], "not a whole number"),
        (["tune", "--out", "policy.yaml"], "must end in"),
        (["tune", "--out", "missing/policy.toml"], "does not exist"),
        (["tune", "absent.jsonl"], "absent.jsonl"),
        (["tune", "chats.csv", "--out", "./chats.csv"], "would overwrite an input"),
        (["sweep", "--grid", "window"], "is not like"),
        (["report", "absent.json.gz"], "No such file"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(words, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chats.csv").write_text("role,content\nuser,hello\n")
    assert main(words) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
