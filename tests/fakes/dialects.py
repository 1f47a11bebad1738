"""Messages in Anthropic's and Bedrock's dialects."""

from tests.fakes.chats import assistant, user

PNG = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA" * 500}}
LOOKUP = {
    "name": "lookup",
    "description": "Look something up.",
    "parameters": {"type": "object", "properties": {"q": {"type": "string", "description": "What."}}, "required": []},
}
TOOLS = [{"type": "function", "function": LOOKUP}]


def text(words, **more):
    return {"type": "text", "text": words, **more}


def thinking(words="I should look it up.", signature="c2lnbmVk"):
    return {"type": "thinking", "thinking": words, "signature": signature}


def tool_use(name, **arguments):
    return {"type": "tool_use", "id": name, "name": "lookup", "input": arguments or {"q": "x"}}


def tool_result(name, content="ok", **more):
    return {"type": "tool_result", "tool_use_id": name, "content": content, **more}


def document(words):
    return {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": words}}


def anthropic_step(*ids, output="ok"):
    return [assistant(list(map(tool_use, ids))), user([tool_result(name, output) for name in ids])]


def bedrock_step(*ids, output="ok"):
    calls = [{"toolUse": {"toolUseId": name, "name": "lookup", "input": {"q": "x"}}} for name in ids]
    results = [{"toolResult": {"toolUseId": name, "content": [{"text": output}]}} for name in ids]
    return [assistant(calls), user(results)]


def openai_step(*ids, output="ok"):
    function = {"name": "lookup", "arguments": '{"q": "x"}'}
    calls = [{"id": name, "type": "function", "function": function} for name in ids]
    return [assistant(None, tool_calls=calls), *({"role": "tool", "tool_call_id": n, "content": output} for n in ids)]


STEPS = [openai_step, anthropic_step, bedrock_step]
