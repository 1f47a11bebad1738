"""Read one English clause by its form: a correction, a command, "my X is Y", or a subject with a predicate."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ctxlab.layers.facts.cards import Statement
from ctxlab.layers.facts.english.phrases import CAPITAL, FEELING, NAME, RELATION, concrete, phrase, specific
from ctxlab.layers.facts.english.predicates import decision, predicate, todo
from ctxlab.layers.facts.english.requests import arranges, details, request, topic_of
from ctxlab.layers.facts.grammar import Clause, People, named_value
from ctxlab.layers.facts.pattern import Pattern
from ctxlab.layers.facts.values import WHEN, has_shape, shape_of, spans
from ctxlab.layers.facts.wording import USER

_SUBJECT = Pattern(
    rf"""(?:(?P<own>(?:my \w+ and )?i|we)|(?:my|our) (?P<kin>{RELATION})(?:,? (?P<called>{NAME})(?<!'s),?)?(?:,? who\b)?|(?P<pronoun>he|she)
    |(?P<name>(?-i:[A-Z][a-z]+))(?= (?:works|lives|is allergic|is (?:a )?veg|prefers|moved to))) (?P<rest>.+)"""
)
_NO_PERSON = Pattern(r"it|this|that|who|what|everyone|nobody|someone|everything|nothing|which|there|he|she|here")
_INTRODUCED = Pattern(rf"(?P<name>{NAME}) is (?:my|our) (?P<kin>{RELATION})")
_DIGIT = Pattern(r"\d")
_FRONTED_DATE = Pattern(r"(?P<when>.{3,30}?),? (?P<rest>(?:i|we|my) .+)")
_OWNER = rf"(?:(?:my|our) (?P<kin>{RELATION})'s?|(?P<own>my|our)|(?P<pronoun>his|her)|(?P<the>the))"
_NOUN = r"(?P<noun>(?:(?!(?:i|we|you|that|it|not|is|and)\b)[\w'-]+ ){0,4}?[\w-]+)"
_MOVED = r"(?:changed|moved|rescheduled|pushed(?: back)?|postponed|raised|increased|lowered|reduced|cut|dropped|went (?:up|down)|gone (?:up|down))"
_COPULA = Pattern(
    rf"""(?:{_OWNER} )?{_NOUN}(?:(?P<moved>(?: (?:has|have|is|was|got|been|just))* {_MOVED}(?: from .{{1,30}}?)? to)
    | (?:is|are|will be|should be|starts?|begins?|costs?)(?P<negated> not| no longer)?|(?P<colon> ?[:=])
    | (?P<verb>leaves|departs|arrives|lands|ends|expires)) (?:(?:now|actually|still|only|just|really) )*(?P<v>.+)"""
)
# These nouns name an attribute, so any value will do. Other nouns need a typed value or a name.
_ATTRIBUTE = Pattern(
    r"""(?:favou?rite|preferred) .+|(?:.+ )?(?:name|nickname|username|handle|address|e-?mail|number|id|code|postcode|budget|limit
    |deadline|birthday|size|type|major|occupation|profession|title|hobby|hobbies|goal|pronouns|time ?zone|language|nationality
    |hometown|employer|allergy|allergies|salary|rent|reference|phone(?= number)|destination)"""
)
_SHARED = Pattern(r"(?:.+ )?(?:budget|deadline|address|(?:order|booking|tracking|account|phone|reference) (?:number|id)|e-?mail)")
_DISCOURSE = Pattern(
    r"""(?:.+ )?(?:question|point|problem|issue|guess|concern|thing|answer|result|output|error|idea|opinion|mood|day|life|weather
    |truth|reason|news|worry|fear|feeling|understanding|bad|mistake|best|worst|rest|code(?<=my code)|first|last|other|one|today)"""
)
_LABELLED = Pattern(
    rf"""\b(?:(?P<other>your|his|her|their|\w+'s) )?(?P<noun>(?:(?!(?:my|the|an?|our|is|with|for|and|of|your|his|her|their|about|on|to)\b)[a-z]+ )?
    (?:(?:number|no\.|id|code|reference|ref)\b|(?=\#))|(?:order|booking|invoice|ticket|case|account|flight|policy|room|seat|reservation)\b)
    [ :]*(?P<v>\#?(?=[\w-]*\d)\w[\w-]{{2,40}})(?![.,:]\d| \d)"""
)
_BUDGET = Pattern(r"(?<!your )(?<!his )(?<!her )(?<!their )(?<!'s )\bbudget (?:of |around |about )?(?P<v>\S+(?: \w+){0,3})|(?:an?|my|our) (?P<w>\S+(?: \w+)?) budget\b")
_CONTACT = Pattern(r"(?:you can )?(?:reach|call|text|contact|e-?mail) (?:me|us) (?:at|on) (?P<v>.+)")
_CHANGE = Pattern(
    r"""(?:(?:let us|(?:i|we) (?:need|want|would like|have) to|i will|i|we) )?(?:(?:change|switch|move|update|push|reschedule|raise|lower
    |increase|reduce|bump|cut|drop|set|bring)d?(?: (?:it|that|this)| (?:the|my|our) (?P<noun>[\w' -]{2,40}?))?(?: up| down| back)?
    (?: from (?P<old>.{1,30}?))? to|cap it at|make (?:it|that|(?:the|my|our) (?P<made>\w+))|meant?(?: to say)?(?! that)) (?P<v>.+)"""
)
_RESTATED = Pattern(r"(?:(?:it|that) (?:is|should be|will be)(?: actually| now| spel\w+)? |let us (?:do|say|try) |(?:how|what) about )?(?P<v>.+?)(?: now| then)?$")
_CANCEL = Pattern(r"(?:cancel|forget(?: about)?|scrap|drop) (?:the|my|our) (?P<v>.+)|(?:the|my|our) (?P<w>.+) (?:is|was|got|has been) (?:cancell?ed|called off|off$)")
_REMINDER = Pattern(r"(?:remind (?:me|us) (?P<when>.{0,30}?)to|do not let me forget to|to-? ?do:|note to self:) (?P<v>.+)")
_CHOICE = Pattern(r"(?:let us (?:go with|go for|stick with|take(?= the)|use|book(?= the)|pick|choose)|go with|book(?= the)) (?P<v>.+)|(?P<w>.{2,40}) it is$")
_RULE = Pattern(
    r"""(?:do not|avoid)(?: ever)?+ (?!(?:worry|mind|bother|know|think|care|be|get|give up|forget|let|have|need|want|like|see
    |understand|hesitate|miss|feel|stop|quit|lose|really|even|remember|believe|doubt|be|stress|sweat|take it|you|thank)\b)\w+.*
    |(?:never|always|only|stop) (?:us|call|send|reply|answer|book|suggest|recommend|mention|includ|show|writ|add|shar|contact|ask
    |respond|charg|schedul|delet|e-?mail|text|order|format|commit|cit|address|refer|confirm|giv(?!e up|ing up))(?:e|ing)? .+
    |(?:reply|respond|answer|write|speak|talk)(?: to me)?(?: only)? in (?-i:[A-Z])\w+$
    |(?:contact|call|text|e-?mail|reach) me .*\bonly\b.*|i (?:want|would like) (?:the |your |all )?(?:answers|replies|responses) .+
    |keep (?:your |the |all )?(?:answers|replies|responses) .+|(?:from now on|going forward|in future),? (?!i |we ).+"""
)
# Between friends these are as often small talk: "it must be hard", "never saw that coming".
_DEMAND = Pattern(
    r"""(?:never|always) (?!(?:\w+(?:s|ed|ing)|saw|had|been|heard|seen|thought|knew|got|went|mind|good|a|the|so)\b)\w+ .+
    |(?:(?!(?:that|this|there|i|we|you|he|she|they)\b)\w+ ){1,3}(?:must|can not exceed)
    (?! have (?:been|\w+ed)| be (?:so|really|very|a|\w+ing)\b) .+
    |use (?!it|that|this|the|an?\b|my)\w+ .+|make sure (?:that )?(?:it|the|there|they|everything) .+|(?:it|the \w+) (?:has|needs) to (?:be|have|include) .+
    |(?:it|the \w+) should (?:have|include) .+"""
)
_BAN = Pattern(r"no (?!(?:problem|worries|thanks?|need|way|idea|one|more|rush|that|i|it|not|thank|particular|preference|matter|doubt|kidding|wonder|pressure|clue|luck|sorry|no|longer|change|other|further)\b)(?P<v>[\w -]{3,30})$")
_CAP = Pattern(r"(?:(?:i|we) (?:would like|want|need|have) to )?(?:keep (?:it|the total|the cost|costs|everything|things) |stay |nothing |it (?:must|has to|needs to|should) be )?(?:under|below|within|(?<=nothing )(?:over|above)|(?:no more|less) than|max|at most) (?P<v>.+)")
_NICKNAME = Pattern(rf"(?:you can |just )?call me (?P<v>{NAME})$|this is (?P<w>{NAME})(?: speaking| here| from .+)$")
_SEND = Pattern(r"(?:ship|deliver|send) (?:it|them|everything|(?:the|my) \w+) to (?P<v>\d+\w? .+)")


def read(clause: Clause, people: People) -> list[Statement]:
    """The statements of a clause. `people` keeps track of whom "she", or a missing subject, means."""
    if clause.mood == "unreal" or not clause.text:
        return []
    found: list[Statement] = []
    if clause.mood != "question":
        continued = clause.link == "and" and people.subject and re.match(r"(?:always|never) ", clause.text)
        found = [] if continued else list(_command(clause, people.speaker))
        found = found or _declared(clause, people)
    if not any(statement.action == "set" for statement in found):
        found += _restated(clause, people.speaker) or request(clause, people.speaker)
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
        name = match["called"] or (match["kin"] and (is_named := re.fullmatch(rf"is ({NAME})(?: now)?", match["rest"])) and is_named[1])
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
    return []


def _attribute(text: str, people: People, corrects: bool) -> Iterator[Statement]:
    if not (match := _COPULA.match(text)):
        return
    noun = re.sub(r"^(?:(?:new|current|correct|actual|updated|real|right) )+", "", match["noun"].lower())
    noun = re.sub(r"^(\w+) for (?:the|this|my|our) (\w+)$", r"\2 \1", noun)  # "budget for the trip"
    value = re.sub(r"^(?:on|at|due(?: on| by)?|called|named|scheduled for|set for) | (?:now|these days)$", "", match["v"])
    shape, owned = shape_of(value), bool(match["own"] or match["kin"] or match["pronoun"])
    if not shape:
        value = value if noun.endswith("address") or re.match(r"(?:to|in) \w", value) else phrase(value)
        shape = shape_of(value)
    if not value or _DISCOURSE.fullmatch(noun) or re.match(r"(?:old|previous|former|last|your|their) ", noun):
        return
    named = bool(_ATTRIBUTE.fullmatch(noun))
    if noun.endswith(("number", "code", "id", "budget", "limit", "deadline", "rent", "salary", "size")):
        plausible = bool(spans(value)) or bool(re.fullmatch(r"[A-Z]+|small|medium|large|\d\S*", value))
    elif named:
        plausible = bool(shape) or specific(value) or not (FEELING.search(value) or re.search(r"^(?:not|too|still)\b|wrong|ed$", value))
    else:
        plausible = bool(shape) or bool(re.fullmatch(rf"(?:(?:in|an?|the) )?(?:\d+ |\w+ )?i?{NAME}(?: \d+\w*)?", value) and not value.isupper())
    if not owned:  # "the X is Y" is as often about the world as about the speaker
        personal = _SHARED.fullmatch(noun) or (match["colon"] and named)
        plausible = plausible and bool(personal or (match["the"] and shape in (*WHEN, "id") and concrete(noun)))
    subject = people.refer(own=not (match["kin"] or match["pronoun"]), kin=match["kin"])
    if not plausible or not subject:
        return
    if re.fullmatch(r"(?:reservation|booking|time|date)", noun) and not owned:
        yield from details(match["v"], subject)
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


def _command(clause: Clause, speaker: str) -> Iterator[Statement]:
    text = clause.text
    if match := _CHANGE.match(text):
        yield from _changed(match, speaker, clause.replaces)
    elif match := _REMINDER.match(text):
        yield todo(f"{match['v']} {match['when'] or ''}".strip(), speaker)
    elif speaker == USER and re.match(r"(?:do not forget|remember) to \w+ ", text, re.IGNORECASE):
        yield Statement("rule", text[0].lower() + text[1:], speaker, "todo", holds="many")
    elif match := _CANCEL.match(text):
        yield Statement("", phrase(match["v"] or match["w"]), speaker, action="retract")
    elif (match := _CAP.match(text)) and shape_of(match["v"]) == "money":
        yield named_value("budget", match["v"], speaker)
    elif (match := _CONTACT.match(text)) and (found := spans(match["v"])) and found[0].shape in ("id", "email"):
        yield named_value("email" if found[0].shape == "email" else "phone number", found[0].text, speaker)
    elif (match := _NICKNAME.match(text)) and not has_shape(text, *WHEN):
        yield Statement("nickname" if match["v"] else "name", match["v"] or match["w"], speaker)
    elif (match := re.match(r"(?:send|e-?mail) (?:the|my) (\w+) to (\S+@\S+)$", text, re.IGNORECASE)):
        yield named_value(f"{match[1]} email", match[2], speaker)
    elif match := _SEND.match(text):
        yield named_value("delivery address", match["v"], speaker)
    elif (match := _CHOICE.match(text)) and not re.search(r"\b(?:what|how|where|way|as|is)\b", match["w"] or ""):
        if not shape_of(value := phrase(match["v"] or match["w"], 12)):
            yield decision(value, speaker)
    elif (match := _BAN.match(text)) and (re.search(r"please|for (?:me|us)", clause.quote, re.IGNORECASE) or match["v"].endswith("s") or clause.link == "so"):
        for item in re.split(r" (?:or|and) ", match["v"]):
            yield Statement("avoids", item, speaker, "prohibition", holds="many")
    elif (_RULE.match(text) or (speaker == USER and _DEMAND.match(text))) and text.count(" ") < 16 and not FEELING.search(text):
        banning = re.match(r"do not|never|stop|avoid", text, re.IGNORECASE)
        rule = re.sub(r"^(?:from now on|going forward|in future),? (?:please )?", "", text, flags=re.IGNORECASE)
        yield Statement("rule", rule if rule[1] == " " else rule[0].lower() + rule[1:], speaker, "prohibition" if banning else "constraint", holds="many")


def _changed(match: re.Match[str], speaker: str, replaces: str) -> Iterator[Statement]:
    noun, value, old = (match["noun"] or match["made"] or "").lower(), match["v"], match["old"] or replaces
    if not noun and re.match(r"(?:i|we) (?:\w+ ){0,3}(?:move|drop|switch)d? (?:back )?(?:to|from)", match[0], re.IGNORECASE):
        return  # "I moved to Leeds" changes a home, and no earlier value
    generic = re.search(r"(?:reservation|booking|^time|^date|^day)$", noun)
    if noun and not generic and (_ATTRIBUTE.fullmatch(noun) or shape_of(value)):
        topic = noun.rpartition(" ")[2] if shape_of(value) in WHEN and not _ATTRIBUTE.fullmatch(noun) else ""
        yield replace(named_value(noun, value, speaker), corrects=True, replaces=old, topic=topic)
    else:
        yield from (replace(one, replaces=old) for one in _new_values(value, speaker, bool(old), topic_of(noun)))


def _restated(clause: Clause, speaker: str) -> list[Statement]:
    """A bare new value after "no", "sorry" or "actually"."""
    if not clause.corrects or not (match := _RESTATED.match(clause.text)):
        return []
    if clause.mood == "question" and match["v"] == clause.text:
        return []
    short = clause.replaces and match["v"].count(" ") < 3 and not re.match(r"(?:i|we|you|it|he|she) ", match["v"], re.IGNORECASE)
    short = short or (re.match(r"it is|let us|how about", clause.text, re.IGNORECASE) and re.fullmatch(NAME, match["v"]))
    return list(_new_values(match["v"], speaker, bool(clause.replaces))) if shape_of(match["v"]) or short else []


def _new_values(text: str, speaker: str, old_named: bool, topic: str = "") -> Iterator[Statement]:
    found = spans(text)
    if text.count(" ") > 12:
        return
    if len(found) == 1 and found[0].shape in ("number", "money", "id", "email") and shape_of(text) and not text.startswith("for "):
        yield Statement("", found[0].text, speaker, "amount", corrects=True, shape=found[0].shape)
    elif found and (found[0].start == 0 or found[0].shape != "number" or not text[0].isupper()):
        yield from (replace(detail, corrects=True) for detail in details(text, speaker, topic))
    elif old_named or re.fullmatch(rf"(?:the )?{CAPITAL}.{{1,30}}", text):
        yield Statement("", phrase(text, 5), speaker, corrects=True, shape="name")


def _presupposed(clause: Clause, speaker: str) -> Iterator[Statement]:
    """Values that hold even inside a question: "Where is my order #4471?"."""
    if re.search(r"\b(?:not|old|was|previous|wrong)\b.{0,20}\d", clause.text) and "order" not in clause.text:
        return
    for match in _LABELLED.finditer(clause.text):
        noun = match["noun"].lower().replace("no.", "number").strip()
        doubted = clause.mood == "question" and re.match(r"(?:is|was) .*\d\S*$", clause.text, re.IGNORECASE)
        general = re.match(r"(?:error|status|exit|line|page|prime|random|issue)?\b ?(?:number|code|id|ref|reference)?$", noun)
        if not (match["other"] or doubted or general) and shape_of(match["v"]) in ("id", "number", ""):
            noun = noun if re.search(r"(?:number|id|code|reference|ref)$", noun) else f"{noun} number"
            yield replace(named_value(noun, match["v"], speaker), holds="unsure", confidence=0.8)
    if (budget := _BUDGET.search(clause.text)) and not re.search(r"\b(?:should|would|enough)\b", clause.text, re.IGNORECASE):
        value = budget["v"] or budget["w"]
        if (found := spans(value)) and found[0].start == 0 and found[0].shape in ("money", "number"):
            yield named_value("budget", found[0].text, speaker)
