"""English noun phrases: where one ends, whether it names anything, and whose it is."""

import re

from ctxlab.layers.facts.pattern import Pattern
from ctxlab.layers.facts.values import WHEN, spans

CAPITAL = r"(?-i:[A-ZÀ-Þ\u3400-\u9fff])"
NAME = rf"{CAPITAL}[\w'&.-]*(?: (?:(?:of|the|de|la|van|von|upon|&) )?{CAPITAL}[\w'&.-]*){{0,4}}"
RELATION = r"""(?:(?:older|younger|little|big|best|eldest|oldest|youngest|twin|baby|new|ex)[ -])?
    (?:(?:step|grand)?(?:mother|father|sister|brother|son|daughter|parents|child|children|kids?)(?:-in-law)?|mom|mum|dad
    |wife|husband|partner|spouse|fianc[eé]e?|girlfriend|boyfriend|grandma|grandpa|aunt|uncle|cousin|niece|nephew|friend
    |boss|manager|colleague|coworker|roommate|flatmate|neighbou?r|client|landlord|doctor|dentist|teacher|family|baby
    |dog|cat|puppy|kitten|(?:youngest|eldest|oldest)(?= (?:is|has)))"""
FEELING = Pattern(
    r"""\b(?:happy|sad|angry|tired|exhaust\w+|excit\w+|bor(?:ed|ing)|stress\w*|upset|glad|nervous|anxious|worried
    |frustrat\w+|annoy\w+|great|good|bad|nice|fine|awful|terrible|horrible|amazing|awesome|wonderful|lovely
    |fantastic|fun|rough|tough|hard|crazy|cool|blast|mess|nightmare|disaster|feel\w*|felt|mood|cried|proud|thrilled
    |grateful|thankful|blessed)\b"""
)
# These nouns name an attribute, so any value will do. Other nouns need a typed value or a name.
ATTRIBUTE_NOUN = Pattern(
    r"""(?:favou?rite|preferred) .+|(?:.+ )?(?:name|nickname|username|handle|address|e-?mail|number|id|code|postcode
    |budget|limit|deadline|birthday|size|type|major|occupation|profession|title|hobby|hobbies|goal|pronouns
    |time ?zone|language|nationality|hometown|employer|allergy|allergies|salary|rent|reference|destination)"""
)
ERRAND = Pattern(
    r"""(?:call|buy|pay|send|e-?mail|text|renew|finish|submit|pick up|drop off|return|cancel|fix|schedule|sign|file
    |order|book(?! an?)|update|clean|pack|review|print|apply|register|replace|contact|collect|visit|water
    |(?:get|write|prepare|take|check) (?:an?|my|our)) """
)
_VAGUE = Pattern(
    r"""(?:it|its|that|this|these|those|them|they|you|your|yours|him|his|her|their|me|us|i|we|what|how|when|where
    |why|who|which|there|here|so|such|some(?:thing|one|where)|any(?:thing|one)|every(?:thing|one|where)|nothing|all
    |both|either|none|one|more|much|to|about|of|for|with|in|on|at|out|up|too|very|not|no|if|as|just|is|be|do|same
    |other|another|myself|now)\b(?!-)"""
)
_EMPTY_HEAD = Pattern(
    r"""(?:question|idea|thought|feeling|problem|issue|look|lot|bit|few|couple|chance|point|way|time|day|moment
    |minute|second|help|hand|advice|info|information|detail|thing|stuff|one|sound|life|clue|doubt|request|favou?r
    |break|hug|rest|answer|example|list|suggestion|recommendation|option|tip|explanation|summary|reason|choice|try
    |go|sense|number|address|postcode|price|fee|type|headache|week|pic|photo|picture|assistance|else|kind|sort|ton
    |bunch|error|preference|plan|feedback|there|here)s?"""
)
_END = Pattern(
    r""",(?!\d{3})(?! \S+(?: \S+)?(?:,| and | or |$))|\s\(| (?:which|who|that|where|when|because|since|so|but
    |although|is|was|if|as long as|while|now|nowadays|these days|right now|at the moment|currently|anymore|any more
    |any longer|at all|again|a lot|very much|too|as well|either|recently|lately|anyway|myself|from now on
    |going forward|for (?:now|years|a while))\b"""
)
_DANGLING = Pattern(r"[\"“”*]| (?:for|with|about|of|to|and(?: \w+ing)?|then|soon)$")
_POINTING = Pattern(
    r"^(?:going to try )?\w+ (?:it|them|this|that|these|those)\b(?! (?:week|month|year|\w+day|summer|morning|evening))"
)
_PREPOSITION = Pattern(
    r" (?:in|on|at|for|with|from|to|near|by|as|of|about|named|called|under|over|after|before|during|and)\b"
)
_PARTICIPLE = Pattern(r" (?:leaving|departing|arriving|going|heading|serving|located|starting|coming|scheduled|due)\b")


def phrase(text: str, limit: int = 8) -> str:
    """The noun phrase that opens a text. Empty if it is a pronoun, or too long to be a value."""
    if end := _END.search(text):
        text = text[: end.start()]
        if end[0] == "," and re.search(r"\ban? \w+$", text) and not re.match(r"(?:an?|the) \w+$", text):
            return ""  # cut between two adjectives: "creating a safe, warm home"
    text = _DANGLING.remove(text.strip(" ,.'"))
    if _POINTING.search(text):
        return ""
    return "" if text.count(" ") >= limit or (_VAGUE.match(text) and not re.match("US|IT", text)) else text


def timeless(text: str) -> str:
    """A phrase up to its first date or time."""
    start = next((span.start for span in spans(text) if span.shape in WHEN), None)
    return text if start is None else re.sub(r"(?:^| )(?:on|at|in|by|for|from|until|since)$", "", text[:start].strip())


def core(text: str) -> str:
    """A noun phrase without what follows its head: "a flat in Leeds" gives "a flat"."""
    text = timeless(text)
    ends = (_PREPOSITION.search(text), _PARTICIPLE.search(text))
    return text[: min((end.start() for end in ends if end), default=len(text))]


def head(text: str) -> str:
    return core(text).rpartition(" ")[2].lower()


def concrete(text: str) -> bool:
    """Whether a phrase names a thing, unlike "a quick question" or "a great time"."""
    return bool(head(text)) and not _EMPTY_HEAD.fullmatch(head(text)) and not FEELING.search(core(text))


def specific(text: str) -> bool:
    """Whether a text holds a name or a typed value."""
    return bool(re.search(r"\b(?!I\b)[A-Z]|[\u3400-\u9fff]", text) or spans(text))


def items(text: str) -> list[str]:
    """The members of a short list. A longer phrase, or a name such as "Simon and Garfunkel", stays whole."""
    parts = re.split(r",? (?:and|or|nor) |, ", text)
    whole = len(parts) == 2 and " and " in text and all(part.istitle() for part in parts)
    if whole or any(part.count(" ") > 2 for part in parts):
        return [text]
    return [part for part in parts if part and not _VAGUE.match(part)]
