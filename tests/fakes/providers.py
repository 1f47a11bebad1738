"""A loopback server for the Anthropic and OpenAI clients, which applies their documented rules and prompt caches."""

import hashlib
import json
import re
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from typing import NamedTuple

import anthropic
import openai
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from pydantic import TypeAdapter, ValidationError

MINIMUM = 1024  # tokens in a prefix that is cached
MARKS = ("cache_control", "prompt_cache_breakpoint")


class Usage(NamedTuple):
    read: int
    written: int
    plain: int

    @property
    def billed(self):
        return 0.1 * self.read + 1.25 * self.written + self.plain


class RefusedError(Exception):
    pass


def demand(condition, rule):
    if not condition:
        raise RefusedError(rule)


@cache
def _adapter(kind):
    return TypeAdapter(kind)


def check_types(kind, body):
    """Validation drops unknown keys, so a request fits the SDK's types only if it comes out as it went in."""

    def listed(value):  # pydantic checks an Iterable only as it is read
        if isinstance(value, dict):
            return {key: listed(item) for key, item in value.items()}
        return list(map(listed, value)) if hasattr(value, "__iter__") and not isinstance(value, str) else value

    try:
        demand(listed(_adapter(kind).validate_python(body)) == body, "a key that the API does not know")
    except ValidationError as error:
        raise RefusedError(str(error)[:2000]) from error


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content or ())


def anthropic_prompt(body):
    """The request's blocks in the order in which they are cached, each with its role."""
    check_types(MessageCreateParamsNonStreaming, body)
    prompt = [("tool", tool) for tool in body.get("tools", ())] + [("system", b) for b in blocks(body.get("system"))]
    demand(body["messages"] and body["messages"][0]["role"] == "user", "the first message must be a user's")
    awaited, used = [], []
    for message in body["messages"]:
        content = blocks(message["content"])
        demand(content, "a message is empty")
        answers = [block.get("tool_use_id") for block in content[: len(awaited)]]
        demand(sorted(map(str, answers)) == sorted(awaited), "results must open the message after their calls")
        demand(sum(block["type"] == "tool_result" for block in content) == len(awaited), "a result has no call")
        awaited = [block["id"] for block in content if block["type"] == "tool_use"]
        used += awaited
        for block in content:  # a string is short for one text block
            spelled = {"content": blocks(block.get("content"))} if block["type"] == "tool_result" else {}
            prompt.append((message["role"], block | spelled))
    demand(len(set(used)) == len(used) and all(re.fullmatch(r"[\w-]+", each, re.ASCII) for each in used), "bad ids")
    demand(all(block["text"].strip() for _, block in prompt if block.get("type") == "text"), "blank text")
    lives = [block["cache_control"].get("ttl", "5m") for _, block in prompt if "cache_control" in block]
    demand(len(lives) <= 4, "over four breakpoints")
    demand(lives == sorted(lives), "a 5m breakpoint before a 1h one")
    return prompt


def openai_prompt(body):
    check_types(CompletionCreateParamsNonStreaming, body)
    demand(body["model"] == "gpt-5.6" or "prompt_cache_" not in json.dumps(body), "not supported on this model")
    prompt, awaited = [("tool", tool) for tool in body.get("tools", ())], []
    for message in body["messages"]:
        demand(re.fullmatch(r"[^\s<|\\/>]+", message.get("name", "x")), "a bad name")
        if message["role"] == "tool":
            demand(message["tool_call_id"] in awaited, "a result has no call")
            awaited.remove(message["tool_call_id"])
        else:
            demand(not awaited, "a call has no result")
            awaited = [call["id"] for call in message.get("tool_calls", ())]
        content = blocks(message.get("content") or None) + message.get("tool_calls", [])
        prompt += [(message["role"], block) for block in content]
    return prompt


class Provider:
    """`usage` and `requests` grow with each request that is accepted. A token is four characters of JSON."""

    def __init__(self):
        self.usage, self.requests, self._written = [], [], set()

    def answer(self, path, body):
        if path.endswith("/count_tokens"):
            return {"input_tokens": sum(Provider()._cached(anthropic_prompt({**body, "max_tokens": 1}), 1, False))}
        if path.endswith("/messages"):
            used = self._cached(anthropic_prompt(body), lookback=20, implicit="cache_control" in body)
            usage = {"input_tokens": used.plain, "output_tokens": 1, "cache_read_input_tokens": used.read}
            usage["cache_creation_input_tokens"] = used.written
            reply = {"type": "message", "role": "assistant", "content": blocks("Noted."), "stop_reason": "end_turn"}
        else:
            implicit = body.get("prompt_cache_options", {}).get("mode") != "explicit"
            used = self._cached(openai_prompt(body), lookback=1, implicit=implicit)
            details = {"cached_tokens": used.read, "cache_write_tokens": used.written}
            usage = {"prompt_tokens": sum(used), "completion_tokens": 1, "total_tokens": sum(used) + 1}
            usage["prompt_tokens_details"] = details
            message = {"role": "assistant", "content": "Noted."}
            reply = {
                "object": "chat.completion",
                "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
            }
        self.requests.append(body)
        self.usage.append(used)
        return {"id": f"reply{len(self.usage)}", "model": body["model"], "usage": usage, **reply}

    def _cached(self, prompt, lookback, implicit):
        digest, prefixes, size = hashlib.sha256(), [], 0
        for role, block in prompt:
            text = json.dumps([role, {key: block[key] for key in block if key not in MARKS}], sort_keys=True)
            digest.update(text.encode())
            size += len(text) // 4
            prefixes.append((size, digest.digest()))
        marks = [at for at, (_, block) in enumerate(prompt) if any(key in block for key in MARKS)]
        marks += [len(prompt) - 1] * implicit
        searched = [prefixes[at] for mark in marks for at in range(max(0, mark - lookback + 1), mark + 1)]
        read = max((prefix[0] for prefix in searched if prefix in self._written), default=0)
        writes = [prefixes[mark] for mark in marks[-4:] if prefixes[mark][0] >= MINIMUM]
        self._written.update(writes)
        cached = max([read, *(prefix[0] for prefix in writes)])
        return Usage(read, cached - read, size - cached)


@contextmanager
def serving():
    """A `Provider`, with its `url` and an `anthropic` and an `openai` client."""
    provider = Provider()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            try:
                status, reply = 200, provider.answer(self.path.partition("?")[0], body)
            except RefusedError as error:
                status, reply = 400, {"error": {"type": "invalid_request_error", "message": str(error)}}
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        provider.url = f"http://127.0.0.1:{server.server_port}"
        options = {"base_url": provider.url, "api_key": "unused", "max_retries": 0}
        try:
            with anthropic.Anthropic(**options) as provider.anthropic, openai.OpenAI(**options) as provider.openai:
                yield provider
        finally:
            server.shutdown()
