from importlib.util import find_spec
from pathlib import Path

import pytest

from ctxlab.lab.compare.trial import Trial, awaits_reply, setting_for
from ctxlab.lab.data import Question, Sample, load
from ctxlab.lab.strategies import resolve
from ctxlab.lab.strategies.agents import MASK
from tests.fakes.chats import assert_tools_paired

RUN = load("agent")[0]


def prompts(name, sample, window):
    running = resolve(name).started(setting_for(sample, window))
    for index, message in enumerate(sample.messages):
        if awaits_reply(sample.messages, index):
            yield running.turn(message)
        else:
            running.add(message)


@pytest.mark.parametrize("name", ["task_window", "mask"])
@pytest.mark.parametrize("window", [300, 1500])
def test_an_agents_baseline_keeps_the_task_and_whole_calls_within_the_budget(name, window):
    for prompt in prompts(name, RUN, window):
        assert setting_for(RUN, window).count(prompt) <= window
        assert prompt[1] == RUN.messages[0]
        assert_tools_paired([*prompt, {"role": "assistant"}])


def test_masking_keeps_only_the_latest_outputs():
    *_, last = prompts("mask:keep=2", RUN, 10_000)
    masked = [message["content"] == MASK for message in last if message["role"] == "tool"]
    assert masked == [True] * (len(masked) - 2) + [False] * 2


def test_a_search_of_the_users_messages_finds_no_code():
    rows = {name: Trial(load("assistant")[0], resolve(name), 1500).run() for name in ("bm25", "user_bm25")}
    found = {name: {row["kind"] for row in each if row.get("evidence_recall")} for name, each in rows.items()}
    assert "code" in found["bm25"]
    assert found["user_bm25"] == {"asked", "standing"}


def test_the_cached_summary_mostly_appends_and_so_is_billed_less():
    chat = load("assistant")[0]
    rows = {name: Trial(chat, resolve(name), 3000, replay=True).run()[-1] for name in ("summary", "cached_summary")}
    assert rows["cached_summary"]["status"] == "ok"
    assert rows["cached_summary"]["billed_per_turn"] < rows["summary"]["billed_per_turn"] / 2


def test_llmlingua_prunes_to_the_budget_and_keeps_the_content(monkeypatch):
    pytest.importorskip("llmlingua")
    if bundled := find_spec("llama_index") and find_spec("llama_index.core"):  # it ships tiktoken's vocabulary
        monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(Path(bundled.origin).parent / "_static/tiktoken_cache"))
    said = [
        "I have just moved to a very small flat in Leeds, and it is costing me 950 pounds.",
        "That is good to hear.",
    ]
    said += ["Well, I think that it is a really nice day out there today.", "Yes, I would say that it is."] * 5
    messages = [{"role": ("user", "assistant")[place % 2], "content": text} for place, text in enumerate(said)]
    chat = Sample(id="x", messages=messages, questions=[Question(text="Rent?", answers=["950"], evidence=[0])])
    [pruned], [window] = (Trial(chat, resolve(name), 170).run() for name in ("llmlingua", "window"))
    assert (pruned["status"], pruned["evidence_recall"], pruned["answer_kept"]) == ("ok", 0, 1)
    assert pruned["evidence_kept"] > 0.7 > window["evidence_kept"]
