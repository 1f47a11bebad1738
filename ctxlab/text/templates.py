"""Fits messages to a model's chat template.

Templates differ in the roles, orders and tool calls that they take, and many drop what they do not know without a
word. So each is tried once on small conversations, and what comes out decides how later prompts are shaped.
"""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ctxlab.content import Call, Kind, as_openai_tool, blocks_in, identifier, text_block
from ctxlab.errors import ModelError
from ctxlab.messages import (
    SYSTEM_ROLES,
    MessageDict,
    as_openai,
    blocks_of,
    content_text,
    media_parts,
    sent_text,
    without_thinking,
)
from ctxlab.text.frames import Frames, only_copies

Tools = Sequence[Mapping[str, Any]] | None
FILLER = "..."  # the text of a turn that is there only because the order of roles demands one

_SHORT_ID = re.compile(r"[A-Za-z0-9]{9}")
_MARKED = re.compile(r"\bPROBE\w+")  # the texts of a trial conversation, which must all come out
_USER, _AGAIN = {"role": "user", "content": "PROBEuser"}, {"role": "user", "content": "PROBEagain"}
_REPLY = {"role": "assistant", "content": "PROBEreply"}
_ARGUMENTS = {"key": "PROBEvalue"}
_PARAMETERS = {"type": "object", "properties": {"key": {"type": "string", "description": "A key."}}, "required": []}
_SCHEMAS = [{"type": "function", "function": {"name": "lookup", "description": "PROBEtool", "parameters": _PARAMETERS}}]


class ChatTemplate:
    """The chat template of a transformers tokenizer, with what it was found to take."""

    def __init__(self, backend: Any) -> None:
        self._backend = backend
        self._frames = Frames(self._run) if only_copies(backend.get_chat_template()) else None
        self.tried = ""  # all that the trials rendered, which shows the special tokens in use
        self._wants_parts = False
        self._wants_parts = not self._shows([_USER]) and self._shows([_in_parts(_USER)])
        self.shows_names = self._shows([{**_USER, "name": "PROBEname"}])
        self._shows_schemas = "PROBEtool" in self._try([_USER], _SCHEMAS)

        forms = (json.dumps(_ARGUMENTS), _ARGUMENTS)
        form = next((form for form in forms if self._shows([_USER, *_exchange(["call12345"], form)])), None)
        self.shows_calls = calls = form is not None
        arguments = form or "{}"
        self._wants_mapping = not isinstance(arguments, str)
        call, result = exchange = _exchange(["call12345"], arguments, shown=calls)
        self._has_tool_role = self._shows([_USER, *exchange])

        short, two = (_exchange(ids, arguments) for ids in (["call_1"], ["call12345", "call67890"]))
        self._wants_short_ids = calls and not self._shows([_USER, *short])
        self._one_call = calls and not self._shows([_USER, *two])
        self._calls_silently = calls and not self._shows([_USER, *exchange, {**call, "content": "PROBEaside"}, result])
        self._calls_after_reply = not calls or self._shows([_USER, _REPLY, *exchange, _says("assistant", "PROBEend")])
        self._user_after_result = not self._has_tool_role or self._shows([_USER, *exchange, _AGAIN])

        system, late = _says("system", "PROBEsystem"), _says("system", "PROBElate")
        developer = _says("developer", "PROBEdeveloper")
        endings = [[], [_REPLY], exchange if self._has_tool_role else []]
        self._has_system = all(self._shows([system, _USER, *ending]) for ending in endings)
        self._has_late_system = self._has_system and self._shows([system, _USER, _REPLY, late, _AGAIN])
        self._has_developer = self._shows([developer, _USER]) and self._shows([_USER, _REPLY, developer, _AGAIN])
        self._alternates = not (self._shows([_USER, _AGAIN]) and self._shows([_USER, _REPLY, _REPLY, _AGAIN]))
        self._opens_with_user = not (self._shows([_REPLY, _USER]) and self._shows([_REPLY]))

    def _apply(self, messages: Sequence[MessageDict], tools: Tools) -> str:
        messages = list(map(_in_parts, messages)) if self._wants_parts else messages
        return (self._frames and not tools and self._frames.render(messages)) or self._run(messages, tools)

    def _run(self, messages: Sequence[MessageDict], tools: Tools = None) -> str:
        return str(self._backend.apply_chat_template(messages, tools=tools, tokenize=False, add_generation_prompt=True))

    def _try(self, messages: Sequence[MessageDict], tools: Tools = None) -> str:
        try:
            rendered = self._apply(messages, tools)
        except Exception:  # a template is a program, and may raise anything
            return ""
        self.tried += rendered
        return rendered

    def _shows(self, messages: Sequence[MessageDict]) -> bool:
        rendered = self._try(messages, _SCHEMAS if any("tool_calls" in message for message in messages) else None)
        quoted_twice = '\\"PROBEvalue' in rendered
        return not quoted_twice and all(text in rendered for text in _MARKED.findall(json.dumps(messages)))

    def conform(self, messages: Sequence[MessageDict]) -> list[MessageDict]:
        """The messages in a shape that the template renders whole.

        Anthropic's and Bedrock's blocks are bound for those providers, so a prompt that has them is left alone.
        """
        with_blocks = [message for message in messages if isinstance(message.get("content"), list)]
        if any(blocks_of(message, Kind.CALL, Kind.RESULT, Kind.THINKING) for message in with_blocks):
            return list(messages)
        if self._one_call:
            messages = list(_one_call_each(messages))
        shaped: list[MessageDict] = []
        for message in messages:
            for each in self._in_known_roles(message, first=not shaped):
                self._append(shaped, each)
        if self._opens_with_user and shaped and all(message["role"] in SYSTEM_ROLES for message in shaped):
            shaped.append(_says("user", FILLER))
        return list(map(_in_parts, shaped)) if self._wants_parts else shaped

    def _in_known_roles(self, message: MessageDict, *, first: bool) -> list[MessageDict]:
        role = message["role"]
        if role in SYSTEM_ROLES:
            if not (self._has_system if first else self._has_late_system):
                return [{**message, "role": "user"}]
            return [message if self._has_developer else {**message, "role": "system"}]
        if role != "tool" and not message.get("tool_calls"):
            return [message]
        if not self._has_tool_role:
            return [_says("user" if role == "tool" else role, sent_text(message))]
        if role == "tool":
            return [
                {**message, "tool_call_id": self._id(message.get("tool_call_id"))} if self._wants_short_ids else message
            ]
        message = {**message, "tool_calls": list(map(self._call, message["tool_calls"]))}
        if self._calls_silently and (text := content_text(message)):
            return [_says("assistant", text), {**message, "content": ""}]
        return [message]

    def _id(self, given: object) -> str:
        name = identifier(given)
        return name if _SHORT_ID.fullmatch(name) else hashlib.sha256(name.encode()).hexdigest()[:9]

    def _call(self, call: dict[str, Any]) -> dict[str, Any]:
        if not self.shows_calls:
            return call
        read = Call.of(call)
        if not call.get("function"):  # templates know no custom tools, whose input is free text
            read = read._replace(arguments=json.dumps({"input": read.arguments}, ensure_ascii=False))
        shaped = {key: value for key, value in call.items() if key != "custom"} | read.as_openai()
        if self._wants_mapping:
            shaped["function"]["arguments"] = read.mapping()
        return shaped | {"id": self._id(read.id)} if self._wants_short_ids else shaped

    def _append(self, shaped: list[MessageDict], message: MessageDict) -> None:
        """Add a message, joining it to the last one or putting a turn between if the template refuses their order."""
        role, last = message["role"], shaped[-1]["role"] if shaped else "system"
        if role == "assistant" and self._opens_with_user and all(each["role"] in SYSTEM_ROLES for each in shaped):
            shaped.append(_says("user", FILLER))
        elif role == "user" and last == "tool" and not self._user_after_result:
            shaped.append(_says("assistant", FILLER))
        elif role == last == "assistant" and message.get("tool_calls") and self._calls_silently:
            shaped += [] if self._calls_after_reply else [_says("user", FILLER)]
        elif role == last and role in ("user", "assistant") and (self._alternates or not self._has_system):
            message = _joined(shaped.pop(), message)
        shaped.append(message)

    def render(self, messages: Sequence[MessageDict], tools: Tools = None) -> str:
        """The prompt as the model reads it, ending where its reply begins.

        What the template would drop (tool schemas, tool calls) is written into the text, so that it is counted and
        a local model sees it.
        """
        plain = [each for message in messages for each in self._as_text(message)]
        tools = [tool if "function" in tool else as_openai_tool(tool) for tool in tools or ()]
        if tools and not self._shows_schemas:
            schemas = _says("system", f"Tools: {json.dumps(tools, ensure_ascii=False)}")
            opened = bool(plain) and plain[0]["role"] == "system"
            plain[:opened] = [_joined(plain[0], schemas) if opened else schemas]
            tools = None
        shaped = self.conform(plain)
        try:
            return self._apply(shaped, tools or None) if shaped else ""
        except Exception as error:
            name = self._backend.name_or_path
            raise ModelError(f"the chat template of {name} cannot render this prompt: {error}") from error

    def _as_text(self, message: MessageDict) -> Iterator[MessageDict]:
        if isinstance(message.get("content"), str) and not (message.get("tool_calls") or message.get("refusal")):
            yield message
            return
        for each in as_openai(message):
            if each.get("tool_calls") and not self.shows_calls:
                yield _says(each["role"], sent_text(each))
            else:
                yield each if each.get("content") and isinstance(each["content"], str) else _flat(each)


def _says(role: str, text: str) -> MessageDict:
    return {"role": role, "content": text}


def _flat(message: MessageDict) -> MessageDict:
    return {**message, "content": content_text(message)}


def _in_parts(message: MessageDict) -> MessageDict:
    return {**message, "content": blocks_in(message["content"]) or [text_block("")]}


def _exchange(ids: Sequence[str], arguments: object, *, shown: bool = True) -> list[MessageDict]:
    """A trial message that calls tools, and the results. Unless `shown`, the calls need not come out."""
    names = [f"PROBEcall{at}" if shown else "lookup" for at in range(len(ids))]
    calls = [
        {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
        for call_id, name in zip(ids, names, strict=True)
    ]
    results = [{**_says("tool", f"PROBEresult{at}"), "tool_call_id": call_id} for at, call_id in enumerate(ids)]
    return [{"role": "assistant", "content": "", "tool_calls": calls}, *results]


def _one_call_each(messages: Sequence[MessageDict]) -> Iterator[MessageDict]:
    """Parallel calls as calls in a row, each followed by its result."""
    left = list(reversed(messages))
    while left:
        message = left.pop()
        if len(calls := message.get("tool_calls") or ()) < 2:
            yield message
            continue
        results = []
        while left and left[-1]["role"] == "tool":
            results.append(left.pop())
        for call in calls:
            yield {**message, "tool_calls": [call]}
            message = {**without_thinking(message), "content": ""}
            if answer := next((each for each in results if each.get("tool_call_id") == call.get("id")), None):
                results.remove(answer)
                yield answer
        yield from results


def _joined(first: MessageDict, second: MessageDict) -> MessageDict:
    merged = {**second, **first, "content": "\n\n".join(filter(None, map(content_text, (first, second))))}
    if calls := [*first.get("tool_calls", ()), *second.get("tool_calls", ())]:
        merged["tool_calls"] = calls
    if media := media_parts(first) + media_parts(second):
        merged["content"] = [text_block(merged["content"]), *media]
    return merged
