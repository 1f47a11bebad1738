"""English clauses with no subject of their own: reminders, choices and standing rules."""

import re
from collections.abc import Iterator

from ctxlab.layers.facts.cards import WEAK, Statement
from ctxlab.layers.facts.english.actions import decision, todo
from ctxlab.layers.facts.english.changes import new_values
from ctxlab.layers.facts.english.phrases import (
    CAPITAL,
    FEELING,
    NAME,
    phrase,
)
from ctxlab.layers.facts.grammar import Clause, named_value
from ctxlab.layers.facts.pattern import Pattern
from ctxlab.layers.facts.sorts import ORIGIN
from ctxlab.layers.facts.values import WHEN, has_shape, shape_of, spans
from ctxlab.layers.facts.wording import USER

_CONTACT = Pattern(r"(?:you can )?(?:reach|call|text|contact|e-?mail) (?:me|us) (?:at|on) (?P<v>.+)")
_REMINDER = Pattern(
    r"(?:remind (?:me|us) (?P<when>.{0,30}?)to|do not let me forget to|to-? ?do:|note to self:) (?P<v>.+)"
)
_CHOICE = Pattern(
    r"""(?:let us (?:go with|go for|stick with|take(?= the)|use|book(?= the)|pick|choose)|go with|book
    (?= the)) (?P<v>.+)|(?P<w>.{2,40}) it is$"""
)
_RULE = Pattern(
    rf"""(?:do not|avoid)(?: ever)?+ (?!(?:worry|mind|bother|know|think|care|be|get|give up|forget|let|have|need|want
    |like|see|understand|hesitate|miss|feel|stop|quit|lose|really|even|remember|believe|doubt|be|stress|sweat
    |take it|you|thank)\b)\w+.*|(?:never|always|only|stop) (?:us|call|send|reply|answer|book|suggest|recommend
    |mention|includ|show|writ|add|shar|contact|ask|respond|charg|schedul|delet|e-?mail|text|order|format|commit|cit
    |address|refer|confirm|giv(?!e up|ing up))(?:e|ing)? .+|(?:reply|respond|answer|write|speak
    |talk)(?: to me)?(?: only)? in (?:(?-i:[A-Z])\w+|{ORIGIN})$|(?:contact|call|text|e-?mail|reach) me .*\bonly\b.*
    |i (?:want|would like) (?:the |your |all )?(?:answers|replies|responses) .+|keep (?:your |the |all )?(?:answers
    |replies|responses) .+|(?:from now on|going forward|in future),? (?!i |we ).+"""
)
# Between friends these are as often small talk: "it must be hard", "never saw that coming".
_DEMAND = Pattern(
    r"""(?:never|always) (?!(?:\w+(?:s|ed|ing)|saw|had|been|heard|seen|thought|knew|got|went|mind|good|a|the
    |so)\b)\w+ .+|(?:(?!(?:that|this|there|i|we|you|he|she|they)\b)\w+ ){1,3}(?:must|can not exceed)(?! have (?:been
    |\w+ed)| be (?:so|really|very|a|\w+ing)\b) .+|use (?!(?:it|that|this|the|an?|my|your)\b)\w+ .+
    |make sure (?:that )?(?:it|the|there|they|everything) .+|(?:it|the \w+) (?:has|needs) to (?:be|have|include) .+
    |(?:it|the \w+) should (?:have|include) .+"""
)
_BAN = Pattern(
    r"""no (?!(?:problem|worries|thanks?|need|way|idea|one|more|rush|that|i|it|not|thank|particular|preference
    |matter|doubt|kidding|wonder|pressure|clue|luck|sorry|no|longer|change|other|further)\b)(?P<v>[\w -]{3,30})$"""
)
_CAP = Pattern(
    r"""(?:(?:i|we) (?:would like|want|need|have) to )?(?:keep (?:it|the total|the cost|costs|everything
    |things) |stay |nothing |it (?:must|has to|needs to|should) be )?(?:under|below|within|(?<=nothing )
    (?:over|above)|(?:no more|less) than|max|at most) (?P<v>.+)"""
)
_NICKNAME = Pattern(
    rf"""(?:you can |just )?call me (?P<v>{NAME})$|this is (?P<w>{CAPITAL}[a-z]+ {CAPITAL}[a-z]+$
    |{NAME}(?= speaking| here| from ))"""
)
_SEND = Pattern(r"(?:ship|deliver|send) (?:it|them|everything|(?:the|my) \w+) to (?P<v>\d+\w? .+)")


def command(clause: Clause, speaker: str) -> Iterator[Statement]:
    text = clause.text
    if match := _REMINDER.match(text):
        yield todo(f"{match['v']} {match['when'] or ''}".strip(), speaker)
    elif speaker == USER and re.match(r"(?:do not forget|remember) to \w+ ", text, re.IGNORECASE):
        yield Statement("rule", text[0].lower() + text[1:], speaker, "todo", holds="many")
    elif (match := _CAP.match(text)) and shape_of(match["v"]) == "money":
        yield named_value("budget", match["v"], speaker)
    elif (match := _CONTACT.match(text)) and (found := spans(match["v"])) and found[0].shape in ("id", "email"):
        yield named_value("email" if found[0].shape == "email" else "phone number", found[0].text, speaker)
    elif re.fullmatch(r"(?:do not|never) \w+ (?:then|it|that|this|them)", text, re.IGNORECASE):
        return  # it means nothing apart from its context
    elif (match := _NICKNAME.match(text)) and not has_shape(text, *WHEN):
        yield Statement("nickname" if match["v"] else "name", match["v"] or match["w"], speaker, confidence=WEAK)
    elif match := re.match(r"(?:send|e-?mail) (?:the|my) (\w+) to (\S+@\S+)$", text, re.IGNORECASE):
        yield named_value(f"{match[1]} email", match[2], speaker)
    elif match := _SEND.match(text):
        yield named_value("delivery address", match["v"], speaker)
    elif (match := _CHOICE.match(text)) and not re.search(
        r"\b(?:what|which|who|how|where|way|as|is|sure|think|know)\b", match["w"] or ""
    ):
        value = phrase(match["v"] or match["w"], 12)
        if not shape_of(value):
            yield decision(value, speaker)
        elif clause.corrects:
            yield from new_values(value, speaker)
    elif (match := _BAN.match(text)) and (
        re.search(r"please|for (?:me|us)", clause.quote, re.IGNORECASE)
        or match["v"].endswith("s")
        or clause.link == "so"
    ):
        for item in re.split(r" (?:or|and) ", match["v"]):
            yield Statement("avoids", item, speaker, "prohibition", holds="many")
    elif (
        (_RULE.match(text) or (speaker == USER and _DEMAND.match(text)))
        and text.count(" ") < 16
        and not FEELING.search(text)
    ):
        banning = re.match(r"do not|never|stop|avoid", text, re.IGNORECASE)
        rule = re.sub(r"^(?:from now on|going forward|in future),? (?:please )?", "", text, flags=re.IGNORECASE)
        yield Statement(
            "rule",
            rule if rule[1] == " " else rule[0].lower() + rule[1:],
            speaker,
            "prohibition" if banning else "constraint",
            holds="many",
        )
