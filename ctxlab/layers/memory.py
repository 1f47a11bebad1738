"""What compaction leaves behind. It is immutable, and only a compaction or an edit of the facts replaces it."""

from dataclasses import dataclass

from ctxlab.layers.summaries.summary import Summary


@dataclass(frozen=True, slots=True)
class FactLine:
    """A card as the front of the prompt shows it."""

    key: str
    text: str
    source: int


@dataclass(frozen=True, slots=True)
class Memory:
    folded: int = 0  # messages before this index have been summarised
    anchors: tuple[Summary, ...] = ()
    overall: Summary | None = None  # the global summary
    important: tuple[int, ...] = ()  # folded messages that stay verbatim
    facts: tuple[FactLine, ...] = ()
    facts_at: int = 0  # the facts are those of the messages before this index
    chinese: bool = False  # the language of the front's labels
    tokens: int = 0  # of the facts, the summaries and the important messages

    @property
    def summaries(self) -> tuple[Summary, ...]:
        """Oldest first."""
        return (self.overall, *self.anchors) if self.overall else self.anchors


NO_MEMORY = Memory()  # of a chat that has had neither a compaction nor an edit


@dataclass(frozen=True, slots=True)
class Compaction:
    """The record of one compaction: messages `first` to `last` were folded when the chat held `at` messages."""

    at: int
    first: int
    last: int
    held: int  # tokens before it
    summarizer_calls: int = 0
    failures: int = 0
    seconds: float = 0.0
    discarded: bool = False  # the chat changed first, so the work was thrown away
