"""A user's own edits: pinning, correcting and removing a card by name."""

from dataclasses import replace
from typing import Literal

from ctxlab.errors import InputError, unknown
from ctxlab.layers.facts.cards import Card, Statement
from ctxlab.layers.facts.matching import keywords, same, slot_of
from ctxlab.layers.facts.wording import canonical
from ctxlab.text.words import fold, squeeze

Edit = Literal["pin", "correct", "remove"]


def edit(cards: list[Card], action: Edit, name: str, value: str | None, source: int) -> Statement:
    """The statement for an edit at message `source`. A card's `name` is its attribute, label, value or key."""
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"a card is named by its attribute, such as 'budget', not {name!r}")
    text = "" if value is None else squeeze(str(value))
    if not text and (action == "correct" or value is not None):
        raise InputError(f"the new value of {name!r} is empty; remove() drops a card")
    statement = Statement(squeeze(name), text, confidence=1.0, source=source, corrects=bool(text))
    if not (named := _named(cards, name)):
        if action == "pin" and text:
            return replace(statement, action="pin")
        labels = dict.fromkeys(card.label for card in cards)
        raise InputError(unknown("fact", name, labels) if labels else f"unknown fact {name!r}; the chat has none yet")
    card = named[-1]
    if card.verbatim and len(named) > 1:
        raise InputError(f"{name!r} could be {' or '.join(repr(each.value) for each in named[-5:])}; name one")
    if action == "correct" and len(named) > 1 and not card.contested:
        values = ", ".join(repr(other.value) for other in named)
        raise InputError(f"{name!r} has several values ({values}); name the one to correct by its value")
    one_of_several = card.verbatim or len(named) < sum(slot_of(other) == slot_of(card) for other in cards)
    # Pinning a second allergy adds to the first; pinning a second budget replaces it.
    adds = one_of_several or (action == "pin" and card.holds == "many")
    return replace(
        statement,
        action="set" if action == "correct" else action,
        attribute=card.attribute,
        subject=card.subject,
        kind=card.kind,
        shape=card.shape,
        verbatim=card.verbatim,
        holds="many" if adds else "one",
        replaces=card.value if one_of_several else "",
        reason="手动更正" if card.chinese else "corrected by hand",
    )


def _named(cards: list[Card], name: str) -> list[Card]:
    wanted = canonical(name)
    found = (
        [card for card in cards if card.key == name or canonical(card.label) == wanted]
        or [card for card in cards if canonical(card.attribute) == wanted]
        or [card for card in cards if fold(card.value) == fold(name)]
        or [card for card in cards if card.verbatim and fold(name) in fold(card.value)]
    )
    if len(labels := {slot_of(card): card.label for card in found}) > 1:
        raise InputError(f"{name!r} could be {' or '.join(map(repr, labels.values()))}; name one")
    return found


def targets(cards: list[Card], edit: Statement) -> list[Card]:
    """The cards that an edit applies to."""
    filed = [card for card in cards if slot_of(card) == slot_of(edit)]
    if edit.holds == "one" and (whole := [card for card in filed if not card.verbatim]):
        return whole
    old = edit.replaces or edit.value
    if named := [card for card in filed if card.value == old] or [card for card in filed if same(card.value, old)]:
        return named[-1:]
    # An earlier release may have made a value of what is now kept as a sentence.
    wanted = keywords(edit.replaces)
    return [card for card in cards if card.verbatim and wanted and wanted <= keywords(card.value)][-1:]
