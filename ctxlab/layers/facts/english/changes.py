"""English corrections: "make it 4,000", "it has been pushed to Friday", "sorry, I meant York"."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ctxlab.layers.facts.cards import ALIKE, MEANT, NAMED, OWNER, WEAK, Statement
from ctxlab.layers.facts.english.actions import decision
from ctxlab.layers.facts.english.phrases import ATTRIBUTE_NOUN, CAPITAL, NAME, RELATION, concrete, phrase
from ctxlab.layers.facts.english.requests import details, topic_of
from ctxlab.layers.facts.grammar import Clause, People, named_value
from ctxlab.layers.facts.pattern import Match, Pattern
from ctxlab.layers.facts.values import SMALL, WHEN, shape_of, spans
from ctxlab.layers.facts.wording import USER

MOVED = r"""(?:changed|moved|rescheduled|pushed|postponed|delayed|extended|shifted|bumped|brought|put(?= back| off)
    |raised|increased|lowered|reduced|cut|dropped|(?:went|gone)(?= up| down))(?: (?:back|up|down|forward|off|out))?"""
_TO = r"(?: from (?P<old>.{1,30}?))? (?:to|until|till|(?<=rescheduled )for)"
_CHANGE = Pattern(
    rf"""(?:(?:let us|(?:i|we) (?:need|want|would like|have|had) to|i will|(?:i|we)(?: have)?(?: just)?) )?
    (?:(?:chang|switch|mov|updat|push|postpon|delay|extend|shift|reschedul|rais|lower|increas|reduc|bump|cut|drop|set
    |bring)(?:e|p?ed)?(?: (?:it|that|this)| (?:the|my|our) (?P<noun>[\w' -]{{2,40}}?))?
    (?: up| down| back| forward)?{_TO}
    |cap it at|make (?:it|that|(?:the|my|our) (?P<made>\w+))
    |(?P<meant>meant?)(?: to (?:say|type|write))?(?! that)) (?P<v>.+)"""
)
# Somebody else made the change, or nobody is named.
_HAPPENED = Pattern(
    rf"""(?:(?:(?:my |our |the )?(?!i |we )\w+)(?: have| has| just)* {MOVED} (?:it
    |(?:the|my|our) (?:\w+ )?(?P<object>\w+))(?: back| up| forward)?
    |(?:it|that|(?:\w+ )??(?P<noun>\w+))(?: (?:has|is|was|got|been|just|now))* {MOVED}){_TO} (?P<v>.+)"""
)
_VERBS = frozenset(re.findall("[a-z]+", MOVED))  # a quick test that most clauses fail
_NOW = Pattern(r"(?:the )?(?P<noun>\w+) is (?:now |actually )?(?P<v>.+)")
_ENDED_UP = Pattern(r"(?:i|we) ended up (?:using|choosing|picking|going with) (?P<v>.+)")
_PARTY = Pattern(rf"(?:we are|we will be|there (?:are|will be)) (?:only |now )?(?P<v>\d\d?|{SMALL})(?: now)?")
_RESTATED = Pattern(
    r"""(?:(?:it|that|he|she) (?:is|should be|will be|(?:just )?turned)(?: actually| now| really| spel\w+)?[ ]
    |(?:should be|i said|use|try|let us (?:do|say|try)|do|(?:how|what) about) )?
    (?P<v>.+?)(?: now| then| (?:would be|is|works) better)?$"""
)
_CLOCK = Pattern(r"it(?:['’]?s| is) \d[\d:.]{0,4} ?(?:[ap]m|o['’]clock)? now\W{0,3}")  # tells the time
_OTHER_OWNER = Pattern(rf"(?:(?:it|that) is )?my (?P<kin>{RELATION})(?:'s)?(?: (?:who|that) .{{2,30}})?")
_SLIP = Pattern(r"^\*[^*]+$|^[^*]+\*$|\b(?:typo|misspoke|correction|technically)\b")
_NO_VALUE = Pattern(
    r"""\b(?:i|we|you|he|she|they|it|is|are|was|my|your|not?|yes|ok|okay|well|nothing|never|thanks|stop|again|first
    |later|earlier|before|else|please|sorry|sighs?|hugs?|lol|(?!ita|fami|je|emi|li|ke|si)\w+ly)\b"""
)


def changed(clause: Clause, speaker: str) -> list[Statement]:
    """A clause whose verb says that a value changes."""
    text = clause.text
    if clause.corrects and (other := _OTHER_OWNER.fullmatch(text)):
        mine = speaker if clause.replaces.lower() in ("me", "mine") else ""
        owner = People(speaker).refer(kin=other["kin"])
        said = mine or clause.replaces or "mean" in clause.quote or _SLIP.search(clause.quote)
        return [Statement("", owner, speaker, corrects=True, replaces=mine, shape=OWNER)] if said else []
    if match := _CHANGE.match(text):
        return list(_changed(match, clause, speaker))
    if switched := _ENDED_UP.match(text):
        return [replace(decision(phrase(switched["v"]), speaker), corrects=True)] if clause.corrects else []
    if party := _PARTY.fullmatch(text):
        return [Statement("people", party["v"], speaker, "detail", 0.7, holds="unsure", shape="people")]
    return []


def _changed(match: Match, clause: Clause, speaker: str) -> Iterator[Statement]:
    noun, value, old = (match["noun"] or match["made"] or "").lower(), match["v"], match["old"] or clause.replaces
    verb = re.match(
        r"(?:i|we) (?:\w+ ){0,3}(move|drop|switch)(?:e?d|ped)? (?:back )?(?:to|from)", match[0], re.IGNORECASE
    )
    if verb and not noun:  # "I moved to Leeds" changes a home, and no earlier value
        if verb[1] == "switch" and (name := phrase(value, 3)):
            yield Statement("", name, speaker, "decision", WEAK, corrects=True, replaces=old, shape=NAMED)
        return
    generic = re.search(r"(?:reservation|booking|^time|^date|^day)$", noun)
    if noun and not generic and (ATTRIBUTE_NOUN.fullmatch(noun) or shape_of(value)):
        topic = noun.rpartition(" ")[2] if shape_of(value) in WHEN and not ATTRIBUTE_NOUN.fullmatch(noun) else ""
        yield replace(named_value(noun, value, speaker), corrects=True, replaces=old, topic=topic)
    elif (match["meant"] or "").lower() == "meant" and clause.corrects and not old and _is_bare(value):
        yield Statement("", value, speaker, corrects=True, shape=MEANT)
    elif found := list(new_values(value, speaker, bool(old), topic_of(noun))):
        yield from (replace(one, replaces=old) for one in found)
    elif phrase(value, 4):
        yield Statement("", phrase(value), speaker, corrects=True, shape=ALIKE)


def reported(clause: Clause, speaker: str) -> list[Statement]:
    """A change that the speaker did not make. It may be news of anything, so it only alters a card that exists."""
    text = clause.text
    match = _HAPPENED.fullmatch(text) if not _VERBS.isdisjoint(text.split()) else None
    if (
        not (match := match or (_NOW.fullmatch(text) if clause.corrects or " now" in text else None))
        or clause.mood != "statement"
    ):
        return []
    parts = match.groupdict()
    value, noun = phrase(parts["v"]), (parts.get("object") or parts["noun"] or "").lower()
    if not (shape := shape_of(value)) or noun in ("i", "we", "you", "he", "she", "they", "this", "there", "today"):
        return []
    if "old" not in parts and noun in ("it", "that"):
        return []  # "it is 5pm now"
    topic, value = "" if noun in ("it", "that") else noun, re.sub("^(?:on|at) ", "", value)
    old = parts.get("old") or clause.replaces
    return [Statement("", value, speaker, "date", WEAK, corrects=True, replaces=old, shape=shape, topic=topic)]


def restated(clause: Clause, speaker: str) -> list[Statement]:
    """A bare new value after "no", "sorry" or "actually"."""
    if not clause.corrects or not (match := _RESTATED.match(clause.text)):
        return []
    value = match["v"]
    if (clause.mood == "question" and value == clause.text) or _CLOCK.fullmatch(clause.sentence):
        return []
    if not clause.replaces and _SLIP.search(clause.quote) and _is_bare(value):
        return [Statement("", value, speaker, corrects=True, shape=MEANT)]
    short = clause.replaces and value.count(" ") < 3 and not re.match(r"(?:i|we|you|it|he|she) ", value, re.IGNORECASE)
    short = short or (re.match(r"it is|let us|how about", clause.text, re.IGNORECASE) and re.fullmatch(NAME, value))
    found = list(new_values(value, speaker, bool(clause.replaces))) if shape_of(value) or short else []
    learnt = "turns out" in clause.quote.lower()  # news of a price, and no slip about a budget
    return [replace(one, confidence=WEAK) for one in found] if learnt else found


def hinted(clause: Clause, speaker: str) -> list[Statement]:
    """A few words after "no" or "sorry" that nothing else reads. They count only if they are like the old value."""
    match = _RESTATED.match(clause.text) if clause.corrects and speaker == USER else None
    if not match or len(clause.sentence) > len(clause.quote) + 2 or clause.mood == "question":
        return []
    if re.match(r"let us do (?!the )", clause.text, re.IGNORECASE) and _is_bare(match["v"]):
        return [Statement("", match["v"], speaker, "decision", corrects=True, shape=MEANT)]
    plain = match["v"].count(" ") < 4 and not _NO_VALUE.search(match["v"])
    return [Statement("", match["v"], speaker, corrects=True, shape=ALIKE)] if plain else []


def _is_bare(text: str) -> bool:
    """Whether a text is a short noun phrase with no type."""
    if not text or text != phrase(text, 3) or _NO_VALUE.search(text):
        return False
    return concrete(text.replace("plan", "tier")) and (not spans(text) or bool(re.match(r"\d+ \w+ \w+$", text)))


def new_values(text: str, speaker: str, old_named: bool = False, topic: str = "") -> Iterator[Statement]:
    found = spans(text)
    if text.count(" ") > 12:
        return
    single = len(found) == 1 and found[0].shape in ("number", "money", "id", "email")
    if single and shape_of(text) and not text.startswith("for "):
        yield Statement("", found[0].text, speaker, "amount", corrects=True, shape=found[0].shape)
    elif found and (found[0].start == 0 or found[0].shape != "number" or not text[0].isupper()):
        yield from (replace(detail, corrects=True) for detail in details(text, speaker, topic))
    elif old_named or re.fullmatch(rf"(?:the )?{CAPITAL}.{{1,30}}", text):
        yield Statement("", phrase(text, 5), speaker, corrects=True, shape=NAMED)
