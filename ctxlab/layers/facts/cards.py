"""A statement is what one message says; a card is what is currently true, with the values that it replaced."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from ctxlab.layers.facts.wording import USER, label, sentence
from ctxlab.messages import Message
from ctxlab.text.words import has_chinese

Action = Literal["set", "retract", "pin", "remove"]
Holds = Literal["one", "many", "unsure"]

TENTATIVE = 0.5  # the confidence of a detail that counts only while something is being arranged
WEAK = 0.6  # a statement no surer than this does not overturn a surer card: both are kept, dated
# The shapes of a new value that has no type, by what it may replace.
NAMED = "name"  # another name
MEANT = "meant"  # whatever was just said: "sorry, I meant cashews"
ALIKE = "alike"  # only a value like it: "no, the green one"
OWNER = "owner"  # not a value, but whose it is: "I meant my brother"
UNTYPED = (NAMED, MEANT, ALIKE, OWNER)
# From the last to leave a full prompt to the first.
KINDS = (
    *("constraint", "prohibition", "identifier", "amount", "decision", "profile"),
    *("todo", "date", "preference", "detail", "request", "event"),
)
_NO_REASON = ("", "corrected", "updated", "withdrawn")  # the ledger's own words, where the speaker gave none


@dataclass(frozen=True, slots=True)
class Statement:
    """One claim, in JSON types. An empty attribute leaves the ledger to find the card ("make it 4,000")."""

    attribute: str
    value: str
    subject: str = USER
    kind: str = "profile"
    confidence: float = 0.8
    source: int = 0
    time: str | None = None
    reason: str = ""
    action: Action = "set"
    quote: str = ""
    holds: Holds = "one"  # whether a second value replaces the first, joins it, or may do either
    corrects: bool = False  # the speaker marked it as a change
    replaces: str = ""  # the old value, if the speaker named it
    shape: str = ""  # the type of the value: money, date, time, number, id or a unit
    topic: str = ""  # the thing being arranged, which the details that follow belong to
    alone: bool = False  # its message said nothing else, so a bare "scratch that" can only mean this


class Extractor(Protocol):
    def extract(self, message: Message, previous: Message | None) -> Sequence[Statement]:
        """What a message states. `previous` holds the question or proposal that it may answer."""


@dataclass(frozen=True, slots=True)
class Earlier:
    """A value that a card once had: where it was stated, and why it was given up."""

    value: str
    source: int
    time: str | None = None
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Card:
    """A fact. Its `key` outlasts corrections, and `history` runs from oldest to newest."""

    key: str
    attribute: str
    value: str
    subject: str = USER
    kind: str = "profile"
    confidence: float = 0.8
    source: int = 0
    time: str | None = None
    mentioned: int = 0
    pinned: bool = False
    quote: str = ""
    history: tuple[Earlier, ...] = ()
    shape: str = ""
    holds: Holds = "one"
    contested: bool = False  # another card may contradict it, so its line is dated
    ended: bool = False  # withdrawn with no new value; never among a ledger's `cards`

    @property
    def label(self) -> str:
        """The attribute with its owner, unless that is the user: `sister's employer`."""
        return label(self.subject, self.attribute)

    def line(self) -> str:
        """The card as one short line of a prompt."""
        line = sentence(self.subject, self.attribute, self.value, self.kind)
        chinese = has_chinese(self.attribute)
        if self.ended:
            return f"已作废：{line}" if chinese else f"No longer true: {line}"
        if self.contested:
            return f"{line} (said {self.time[:10]})" if self.time else f"{line} (message {self.source})"
        return line

    def change(self) -> str:
        """The latest change as from, to and why. Empty if the card never changed."""
        if not self.history:
            return ""
        old = self.history[-1]
        if has_chinese(self.attribute):
            change = f"{self.label}：{old.value}" + ("已作废" if self.ended else f"改为{self.value}")
            return f"{change}（{old.reason}）" if old.reason not in _NO_REASON else change
        change = f"{old.value} was withdrawn" if self.ended else f"changed from {old.value} to {self.value}"
        return f"{self.label}: {change} ({old.reason})" if old.reason not in _NO_REASON else f"{self.label}: {change}"
