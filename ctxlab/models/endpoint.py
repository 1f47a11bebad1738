"""A model behind any OpenAI-compatible server: vLLM, llama.cpp, Ollama, `transformers serve` or a hosted API."""

import os
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from ctxlab.errors import ModelError
from ctxlab.messages import MessageDict, for_prompt
from ctxlab.models.base import Model, Reply, Schema, Usage
from ctxlab.text.tokens import Tokenizer, Tools, load_tokenizer
from ctxlab.text.words import squeeze

if TYPE_CHECKING:
    from openai import OpenAI

OPENAI_HOST = "api.openai.com"


@dataclass(frozen=True)
class Endpoint(Model):
    """A served model.

    `window` is the server's context length, and `counts_with` the hub name or folder of its tokenizer. The key is read
    at first use from the variable named by `key_env`: by default OPENAI_API_KEY for OpenAI's own host and
    CTXLAB_API_KEY for any other, so that one service's key is never sent to another.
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
        if min(self.window, self.timeout, self.concurrency) <= 0 or self.retries < 0:
            raise ModelError("window, timeout and concurrency must be positive, and retries at least 0")

    @property
    def tokenizer(self) -> Tokenizer:
        return load_tokenizer(self.counts_with)

    def identity(self) -> dict[str, Any]:
        return {"name": self.name, "base_url": self.base_url.rstrip("/")}

    def info(self) -> dict[str, Any]:
        return {**self.identity(), "window": self.window, "versions": {"openai": version("openai")}}

    @cached_property
    def _client(self) -> "OpenAI":
        from openai import OpenAI, omit

        hosted = urlsplit(self.base_url).hostname == OPENAI_HOST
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
        self._client.chat.completions, self.tokenizer  # noqa: B018

    def generate(
        self, messages: Sequence[MessageDict], max_tokens: int, tools: Tools, schema: Schema
    ) -> Generator[str, None, Usage]:
        from openai import OpenAIError

        prompt = [for_prompt(message) for message in messages]
        counted = self.tokenizer.count_prompt(prompt, tools)
        self._check_fits(counted, max_tokens)  # some servers would silently drop the start of the prompt
        hosted = urlsplit(self.base_url).hostname == OPENAI_HOST
        request: dict[str, Any] = {"max_completion_tokens" if hosted else "max_tokens": max_tokens}
        if tools:
            request["tools"] = list(tools)
        if schema:
            request["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
        request |= {"model": self.name, "messages": prompt, "temperature": 0, "stream_options": {"include_usage": True}}
        text, usage, ending = "", None, None
        try:
            with self._client.chat.completions.create(stream=True, **request) as chunks:
                for chunk in chunks:
                    usage = chunk.usage or usage
                    for choice in chunk.choices or ():
                        ending = choice.finish_reason or ending
                        if choice.delta and choice.delta.content:
                            text += choice.delta.content
                            yield choice.delta.content
        except (OpenAIError, ValueError) as error:
            # The cause is left out: a server's answer can quote the key.
            reason = squeeze(str(error)).replace(self._client.api_key, "[key]")[:300]
            raise ModelError(f"{self.name} at {self.base_url}: {reason}") from None
        if ending is None:
            raise ModelError(f"{self.name} at {self.base_url}: the stream ended before the reply did")
        if ending == "tool_calls":
            raise ModelError(f"{self.name} answered with a tool call; to run tools, send ctx.messages with your client")
        if usage is None:
            return Usage(counted, counted, self.tokenizer.count(text))
        cached = getattr(usage.prompt_tokens_details, "cached_tokens", None) or 0
        return Usage(usage.prompt_tokens, usage.prompt_tokens - cached, usage.completion_tokens)

    def complete_all(self, prompts: Sequence[Sequence[MessageDict]], *, max_tokens: int = 64) -> list[Reply]:
        self.load()
        with ThreadPoolExecutor(self.concurrency) as pool:
            return list(pool.map(lambda prompt: self.complete(prompt, max_tokens=max_tokens), prompts))
