"""The ledger folds statements into cards: it decides what is a repeat, an addition or a correction."""

import re
from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import NamedTuple

from pydantic import TypeAdapter

from ctxlab.layers.facts import pointing
from ctxlab.layers.facts.cards import ALIKE, OWNER, TENTATIVE, UNTYPED, WEAK, Card, Earlier, Statement
from ctxlab.layers.facts.edits import Edit, edit
from ctxlab.layers.facts.matching import (
    BOUND_FOR,
    amended,
    content,
    fits,
    same,
    same_but_for_values,
    same_facet,
    same_sort,
    slot_of,
)
from ctxlab.layers.facts.pointing import JUST, NEAR
from ctxlab.layers.facts.wording import RULES, speaks_of
from ctxlab.messages import Message
from ctxlab.text.words import has_chinese, words

REACH = 64  # cards that one statement is compared with, which keeps `add` constant in time
_WATCHERS = 8  # cards that one word can count as a mention of
_UNDIRECTED = re.compile(r"departure (?=time$)|(?:出发|离开)(?=时间$)")

_Keys = tuple[str, ...]


class _State(NamedTuple):
    """A ledger's attributes, in order. A dump may lack those that have a default."""

    cards: dict[str, Card]
    slots: dict[str, _Keys]
    addresses: dict[str, str]
    replaced: dict[int, _Keys]
    watchers: dict[str, _Keys]
    log: list[tuple[int, int, str]]
    topic: tuple[str, int]
    sole: str = ""


class Ledger:
    """The current cards of a chat. Replaying the same statements gives the same cards."""

    def __init__(self, statements: Iterable[Statement] = ()) -> None:
        self._cards: dict[str, Card] = {}  # in order of last change
        self._slots: dict[str, _Keys] = {}  # the latest cards of each subject and attribute
        self._addresses: dict[str, str] = {}  # by value, for the cards that a long slot no longer lists
        self._replaced: dict[int, _Keys] = {}
        self._watchers: dict[str, _Keys] = {}
        self._log: list[tuple[int, int, str]] = []  # highest source so far, source, key
        self._topic = ("", 0)
        self._sole = ""  # the latest card, if its message said nothing else
        for statement in statements:
            self.add(statement)

    def copy(self) -> "Ledger":
        twin = copy(self)
        vars(twin).update({name: copy(part) for name, part in vars(self).items()})
        return twin

    def dump(self) -> str:
        """The whole state as JSON, which `load` reads far faster than statements replay. It has no stable format."""
        return _adapter().dump_json(_State(*vars(self).values())).decode()

    @classmethod
    def load(cls, text: str) -> "Ledger":
        ledger = cls()
        vars(ledger).update(zip(list(vars(ledger)), _adapter().validate_json(text), strict=True))
        return ledger

    @property
    def cards(self) -> list[Card]:
        """Current cards, the most recently changed last."""
        return [card for card in self._cards.values() if not card.ended]

    def replaced(self, message_index: int) -> list[Card]:
        """Cards, ended ones included, that no longer have a value which this message gave them."""
        if message_index not in self._replaced:
            return []
        cards = (self._cards[key] for key in self._replaced[message_index] if key in self._cards)
        return [
            card
            for card in cards
            if card.ended or any(old.source == message_index and old.value != card.value for old in card.history)
        ]

    def changed_since(self, message_index: int) -> list[Card]:
        """Cards made, changed, pinned or ended by this message or a later one."""
        keys: dict[str, None] = {}
        for highest, source, key in reversed(self._log):
            if highest < message_index:
                break
            if source >= message_index and key in self._cards:
                keys.setdefault(key)
        return [self._cards[key] for key in reversed(keys)]

    def mention(self, message: Message) -> None:
        """Note which cards a message names, by attribute or by value."""
        if not self._watchers:
            return
        for word in self._watchers.keys() & words(message.text):
            for key in self._watchers[word]:
                if (card := self._cards.get(key)) and card.mentioned < message.index:
                    self._cards[key] = replace(card, mentioned=message.index)

    def add(self, statement: Statement) -> None:
        if statement.action in ("pin", "remove"):
            self._manage(statement)
            return
        statement = self._with_topic(statement)
        if statement.action == "retract":
            for card in self._denied(statement):
                self._supersede(card, replace(statement, value=card.value), ended=True)
                self._settle(slot_of(card))
        elif statement.shape in UNTYPED and not statement.attribute:
            self._restate(statement)
        elif statement.value:
            self._set(statement)

    def manual(self, action: Edit, attribute: str, value: str | None, source: int) -> Statement:
        """The statement for a user's own edit. A card is named by its attribute, label, value or key."""
        return edit(self.cards, action, attribute, value, source)

    def _manage(self, statement: Statement) -> None:
        pinning = statement.action == "pin"
        if pinning and statement.value:
            self._set(statement)
        wanted, slot = statement.value or statement.replaces, slot_of(statement)
        for card in [card for card in self._cards.values() if slot_of(card) == slot and not card.ended]:
            if wanted and not same(card.value, wanted):
                continue
            if pinning:
                self._store(replace(card, pinned=True), statement.source)
            else:
                del self._cards[card.key]
        self._settle(slot)

    def _with_topic(self, statement: Statement) -> Statement:
        """File a detail ("at 7 pm") under the thing being arranged ("table")."""
        topic, since = self._topic
        if not statement.topic and (statement.kind != "detail" or not 0 <= statement.source - since <= NEAR):
            return statement
        if statement.confidence == 1 or not statement.attribute:  # it names a card, and arranges nothing
            return statement
        self._topic = (topic := statement.topic or topic, statement.source)
        name = statement.attribute
        if statement.kind != "detail" or topic in name or has_chinese(topic) != has_chinese(name):
            return statement
        inherited = not (statement.topic or statement.corrects)
        if inherited and statement.shape in [card.shape for card in self._live(topic)]:
            return statement  # "what about 5pm?" is no second time for "my meeting is at 3pm"
        name = topic + name if has_chinese(name) else f"{topic} {name}"
        return replace(statement, attribute=name, confidence=max(statement.confidence, WEAK))

    def _set(self, statement: Statement) -> None:
        slot = slot_of(statement)
        live = self._live(slot, statement.value)
        repeat = next((card for card in live if same(card.value, statement.value)), None)
        rivals = [card for card in self._rivals(statement, live) if card is not repeat]
        if repeat:
            self._cards[repeat.key] = replace(repeat, mentioned=max(repeat.mentioned, statement.source))
        elif rivals:
            card = rivals.pop()
            value = amended(card, statement)
            if not same(card.value, value):
                self._supersede(card, replace(statement, value=value))
        elif statement.attribute and (statement.kind, statement.confidence) != ("detail", TENTATIVE):
            self._create(statement)
        for card in rivals:
            self._supersede(card, replace(statement, value=card.value), ended=True)
        if live:
            doubtful = statement.holds == "unsure" or statement.confidence <= WEAK
            self._settle(slot, statement if doubtful or (statement.corrects and statement.attribute in RULES) else None)

    def _rivals(self, statement: Statement, live: list[Card]) -> list[Card]:
        """The cards whose values a statement overturns."""
        if statement.replaces and (named := self._named_old(statement, live)):
            return named
        if statement.kind == "profile" and statement.confidence <= WEAK:
            return [card for card in live if card.confidence <= WEAK] if statement.holds == "one" else []
        if statement.holds == "one" and (alike := [card for card in live if same_facet(card, statement)]):
            return alike
        if statement.holds == "unsure" and live:
            near = [card for card in live if 0 < statement.source - card.mentioned <= NEAR]
            if not statement.corrects:
                refined = [card for card in near if same_sort(card, statement)]
                return refined[-1:] if statement.kind in ("detail", "request") else []
            alike = [card for card in live if same_sort(card, statement) and _precedes(card, statement)]
            return (alike or (near if statement.kind in ("decision", "preference") else []))[-1:]
        if statement.holds == "many" and (statement.corrects or statement.attribute in RULES):
            alike = [card for card in live if same_but_for_values(card, statement) and _precedes(card, statement)]
            if alike:
                return alike[-1:]
        if statement.corrects and statement.kind == "date" and statement.attribute in ("status", "plan"):
            # "Actually I'm flying to Rome" overturns "flying to Paris", if that was just said.
            verb = statement.value.split()[:2]
            alike = [card for card in live if card.value.split()[:2] == verb and _precedes(card, statement)]
            if not alike and BOUND_FOR.fullmatch(statement.value):
                alike = [card for card in self._recent(statement) if card.attribute.endswith("destination")]
            return [card for card in alike[-1:] if statement.source - card.mentioned <= NEAR]
        return self._implied(statement)

    def _named_old(self, statement: Statement, live: list[Card]) -> list[Card]:
        """The card that holds the Y of "X, not Y". "I like Rome, not Paris" leaves a home in Paris alone."""
        others = [card for card in self._recent(statement) if not statement.attribute or fits(card, statement)]
        for cards in (live, others):
            exact = [card for card in cards if same(card.value, statement.replaces)]
            if named := exact or [card for card in cards if content(statement.replaces) <= content(card.value)]:
                return named[-1:]
        return []

    def _implied(self, statement: Statement) -> list[Card]:
        """The card that a statement corrects although their attributes differ, or it has none."""
        if statement.corrects and statement.attribute in ("address", "budget", "地址", "预算"):
            # "Change the address" may mean the one delivery address.
            fuller = [card for card in self._recent(statement) if card.attribute.endswith(statement.attribute)]
            if len(fuller) == 1 and fuller[0].shape == statement.shape:
                return fuller
        if statement.kind == "detail" and statement.topic and statement.shape == "money":
            priced = [card for card in self._recent(statement) if card.kind == "detail" and card.shape == "money"]
            if alike := [card for card in priced if card.attribute.startswith(statement.topic)]:
                return [card for card in alike[-1:] if statement.source - card.mentioned <= NEAR]
        if statement.kind == "detail" and (bare := _UNDIRECTED.sub("", statement.attribute)) != statement.attribute:
            # "A taxi at 12", then "leave at 10": a time with no role was the departure.
            earlier = self._live(slot_of(replace(statement, attribute=bare)))
            if alike := [card for card in earlier if 0 < statement.source - card.mentioned <= NEAR]:
                return alike[-1:]
        if statement.attribute and not (statement.corrects and (statement.kind == "detail" or statement.topic)):
            return []
        recent = self._recent(statement)
        if not statement.topic and (sole := self._just_said(statement)) and sole not in recent:
            recent.append(sole)  # it is about somebody else
        return pointing.corrected(statement, recent)

    def _restate(self, statement: Statement) -> None:
        """Apply a correction that has neither an attribute nor a type."""
        sole = self._just_said(statement)
        if statement.shape == OWNER:
            self._reassign(statement)
        elif not statement.replaces and (found := pointing.restated(statement, self._recent(statement), sole)):
            if not same(found[0].value, found[1]):
                self._supersede(found[0], replace(statement, value=found[1]))
        elif statement.replaces or pointing.is_name(statement):
            self._set(statement)

    def _reassign(self, statement: Statement) -> None:
        """Move what was just said to its right owner. The speaker's own card moves only after "not me"."""
        card = self._just_said(statement)
        if card and card.subject != statement.value and (statement.replaces or card.subject != statement.subject):
            self._supersede(card, replace(statement, value=card.value), ended=True)
            moved = replace(statement, attribute=card.attribute, value=card.value, subject=statement.value)
            self._set(replace(moved, kind=card.kind, holds=card.holds, shape=card.shape, corrects=False, replaces=""))

    def _just_said(self, statement: Statement) -> Card | None:
        """The card that was the whole of the speaker's last message."""
        card = self._cards.get(self._sole)
        if not card or card.ended or not 0 < statement.source - card.source <= JUST:
            return None
        return card if speaks_of(statement.subject, card.subject) else None

    def _denied(self, statement: Statement) -> list[Card]:
        if not statement.attribute:
            return pointing.withdrawn(statement, self._recent(statement), self._just_said(statement))
        cards, denied = self._live(slot_of(statement), statement.value), content(statement.value)
        if statement.shape == ALIKE:  # "I am not allergic any more" names no value, and means only one
            cards = pointing.just_mentioned(statement, cards)
            return cards if len(cards) == 1 else []
        if not statement.value:  # "I work at Birch. I was laid off" lost an earlier job
            return [card for card in cards if card.source != statement.source or statement.confidence == 1]
        if statement.holds == "one":  # "I left Birch" ends "Birch Labs"; "I don't like dogs" leaves "hot dogs"
            return [card for card in cards if denied <= content(card.value)]
        return [card for card in cards if denied == content(card.value)]

    def _live(self, slot: str, value: str = "") -> list[Card]:
        keys = self._slots.get(slot, ())
        if value and (older := self._addresses.get(_address(slot, value))) and older not in keys:
            keys = (older, *keys)
        return [card for card in map(self._cards.get, keys) if card and not card.ended]

    def _recent(self, statement: Statement) -> list[Card]:
        cards = list(islice(reversed(self._cards.values()), REACH))[::-1]
        return [card for card in cards if card.subject == statement.subject and _precedes(card, statement)]

    def _create(self, statement: Statement) -> None:
        slot = slot_of(statement)
        keys = self._slots.get(slot, ())
        for card in filter(None, map(self._cards.get, reversed(keys))):
            if card.ended and (statement.holds == "one" or same(card.value, statement.value)):
                self._supersede(card, statement)
                return
        key = f"{slot}#{len(self._log)}" if keys else slot
        self._slots[slot] = (*keys[1 - REACH :], key)
        self._write(
            Card(key, statement.attribute, "", statement.subject, statement.kind, holds=statement.holds), statement
        )

    def _supersede(self, card: Card, statement: Statement, *, ended: bool = False) -> None:
        if statement.source < card.source and statement.confidence < 1:
            return  # a second extractor can report an old message after a newer one was read
        history = card.history
        if not card.ended:
            reason = statement.reason or ("withdrawn" if ended else "corrected" if statement.corrects else "updated")
            history = (*history, Earlier(card.value, card.source, card.time, reason))
            if card.key not in (keys := self._replaced.get(card.source, ())):
                self._replaced[card.source] = (*keys, card.key)
        self._write(replace(card, history=history, ended=ended), statement)

    def _write(self, card: Card, statement: Statement) -> None:
        card = replace(
            card,
            value=statement.value,
            confidence=statement.confidence,
            source=statement.source,
            time=statement.time,
            mentioned=statement.source,
            quote=statement.quote,
            shape=card.shape if card.value else statement.shape,
        )
        self._store(card, statement.source)
        self._sole = card.key if statement.alone else ""
        self._addresses[_address(slot_of(card), card.value)] = card.key
        for text in (card.value, card.attribute if statement.holds != "many" else ""):
            word = max(words(text), key=len, default="")
            if word and card.key not in (keys := self._watchers.get(word, ())):
                self._watchers[word] = (*keys[1 - _WATCHERS :], card.key)

    def _store(self, card: Card, source: int) -> None:
        self._cards.pop(card.key, None)
        self._cards[card.key] = card
        self._log.append((max(source, self._log[-1][0]) if self._log else source, source, card.key))

    def _settle(self, slot: str, newcomer: Statement | None = None) -> None:
        """Date the cards of a slot while it holds values that may conflict."""
        live = self._live(slot)
        rivals = {card.key for card in live if card.contested or (newcomer and same_sort(card, newcomer))}
        for card in live:
            if card.contested != (contested := len(rivals) > 1 and card.key in rivals):
                self._cards[card.key] = replace(card, contested=contested)


def _precedes(card: Card, statement: Statement) -> bool:
    """A clause can correct an earlier clause of its message, but never itself."""
    return not card.ended and (card.source < statement.source or card.quote != statement.quote)


def _address(slot: str, value: str) -> str:
    return f"{slot}={' '.join(sorted(content(value)))}"


@cache
def _adapter() -> TypeAdapter[_State]:
    return TypeAdapter(_State)
