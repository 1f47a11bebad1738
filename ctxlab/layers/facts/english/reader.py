"""Read one English clause by its form: a correction, a command, "my X is Y", or a subject with a predicate."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ctxlab.layers.facts.cards import Statement
from ctxlab.layers.facts.english.changes import MOVED, changed, hinted, reported, restated
from ctxlab.layers.facts.english.commands import command
from ctxlab.layers.facts.english.endings import ended
from ctxlab.layers.facts.english.offers import countered, proposed
from ctxlab.layers.facts.english.phrases import (
    ATTRIBUTE_NOUN,
    CAPITAL,
    FEELING,
    NAME,
    RELATION,
    concrete,
    phrase,
    specific,
)
from ctxlab.layers.facts.english.predicates import predicate
from ctxlab.layers.facts.english.requests import arranges, details, request, topic_of
from ctxlab.layers.facts.grammar import Clause, People, named_value
from ctxlab.layers.facts.pattern import Pattern
from ctxlab.layers.facts.values import WHEN, shape_of, spans

_SUBJECT = Pattern(
    rf"""(?:(?P<own>(?:my \w+ and )?i|we)|(?:my|our) (?P<kin>{RELATION})(?:,? (?P<called>{NAME})(?<!'s),?)?
    (?:,? who\b)?|(?P<pronoun>he|she)|(?P<name>(?-i:[A-Z][a-z]+))(?= (?:works|lives|is allergic|is (?:a )?veg
    |prefers|moved to))) (?P<rest>.+)"""
)
_NO_PERSON = Pattern(r"it|this|that|who|what|everyone|nobody|someone|everything|nothing|which|there|he|she|here")
_INTRODUCED = Pattern(rf"(?P<name>{NAME}) is (?:my|our) (?P<kin>{RELATION})")
_DIGIT = Pattern(r"\d")
_DROPPED_SUBJECT = Pattern(rf"moved to {NAME}$|(?P<be>allergic to \w+$|(?:working at|living in|based in) {NAME} now$)")
_FRONTED_DATE = Pattern(r"(?P<when>.{3,30}?),? (?P<rest>(?:i|we|my) .+)")
_OWNER = rf"(?:(?:my|our) (?P<kin>{RELATION})'s?|(?P<own>my|our)|(?P<pronoun>his|her)|(?P<the>the))"
_NOUN = r"(?P<noun>(?:(?!(?:i|we|you|that|it|not|is|and)\b)[\w'-]+ ){0,4}?[\w-]+)"
_COPULA = Pattern(
    rf"""(?:{_OWNER} )?{_NOUN}(?:(?P<moved>(?: (?:has|have|is|was|got|been|just))* {MOVED}(?: from .{{1,30}}?)? (?:to
    |until|till))
    | (?:is|are|will be|should be|starts?|begins?|costs?)(?P<negated> not| no longer)?|(?P<colon> ?[:=])
    | (?P<verb>leaves|departs|arrives|lands|ends|expires)) (?:(?:now|actually|still|only|just|really
    |more like) )*(?P<v>.+)"""
)
_SHARED = Pattern(
    r"""(?:.+ )?(?:budget|deadline|address|(?:order|booking|tracking|account|phone|reference|serial|confirmation
    |invoice) (?:number|id)|e-?mail)"""
)
_DISCOURSE = Pattern(
    r"""(?:.+ )?(?:question|point|problem|issue|guess|concern|thing|answer|result|output|error|idea|opinion|mood|day
    |life|weather|truth|reason|news|worry|fear|feeling|understanding|bad|mistake|best|worst|rest|code(?<=my code)
    |first|last|other|one|today)"""
)
_FOR_ANOTHER = re.compile(r" (?:is )?for (?:him|her|them|(?!\w+day\b|To(?:night|morrow))[A-Z][a-z]+\b(?! \d))")
_LABELLED = Pattern(
    r"""\b(?:(?P<other>your|his|her|their|\w+'s) )?(?P<noun>(?:(?!(?:my|the|an?|our|is|with|for|and|of|your|his|her
    |their|about|on|to)\b)[a-z]+ )?(?:(?:number|no\.|id|code|reference|ref)\b|(?=\#))|(?:order|booking|invoice
    |ticket|case|account|flight|policy|room|seat|reservation)\b)[ :]*(?P<v>\#?(?=[\w-]*\d)\w[\w-]{2,40})(?![.,:]\d
    | \d)"""
)
_BUDGET = Pattern(
    r"""(?<!your )(?<!his )(?<!her )(?<!their )(?<!'s )\bbudget (?:of |around |about )?(?P<v>\S+(?: \w+){0,3})
    |(?:an?|my|our) (?P<w>\S+(?: \w+)?) budget\b"""
)


def read(clause: Clause, people: People) -> list[Statement]:
    """The statements of a clause. `people` keeps track of whom "she", or a missing subject, means."""
    if clause.mood == "unreal" or not clause.text:
        return []
    found: list[Statement] = []
    if clause.mood != "question":
        continued = clause.link == "and" and people.subject and re.match(r"(?:always|never) ", clause.text)
        found = changed(clause, people.speaker) or ([] if continued else list(command(clause, people.speaker)))
        found = ended(clause, people.speaker) + (found or _declared(clause, people))
    elif clause.corrects and "instead" in clause.quote:
        found = [replace(one, corrects=True) for one in countered(clause, people.speaker)]
    if not any(statement.action == "set" for statement in found):
        found += restated(clause, people.speaker) or reported(clause, people.speaker) or request(clause, people.speaker)
        if not any(statement.value for statement in found):
            found += proposed(clause, people.speaker) or hinted(clause, people.speaker)
    if _DIGIT.search(clause.text):
        covered = " ".join(statement.value for statement in found if statement.kind in ("identifier", "amount"))
        found += [one for one in _presupposed(clause, people.speaker) if one.value.lstrip("#") not in covered]
    return found


def _declared(clause: Clause, people: People) -> list[Statement]:
    text = clause.text
    if (fronted := _FRONTED_DATE.match(text)) and shape_of(fronted["when"]) in WHEN:
        when = re.sub(r"^(?:Last|Next|This|On|In|At|By|To|Yes|A |The)", lambda start: start[0].lower(), fronted["when"])
        text = f"{fronted['rest']} {when}"
    if match := _SUBJECT.match(text):
        if match["name"] and _NO_PERSON.fullmatch(match["name"]):
            return []
        subject = people.refer(own=bool(match["own"]), kin=match["kin"], name=match["name"])
        if not subject or (match["own"] and arranges(text)):
            return []
        name = match["called"] or (
            match["kin"] and (is_named := re.fullmatch(rf"is ({NAME})(?: now)?", match["rest"])) and is_named[1]
        )
        found = predicate(match["rest"], subject, own=bool(match["own"]))
        if name:
            found.insert(0, Statement("name", name, subject, holds="unsure"))
        if found or not match["kin"] or re.match(r"(?:is|are|was|were|has|will)\b", match["rest"]):
            return found  # otherwise the relation may be part of a longer noun: "my dentist appointment"
    if (known := _INTRODUCED.fullmatch(text)) and not _NO_PERSON.fullmatch(known["name"]):
        return [Statement("name", known["name"], people.refer(kin=known["kin"]), holds="unsure")]
    if found := list(_attribute(text, people, clause.corrects)):
        return found
    if clause.link == "and" and people.subject:
        if re.search(rf"\b(?:left|quit) .* and joined {CAPITAL}", clause.sentence):
            text = text.replace("joined", "work at")
        return predicate(text, people.subject, own=False)
    if not clause.link and (dropped := _DROPPED_SUBJECT.match(text)):
        return predicate(("am " if dropped["be"] else "") + text[0].lower() + text[1:], people.speaker, own=False)
    return []


def _attribute(text: str, people: People, corrects: bool) -> Iterator[Statement]:
    if not (match := _COPULA.match(text)):
        return
    noun = re.sub(r"^(?:(?:new|current|correct|actual|updated|real|right) )+", "", match["noun"].lower())
    noun = re.sub(r"^(\w+) for (?:the|this|my|our) (\w+)$", r"\2 \1", noun)  # "budget for the trip"
    noun = re.sub(r"(?<=number) on (?:the|my) \w+$", "", noun)
    value = re.sub(
        r"^(?:on|at|due(?: on| by)?|called|named|scheduled for|set for) | (?:now|these days)$", "", match["v"]
    )
    shape, owned = shape_of(value), bool(match["own"] or match["kin"] or match["pronoun"])
    if not shape:
        value = value if noun.endswith("address") or re.match(r"(?:to|in) \w", value) else phrase(value)
        shape = shape_of(value)
    if not value or _DISCOURSE.fullmatch(noun) or re.match(r"(?:old|previous|former|last|your|their) ", noun):
        return
    named = bool(ATTRIBUTE_NOUN.fullmatch(noun) or (noun == "phone" and re.fullmatch(r"[\d ()+-]{7,}", value)))
    if noun.endswith(("number", "code", "id", "budget", "limit", "deadline", "rent", "salary", "size")):
        plausible = bool(spans(value)) or bool(re.fullmatch(r"[A-Z]+|small|medium|large|\d\S*", value))
    elif named:
        plausible = (
            bool(shape)
            or specific(value)
            or not (FEELING.search(value) or re.search(r"^(?:not|too|still)\b|wrong|ed$", value))
        )
    else:
        plausible = bool(shape) or bool(
            re.fullmatch(rf"(?:(?:in|an?|the) )?(?:\d+ |\w+ )?i?{NAME}(?: \d+\w*)?", value) and not value.isupper()
        )
    if not owned:  # "the X is Y" is as often about the world as about the speaker
        personal = _SHARED.fullmatch(noun) or (match["colon"] and named)
        plausible = plausible and bool(personal or (match["the"] and shape in (*WHEN, "id") and concrete(noun)))
    subject = people.refer(own=not (match["kin"] or match["pronoun"]), kin=match["kin"])
    if not plausible or not subject:
        return
    if re.fullmatch(r"(?:reservation|booking|table|time|date)", noun) and not owned:
        yield from details(match["v"], subject, topic_of(noun))
        return
    if verb := match["verb"]:
        noun += {"ends": " end", "expires": " expiry", "arrives": " arrival", "lands": " arrival"}.get(verb.lower(), "")
    statement = named_value(noun, value, subject)
    if match["negated"]:
        yield replace(statement, action="retract")
    else:
        corrects = corrects or bool(match["moved"])
        topic = topic_of(noun) or (noun.rpartition(" ")[2] if corrects and not named else "")
        yield replace(statement, corrects=corrects, topic=topic if shape in WHEN else "")


def _presupposed(clause: Clause, speaker: str) -> Iterator[Statement]:
    """Values that hold even inside a question: "Where is my order #4471?"."""
    if re.search(r"\b(?:not|old|was|previous|wrong)\b.{0,20}\d", clause.text) and "order" not in clause.text:
        return
    for match in _LABELLED.finditer(clause.text):
        noun = match["noun"].lower().replace("no.", "number").strip()
        doubted = clause.mood == "question" and re.match(r"(?:is|was) .*\d\S*$", clause.text, re.IGNORECASE)
        general = re.match(
            r"(?:error|status|exit|line|page|prime|random|issue)?\b ?(?:number|code|id|ref|reference)?$", noun
        )
        theirs = match["other"] or _FOR_ANOTHER.match(clause.text, match.end())
        if not (theirs or doubted or general) and shape_of(match["v"]) in ("id", "number", ""):
            noun = noun if re.search(r"(?:number|id|code|reference|ref)$", noun) else f"{noun} number"
            yield replace(named_value(noun, match["v"], speaker), holds="unsure", confidence=0.8)
    if (budget := _BUDGET.search(clause.text)) and not re.search(
        r"\b(?:should|would|enough)\b", clause.text, re.IGNORECASE
    ):
        value = budget["v"] or budget["w"]
        if (found := spans(value)) and found[0].start == 0 and found[0].shape in ("money", "number"):
            yield named_value("budget", found[0].text, speaker)
