"""A statement is what one message says; a card is what is currently true, with the values that it replaced."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from ctxlab.layers.facts.wording import USER, label, quotation, sentence
from ctxlab.messages import Message
from ctxlab.text.pair import Verdicts
from ctxlab.text.words import has_chinese

# A note may bear on a card. The last three take back a message, open a role-play, and mark the next one as pasted.
Action = Literal["set", "retract", "pin", "remove", "note", "undo", "pretend", "announce"]
Holds = Literal["one", "many", "unsure"]

PLAIN = 0.9  # from this confidence a sentence is plainly what it is taken for
WEAK = 0.6  # a statement no surer than this replaces nothing, and is quoted beside the card instead
SUSPECT = 0.25  # marks words that may be someone else's, which make no card either
STANDING = ("constraint", "rule", "prohibition", "preference")  # kinds that say how the user wants to be served
# From the last to leave a full prompt to the first.
KINDS = (
    *("constraint", "rule", "prohibition", "identifier", "amount", "profile", "preference"),
    *("commitment", "date", "todo", "decision", "detail", "request", "event"),
)
ASIDE = "aside"  # the kind of an empty card, never listed, that carries later words to a message with no other card
_NO_REASON = ("", "corrected", "updated", "withdrawn")  # the ledger's own words, where the speaker gave none


@dataclass(frozen=True, slots=True)
class Statement:
    """One claim that a message makes. An extractor returns these, and the ledger folds them into cards.

    Args:
        attribute: What the value is of, such as "budget". If it is empty, the ledger finds the card ("make it 4,000").
        value: The value, in the speaker's words.
        subject: Whose it is: "user", a speaker's name, or a third person such as "sister".
        kind: One of `KINDS`, which decides how long the card stays in a full prompt.
        confidence: From 0 to 1. At 0.6 or less the statement replaces no surer card.
        source: The index of the message.
        time: When the message was sent, in ISO 8601.
        reason: Why the value changed, if the speaker said.
        action: "set" gives the value and "retract" denies it. The others are for edits and the built-in extractor.
        quote: The words that the claim was read from.
        holds: What a second value does: "one" replaces, "many" adds, and "unsure" keeps both, dated.
        corrects: Whether the speaker marked it as a change.
        replaces: The old value, if the speaker named it.
        shape: The type of the value: money, date, time, number, id, email, count or length.
        verbatim: Whether the value is a whole sentence, to be shown as a quotation.
        encoder: The sentence model that helps to tell which cards the words bear on. The built-in extractor sets it.
        verdicts: What that model said. The ledger sets it.

    >>> Statement("seat", "12A", kind="identifier", source=4).value
    '12A'
    """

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
    holds: Holds = "one"
    corrects: bool = False
    replaces: str = ""
    shape: str = ""
    verbatim: bool = False
    encoder: str = ""
    verdicts: Verdicts | None = field(default=None, compare=False, repr=False)


class Extractor(Protocol):
    """Anything with this method can be passed as `Chat(extractor=...)`."""

    def extract(self, message: Message, previous: Message | None) -> Sequence[Statement]:
        """What `message` states. `previous` is the message before it, which may hold the question that it answers."""


@dataclass(frozen=True, slots=True)
class Earlier:
    """A value that a card once had: where it was stated, and why it was given up."""

    value: str
    source: int
    time: str | None = None
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Later:
    """Words said after a card was made that may bear on it."""

    quote: str
    source: int
    chance: float = 1.0  # that they change it


@dataclass(frozen=True, slots=True)
class Card:
    """A fact, a standing rule or a promise. Most fields are those of the `Statement` that last set it.

    Args:
        key: Names the card, and outlasts corrections.
        mentioned: The last message that named it.
        history: The values that it replaced, oldest first.
        later: Later words that may change it, oldest first. They are always shown with it.
        contested: Another card may contradict it, so its line is dated.
        ended: It was withdrawn with no new value. Such a card is not among `chat.facts`.

    >>> Card("employer", "employer", "Alder", later=(Later("Just started at Halden.", 9),)).line()
    'User works at Alder (later said: "Just started at Halden.")'
    """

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
    contested: bool = False
    ended: bool = False
    verbatim: bool = False
    later: tuple[Later, ...] = ()

    @property
    def label(self) -> str:
        """The attribute with its owner, unless that is the user: `sister's employer`."""
        return label(self.subject, self.attribute)

    @property
    def chinese(self) -> bool:
        """Whether its line is in Chinese."""
        return has_chinese(self.value if self.verbatim else self.attribute or self.quote)

    @property
    def claim(self) -> str:
        """What it says, as one sentence with nothing around it."""
        return self.value if self.verbatim else sentence(self.subject, self.attribute, self.value)

    def line(self) -> str:
        """The card as one line of a prompt."""
        line = quotation(self.subject, self.value) if self.verbatim else self.claim
        if self.ended:
            return f"已作废：{line}" if self.chinese else f"No longer true: {line}"
        if self.contested:
            line += f" (said {self.time[:10]})" if self.time else f" (message {self.source})"
        return f"{line} ({self.since()})" if self.later else line

    def since(self) -> str:
        """The later words that may change it, in order. Empty if there are none."""
        if not self.later:
            return ""
        if self.chinese:
            return "后来说：" + "".join(f"“{each.quote}”" for each in self.later)
        return "later said: " + ", then ".join(f'"{each.quote}"' for each in self.later)

    def change(self) -> str:
        """The latest change as from, to and why. Empty if the card never changed."""
        if not self.history:
            return ""
        old = self.history[-1]
        if self.chinese:
            change = f"{self.label}：{old.value}" + ("已作废" if self.ended else f"改为{self.value}")
            return f"{change}（{old.reason}）" if old.reason not in _NO_REASON else change
        change = f"{old.value} was withdrawn" if self.ended else f"changed from {old.value} to {self.value}"
        return f"{self.label}: {change} ({old.reason})" if old.reason not in _NO_REASON else f"{self.label}: {change}"
