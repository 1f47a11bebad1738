"""A reply that only makes sense after the message before it: a yes to a proposal, or a bare answer."""

import re
from dataclasses import replace

from ctxlab.layers.facts.cards import Statement
from ctxlab.layers.facts.english.actions import decision
from ctxlab.layers.facts.english.clauses import clauses, expanded
from ctxlab.layers.facts.english.phrases import FEELING, NAME, concrete, core, phrase, specific
from ctxlab.layers.facts.english.reader import read
from ctxlab.layers.facts.english.requests import details, topic_of
from ctxlab.layers.facts.grammar import People
from ctxlab.layers.facts.pattern import Pattern
from ctxlab.layers.facts.values import shape_of
from ctxlab.text.words import sentences

_YES = Pattern(
    r"""(?:(?:ok(?:ay)?|great|perfect|alright|oh)\W+)?(?:yes|yeah|yep|yup|sure|ok(?:ay)?(?=\W*$)|absolutely|correct
    |perfect|deal|agreed|please do|do it|go ahead|book it|(?:that |it )?(?:sounds|is|would be|will be) (?:good|great
    |perfect|fine|right|correct)|(?:that|it) (?:works|will work)|let us (?:do|go with|book) (?:it|that)
    |(?:i|we) will (?:take|go with) (?:it|that))\b"""
)
_NO = Pattern(r"(?:no|nope|nah|not that one|i would rather not)(?:\W|$)")
_RESERVED = Pattern(
    r"\b(?:but|however|instead|actually|change|not|no|wait|rather|later|think about|maybe|else|other|another)\b"
)
_OFFER = Pattern(
    r"""\b(?:(?:shall|should|can|may) (?:i|we)|(?:would you like|do you want|want) me to|(?:would you like
    |do you want) to|i can(?= (?:book|reserve|upgrade|switch|move|change|cancel|refund|send|schedule|order
    |replace)))(?: go ahead and)? (?P<act>(?!tell|explain|help|know|hear|see|try|ask|get|have|give|show|provide|look
    |search|check|find|assist)\w+ .+)|\b(?:(?:how|what) about|(?:i|we) (?:would |can )?(?:recommend|suggest|propose)
    |would you like(?! to| me)|do you want(?! to| me)) (?P<thing>.+)|^(?:does|would|will|is) (?P<fit>.+?) (?:work
    |suit you|be ok|ok|okay|be alright)\b"""
)
_ORDINAL = Pattern(
    r"""(?:.{0,25} )?(?:the (?P<nth>first|second|third|last|former|latter)(?: one| option)?
    |option (?P<number>[1-9]))(?:,? please)?\W*$"""
)
_OWN = Pattern(
    r"""\b(?:what is|what are|(?:may|can|could) i (?:have|get|take)|(?:tell|give|send) me|provide|confirm|share
    |^and) (?P<v>(?:your|the) [\w' -]{2,30}?)(?:,? please| for .+)?\W*$"""
)
_PROMPTS = (
    (Pattern(r"\bwhere do you (?:currently )?live"), "I live in {}"),
    (Pattern(r"\bwhere are you (?:based|located)"), "I live in {}"),
    (Pattern(r"\bwhere are you from"), "I am from {}"),
    (Pattern(r"\b(?:where do you work|who do you work for)"), "I work at {}"),
    (Pattern(r"\bwhat do you do(?: for (?:a living|work))?\W*$"), "I am {}"),
    (Pattern(r"\bhow old are you"), "I am {}"),
    (Pattern(r"\b(?:any (?:food )?allergies|allergic to)\W*$|\ballergic to anything"), "I am allergic to {}"),
    (Pattern(r"\bhow much .*\b(?:spend|budget|pay)|\bwhat .*\bbudget"), "my budget is {}"),
    (Pattern(r"\bwhen is (?:your|the) (?P<noun>[\w ]{3,30})\W*$"), "my {noun} is {}"),
    (Pattern(r"\b(?:do|would) you prefer\b.* or "), "I prefer {}"),
)
_SLOTS = (
    (Pattern(r"\bwhere\b.*\b(?:from|leaving|departing)\b|\b(?:departure|depart from)\b(?! time| date)"), "origin"),
    (Pattern(r"\bwhere\b.*\b(?:to go|going|heading|headed|travell?ing|to\W*$)|\bdestination\b"), "destination"),
    (Pattern(r"\b(?:which|what) (?:city|area|location|part of town)\b|\bwhere\b"), "place"),
    (Pattern(r"\bhow many (?:people|guests|of you|in your)"), "people"),
    (
        Pattern(
            r"""\b(?:how many|which|what(?: kind of| type of| sort of)?) (?!(?:else|one|of|time|day|date|\w+ly)\b)
            (?P<noun>[a-z]+)(?= (?:do|would|are|will|should|shall) (?:you|i)\b|\?)"""
        ),
        "",
    ),
)
_FRAME = Pattern(r"^(?:(?:it|that) (?:is|would be|will be)|in|at|from|to|for|just|only) ")
_NO_ANSWER = Pattern(
    r"""\b(?:i|we|you|he|she|they|it|that|this|is|are|not|no|none|nope|nothing|any\w*|whatever|why|what|yes|ok|okay
    |sure|thanks?|idk|dunno|hmm+|lol|haha|bye|hi|hello|later|wait|sorry|skip|maybe|either|both|depends|sec|moment
    |hold|let|find|book|search|look|mind|secret|private)\b"""
)
_CHECKING = Pattern(r"(?:so,? |just to confirm,? )?(?:(?P<mine>your)|you) (?P<v>.+?), (?:is that )?(?:right|correct)\?")
_NO_MORE = Pattern(r"(?:(?:no|nope|oh|actually|well)\W+){0,2}(?:not any ?more|no longer)(?:\W*$|[,.!])")
_ASSUMED = Pattern(
    r"\b(?:(?P<be>are you|you are)|do you|(?:since|as|because|know) you)(?! are)(?: still)? (?P<v>[^,.?!]+)"
)
_ABOUT_YOU = Pattern(r"(?:are you|do you) (?P<v>(?!want|need|like to|have any|mean|know|think).+?)\W*$")


def answer(text: str, previous: str, people: People) -> list[Statement]:
    """What the first sentence of a reply states, given the message that it replies to."""
    said = sentences(previous[-600:])[-3:]
    reply = expanded(text).strip()
    if not said:
        return []
    question = expanded(next((sentence for sentence in reversed(said) if sentence.endswith("?")), said[-1]))
    if ordinal := _ORDINAL.match(reply):
        return _picked(ordinal, previous, question, people.speaker)
    agrees = bool(_YES.match(reply)) and not _RESERVED.search(reply.replace("no problem", ""))
    if lapsed := _lapsed(reply, said, people):
        return lapsed
    if agrees or _NO.match(reply):
        if offered := _offered(said, question, people.speaker, agrees):
            return offered if agrees or len(reply) < 40 else []
        if agrees and (checked := _CHECKING.fullmatch(question)):
            return _as_if(f"{'my' if checked['mine'] else 'I'} {checked['v']}", people)
        if (about := _ABOUT_YOU.match(question)) and " or " not in question and len(reply) < 16:
            verb = ("am " if question.lower().startswith("are") else "do ") + ("" if agrees else "not ")
            return [one for one in _as_if(f"I {verb}{about['v']}", people) if agrees or one.action == "retract"]
    # A long turn, or "Thanks, Mel!", opens with something other than the answer.
    greets = re.match(r"(?:\w+\W+)?(?:thank|hey|hi\b|hello|wow|aw)", reply, re.IGNORECASE)
    if greets or reply.count(" ") > 14:
        return []
    first = next((clause for clause in clauses(sentences(text)[0]) if clause.text), None)
    return _bare(first.text, question, people) if first and first.mood == "statement" else []


def _lapsed(reply: str, said: list[str], people: People) -> list[Statement]:
    """A "not any more" after "since you work at Alder", or a plain no to "do you still work there?"."""
    over = _NO_MORE.match(reply)
    if not over and not (" still " in said[-1] and _NO.match(reply)):
        return []
    for sentence in reversed(said if over else said[-1:]):
        if assumed := _ASSUMED.search(expanded(sentence)):
            verb = "am no longer" if assumed["be"] else "no longer"
            return [one for one in _as_if(f"I {verb} {assumed['v']}", people) if one.action == "retract"]
    return []


def _offered(said: list[str], question: str, speaker: str, agrees: bool) -> list[Statement]:
    if re.search(r" or |\belse\b|\bmore\b", question) or re.match(
        r"(?:wh|how (?!about|does))(?!at about)", question, re.IGNORECASE
    ):
        return []
    for sentence in (question, *map(expanded, reversed(said))):
        if not (offer := _OFFER.search(sentence.rstrip("?.! "))):
            continue
        value = re.sub(r" for you\b| then$| instead$| you(?= (?:to|an?|the)\b)", "", offer[str(offer.lastgroup)])
        value = phrase(re.sub(r"\byour\b", "the", value), 16)
        if not value or re.search(r"\b(?:you|it|them|one)\b", value) or " or " in sentence:
            continue
        if shape_of(value):
            return list(details(value, speaker, topic_of(" ".join(said)))) if agrees else []
        if specific(value) or (offer["act"] and re.search(r"\bthe\b", value)):
            if not agrees:
                return (
                    [Statement("rejected", core(value), speaker, "decision", 0.7, holds="many")]
                    if offer["thing"]
                    else []
                )
            if offer["act"]:
                return [Statement("agreed", value, speaker, "decision", holds="many")]
            return [decision(value, speaker)]
    return []


def _picked(ordinal: re.Match[str], previous: str, question: str, speaker: str) -> list[Statement]:
    options = re.findall(r"(?m)^\s*\d[.)] +\**([^\n:*(]{2,60}?)\**(?: [-–(]|:|\.?$)", previous[-4000:])
    if not options and (pair := re.search(rf"((?:the )?{NAME}) or ((?:the )?{NAME})", question)):
        options = list(pair.groups())
    order = {"first": 1, "former": 1, "second": 2, "third": 3}
    number = int(ordinal["number"] or order.get(ordinal["nth"].lower(), len(options)))
    if not 0 < number <= len(options) or _RESERVED.search(ordinal[0]) or re.search(r"\?|about|explain", ordinal[0]):
        return []
    return [decision(options[number - 1], speaker)]


def _bare(text: str, question: str, people: People) -> list[Statement]:
    value = _FRAME.remove(text)
    if not value or value.count(" ") > 5 or (_NO_ANSWER.search(value) and not shape_of(value)) or FEELING.search(value):
        return []
    for pattern, template in _PROMPTS:
        if match := pattern.search(question):
            return _as_if(template.format(value, **match.groupdict()), people)
    if " or " in question and all(word in question.lower() for word in value.lower().split()) and not shape_of(value):
        return [decision(re.sub(r"^(?:An?|The) ", lambda article: article[0].lower(), value), people.speaker)]
    if (own := _OWN.search(question)) and " and " not in own["v"]:
        return _as_if(f"my {own['v'].partition(' ')[2]} is {value}", people)
    if not question.endswith("?") or shape_of(value) not in ("", "number") or re.search(r"\band\b", question):
        return []
    for pattern, attribute in _SLOTS:
        if match := pattern.search(question):
            counted = "how many" in match[0].lower()
            attribute = attribute or match["noun"].lower()
            if counted != (shape_of(value) == "number" or value.lower() == "one") or not (counted or concrete(value)):
                return []
            shape = attribute if counted else "place" if match.lastgroup is None else ""
            attribute = "length" if attribute in ("nights", "days") else attribute
            value = f"{value} {match['noun']}" if attribute == "length" else value
            return [Statement(attribute, value, people.speaker, "detail", 0.7, holds="unsure", shape=shape)]
    return []


def _as_if(sentence: str, people: People) -> list[Statement]:
    found = [statement for clause in clauses(sentence) for statement in read(clause, people)]
    return [replace(statement, confidence=0.75) for statement in found]
