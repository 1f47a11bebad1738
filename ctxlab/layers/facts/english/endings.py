"""English clauses that end a card and give no new value: "it is cancelled", "already did it", "emojis are fine"."""

import re
from collections.abc import Iterator

from ctxlab.layers.facts.cards import ALIKE, Statement
from ctxlab.layers.facts.english.phrases import phrase
from ctxlab.layers.facts.grammar import Clause, withdrawal
from ctxlab.layers.facts.pattern import Pattern

# Looking up a clause's words is several times faster than searching it.
_HINTS = frozenset(
    """cancel canceled cancelled forget scrap scratch drop skip off happening already done finished sorted care no not
    can may free fine ok okay died passed delete remove paid sent bought""".split()  # noqa: SIM905
)
_IS = r"(?: (?:is|are|was|got|has|have|been|all|already|now|just))"
_CANCELLED = Pattern(
    rf"""(?:(?:i|we|they)(?: have| had to| just)* )?(?:cancel(?:l?ed)?|forget(?: about)?(?! it| that)|scrap
    |scratch(?! that)|drop(?! it)|skip(?! it| that)) (?:it|that|(?:the|my|our) (?P<v>.+))
    |(?:it|that|(?:the |my |our )?(?P<w>.{{2,40}}?)){_IS}+ (?:cancell?ed|called off|off$
    |(?:not|no longer) happening).*|no need (?:to|for) (?P<x>.+)"""
)
_DROPPED = Pattern(
    r"""(?:i|we) (?:am|are|will|do) (?:not|no longer) (?:be )?(?:(?:go|going|flying|travell?ing|moving) (?:to|with)
    |getting|taking|buying|doing|having|need|want|(?P<had>have)(?= the )) (?P<v>.+)"""
)
_UNREMINDED = Pattern(r"(?:cancel|forget|drop|delete|remove) (?:the|that|this|my) (?:reminder|to-?do)")
_DID_IT = Pattern(r"(?:already )?(?P<v>(?!cancel)\w+ed|paid|sent|bought) (?:it|them|him|her)(?: already)?")
_OVER = Pattern(r"any ?more|no longer|after all")
_DONE = Pattern(
    rf"""(?:i (?:have )?)?already (?:did|done)(?: it| that)?|i (?:have )?(?:did|done) (?:it|that) already
    |(?:it|that|(?:the |my )?(?P<v>.{{2,30}}?)){_IS}+ (?:done|finished|sorted|taken care of)(?: now| already)?
    |(?P<w>\w+ed (?:the|my) .{{2,30}})"""
)
_ALLOWED = Pattern(
    r"""(?:you (?:can|may)|feel free to|it is (?:fine|ok|okay) to) (?P<v>.+?)(?: now| again)?
    |(?P<w>.{2,30}?) (?:is|are) (?:fine|ok|okay)(?: now| again)*"""
)
_CURED = Pattern(r"i am (?:not|no longer) allergic(?: to (?:it|them|that))?(?: any ?more)?")
_DIED = Pattern(
    r"(?:my|our) (?P<v>dog|cat|puppy|kitten|rabbit|horse|parrot|hamster) (?:has |just )*(?:died|passed away)\b"
)
_TAKEN_BACK = Pattern(
    r"""(?:(?:oh|ok|no|wait|sorry|oops|actually|please)\W+){0,3}(?:(?P<any>(?:scratch|ignore|disregard) that
    |(?:forget|ignore) what i (?:just )?said|i take (?:that|it) back|just kidding|jk
    |(?:forget|drop|ignore) that (?:rule|instruction))|never ?mind|nvm|forget (?:it|that))\W*"""
)


def ended(clause: Clause, speaker: str) -> list[Statement]:
    words = clause.text.lower().split()
    return list(_ended(clause, speaker)) if "".join(words[:1]).endswith("ed") or not _HINTS.isdisjoint(words) else []


def _ended(clause: Clause, speaker: str) -> Iterator[Statement]:
    text = clause.text
    if _UNREMINDED.fullmatch(text):
        yield from _ending(None, speaker, "todo")
    elif re.fullmatch(r"(?:they|he|she) (?:have |has |just )?cancell?ed", text, re.IGNORECASE):
        yield from _ending(None, speaker)
    elif match := _DID_IT.fullmatch(text):
        yield Statement("", match["v"], speaker, "todo", action="retract", shape=ALIKE)
    elif match := _CANCELLED.fullmatch(text):
        yield from _ending(match["v"] or match["w"] or match["x"], speaker)
    elif (match := _DROPPED.match(text)) and _OVER.search(clause.quote):
        if match["had"] and (owned := phrase(match["v"])):
            yield Statement("has", owned, speaker, action="retract")
        yield from _ending(None if re.match(r"(?:it|that)(?: any|$)", match["v"]) else match["v"], speaker)
    elif match := _DONE.fullmatch(text):
        yield from _ending(match["v"] or match["w"], speaker, "todo")
    elif (match := _ALLOWED.fullmatch(text)) and (allowed := match["v"] or phrase(match["w"])):
        yield Statement("", allowed, speaker, "prohibition", action="retract")
        yield Statement("avoids", allowed, speaker, action="retract", holds="many")
    elif _CURED.fullmatch(text):
        yield Statement("allergy", "", speaker, action="retract", shape=ALIKE)
    elif (match := _DIED.match(text)) and not re.search(r"year|\d{4}| when ", text):
        yield Statement("has", match["v"], speaker, action="retract")


def _ending(named: str | None, speaker: str, kind: str = "profile") -> Iterator[Statement]:
    """With nothing named, the speaker said "it"."""
    if named is None:
        yield Statement("", "", speaker, kind, action="retract", shape=ALIKE)
    elif value := phrase(named):
        yield Statement("", value, speaker, kind, action="retract")


def taken_back(text: str, speaker: str) -> list[Statement]:
    """A whole message that withdraws the one before it."""
    return withdrawal(_TAKEN_BACK.fullmatch(text), speaker)
