"""A model behind any OpenAI-compatible server: vLLM, llama.cpp, Ollama, `transformers serve` or a hosted API."""

import json
import os
import re
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from ctxlab.content import as_openai_tool
from ctxlab.errors import ModelError
from ctxlab.messages import MessageDict, as_openai, for_prompt, full_text
from ctxlab.models.base import Model, NoAnswerError, Reply, Schema, Usage
from ctxlab.models.streamed import StreamedReply
from ctxlab.text.tokens import Tokenizer, Tools, load_tokenizer
from ctxlab.text.words import squeeze

if TYPE_CHECKING:
    from openai import OpenAI

OPENAI_HOST = "api.openai.com"

_FIXED_FIELDS = ("model", "messages", "stream")
_OPTIONAL_FIELDS = ("temperature", "stream_options")  # left out once a server has refused them
_NEW_LIMIT, _REASONS = "max_completion_tokens", "reasons"
_LEAST_TOKENS = re.compile(r"[A-Za-z]+|[0-9]+|[^\x00-\x7f]{1,5}")  # no tokenizer makes fewer tokens than these
_SAME_TOKENIZER = 0.8  # of our count; a server's template may differ a little
_SLACK_TOKENS = 32


@dataclass(frozen=True)
class Endpoint(Model):
    """A model behind an OpenAI-compatible server.

    It adapts to a server that refuses `temperature` or `max_tokens`, and to a model that reasons before it answers.
    An empty or refused reply raises `NoAnswerError`, and a prompt that the server cut raises `ModelError`.

    Args:
        name: The model's name on the server.
        base_url: Such as `http://localhost:8000/v1`.
        window: The server's context length. A longer prompt is not sent.
        counts_with: The name or folder of the model's tokenizer. Without it, counts are an estimate.
        key_env: The environment variable that holds the key. By default OPENAI_API_KEY for OpenAI's own host and
            CTXLAB_API_KEY for any other, so that one service's key is never sent to another.
        timeout: Seconds to wait for the connection or the next piece.
        retries: Further tries after a failed connection, a timeout, 429 or 5xx.
        concurrency: Requests at once in `complete_all`.
        request_options: More fields for each request, such as `{"reasoning_effort": "low"}`. None removes a field.
        template_options: Arguments for the server's chat template, such as `{"enable_thinking": False}`.
        reasoning_tokens: What a model that reasons may write beyond `max_tokens`, as far as the window allows.

    Example:
        >>> model = Endpoint("qwen3:8b", "http://localhost:11434/v1", window=32768)
        >>> model.complete([{"role": "user", "content": "Hi"}]).text  # doctest: +SKIP
    """

    name: str
    base_url: str
    _: KW_ONLY
    window: int = 8192
    counts_with: str | None = None
    key_env: str | None = None
    timeout: float = 120.0
    retries: int = 2
    concurrency: int = 4
    request_options: Mapping[str, Any] = field(default_factory=dict, hash=False)
    template_options: Mapping[str, Any] = field(default_factory=dict, hash=False)
    reasoning_tokens: int = 4096

    def __post_init__(self) -> None:
        try:
            address = urlsplit(self.base_url)
            valid = address.scheme in ("http", "https") and address.hostname and address.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise ModelError("base_url must look like http://localhost:8000/v1")
        if address.username or address.password or address.query:
            raise ModelError("base_url is recorded in results, so it takes no password or query; set CTXLAB_API_KEY")
        if min(self.window, self.timeout, self.concurrency) <= 0 or min(self.retries, self.reasoning_tokens) < 0:
            raise ModelError("window, timeout and concurrency must be positive, and retries and tokens at least 0")
        try:
            json.dumps([{**self.request_options}, {**self.template_options}])
        except (TypeError, ValueError):
            raise ModelError("request_options and template_options must be dicts of plain JSON data") from None
        for name in self.request_options.keys() & _FIXED_FIELDS:
            raise ModelError(f"request_options cannot set {name!r}")

    @property
    def tokenizer(self) -> Tokenizer:
        return load_tokenizer(self.counts_with)

    def identity(self) -> dict[str, Any]:
        options = {"request_options": dict(self.request_options), "template_options": dict(self.template_options)}
        given = {name: value for name, value in options.items() if value}
        return {"name": self.name, "base_url": self.base_url.rstrip("/"), **given}

    def info(self) -> dict[str, Any]:
        return {**self.identity(), "window": self.window, "versions": {"openai": version("openai")}}

    @property
    def _hosted(self) -> bool:
        return urlsplit(self.base_url).hostname == OPENAI_HOST

    @cached_property
    def _learned(self) -> set[str]:
        """What the server's answers have shown: fields that it refuses or wants, and whether the model reasons."""
        return {_NEW_LIMIT} if self._hosted else set()

    @cached_property
    def _client(self) -> "OpenAI":
        from openai import OpenAI, omit

        hosted = self._hosted
        variable = self.key_env or ("OPENAI_API_KEY" if hosted else "CTXLAB_API_KEY")
        key = os.environ.get(variable, "").strip()
        if not key and (hosted or self.key_env):
            raise ModelError(f"set the environment variable {variable} to the key of {self.base_url}")
        account: dict[str, Any] = {} if hosted else {"OpenAI-Organization": omit, "OpenAI-Project": omit}
        return OpenAI(
            base_url=self.base_url,
            api_key=key or "no-key-set",
            timeout=self.timeout,
            max_retries=self.retries,
            default_headers=account,
        )

    def load(self) -> None:
        self._client.chat.completions, self.tokenizer, self._learned  # noqa: B018

    def generate(
        self, messages: Sequence[MessageDict], max_tokens: int, tools: Tools, schema: Schema
    ) -> Generator[str, None, Usage]:
        prompt = [sent for message in messages for sent in as_openai(for_prompt(message))]
        counted = self.tokenizer.count_prompt(prompt, tools)
        self._check_fits(counted, max_tokens)  # some servers would silently drop the start of the prompt
        with_reasoning = max(max_tokens, min(max_tokens + self.reasoning_tokens, self.window - counted))

        limit = with_reasoning if _REASONS in self._learned else max_tokens
        reply = yield from self._streamed(prompt, limit, tools, schema, may_restart=limit < with_reasoning)
        unanswered = not (reply.text or reply.refusal) and (reply.reasoned or reply.ending == "length")
        if reply.reasoned or unanswered:
            self._learned.add(_REASONS)
        if unanswered and limit < with_reasoning:
            reply = yield from self._streamed(prompt, limit := with_reasoning, tools, schema)

        self._check_prompt_was_read(reply, prompt, counted)
        self._check_answered(reply, limit)
        truncated = reply.ending == "length"
        if not (usage := reply.usage) or not usage.prompt_tokens:
            return Usage(counted, counted, self.tokenizer.count(reply.text), truncated)
        cached = getattr(usage.prompt_tokens_details, "cached_tokens", None) or 0
        return Usage(usage.prompt_tokens, usage.prompt_tokens - cached, usage.completion_tokens, truncated)

    def complete(
        self, messages: Sequence[MessageDict], *, max_tokens: int = 64, tools: Tools = None, schema: Schema = None
    ) -> Reply:
        known = _REASONS in self._learned
        reply = super().complete(messages, max_tokens=max_tokens, tools=tools, schema=schema)
        if reply.truncated and not known and _REASONS in self._learned:  # hidden reasoning shows only at the end
            return super().complete(messages, max_tokens=max_tokens, tools=tools, schema=schema)
        return reply

    def complete_all(self, prompts: Sequence[Sequence[MessageDict]], *, max_tokens: int = 64) -> list[Reply]:
        self.load()
        with ThreadPoolExecutor(self.concurrency) as pool:
            return list(pool.map(lambda prompt: self.complete(prompt, max_tokens=max_tokens), prompts))

    def _body(self, limit: int, tools: Tools, schema: Schema) -> dict[str, Any]:
        """A request's fields, but for the fixed ones."""
        body: dict[str, Any] = {"temperature": 0, "stream_options": {"include_usage": True}}
        body = {name: value for name, value in body.items() if name not in self._learned}
        if self.request_options.keys().isdisjoint(("max_tokens", _NEW_LIMIT)):
            body[_NEW_LIMIT if _NEW_LIMIT in self._learned else "max_tokens"] = limit
        if tools:
            body["tools"] = [as_openai_tool(tool) for tool in tools]
        if schema:
            body["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
        if self.template_options:
            body["chat_template_kwargs"] = dict(self.template_options)
        return {name: value for name, value in {**body, **self.request_options}.items() if value is not None}

    def _streamed(
        self, prompt: list[Any], limit: int, tools: Tools, schema: Schema, *, may_restart: bool = False
    ) -> Generator[str, None, StreamedReply]:
        """Yield the answer as it comes. With `may_restart`, stop at reasoning, for which `limit` has no room."""
        from openai import OpenAIError

        reply = StreamedReply()
        try:
            with self._started(prompt, limit, tools, schema) as chunks:
                for chunk in chunks:
                    if piece := reply.take(chunk):
                        yield piece
                    if may_restart and reply.reasoned and not (reply.text or reply.refusal):
                        break
        except (OpenAIError, ValueError, TypeError, AttributeError) as error:  # the client does not check a chunk
            # The cause is left out: a server's answer can quote the key.
            raise ModelError(self._fault(str(error))) from None
        return reply

    def _started(self, prompt: list[Any], limit: int, tools: Tools, schema: Schema) -> Any:
        """The stream of chunks. If the server names a field that ctxlab chose, ask again without it."""
        from openai import BadRequestError, UnprocessableEntityError

        while True:
            body = self._body(limit, tools, schema)
            try:
                create = self._client.chat.completions.create
                return create(model=self.name, messages=prompt, stream=True, extra_body=body)
            except (BadRequestError, UnprocessableEntityError) as error:
                self._learned.update(name for name in (*_OPTIONAL_FIELDS, _NEW_LIMIT) if name in str(error))
                if self._body(limit, tools, schema) == body:
                    raise

    def _check_prompt_was_read(self, reply: StreamedReply, prompt: list[MessageDict], counted: int) -> None:
        if not (read := reply.usage and reply.usage.prompt_tokens):
            return
        least = sum(len(_LEAST_TOKENS.findall(full_text(message))) for message in prompt)
        if read + _SLACK_TOKENS < max(least, _SAME_TOKENIZER * counted if self.counts_with else 0):
            raise ModelError(
                self._fault(
                    f"the server read {read:,} tokens of a prompt of about {counted:,}, so it has cut the prompt. "
                    "Raise its context length, or give that length as window= or --model-window"
                )
            )

    def _check_answered(self, reply: StreamedReply, limit: int) -> None:
        if reply.ending is None:
            raise ModelError(self._fault("the stream ended before the reply did"))
        if reply.ending == "tool_calls":
            raise NoAnswerError(self._fault("it answered with a tool call; to run tools, use your own client"))
        if reply.refusal or reply.ending in ("content_filter", "refusal"):
            cause = "it refused to answer" if reply.refusal else "the server's content filter refused the reply"
            raise NoAnswerError(self._fault(cause))
        if reply.ending == "length" and not reply.text:
            raise NoAnswerError(
                self._fault(
                    f"it spent all {limit:,} tokens on reasoning. Raise reasoning_tokens and the window, or turn "
                    "reasoning down with request_options or template_options"
                )
            )
        if reply.ending != "length" and not reply.text.strip():
            raise NoAnswerError(self._fault("its reply was empty"))

    def _fault(self, cause: str) -> str:
        return f"{self.name} at {self.base_url}: {squeeze(cause).replace(self._client.api_key, '[key]')[:300]}"
