"""English predicates of doing: decisions, spending limits, duties, plans and dated events."""

import re
from collections.abc import Iterator

from ctxlab.layers.facts.cards import Statement
from ctxlab.layers.facts.english.phrases import (
    CAPITAL,
    ERRAND,
    FEELING,
    phrase,
    timeless,
)
from ctxlab.layers.facts.pattern import Pattern
from ctxlab.layers.facts.values import WHEN, has_shape, spans

SPENDING = Pattern(
    r"""(?:(?:can|could|want to|would like to|be (?:willing|looking|able|happy) to|plan to|will)(?: only| not)?[ ]
    (?:spend|afford|pay|stretch|go (?=up|over|above))|ha(?:ve|s)(?= .* to (?:spend|play with
    |work with))) ?(?:to spend )?(?P<v>.+?)(?: to spend.*)?$"""
)
_UNABLE = Pattern(
    r"""(?:can not|be unable to|must not|be not allowed to) (?P<v>(?:drive|use|swim|walk|climb|lift|fly|travel|ride
    |cook|sit|(?:do|manage|handle) (?:stairs|heights|crowds))\b.*|(?P<dated>(?:do|make|attend|come|meet|work|leave
    |go|start|stay) .+))"""
)
_DECIDING = Pattern(
    r"""(?:have )?(?:decided (?:on|to go with)|chose|chosen|picked(?! up)|settled on|opted for|went with|agreed on
    |choose|(?:will|be going to|would like to|want to) (?:go with|go for|stick with|take(?= the| option| plan))
    |be going with) (?P<v>.+)"""
)
_RESOLVING = Pattern(r"(?:have )?(?:decided|agreed) (?P<v>(?:not )?to .+|against .+)")
_OBLIGED = Pattern(
    r"""(?:needs? to|ha(?:ve|s) to|must|should(?= (?:remember|call|pay|send|book|renew|buy))|be supposed to
    |promised to) (?:remember to )?(?!(?:know|say|admit|ask|be|have|go$|go now|run$|think|see|tell you|understand
    |find|agree|vent|talk|figure|get going|keep|stay|try|do (?:it|that))\b)(?P<v>.+)"""
)
_PLANNING = Pattern(
    r"""(?:(?P<firm>plans?|be planning|intends?) to|be going to|will) (?!(?:be|have|need|try|let|an?|the|my|remember
    |never|keep|check|see|get back|think)\b)(?P<v>(?-i:[a-z]).+)"""
)
_UNDERWAY = Pattern(
    r"(?:will )?be (?P<v>(?!looking|trying|hoping|feeling|doing|having|wondering|asking|thinking)\w+ing\b.+)"
)
_HAPPENED = Pattern(
    r"""(?:have )?(?P<v>(?!need|wanted|used|tried|asked|wondered|liked|loved)(?:\w{2,}ed|went|bought|got|sold|met
    |won|ran|took|began|left|lost|broke|flew|paid|sent|quit|made|gave|wrote|spent|saw|found
    |was (?:charged|billed|quoted|refunded))\b.*)"""
)
_LEFT = Pattern(
    r"(?:have )?(?:left|quit|resigned from|(?:was|got) (?:laid off|fired) (?:from|by)) (?:my job(?: at |$))?(?P<v>.*)"
)
_RESUMED = Pattern(
    r"""(?:can (?:eat|drink|have)|(?:eat|drink)s?
    |(?:(?:have )?started|be back to) (?:eat|drink)ing) (?P<v>\w+(?: \w+)??)(?: again| now)*$"""
)
_DISMISSED = Pattern(r"(?:have )?(?:resigned|(?:was|got|been) (?:laid off|fired|let go|made redundant))")
_SOLD = Pattern(r"(?:sold|gave away|got rid of) (?:the|my|our) (?P<v>.+)")
_HABIT = Pattern(
    r"""(?!be\b|can\b|will\b|would\b|should|need|want|have\b|\w+ed\b)\w+ .{0,50}\b(?:every (?:\w*day|week\w*|morning
    |evening|night|month|year|summer|winter)|on \w+days|(?:once|twice|times) a \w+)\b.{0,20}$"""
)


def doing(text: str, subject: str) -> Iterator[Statement]:
    """Decisions, duties, plans and dated events."""
    if (match := SPENDING.match(text)) and has_shape(match["v"], "money"):
        yield budget(match["v"], subject)
    elif match := _UNABLE.match(text):
        if not match["dated"] or has_shape(text, *WHEN) or re.search(r"days|weekends|mornings|evenings", text):
            yield Statement("cannot", match["v"] if text.count(" ") < 12 else "", subject, "constraint", holds="many")
    elif (match := _RESUMED.match(text)) and not _HABIT.match(text):
        yield Statement("avoids", match["v"], subject, action="retract", holds="many")
        if match["v"] == "meat":
            yield Statement("diet", "", subject, action="retract")
    elif match := _DECIDING.match(text):
        yield decision(phrase(match["v"], 10), subject)
    elif match := _RESOLVING.match(text):
        yield Statement("decided", match["v"] if match["v"].count(" ") < 12 else "", subject, "decision", holds="many")
    elif match := _OBLIGED.match(text):
        if ERRAND.match(match["v"]) or has_shape(text, *WHEN):
            yield todo(match["v"], subject)
    elif match := _PLANNING.match(text):
        if match["firm"] or has_shape(text, "date"):
            yield Statement("plan", phrase(match["v"], 14), subject, "todo", 0.7, holds="many")
    elif match := _UNDERWAY.match(text):
        value = phrase(re.split(r" and \w+ing ", match["v"])[0], 14)
        if (has_shape(value, "date") and "today" not in value) or re.match(rf"\w+ to {CAPITAL}", value):
            yield Statement("status", value, subject, "date", 0.7, holds="many")
    elif _DISMISSED.match(text) and _DISMISSED.fullmatch(timeless(text)) and not re.search(r"year|month|\bin \w", text):
        yield Statement("employer", "", subject, action="retract")
        if has_shape(text, "date"):
            yield Statement("event", text.removeprefix("have "), subject, "event", 0.7, holds="many")
    elif match := _HAPPENED.match(text):
        yield from _happened(text, phrase(match["v"], 12), subject)
    elif re.match(r"(?:start|begin|graduate|retire|turn|arrive)s? ", text) and has_shape(text, "date"):
        yield Statement("plan", phrase(re.sub(r"^(\w+?)s? ", r"\1 ", text), 12), subject, "date", 0.7, holds="many")
    elif _HABIT.match(text) and not FEELING.search(text) and not re.search(r"\b(?:it|them|that|you|him|her)\b", text):
        yield Statement("habit", text, subject, "event", 0.7, holds="many")


def _happened(text: str, value: str, subject: str) -> Iterator[Statement]:
    if (left := _LEFT.match(text)) and ((employer := timeless(phrase(left["v"]))) or "my job" in text):
        yield Statement("employer", employer, subject, action="retract")
    done = timeless(value)
    if (sold := _SOLD.match(done)) and not re.search(r"years|\d{4}", text):
        yield Statement("has", sold["v"], subject, action="retract")
        yield Statement("drives", "" if sold["v"] == "car" else sold["v"], subject, action="retract")
    if done.count(" ") and not done.endswith((" it", " that")):
        yield Statement("to-do", done, subject, action="retract")
    if has_shape(value, "date", "money") and not FEELING.search(value) and not re.search(r"\b(?:it|that)\b", value):
        yield Statement("event", value, subject, "event", 0.7, holds="many")


def budget(text: str, subject: str) -> Statement:
    money = next(span for span in spans(text) if span.shape == "money")
    rate = re.match(r" (?:a|per|each) \w+", text[money.end :])
    return Statement("budget", money.text + (rate[0] if rate else ""), subject, "amount", 0.85, shape="money")


def decision(value: str, subject: str) -> Statement:
    pointing = re.fullmatch(r"the (?:first|second|third|last|other|same|latter|former)(?: one| option)?", value)
    return Statement("decision", "" if pointing else value, subject, "decision", holds="unsure")


def todo(value: str, subject: str) -> Statement:
    return Statement("to-do", phrase(value, 14) if " " in value else "", subject, "todo", holds="many")
