"""A labelled conversation. Strategies get its messages; only metrics see its questions' answers and its values."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, field_validator, model_validator

from ctxlab.messages import MessageDict, checked, content_text
from ctxlab.text.words import HAN, fold, has_chinese, squeeze

_HAN_START, _HAN_END = HAN[0], HAN[-1]
RECENT_MESSAGES = 3  # before a reply: the input, and the exchange before that


class _Label(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class Quote(_Label):
    """The part of a message's content that a question needs, from character `start` up to `end`."""

    message: int
    start: int
    end: int
    exact: bool = False
    """It is needed byte for byte, as code is. Otherwise seven tenths of its runs of three words will do."""

    def text(self, messages: Sequence[MessageDict]) -> str:
        return content_text(messages[self.message])[self.start : self.end]


class Question(_Label):
    """Asked after the last message, and never added to the conversation."""

    text: str
    answers: tuple[str, ...] = ()
    """Accepted wordings of the one right answer. None at all means that the conversation holds no answer."""
    evidence: tuple[int, ...] = ()
    """Indexes of the messages that hold the answer."""
    quotes: tuple[Quote, ...] = ()
    """The parts of those messages that are needed. With none, each is needed whole."""
    kind: str = "fact"
    stale: tuple[str, ...] = ()
    """Values that were once right and have been replaced."""
    wrong: tuple[str, ...] = ()
    """Look-alike values. A reply that names one beside the answer is a guess."""
    scoring: Literal["plain", "locomo", "locomo-parts", "judge"] = "plain"
    """How a reply is matched with the answers. "judge" is for replies that no matching of words can score."""
    rubric: tuple[str, ...] = ()
    """What a good reply does, point by point, for a model judge."""
    time: str | None = None

    @field_validator("answers", "stale", "wrong", "evidence", "rubric", mode="before")
    @classmethod
    def _listed(cls, given: Any) -> Any:
        return [given] if isinstance(given, str | int | float) else given


class Value(_Label):
    """Something that the user stated: a name, date, amount or other slot value."""

    text: str
    source: int
    attribute: str = ""
    replaced: bool = False
    """The user later gave the attribute another value."""
    verbatim: bool = True
    """False where `text` is a data set's label for the user's words, such as "yes" for "I need parking"."""


class Need(_Label):
    """A detail that a real reply reuses: a name, number, identifier, line of code, or a person's noun phrase."""

    text: str
    kind: str
    source: int
    """The message that had it first."""
    latest: int
    """The last message that had it before the reply."""


class Step(_Label):
    """A real reply or tool call, and what it shows that the prompt before it needed."""

    reply: int
    """The index of the assistant's message."""
    identifiers: tuple[str, ...] = ()
    """Those that its tool calls reuse from earlier."""
    needs: tuple[Need, ...] = ()
    """What it reuses from before the last turns."""
    rules: tuple[Quote, ...] = ()
    """The standing instructions that the user had given by then."""
    replaced: tuple[tuple[str, str], ...] = ()
    """An old value and the new one, where the user changed a value and the reply uses the new."""


class Sample(_Label):
    id: str
    messages: tuple[dict[str, Any], ...]
    questions: tuple[Question, ...] = ()
    values: tuple[Value, ...] = ()
    steps: tuple[Step, ...] = ()
    system: str = ""
    tools: tuple[dict[str, Any], ...] = ()
    acts: tuple[tuple[str, ...], ...] = ()
    """Each message's dialogue acts, in the data set's own terms."""
    origin: str = "own"
    """synthetic, a public set's name, own (labelled by the user) or self (labelled by ctxlab)."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        for message in self.messages:
            checked(message)
        cited = [index for question in self.questions for index in question.evidence]
        cited += [quote.message for question in self.questions for quote in question.quotes]
        cited += [index for step in self.steps for need in step.needs for index in (need.source, need.latest)]
        cited += [rule.message for step in self.steps for rule in step.rules]
        for index in (*cited, *(value.source for value in self.values), *(step.reply for step in self.steps)):
            if not 0 <= index < len(self.messages):
                raise ValueError(f"a label cites message {index}, and the messages are 0 to {len(self.messages) - 1}")
        return self

    @cached_property
    def language(self) -> str:
        chinese = sum(has_chinese(content_text(message)) for message in self.messages)
        return "zh" if 2 * chinese > len(self.messages) else "en"

    def __copy__(self) -> Self:
        copied = super().__copy__()
        vars(copied).pop("language", None)  # `model_copy` may give it other messages
        return copied


def normal(text: str) -> str:
    """The form in which texts are compared: folded, on one line."""
    return squeeze(fold(text))


def holds(normal_text: str, value: str) -> bool:
    """Whether a `normal` text has the value as a whole: 15 is not in 150 or 15.5, nor Ann in Anna."""
    wanted = normal(value)
    start = normal_text.find(wanted) if wanted else -1
    while start >= 0:
        end = start + len(wanted)
        before, after = normal_text[max(0, start - 2) : start][::-1], normal_text[end : end + 2]
        if not (_continues(wanted[0], before) or _continues(wanted[-1], after)):
            return True
        start = normal_text.find(wanted, start + 1)
    return False


def _continues(edge: str, beyond: str) -> bool:
    if edge.isdigit():  # a unit may touch a number, as in 5pm
        return beyond[:1].isdigit() or (beyond[:1] in (".", ",", ":") and beyond[1:].isdigit())
    return all(character.isalnum() and not _HAN_START <= character <= _HAN_END for character in (edge, beyond[:1]))
