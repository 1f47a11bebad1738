import pytest

import ctxlab
from ctxlab import CtxlabError, Policy
from ctxlab.lab.data import load
from ctxlab.lab.timeline import Timeline, bursts

POLICY = Policy(window=1500, reply=0, embedder="none")
SAMPLE = load("dev")[0]


def test_each_turn_is_as_the_chat_saw_it():
    timeline = Timeline(SAMPLE.messages[:60], POLICY, tokenizer=len)
    chat = ctxlab.Chat(POLICY, tokenizer=len)
    chat.extend(SAMPLE.messages[:41])
    assert timeline.contexts[20].messages == chat.context().messages
    assert timeline.slider().table()["compactions"][0] == timeline.df["compactions"].sum() > 0
    assert len(timeline.plot().axes[0].collections) == 5


def test_a_conversation_without_turns_is_named():
    with pytest.raises(CtxlabError, match="no user message"):
        Timeline([], POLICY, tokenizer=len)


def test_anchors_save_calls_in_a_real_background_chat(tmp_path):
    short = SAMPLE.model_copy(update={"messages": SAMPLE.messages[:50], "questions": (), "values": ()})
    result = bursts([short], window=2000, tokenizer=len, speed=100, progress=False)
    calls = result.table().set_index("policy")["calls"]
    assert 0 < calls["both"] < calls["neither"]
    assert result.saving().mean == pytest.approx(1 - calls["both"] / calls["neither"])
    assert ctxlab.load(result.save(tmp_path / "r.json.gz")).finding() == result.finding()
