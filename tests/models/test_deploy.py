import re

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

import ctxlab
from ctxlab.integrations.langchain import PolicyMiddleware
from tests.fakes.models import SMALL

POLICY = ctxlab.Policy(window=300, reply=8, embedder="none")
ASKED = "What is the capital of France?"


def test_the_openai_example_holds_a_conversation(real_server, pytestconfig, tmp_path, monkeypatch, capsys):
    page = (pytestconfig.rootpath / "docs/deploy.md").read_text(encoding="utf-8")
    example = re.findall(r"```py\n(.*?)```", page, re.DOTALL)[0].replace(
        "http://localhost:8000/v1", real_server.base_url
    )
    monkeypatch.chdir(tmp_path)
    POLICY.replace(reply=12).save("policy.toml")
    for text in ("Hello.", ASKED):
        exec(example, names := {"input": lambda _, text=text: text})
    assert "Paris" in capsys.readouterr().out
    assert [message["role"] for message in names["chat"].history] == ["user", "assistant"] * 2


def test_a_real_server_counts_an_agent_s_prompt_within_the_budget(real_server):
    model = ChatOpenAI(model=SMALL, base_url=real_server.base_url, api_key="unused", max_tokens=POLICY.reply)
    agent = create_agent(model, middleware=[PolicyMiddleware(POLICY, tokenizer=SMALL)])
    history = [
        message
        for day in range(40)
        for message in (("user", f"On day {day} we walked by the river."), ("assistant", "That sounds pleasant."))
    ]
    *kept, reply = agent.invoke({"messages": [*history, ("user", ASKED)]})["messages"]
    assert len(kept) == 81 and reply.text
    assert 50 < reply.usage_metadata["input_tokens"] <= POLICY.budget
