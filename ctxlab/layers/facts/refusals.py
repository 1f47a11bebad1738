"""A reply to "7pm is full" is a counter-offer, even in the form of a question."""

from dataclasses import replace

from ctxlab.layers.facts import chinese, english
from ctxlab.layers.facts.cards import Statement
from ctxlab.layers.facts.pattern import Pattern
from ctxlab.layers.facts.values import spans
from ctxlab.text.words import has_chinese

OFFER = Pattern(r"\b(?:about|try|instead|then)\b|试|那|换")
_CLAUSE_END = Pattern(r"[,.;?!，。；？！]|\bbut\b")
_MAX_HEARD = 500  # characters, from the end


def countering(offers: list[Statement], heard: str) -> list[Statement]:
    """After a refusal of Y, a new value of its type reads as "X, not Y". Empty if nothing was refused."""
    heard = heard[-_MAX_HEARD:].lower().replace("’", "'")
    if not (refusal := (chinese if has_chinese(heard) else english).REFUSAL.search_lower(heard)):
        return []
    heard = heard[: refusal.end()] + _CLAUSE_END.split(heard[refusal.end() :])[0]  # an alternative may follow
    refused = {span.shape: span.text for span in spans(heard)}
    refused["number"] = refused.get("time") or refused.get("length", "")
    return [
        replace(one, corrects=True, replaces=one.replaces or refused.get(one.shape, ""))
        if one.kind == "detail" or not one.attribute
        else one
        for one in offers
    ]
