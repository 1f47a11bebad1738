"""LangChain's `trim_messages` and `SummarizationMiddleware`, and LangMem's running summary."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage, trim_messages
from langgraph.runtime import Runtime

from ctxlab.errors import PolicyError, require
from ctxlab.lab.peers.base import Peer
from ctxlab.lab.peers.bridge import CountedModel
from ctxlab.lab.strategies.base import Loss
from ctxlab.lab.strategies.windows import Verbatim
from ctxlab.messages import MessageDict, for_prompt, full_text, media_parts
from ctxlab.text.tokens import DEFAULT_TOKENIZER

_HEADING_TOKENS = 24  # the message in which a library wraps its summary


@dataclass
class _Messages(Peer, Verbatim):
    """Gives a library LangChain messages, each with its place in `shown` as its id, and an exact additive counter."""

    def start(self) -> None:
        super().start()
        self.held: list[BaseMessage] = []

    def add(self, message: MessageDict) -> None:
        place = len(self.shown)
        super().add(message)
        self.held += [_converted(shown, place) for shown in self.shown[place:]]

    def count(self, messages: Iterable[Any]) -> int:
        tokenizer, image = self.setting.tokenizer, self.setting.image_tokens
        return sum(
            tokenizer.count(each.content) + tokenizer.frame + image * each.additional_kwargs.get("media", 0)
            for each in messages
        )

    def free(self, question: MessageDict) -> int:
        return self.room(self.framed([], question))

    def restored(self, messages: Sequence[BaseMessage], question: MessageDict) -> list[MessageDict]:
        """The prompt. Messages that the library wrote itself have no place."""
        *front, asked = self.framed([], question)
        written = [
            for_prompt(self.shown[int(each.id)])
            if each.id and each.id.isdigit()
            else {"role": "system" if isinstance(each, SystemMessage) else "user", "content": each.content}
            for each in messages
        ]
        return [*front, *written, asked]

    def why(self, index: int) -> Loss:
        return Loss("window", "older than the messages that are kept word for word")


def _converted(message: MessageDict, place: int) -> BaseMessage:
    media = len(media_parts(message))
    fields: dict[str, Any] = {"id": str(place), "additional_kwargs": {"media": media} if media else {}}
    if message["role"] == "tool":
        return ToolMessage(full_text(message), tool_call_id=message.get("tool_call_id") or "", **fields)
    if message["role"] == "user":
        return HumanMessage(full_text(message), **fields)
    calls = [{"id": c.get("id"), "name": c["function"]["name"], "args": {}} for c in message.get("tool_calls") or ()]
    return AIMessage(full_text(message), tool_calls=calls, **fields)


@dataclass
class TrimMessages(_Messages):
    """The latest messages that fit, starting on a user's or an assistant's."""

    library: ClassVar[str] = "langchain-core"

    def prompt(self, question: MessageDict) -> list[MessageDict]:
        asked = self.tagged(question)
        kept = trim_messages(self.held, max_tokens=self.free(asked), token_counter=self.count, start_on=("human", "ai"))
        return self.restored(kept, asked)


@dataclass
class _Summarising(_Messages):
    """As in an agent, the library runs before each reply. It is spared the question, which it might summarise."""

    model: Any = DEFAULT_TOKENIZER  # a name or a `Model`
    summary_tokens: int = 192

    def start(self) -> None:
        super().start()
        self.writer = CountedModel(model=self.model, max_tokens=self.summary_tokens)
        self.summary: Any = None

    def folded(self, room: int) -> tuple[Any, list[BaseMessage], list[BaseMessage]]:
        """The library's new state, the messages that it goes on holding, and those for the prompt."""
        raise NotImplementedError

    def add(self, message: MessageDict) -> None:
        if message["role"] == "user":
            self.turn(message)
        else:
            super().add(message)

    def turn(self, message: MessageDict) -> list[MessageDict]:
        asked = self.tagged(message)
        self.summary, self.held, sent = self.folded(self._room(asked))
        prompt = self.restored(sent, asked)
        super().add(message)
        return prompt

    def prompt(self, question: MessageDict) -> list[MessageDict]:
        asked = self.tagged(question)
        return self.restored(self.folded(self._room(asked))[2], asked)

    def _room(self, question: MessageDict) -> int:
        """Under twice the summary's size the libraries refuse to run, so there they get more and may overrun."""
        return max(self.setting.budget - self.setting.count(self.framed([], question)), 2 * self.reserved)

    @property
    def reserved(self) -> int:
        return self.summary_tokens + _HEADING_TOKENS

    def stable(self, prompt: Sequence[MessageDict]) -> int:
        """Between two summaries it only appends."""
        return len(prompt)

    def counts(self) -> dict[str, int]:
        return {"summary_calls": self.writer.calls, "summary_ms": round(1000 * self.writer.seconds)}


@dataclass
class LangChainSummary(_Summarising):
    """It triggers when the budget is full, and keeps `keep` of what the summary leaves."""

    keep: float = 0.5
    library: ClassVar[str] = "langchain"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.keep < 1:
            raise PolicyError(f"keep must be between 0 and 1, not {self.keep}")

    def folded(self, room: int) -> tuple[Any, list[BaseMessage], list[BaseMessage]]:
        middleware: SummarizationMiddleware[Any, None] = SummarizationMiddleware(
            self.writer,
            trigger=("tokens", room),
            keep=("tokens", max(1, int(self.keep * (room - self.reserved)))),
            token_counter=self.count,
            trim_tokens_to_summarize=None,
        )
        state: Any = {"messages": self.held}
        update = middleware.before_model(state, Runtime())
        held = update["messages"][1:] if update else self.held  # the first removes all that was held
        return None, held, held


@dataclass
class LangMem(_Summarising):
    """It folds all that it holds at once, so the best trigger is the latest: when the budget is full."""

    library: ClassVar[str] = "langmem"

    def folded(self, room: int) -> tuple[Any, list[BaseMessage], list[BaseMessage]]:
        result = require("langmem.short_term", "peers").summarize_messages(
            self.held,
            running_summary=self.summary,
            model=self.writer,
            max_tokens=2 * room,  # what the summariser may read; less would drop messages unread
            max_tokens_before_summary=room - self.reserved,
            max_summary_tokens=self.reserved,
            token_counter=self.count,
        )
        return result.running_summary, self.held, result.messages
