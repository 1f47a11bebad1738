"""Something being arranged, and its details: "book a table for four at 7 on Friday"."""

import re
from collections.abc import Iterator

from ctxlab.layers.facts.cards import Statement
from ctxlab.layers.facts.english.phrases import NAME, concrete, core, head, phrase
from ctxlab.layers.facts.grammar import Clause
from ctxlab.layers.facts.pattern import Pattern
from ctxlab.layers.facts.values import WHEN, Span, shape_of, spans
from ctxlab.layers.facts.wording import USER

_SUBJECT = r"(?:(?:i|we)(?: am| are| will| would| do| was)?(?: also| just| really| still| actually| now)* )"
_SEEK = r"(?:book|reserve|find|order|rent|buy|schedule|arrange|get|make|have|search for|look for|locate)"
_GO = r"(?:go|travel|fly|leave|depart|arrive|stay|eat|return|check|come|meet|pick|be |start|take|head|ship|send)"
_ASKING = Pattern(
    rf"""(?:{_SUBJECT}?(?:(?:need|want|like|love|looking|trying|have)(?: help)? (?:to )?(?!mak\w+ an? (?!res|book
    |app)){_SEEK}(?:ing)?|need|want|(?<=would )like|(?:be )?(?:looking|searching) for|planning|interested in|prefer)
    |(?:how|what) about|(?!make|have|get a){_SEEK}|(?:make|get|have)(?= an? (?:res|book|app|tab)))(?: me
    | us)? (?P<v>(?:an?|some|\d+|one|two|three|four|five|six) .+)"""
)
_ARRANGING = Pattern(
    rf"""{_SUBJECT}(?:(?:need|want|(?<=would )(?:like|prefer))(?! to (?!{_SEEK}|{_GO}))|looking|searching|interested
    |plan on|(?:be )?(?:leav|depart|arriv|travell?|check|stay|return|head)(?:e|ing)?)\b|(?:{_SEEK}|try|look|search
    |check|leav(?:e|ing)|depart(?:ing)?|arriv(?:e|ing)|let us (?:do|say|try|meet|book|make|go)|deliver|ship
    |pick (?:me|us) up|there (?:will be|are)|we are(?= \w+ (?:people|adults))|(?:how|what) about)\b
    |(?:it|that|the \w+) (?:should|must|needs to|has to|will be|is (?:just |only )?for)\b
    |.{{2,30}} (?:is|would be|will be) fine$"""
)
_TRAVELLING = Pattern(
    r"""(?:(?:need|want|have|like|prefer) to (?:leave|depart|arrive|get there|be there|check (?:in|out)|book
    |reserve)|(?:am|are|be)(?: now| actually)? (?:leaving|departing|returning|arriving))\b"""
)
_FRAGMENT = Pattern(r"(?:on|at|for|from|in|to|by|after|before|around|about|only|preferably|sometime|starting) ")
_VERBAL = Pattern(r"\b(?:i|we|you|he|she|they|it|is|are|was|were|had|has|have|my|your)\b")
# Things that people arrange are often named with no verb of asking: "the train should leave at 9".
_ARRANGED = Pattern(
    r"""\b(?:hotel|guesthouse|restaurant|table|train|flight|bus|taxi|cab|car|meeting|meet
    (?= (?:at|on|tomorrow|next))|appointment|delivery|party(?! of))(?=s?\b)"""
)
_PART_OF_ANY = Pattern(r"(?:reservation|booking|ticket|seat|place|spot|room|people|person|night|day)s?")
_ROLE = Pattern(
    r"""\b(?:(?P<departure>leav|depart)|(?P<arrival>arriv|get there|be there)|(?P<return>return|com(?:e|ing) back)
    |(?P<checkin>check(?:ing)?[ -]?in)|(?P<checkout>check(?:ing)?[ -]?out)|(?P<pickup>pick)
    |(?P<end>until|till|through))"""
)
_BOUND = Pattern(
    r"""\b(?:after|before|by|around|about|under|over|below|up to|at (?:least|most)|(?:no )?
    (?:more|less|later|earlier) than) $"""
)
_LOWER_NAME = r"""(?!(?:the|an?|my|be|go|get|book|leave|arrive|depart|travel|me|there|here|stay|eat|see|find|take
    |know|make|have)\b|\w+ (?:the|an?|me|us|between|my)\b)[a-z]+(?: (?!(?:on|at|to|from|and|for|by|after|before|in
    |that|this|next|with|\w+ing|around|tomorrow|today|\w+day)\b)[a-z']+){0,2}"""
_PLACES = (  # all but the last two need a word of travel
    ("origin", Pattern(rf"\b(?:from|(?:leav(?:e|es|ing)|depart(?:s|ing)?)(?: out of)?) (?P<v>{NAME})")),
    (
        "origin",
        Pattern(rf"\b(?:leav\w+|depart\w*|train|bus|flight|taxi|travell?\w*) (?:from|out of) (?P<v>{_LOWER_NAME})"),
    ),
    ("destination", Pattern(rf"\b(?:to|into|arriv\w+ (?:in|at)) (?P<v>{NAME})")),
    (
        "destination",
        Pattern(
            rf"""\b(?:(?:go|goes|going|heading|travell?ing|train|bus|flight|taxi|from(?: \w+){{1,3}}) (?:in)?to
            |arriv\w+ (?:in|at)) (?P<v>{_LOWER_NAME})"""
        ),
    ),
    (
        "place",
        Pattern(
            rf"""(?<!arrive )(?<!arriving )(?<!interested )\b(?:in|near|around
            |(?:about|try)(?= the [a-z ]{{4,11}}(?: then| area)?$)) (?P<v>{NAME}
            |the (?:north|south|east|west|(?:city |town )?cent(?:re|er))\b)"""
        ),
    ),
    ("venue", Pattern(rf"(?<!arrive )(?<!arriving )\b(?:at|called) (?P<v>(?:the )?{NAME})")),
)
_MOVING = Pattern(r"\b(?:leav|depart|arriv|travel|train|bus|flight|fly|taxi|cab|trip|ticket|go|head|from|ship|deliver)")


def arranges(text: str) -> bool:
    """Whether "need to ..." sets a detail of a booking, and is no to-do."""
    return bool(_TRAVELLING.search(text) and (spans(text) or re.search(r" (?:from|in|at) ", text)))


def request(clause: Clause, speaker: str) -> list[Statement]:
    text = clause.text
    if clause.mood == "question" and not text.lower().startswith(("how about", "what about")):
        return []
    asked = _ASKING.match(text)
    fragment = text.count(" ") < 10 and not _VERBAL.search(text) and (_FRAGMENT.match(text) or _opens_with_value(text))
    fragment = fragment and (
        speaker == USER or clause.corrects
    )  # between friends, "last week" is an answer about the past
    booked = clause.mood == "request" and re.match(r"an? (?:reservation|booking)", text)
    if not (asked or fragment or booked or _ARRANGING.match(text)) or re.search(r"\b(?:not|know|never)\b", text):
        return []
    wanted = phrase(asked["v"], 20) if asked else ""
    thing = core(wanted)
    named = concrete(thing) and thing.count(" ") < 5 and not _VERBAL.search(thing)
    topic = topic_of(text.partition(" with ")[0]) or (
        head(thing).removesuffix("s") if named and not _PART_OF_ANY.fullmatch(head(thing)) else ""
    )
    found = list(details(text, speaker, topic))
    if (
        not asked
        or not (topic or (named and thing.count(" ") > 2))
        or (clause.mood == "question" and not (clause.corrects or topic_of(text)))
    ):
        return found
    described = re.match(
        rf"{re.escape(wanted)} (?:that|which) (?:serves|has|offers|includes)(?: \w+){{1,4}}$", asked["v"]
    )
    value = thing if found or wanted.count(" ") > 7 or " to " in wanted else described[0] if described else wanted
    bare = re.sub(r"\b(?:specific|particular|good|nice) | (?:reservation|room|there)\b", "", value).count(" ") < 2
    if not named or spans(thing) or value.startswith("some ") or (bare and (found or topic_of(value))):
        value = ""  # "I need a hotel" only says what the next details are about
    return (
        found
        if found and not value
        else [Statement("wants", value, speaker, "request", 0.6, holds="unsure", topic=topic), *found]
    )


def _opens_with_value(text: str) -> bool:
    found = spans(text)
    return bool(shape_of(text) or (found and found[0].start == 0 and found[0].shape not in ("number", "id", *WHEN)))


def topic_of(text: str) -> str:
    named = _ARRANGED.search(text)
    word = named[0].lower() if named else ""
    return {"table": "restaurant", "meet": "meeting", "cab": "taxi"}.get(word, word)


def details(text: str, speaker: str, topic: str = "") -> Iterator[Statement]:
    if " or " in text and re.search(r" or (?!less|more|so\b|later|earlier)", text):
        return  # alternatives settle nothing
    found: dict[str, tuple[str, str]] = {}
    done = 0
    for span in spans(text):
        attribute, shape = _attribute(span, text[done : span.start], text[span.end :], "date" in found)
        bound = _BOUND.search(text[done : span.start])
        rate = re.match(r" (?:a|per|each) \w+", text[span.end :]) if shape == "money" else None
        if attribute:
            found.setdefault(attribute, ((bound[0] if bound else "") + span.text + (rate[0] if rate else ""), shape))
        text = text[: span.start] + "§" * len(span.text) + text[span.end :]
        done = span.end
    for attribute, pattern in _PLACES if _MOVING.search_lower(text.lower()) else _PLACES[-2:]:
        if place := pattern.search(text):
            found.setdefault(attribute, (place["v"].rstrip("."), "place"))
    for attribute, (value, shape) in found.items():
        yield Statement(attribute, value, speaker, "detail", 0.7, holds="unsure", shape=shape, topic=topic)


def _attribute(span: Span, before: str, after: str, dated: bool) -> tuple[str, str]:
    if span.shape in WHEN:
        if re.search(r"last|ago|yesterday|^\d{4}$", span.text, re.IGNORECASE):
            return "", ""  # nothing is arranged for the past
        roles = [match.lastgroup or "" for match in _ROLE.finditer(before)]
        role = roles[-1].replace("check", "check-") if roles else ""
        if span.shape == "date" and role in ("departure", "arrival"):
            role = ""
        if span.shape == "date" and dated and not role and before.strip() in ("to", "-", "and"):
            role = "end"
        return f"{role} {span.shape}".strip(), span.shape
    if span.shape == "number":
        party = re.search(r"\b(?:for|party of|group of) $", before) and re.match(
            r"$|,| (?:at|on|in|and|for|to(?:day|night|morrow)|this|next)\b", after
        )
        return ("people", "people") if party and len(span.text) < (3 if span.text.isdigit() else 9) else ("", "")
    if span.shape == "money":
        return ("budget" if _BOUND.search(before) else ""), "money"
    return ("", "") if span.shape in ("id", "email") else (span.shape, span.shape)
