"""Small chats that need no download."""

import json
import re

from ctxlab import Chat, Policy

_PIECE = re.compile(r"[A-Za-z]+|\S")
TOPICS = ["weather", "garden", "football", "painting", "traffic", "baking", "history", "music", "camping", "chess"]


def count_pieces(text):
    return len(_PIECE.findall(text))


def small_chat(window=600, *, preset="default", system="Be brief.", chat=None, **fields):
    policy = Policy.preset(preset, **{"window": window, "reply": 0, "embedder": "none", **fields})
    return Chat(policy, **{"system": system, "tokenizer": count_pieces, **(chat or {})})


def user(text, **more):
    return {"role": "user", "content": text, **more}


def assistant(text, **more):
    return {"role": "assistant", "content": text, **more}


def call(*ids, arguments=None):
    function = {"name": "lookup", "arguments": json.dumps(arguments or {"q": "x"})}
    return assistant(None, tool_calls=[{"id": name, "type": "function", "function": function} for name in ids])


def result(name, text="ok"):
    return {"role": "tool", "tool_call_id": name, "content": text}


def chatter(turns):
    for turn in range(turns):
        topic = TOPICS[turn % len(TOPICS)]
        yield user(f"People keep talking about {topic} around here.")
        yield assistant(f"Many of them enjoy {topic} a great deal, and talk about it often.")


def chinese_chatter(turns):
    for turn in range(turns):
        topic = ["天气", "花园", "足球", "画画", "烘焙"][turn % 5]
        yield user(f"大家最近总在聊{topic}。")
        yield assistant(f"很多人都喜欢{topic}，聊得很热闹。")


def whole(context):
    return "\n".join(str(message["content"]) for message in context.messages)


def assert_tools_paired(messages):
    """Each result follows its call, and only the prompt's last call may lack a result."""
    awaited = []
    for message in messages:
        if message["role"] == "tool":
            assert message["tool_call_id"] in awaited
            awaited.remove(message["tool_call_id"])
        else:
            assert not awaited
            awaited = [each["id"] for each in message.get("tool_calls", ())]
