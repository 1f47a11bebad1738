"""The English patterns: "I live in Leeds", "my budget is $500", "make it 4,000", "Tuesday, not Monday"."""

import re
from dataclasses import replace

from ctxlab.layers.facts.cards import Statement
from ctxlab.layers.facts.values import shape_of
from ctxlab.layers.facts.wording import RELATIVE, USER
from ctxlab.text.pattern import Pattern
from ctxlab.text.vocabulary import date_words, yes_or_no
from ctxlab.text.words import STOP_WORDS

COMMA = ", "
HEDGE = Pattern(r"\b(?:if|unless|maybe|perhaps|might|probably|wish|suppose|imagine|pretend|says?|said|wrote)\b")
CHANGE = Pattern(r"\b(?:actually|now|instead|sorry|correction|update|wait|oops|new|these days|meant)\b")
FILLER = Pattern(
    r"""^(?:(?:oh|ok(?:ay)?|well|so|and|but|also|hi|hello|hey|yes|yeah|no(?=,|$| wait)|sure|thanks|please|actually|now
    |sorry|oops|wait|correction|update|fyi|btw|by the way|note|remember|for the record|just so you know)\b[\s,:!-]*)+
    |(?:,? (?:now|these days|instead|please|actually|by the way|btw|though))+$"""
)
ANSWER_FILLER = Pattern(r"^(?:it's|it is|that's|in|at) ")
BECAUSE = Pattern(r"^(?:because|since|as) ")
PLAIN_CLAUSE = Pattern(r"^(?:i|we|thanks|thank you)\b")

_BREAK = re.compile(
    r"; | [-–—] |, (?!not\b|but [\d$£€])(?=[a-z]|I\b)| (?=because\b|(?:and|but) (?:I|i|we|my|our|work|live)\b)"
)
_NAME = re.compile(r"(?:the )?[A-Z][\w&.'-]*(?:,? (?:(?:of|the|de|van|upon|and|&) )?[A-Z\d][\w&.'-]*){0,5}")
_ADDRESS = re.compile(r"(?:\w+ )?\d+\w?,? [\w ,.'#-]+")
_WORDS = r"[a-z][a-z-]*(?: [a-z][a-z-]*){0,2}?"
_WHO = rf"(?:(?:i|we)\b|my (?P<relative>{RELATIVE})\b)?(?:'m|'re| am| are| is)?"
_STILL = "(?: ?(?:now|currently|still|actually))?"
_DENIED = r"(?P<denied> ?(?:don't|do not|doesn't|does not|no longer|not))?"
_PREDICATES = {
    "home": "(?:lives?|living) in",
    "employer": "(?:works?|working) (?:at|for)",
    "school": "(?:study|studies|studying) at",
    "job": "works? as",
    "allergy": "(?:severely |very )?allergic to",
}
_PREDICATE = Pattern(
    rf"""{_WHO}{_STILL}{_DENIED} ?(?:{"|".join(f"(?P<{name}>{verb})" for name, verb in _PREDICATES.items())})
    [ ](?P<value>.+?)(?: any ?more)?"""
)
_AGE = Pattern(rf"{_WHO} (?P<value>\d\d?) years old")
_OWNER = rf"(?:my (?P<relative>{RELATIVE})'s |(?P<own>my |our )|the )?(?:new |current )?"
_OWNED = Pattern(
    rf"""{_OWNER}(?P<attribute>{_WORDS}(?: for (?:the|my|our) {_WORDS})?)(?: is| are|:){_STILL}
    [ ](?P<value>.+?)(?:,? not (?P<old>.+))?"""
)
_MOVED = Pattern(
    rf"""(?:let's )?(?:change|update|set|move|raise|lower) {_OWNER}(?P<attribute>(?!it\b|that\b){_WORDS})
    [ ]to (?P<value>.+)"""
)
_LIMIT = Pattern(r"(?:i|we) (?:can't|cannot) spend (?:more than|over) (?P<a>.+)|(?:i|we) have a budget of (?P<b>.+)")
_ORDER = Pattern(r"(?:where is|where's) my order (?P<value>\S+)\?")
_CORRECTION = Pattern(
    r"""(?:(?:let's )?make (?:it|that) |change (?:it|that) to |i meant |\*)(?P<value>.+?)(?:,? not (?P<old>.+))?
    |(?:it's |it is )?(?P<value2>.+?),? not (?P<old2>.+)|(?:it's )?not (?P<old3>.+?),? but (?P<value3>.+)"""
)
# With "the", only these are surely the speaker's: "the radius is 5" is part of a question.
_ARRANGED = re.compile(
    r"\b(?:budget|deadline|due date|address|(?:order|phone|booking) number|meeting|flight|appointment)$"
)
_NO_ATTRIBUTE = re.compile(
    r"\b(?:old|previous|former|last|first|other|question|answer|guess|problem|issue|result|output|score|error|code)\b"
)
_QUESTION = Pattern(
    rf"""(?:what's|what is|(?:may|can|could) i (?:have|get)) your (?P<attribute>{_WORDS})(?:,? please)?\?$
    |where do you (?P<verb>live|work)\?$"""
)


def clauses(sentence: str) -> list[str]:
    return _BREAK.split(sentence.rstrip(".! "))


def read(clause: str, carried: str | None) -> list[Statement]:
    """The claims of one clause. `carried` is the subject of the clause before, for "and work at Birch"."""
    if match := _ORDER.fullmatch(clause):
        return [Statement("order number", match["value"])] if shape_of(match["value"]) else []
    if clause.endswith("?"):
        return []
    if match := _PREDICATE.fullmatch(clause):
        subject = (match["relative"] or USER) if clause.lower().startswith(("i ", "i'", "we", "my ")) else carried
        return _predicated(match, subject) if subject else []
    if (match := _AGE.fullmatch(clause)) and not clause.startswith(" "):
        return [Statement("age", match["value"], match["relative"] or USER)]
    if (match := _LIMIT.fullmatch(clause)) and shape_of(value := match["a"] or match["b"]) == "money":
        return [Statement("budget", value)]
    if (match := _OWNED.fullmatch(clause) or _MOVED.fullmatch(clause)) and (owned := _owned(match)):
        return [owned]
    if match := _CORRECTION.fullmatch(clause):
        value, old = (match[name] or match[f"{name}2"] or match[f"{name}3"] or "" for name in ("value", "old"))
        if shape_of(value) or (old and _is_name(value) and _is_name(old)):
            return [Statement("", value, corrects=True, replaces=old)]
    return []


def answer_opening(question: str) -> str:
    """The words that make a whole sentence of a bare answer to this question."""
    if not (match := _QUESTION.search(question)):
        return ""
    return {"live": "I live in ", "work": "I work at "}.get(match["verb"]) or f"My {match['attribute']} is "


def _is_name(value: str) -> bool:
    ordinary = date_words(value) or yes_or_no(value) or value.lower() in STOP_WORDS or "I" in value.split()
    return not ordinary and bool(_NAME.fullmatch(value))


def _is_noun(value: str) -> bool:
    """A few plain words, such as "tree nuts"."""
    found, plain = value.lower().split(), re.fullmatch(r"(?:[^\W_]|[ '.&/-])+", value)
    return bool(plain) and len(found) <= 3 and STOP_WORDS.isdisjoint(found) and not date_words(value)


def _predicated(match: re.Match[str], subject: str) -> list[Statement]:
    attribute, value = next(name for name in _PREDICATES if match[name]), match["value"]
    values = [value]
    if attribute == "allergy":
        values = re.split(r",? (?:and|or) |, ", value)
        valid = all(map(_is_noun, values))
    elif attribute == "job":
        valid = value.startswith(("a ", "an ")) and _is_noun(value.partition(" ")[2])
    else:  # someone who types no capitals gives a name none
        valid = _is_name(value) or (match[0].startswith("i ") and value.islower() and _is_noun(value))
    claim = Statement(attribute, value, subject, holds="many" if attribute == "allergy" else "one")
    return [replace(claim, value=each, action="retract" if match["denied"] else "set") for each in values if valid]


def _owned(match: re.Match[str]) -> Statement | None:
    attribute, value = match["attribute"].lower(), match["value"]
    head = attribute.partition(" for ")[0]
    if _NO_ATTRIBUTE.search(attribute.replace(" name", "name")) or not STOP_WORDS.isdisjoint(head.split()):
        return None
    if not (match["own"] or match["relative"] or _ARRANGED.search(head)) or re.fullmatch(RELATIVE, head):
        return None
    if head.endswith("address") and not shape_of(value):
        valid = bool(_ADDRESS.fullmatch(value))
    elif head.startswith("favo"):
        valid = _is_noun(value) or _is_name(value)
    else:
        valid = bool(shape_of(value)) or _is_name(value.removeprefix("a ").removeprefix("an "))
    if not valid:
        return None
    corrects = bool(match.groupdict().get("old", "moved"))
    return Statement(attribute, re.sub("^(?:on|at) ", "", value), match["relative"] or USER, corrects=corrects)
