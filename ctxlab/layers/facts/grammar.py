"""What the rules of both languages are built from: clauses, verb frames and the people spoken of."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ctxlab.layers.facts.cards import MEANT, Holds, Statement
from ctxlab.layers.facts.pattern import Match, Pattern
from ctxlab.layers.facts.values import WHEN, shape_of
from ctxlab.layers.facts.wording import canonical, label
from ctxlab.text.words import has_chinese

Mood = Literal["statement", "question", "request", "unreal"]
_SAME_KIN = {
    "mom": "mother",
    "mum": "mother",
    "dad": "father",
    "母亲": "妈妈",
    "父亲": "爸爸",
    "妻子": "老婆",
    "丈夫": "老公",
}
_SAME_KIN |= {kin: kin * 2 for kin in "爸妈哥姐弟妹"}


@dataclass(slots=True)
class Clause:
    """A clause without its lead-in ("oh, and actually"), with what the lead-in and its sentence said about it."""

    text: str
    quote: str
    mood: Mood = "statement"
    corrects: bool = False
    replaces: str = ""
    link: Literal["", "and", "because", "so"] = ""
    sentence: str = ""


@dataclass(frozen=True, slots=True)
class Frame:
    """A predicate whose group `v` is the value of an attribute."""

    pattern: Pattern
    attribute: str
    kind: str = "profile"
    holds: Holds = "one"
    denial: str = ""  # the attribute that a negation asserts: not liking is disliking
    listed: bool = False  # "nuts and eggs" is two values

    def state(self, value: str, subject: str, *, negated: bool = False, lapsed: bool = False) -> Iterator[Statement]:
        """A negation withdraws the value. One that has merely lapsed ("used to") asserts nothing new."""
        asserted, withdrawn = (self.denial, self.attribute) if negated else (self.attribute, self.denial)
        if lapsed:
            asserted, withdrawn = "", self.attribute
        if withdrawn:
            yield Statement(withdrawn, value, subject, self.kind, action="retract", holds=self.holds)
        if asserted and value:
            confidence = 0.9 if self.kind in ("profile", "constraint", "prohibition") else 0.8
            yield Statement(asserted, value, subject, self.kind, confidence, holds=self.holds)


def frame(
    source: str, attribute: str, kind: str = "profile", *, holds: Holds = "one", denial: str = "", listed: bool = False
) -> Frame:
    return Frame(Pattern(source), attribute, kind, holds, denial, listed)


@dataclass(slots=True)
class People:
    """Who is speaking, and who was last spoken of, while one message is read."""

    speaker: str
    subject: str = ""  # of the latest clause
    other: str = ""  # the latest third person

    def refer(self, *, own: bool = False, kin: str | None = None, name: str | None = None) -> str:
        """The subject that a phrase names. With no argument it is "he" or "she", and empty if that is unknown."""
        if kin:
            self.other = label(self.speaker, _SAME_KIN.get(kin.lower(), kin.lower()))
        self.other = name or self.other
        self.subject = self.speaker if own else self.other
        return self.subject


def starred(text: str) -> bool:
    """Whether a text is a quick fix such as "*5pm" or "5pm*", and no bullet, emphasis or product."""
    if "*" not in text or text.count("*") > 1 or len(text) > 30:
        return False
    return (text[0] == "*" and text[1:2].strip() != "") or (text[-1] == "*" and text[-2:-1].isalnum())


def withdrawal(match: Match | None, speaker: str) -> list[Statement]:
    """Take back what was just said. Without the group `any`, as in "never mind", only a request or a to-do."""
    if not match:
        return []
    return [Statement("", "", speaker, "profile" if match["any"] else "todo", action="retract", shape=MEANT)]


def named_value(attribute: str, value: str, subject: str) -> Statement:
    """A value that the speaker gave with its attribute. Its kind follows from the two."""
    shape, name = shape_of(value), canonical(attribute)
    if name in ("max", "maximum", "limit") and shape == "money":
        return named_value("budget", value, subject)
    if name.endswith(("budget", "预算")):
        kind, shape = "amount", "money"
    elif shape in ("id", "email") or name.endswith(("number", " id", "code", "reference", "号", "号码")):
        kind, shape = "identifier", "email" if shape == "email" else "id"
    elif name in ("plan", "event", "rule", "status", "decision", "habit"):  # the frames' own attributes
        return named_value(f"current {name}", value, subject)
    elif name == "allergy":
        return Statement("过敏" if has_chinese(attribute) else name, value, subject, "constraint", 0.9, holds="many")
    elif name.startswith(("favorite", "preferred", "最喜欢", "最爱")):
        kind = "preference"
    else:
        kind = "date" if shape in WHEN else "amount" if shape == "money" else "profile"
    holds: Holds = "many" if name.endswith(("hobby", "hobbies", "goal", "爱好", "目标")) else "one"
    return Statement(attribute, value, subject, kind, 0.9, holds=holds, shape=shape)
