"""What every model offers. A runtime writes `generate`; streaming and timing follow from it."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from time import perf_counter
from typing import Any, NamedTuple

from ctxlab.errors import BudgetError, ModelError
from ctxlab.messages import MessageDict
from ctxlab.text.tokens import Tools

Schema = Mapping[str, Any] | None


class NoAnswerError(ModelError):
    """The model refused, or wrote no text."""


class Usage(NamedTuple):
    """What `Model.generate` returns when its reply ends. The fields are those of `Reply`."""

    prompt_tokens: int
    prefilled_tokens: int
    reply_tokens: int
    truncated: bool = False


@dataclass(frozen=True)
class Reply:
    """A finished reply.

    Attributes:
        text: What the model wrote.
        prompt_tokens: The size of the prompt.
        prefilled_tokens: The part of the prompt that was not in the KV cache.
        first_token_s: Seconds until the first token.
        total_s: Seconds until the last.
        reply_tokens: The size of the reply.
        truncated: Whether it stopped at `max_tokens` and not by itself.
    """

    text: str
    prompt_tokens: int
    prefilled_tokens: int
    first_token_s: float
    total_s: float
    reply_tokens: int = 0
    truncated: bool = False


class Model(ABC):
    """A chat model that decodes greedily. Subclasses are frozen dataclasses whose fields describe the model."""

    name: str

    @property
    @abstractmethod
    def window(self) -> int:
        """The most tokens that a prompt and its reply may hold together."""

    @property
    @abstractmethod
    def tokenizer(self) -> Any:
        """What to give `Chat(tokenizer=...)` so that it counts as this model does."""

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """All that affects the model's output, and nothing else: the key of cached results."""

    def info(self) -> dict[str, Any]:
        """What a result records about the model."""
        return self.identity()

    @abstractmethod
    def generate(
        self, messages: Sequence[MessageDict], max_tokens: int, tools: Tools, schema: Schema
    ) -> Generator[str, None, Usage]:
        """Yield text as each token arrives (empty while a character is incomplete), then return the counts."""

    def prefill(self, messages: Sequence[MessageDict], tools: Tools = None) -> int:
        """Read the start of a coming prompt into the KV cache, if there is one to reach. Returns the tokens read."""
        return 0

    def stream(self, messages: Sequence[MessageDict], *, max_tokens: int = 64, tools: Tools = None) -> Iterator[str]:
        return (piece for piece in self.generate(messages, max_tokens, tools, None) if piece)

    def complete(
        self, messages: Sequence[MessageDict], *, max_tokens: int = 64, tools: Tools = None, schema: Schema = None
    ) -> Reply:
        """The whole reply. With a JSON `schema`, decoding is constrained to it."""
        self.load()
        pieces: list[str] = []
        started, first = perf_counter(), None
        running = self.generate(messages, max_tokens, tools, schema)
        while True:
            try:
                pieces.append(next(running))
            except StopIteration as stop:
                total = perf_counter() - started
                prompt, prefilled, written, truncated = Usage(*stop.value)
                return Reply("".join(pieces), prompt, prefilled, first or total, total, written, truncated)
            first = first or perf_counter() - started

    def complete_all(self, prompts: Sequence[Sequence[MessageDict]], *, max_tokens: int = 64) -> list[Reply]:
        """A reply to each prompt, in order. An endpoint runs several at once."""
        return [self.complete(prompt, max_tokens=max_tokens) for prompt in prompts]

    def load(self) -> None:  # noqa: B027
        """Do now what the first call would otherwise wait for."""

    def _check_fits(self, prompt_tokens: int, max_tokens: int = 1) -> None:
        if not prompt_tokens:
            raise ModelError("a prompt needs at least one message")
        if max_tokens < 1:
            raise ModelError(f"max_tokens must be at least 1, not {max_tokens}")
        if prompt_tokens >= self.window:
            raise BudgetError(
                f"a prompt of {prompt_tokens:,} tokens fills the {self.window:,}-token window of {self.name}"
            )

    def __getstate__(self) -> dict[str, Any]:
        """Only the description is copied or sent to a worker, never a cache or a connection."""
        return {field.name: getattr(self, field.name) for field in fields(self)} if is_dataclass(self) else vars(self)
