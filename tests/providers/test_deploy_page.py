import re

from ctxlab import Policy
from tests.fakes.chats import chatter


def test_the_example_for_a_model_with_no_tokenizer_keeps_to_its_window(provider, pytestconfig, tmp_path, monkeypatch):
    page = (pytestconfig.rootpath / "docs/deploy.md").read_text(encoding="utf-8")
    example = next(code for code in re.findall(r"```py\n(.*?)```", page, re.DOTALL) if "count_tokens" in code)
    monkeypatch.chdir(tmp_path)
    policy = Policy(window=600, reply=50, embedder="none")
    policy.save("policy.toml")
    exec(example.replace("Anthropic()", "client"), names := {"input": lambda _: "Hello", "client": provider.anthropic})
    chat = names["chat"]
    for message in chatter(40):
        chat.add(message)
        if message["role"] == "user" and chat.context().tokens > 0.85 * policy.budget:
            break
    for request in (chat.context().request("anthropic", model="claude"), names["fitted"](chat)):
        provider.anthropic.messages.create(**request)
    assert sum(provider.usage[1]) > policy.budget >= sum(provider.usage[2])
