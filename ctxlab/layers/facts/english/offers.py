"""English counter-offers: "how about Thai?", or "is there one at 8?" once 7 has been refused."""

from ctxlab.layers.facts.cards import ALIKE, Statement
from ctxlab.layers.facts.english.requests import details, topic_of
from ctxlab.layers.facts.grammar import Clause
from ctxlab.layers.facts.pattern import Pattern
from ctxlab.layers.facts.sorts import sort_word
from ctxlab.layers.facts.values import shape_of

# Searched in lower case.
REFUSAL = Pattern(
    r"""un(?:available|successful|able to)|fail(?:ed|ure)|fully booked|booked (?:up|solid)|sold out|s (?:full|taken)\b
    |n(?:ot|'t) (?:(?:be )?able|available|successful|possible|work|go through|book|reserve|find|get|have|seem|see|make)
    |no (?:[\w-]+ ){0,3}(?:availab|match|tables|rooms|seats|slots|openings|vacanc|luck)|shorter stay
    |unfortunately|there (?:is|are) no|can(?:not|'t)|different (?:day|time|date)|another (?:day|time|date)"""
)
_PROPOSED = Pattern(
    r"""(?:(?:how|what) about|(?:let us |i will |we can |you can )?try(?: again)?|let us (?:do|go (?:with|for))
    |i (?:will (?:take|have)|would like)|(?:is|are) there|do you have)(?: (?:for|with|some|any|just|serving|(?:one
    |something|a place
    |an? \w+)(?: (?:that|which))? (?:with|serv\w+|is|in the)))* (?P<v>.+?)(?: then| price range)?"""
)
_ASKED = Pattern(
    r"(?:what|where|when|why|who|which|how)\b(?! about)|should\b|.*\b(?:not|no|never|was|were|did|my|why)\b"
)
_MAY_OFFER = Pattern(r"[\d@]|day|morrow|night|people| the (?:north|south|east|west|cent)| in [A-Z]")  # a quick test
_CHECKING = Pattern(r"^(?:(?:can|could) you |please )*(?:see|check) (?:if|whether) ")
_OFFERING = Pattern(
    r"""^(?:(?:is|are) there|do (?:you|they) have|anything|do(?! (?:i|we|you|they)\b)|(?:i|we) (?:can|will) (?:do
    |take))\b
    |\b(?:available|availability|possible|book|reserve|try|(?:works?|fine|ok|okay|do)(?: for (?:me
    |us))?(?: then)?$)\b"""
)
_BARE = Pattern(r"(?:(?:how|what) about|try|do|let us (?:try|do|say)) (?:at |just )?(?P<v>\S+)(?: then)?")


def proposed(clause: Clause, speaker: str) -> list[Statement]:
    """Another sort of the thing that is being looked for."""
    match = _PROPOSED.fullmatch(clause.text)
    if not match or match["v"].count(" ") > 3 or not sort_word(match["v"]):
        return []
    return [Statement("", match["v"], speaker, "request", 0.6, corrects=True, shape=ALIKE)]


def countered(clause: Clause, speaker: str) -> list[Statement]:
    """The values of a clause that follows a refusal, where even a question is an offer."""
    text = clause.text
    if (
        not _MAY_OFFER.search_lower(text)
        or (clause.mood == "unreal" and not _CHECKING.search(text))
        or _ASKED.match(text)
    ):
        return []
    if (bare := _BARE.fullmatch(text)) and (shape := shape_of(bare["v"])) in ("number", "id", "email"):
        return [Statement("", bare["v"], speaker, "amount", corrects=True, shape=shape)]
    found = details(text, speaker, topic_of(text)) if _OFFERING.search(text) else ()
    return [one for one in found if one.shape not in ("money", "place") or one.attribute == "place"]
