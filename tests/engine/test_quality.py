"""Quality on the bundled chats, held to stored baselines. Raise a baseline when the engine gets better."""

import pytest

import ctxlab

SLACK = 0.03  # int8 vectors differ a little between processors


@pytest.mark.parametrize(
    ("data", "window", "measure", "baseline"),
    [
        ("test", 1024, "evidence_recall", 0.96),
        ("test", 1024, "value_kept", 0.73),
        ("assistant", 1024, "evidence_recall", 1),
        ("assistant", 2048, "evidence_recall", 1),
        ("agent", 1024, "next_step", 0.74),
        ("agent", 2048, "next_step", 0.98),
    ],
)
def test_the_default_keeps_its_quality(data, window, measure, baseline):
    chats = 24 if measure == "value_kept" else 8  # which values fit differs widely from chat to chat
    result = ctxlab.compare(data, ["default"], model=None, window=window, part=chats, cache=False, progress=False)
    assert result.estimate("default", measure).mean >= baseline - SLACK
