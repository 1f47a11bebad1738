"""Files written by version 0.1.0 keep opening. The fixtures are never written again."""

from pathlib import Path

import pytest

import ctxlab

SAVED = Path(__file__).parent / "fixtures/saved"


def test_a_policy_of_format_1():
    policy = ctxlab.Policy.load(SAVED / "policy_v1.toml")
    assert (policy.window, policy.facts_share, policy.recall, policy.marker) == (2000, 0.22, False, "off")


def test_a_result_of_format_1(tmp_path):
    result = ctxlab.load(SAVED / "compare_v1.json.gz")
    assert result.estimate("default").mean == pytest.approx(0.6)
    assert "it gets 60% of the questions right" in ctxlab.report(result, out=tmp_path / "report.html").read_text()
