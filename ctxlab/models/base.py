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
    """A chat model that decodes greedily: a `Local` one, an `Endpoint`, or your own.

    A subclass is a frozen dataclass whose fields describe the model. It writes `window`, `tokenizer`, `identity` and
    `generate`.

    >>> @dataclass(frozen=True)
    ... class Parrot(Model):
    ...     name: str = "parrot"
    ...     window, tokenizer = 4096, len
    ...
    ...     def identity(self):
    ...         return {"name": self.name}
    ...
    ...     def generate(self, messages, max_tokens, tools, schema):
    ...         yield messages[-1]["content"]
    ...         return Usage(prompt_tokens=1, prefilled_tokens=1, reply_tokens=1)
    >>> Parrot().complete([{"role": "user", "content": "Hello"}]).text
    'Hello'
    """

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
        """Read the start of a coming prompt into the KV cache, if there is one to reach. Returns the tokens read.

        Args:
            messages: The messages with which the next prompt will begin.
            tools: The tool schemas that it will have.

        >>> model.prefill(chat.context().messages)  # doctest: +SKIP
        """
        return 0

    def stream(self, messages: Sequence[MessageDict], *, max_tokens: int = 64, tools: Tools = None) -> Iterator[str]:
        """The reply, piece by piece as it is written. The arguments are those of `complete`.

        >>> for piece in model.stream([{"role": "user", "content": "Hello"}]):  # doctest: +SKIP
        ...     print(piece, end="")
        """
        return (piece for piece in self.generate(messages, max_tokens, tools, None) if piece)

    def complete(
        self, messages: Sequence[MessageDict], *, max_tokens: int = 64, tools: Tools = None, schema: Schema = None
    ) -> Reply:
        """The whole reply, with its sizes and times. A prompt that fills the window raises `BudgetError`.

        Args:
            messages: The prompt, such as `chat.context().messages`.
            max_tokens: The longest reply.
            tools: Tool schemas to show the model. The reply is still text.
            schema: A JSON schema that the reply must follow.

        >>> from ctxlab.models import Local
        >>> asked = [{"role": "user", "content": "What is the capital of France?"}]
        >>> Local("HuggingFaceTB/SmolLM2-135M-Instruct").complete(asked, schema={"const": "Paris"}).text
        '"Paris"'
        """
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
        """A reply to each prompt, in order. A local model batches them, and an endpoint runs several at once.

        Args:
            prompts: Lists of messages.
            max_tokens: The longest reply.

        >>> model.complete_all([[{"role": "user", "content": text}] for text in ("Hi", "Bye")])  # doctest: +SKIP
        """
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
