"""The ledger folds statements into cards: it decides what repeats, what replaces, and what is only quoted."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field, fields, replace
from functools import cache
from itertools import takewhile
from typing import TypeVar

from pydantic import TypeAdapter

from ctxlab.layers.facts.bearing import CHANGES, JUST, REVISIONS, bearing, lifts, quoted, topic_of, worth_quoting
from ctxlab.layers.facts.cards import ASIDE, PLAIN, STANDING, SUSPECT, WEAK, Card, Earlier, Statement
from ctxlab.layers.facts.edits import targets
from ctxlab.layers.facts.matching import comparable, content, cues, keywords, replacement, same, slot_of
from ctxlab.layers.facts.values import last_shape, typed_values
from ctxlab.layers.facts.wording import speaks_of
from ctxlab.messages import Message
from ctxlab.text.classifier import odds
from ctxlab.text.pair import Judge
from ctxlab.text.words import fold, words

REACH = 32  # cards with a value that one statement is compared with, which keeps `add` constant in time
ROLE_PLAY = 20  # messages for which a role-play is taken to last
_PER_WORD = 8  # cards that one word leads to
_PER_CUE = 9  # messages that one cue leads to
_PER_NOTE = 3  # cards that one sentence is quoted beside
_NEW_FACT = 0.2  # the least chance for which what would be a card of its own is quoted beside another
_ANY_WORD, _LIKELY = "", 0.3
_BRIEF = 160  # the characters of a message that a change can find by its words
_SHARES = 0.25  # the least chance for which a change is linked to a message by their words
_MENTION_CHARS = 20_000
_WORK = 500  # bytes; a reply this long does work, where a rule is only acknowledged

_Key = TypeVar("_Key")
_Keys = tuple[str, ...]


@dataclass
class _State:
    """All that a ledger holds. What the containers hold is immutable, so a shallow copy of each is a full copy."""

    cards: dict[str, Card] = field(default_factory=dict)  # in order of last change
    slots: dict[str, _Keys] = field(default_factory=dict)  # the latest cards of each subject and attribute
    by_value: dict[str, str] = field(default_factory=dict)  # finds the cards that a long slot no longer lists
    by_message: dict[int, _Keys] = field(default_factory=dict)  # the cards that each message stated
    by_word: dict[str, _Keys] = field(default_factory=dict)  # verbatim cards by their keywords
    watchers: dict[str, _Keys] = field(default_factory=dict)  # the cards of which a word counts as a mention
    valued: _Keys = ()  # the latest cards that any change may bear on, whatever its words
    said: dict[str, tuple[int, ...]] = field(default_factory=dict)  # the latest short statements with each cue
    remarks: tuple[Card, ...] = ()  # the latest sentences that made no card, each as one
    changes: list[tuple[int, int, str]] = field(default_factory=list)  # highest source so far, source, key
    figures: dict[str, int] = field(default_factory=dict)  # the last message with a value of each shape and no card
    opened: dict[str, int] = field(default_factory=dict)  # the last message to "pretend", and to "announce"


_adapter = cache(lambda: TypeAdapter(_State))  # slow to build, and only stored chats need it


class Ledger:
    """The current cards of a chat. Replaying the same statements gives the same cards.

    Args:
        statements: Added in order, as by `add`.

    >>> ledger = Ledger([Statement("budget", "$500"), Statement("budget", "$400", source=2)])
    >>> [card.change() for card in ledger.cards]
    ['budget: changed from $500 to $400']
    """

    def __init__(self, statements: Iterable[Statement] = ()) -> None:
        self._state = _State()
        for statement in statements:
            self.add(statement)

    def copy(self) -> "Ledger":
        """A ledger that starts the same and changes apart."""
        twin = Ledger()
        twin._state = _State(**{each.name: copy(getattr(self._state, each.name)) for each in fields(_State)})
        return twin

    def dump(self) -> str:
        """The whole state as JSON, which `load` reads far faster than statements replay. It has no stable format."""
        return _adapter().dump_json(self._state).decode()

    @classmethod
    def load(cls, text: str) -> "Ledger":
        """The ledger that `dump` wrote as `text`."""
        ledger = cls()
        ledger._state = _adapter().validate_json(text)
        return ledger

    @property
    def cards(self) -> list[Card]:
        """Current cards, the most recently changed last."""
        return [card for card in self._state.cards.values() if not card.ended and card.kind != ASIDE]

    def stated(self, message_index: int) -> list[Card]:
        """The cards, as they are now, to which this message gave a value. Ended ones are included."""
        return self._found(self._state.by_message.get(message_index, ()))

    def replaced(self, message_index: int) -> list[Card]:
        """Cards, ended ones included, that no longer have a value which this message gave them."""

        def outdated(card: Card) -> bool:
            then = next((old for old in reversed(card.history) if old.source <= message_index), card)
            return then.value != card.value and (then.source == message_index or card.source > message_index)

        return [card for card in self.stated(message_index) if card.ended or outdated(card)]

    def standing(self, message_index: int) -> Sequence[str]:
        """The words in which this message gave a rule, a constraint or a preference that still holds."""
        live = (card for card in self.stated(message_index) if card.kind in STANDING and not card.ended)
        return list(dict.fromkeys(card.quote for card in live if card.source == message_index and card.quote))

    def changed_since(self, message_index: int) -> list[Card]:
        """Cards made, changed, pinned, quoted beside or ended by this message or a later one."""
        latest = takewhile(lambda change: change[0] >= message_index, reversed(self._state.changes))
        keys = dict.fromkeys(key for _, source, key in latest if source >= message_index)
        return self._found(reversed(keys))

    def mention(self, message: Message) -> None:
        """Note which cards `message` names, by attribute or by value. A long reply shows that a task came before it."""
        if message.role == "assistant" and len(message.text[:_WORK].encode()) >= _WORK:
            rules = (card for card in self.stated(message.index - 1) if card.kind == "rule" and not card.pinned)
            self._delete([card for card in rules if card.confidence < PLAIN])  # it was an order
            self._state.opened.pop("announce", None)  # the text was there already
        watchers, said, text = self._state.watchers, self._state.said, message.text
        if message.role == "user" and not message.name and len(text) <= _BRIEF and "?" not in fold(text):
            for cue in cues(text):
                said[cue] = _pushed(said.get(cue, ()), message.index, _PER_CUE)
        for word in watchers.keys() & words(text[:_MENTION_CHARS] if watchers else ""):
            for card in self._found(watchers[word]):
                if card.mentioned < message.index:
                    self._state.cards[card.key] = replace(card, mentioned=message.index)

    def add(self, statement: Statement) -> Statement:
        """Fold in one `statement`. Returns it with its verdicts, so that a replay of it runs no model."""
        self._judge = Judge(REVISIONS, len(self._state.changes), statement.verdicts)
        since = {act: statement.source - source for act, source in self._state.opened.items()}
        if statement.action in ("pin", "remove") or (statement.action == "set" and statement.confidence == 1):
            self._edit(statement)
        elif statement.action in ("pretend", "announce"):
            self._state.opened[statement.action] = statement.source
        elif 0 < since.get("announce", 0) <= JUST and statement.kind != "commitment":
            return statement
        elif 0 < since.get("pretend", 0) <= ROLE_PLAY and statement.kind not in ("rule", "commitment"):
            if statement.corrects or (statement.action == "note" and statement.confidence >= CHANGES):
                self._note(replace(_as_note(statement), attribute=""))
        elif statement.action == "note":
            self._note(statement)
        elif statement.action == "undo":
            self._undo(statement)
        elif statement.action == "retract":
            self._retract(statement)
        elif statement.value and statement.attribute:
            self._set(statement)
        elif statement.value:
            self._correct(statement)
        return replace(statement, verdicts=self._judge.verdicts) if statement.encoder else statement

    def _set(self, statement: Statement) -> None:
        live = self._live(statement)
        if repeat := next((card for card in live if _same(card, statement)), None):
            self._repeat(repeat, statement)
        elif live and statement.holds == "one":
            card = live[-1]
            value = replacement(card, statement) if statement.confidence > WEAK else None
            if value is None and statement.quote:
                self._beside(card, _as_note(statement))
            else:
                self._supersede(card, replace(statement, value=value or statement.value))
        elif statement.confidence != SUSPECT:
            if statement.verbatim:
                self._quote(statement)
            elif statement.corrects:  # "sorry, I'm allergic to cashews", "the flight budget is now $500"
                self._quote(_as_note(statement), least=CHANGES)
            self._create(statement)
            if live and statement.holds == "unsure":
                for card in self._live(statement):
                    self._store(replace(card, contested=True), statement.source)

    def _repeat(self, card: Card, statement: Statement) -> None:
        """A value that is said again is current, whatever came between."""
        self._link(card.key, statement.source)
        latest = card.later[-1].source if card.later else card.source
        if statement.source > latest and (card.verbatim or (card.later and statement.confidence > WEAK)):
            self._write(replace(card, later=()), statement)
        else:
            self._state.cards[card.key] = replace(card, mentioned=max(card.mentioned, statement.source))

    def _correct(self, statement: Statement) -> None:
        """A new value with no attribute replaces only if one card alone can be meant. Otherwise it is quoted."""
        cards = [card for card in self._valued(statement) if not (card.later or card.verbatim)]
        if statement.replaces:
            cards = [card for card in cards if same(card.value, statement.replaces)]
        else:
            figures = self._state.figures
            other = max((figures[shape] for shape in figures if comparable(shape, statement.shape)), default=-1)
            cards = [card for card in cards if comparable(card.shape, statement.shape) and card.source > other]
        if not (statement.replaces and statement.shape):
            cards = [card for card in cards if statement.source - card.mentioned <= JUST]
        if len(cards) == 1 and statement.confidence > WEAK and (value := replacement(cards[0], statement)):
            self._supersede(cards[0], replace(statement, value=value))
        else:
            self._note(_as_note(statement))

    def _retract(self, statement: Statement) -> None:
        """A denial ends the card with that value, and leaves any other alone."""
        for card in self._live(statement):
            if not statement.value or content(statement.value) <= content(card.value):
                if statement.confidence <= WEAK and statement.quote:
                    self._beside(card, _as_note(statement))
                else:
                    self._end(card, statement)

    def _undo(self, statement: Statement) -> None:
        """Take back the speaker's last message, if it made one card. If it made several, any might be meant."""
        said = [card for back in range(1, JUST + 1) for card in self.stated(statement.source - back)]
        said = [card for card in said if not card.ended and card.kind not in ("commitment", ASIDE)]
        said = [c for c in said if speaks_of(statement.subject, c.subject) and statement.source - c.source <= JUST]
        for card in said:
            if len(said) > 1 or card.verbatim:
                self._beside(card, statement)
            elif card.history:
                self._supersede(card, replace(statement, value=card.history[-1].value, reason="withdrawn"))
            else:
                self._end(card, statement)

    def _note(self, note: Statement) -> None:
        """Quote a sentence beside the cards that it bears on. If there are none, a change may be a card itself."""
        self._state.figures.update({each.shape: note.source for each in typed_values(note.value)})
        if note.confidence >= _SHARES:
            self._revise(note, *self._by_cues(note), _SHARES)
        rival = self._quote(note, _NEW_FACT * (note.attribute not in ("", "event")))
        if note.encoder:
            self._revise(note, *self._by_meaning(note, rival))
        if note.attribute and not rival and (note.kind != "rule" or self._state.by_word):  # or there is none to lift
            self._set(replace(note, action="set", holds="many", quote=note.quote or note.value))
        elif note.encoder:
            remark = Card("", "background", note.value, note.subject, source=note.source, verbatim=True)
            self._state.remarks = _pushed(self._state.remarks, replace(remark, shape=last_shape(note.value)), REACH)

    def _by_cues(self, note: Statement) -> tuple[float, int]:
        """The chance that the note revises the message that shares most of its rare words, and that message."""
        said = [[each for each in self._state.said.get(cue, ()) if each < note.source] for cue in cues(note.value)]
        shared = {each: sum(1 / len(found) for found in said if each in found) for each in set().union(*said)}
        (most, source), (next_most, _), *_ = sorted([*zip(shared.values(), shared, strict=True), (0, 0), (0, 0)])[::-1]
        repeats = any(all(each in found for found in said) for each in shared)
        return 0 if repeats else note.confidence * min(1, most - next_most), source

    def _by_meaning(self, note: Statement, rival: float) -> tuple[float, int]:
        """The same for messages that made no card. They share the chance with each other and with a `rival` card."""
        free = (each for each in self._state.remarks if all(card.kind == ASIDE for card in self.stated(each.source)))
        older = (each for each in free if each.source < note.source and keywords(note.value) - keywords(each.value))
        found = [(odds(bearing(each, note, self._judge)), each.source) for each in older]
        most, source = max(found, default=(0, 0))
        return most / (1 + odds(rival) + sum(each for each, _ in found)), source

    def _revise(self, note: Statement, chance: float, source: int, least: float = 0) -> None:
        """Let a change go with an earlier message, whether or not that made a card."""
        if chance < max(least, worth_quoting(note)):
            return
        cards = self.stated(source) or [Card(f"{ASIDE}#{source}", "", "", kind=ASIDE, source=source, quote=note.value)]
        for card in cards:
            self._link(card.key, source)
            self._beside(card, note, chance)

    def _quote(self, note: Statement, least: float = 0) -> float:
        """Returns the highest chance with which it was quoted."""
        # "Switch back to Chinese" shares no word with the rule that it ends, so a likely change meets the latest ones.
        said = keywords(note.value) | ({_ANY_WORD} if note.action == "note" and note.confidence >= _LIKELY else set())
        by_word = {key for word in said for key in self._state.by_word.get(word, ())}
        by_word.update(key for back in range(1, JUST + 1) for key in self._state.by_message.get(note.source - back, ()))
        cards = [card for card in self._found(sorted(by_word)) if card.verbatim]
        cards += [card for card in self._valued(note) if card not in cards] if note.action == "note" else []
        weighed = sorted(((bearing(c, note, self._judge), c) for c in cards), key=lambda x: (x[0], x[1].source))
        chosen = [each for each in weighed if each[0] >= max(least, worth_quoting(note))][-_PER_NOTE:]
        for chance, card in chosen:
            if lifts(card, note):
                self._end(card, note)
            else:
                self._beside(card, note, chance)
        return chosen[-1][0] if chosen else 0

    def _beside(self, card: Card, note: Statement, chance: float = 1) -> None:
        if not card.ended and (later := quoted(card, note, chance)) != card.later:
            self._store(replace(card, later=later), note.source)

    def _edit(self, statement: Statement) -> None:
        """Apply a user's own pin, correction or removal."""
        cards = targets(self.cards, statement)
        if statement.action == "remove":
            self._delete(cards)
        elif not cards and (value := statement.value or statement.replaces):
            cards = [self._create(replace(statement, value=value))]
        elif statement.value:
            for other in cards[:-1]:
                self._end(other, statement)
            card = replace(cards[-1], attribute=statement.attribute, verbatim=statement.verbatim)
            card = self._store(replace(card, contested=False, later=()), statement.source)
            cards = [card if _same(card, statement) else self._supersede(card, statement)]
        for card in cards if statement.action == "pin" else ():
            self._store(replace(card, pinned=True), statement.source)

    def _delete(self, cards: Iterable[Card]) -> None:
        for card in cards:
            del self._state.cards[card.key]

    def _found(self, keys: Iterable[str]) -> list[Card]:
        return [card for card in map(self._state.cards.get, keys) if card]

    def _live(self, statement: Statement) -> list[Card]:
        """The current cards in a statement's slot."""
        keys = self._state.slots.get(slot_of(statement), ())
        if (older := self._state.by_value.get(_address(statement))) and older not in keys:
            keys = (older, *keys)
        return [card for card in self._found(keys) if not card.ended]

    def _valued(self, statement: Statement) -> list[Card]:
        cards = self._found(self._state.valued)
        return [card for card in cards if not card.ended and speaks_of(statement.subject, card.subject)]

    def _create(self, statement: Statement) -> Card:
        state, slot = self._state, slot_of(statement)
        keys = state.slots.get(slot, ())
        for card in self._found(reversed(keys)):
            if card.ended and (statement.holds == "one" or _same(card, statement)):
                return self._supersede(card, statement)
        key = f"{slot}#{len(state.changes)}" if keys else slot
        state.slots[slot] = _pushed(keys, key, REACH)
        card = Card(key, statement.attribute, "", statement.subject, statement.kind, holds=statement.holds)
        return self._write(replace(card, verbatim=statement.verbatim), statement)

    def _end(self, card: Card, statement: Statement) -> None:
        self._supersede(card, replace(statement, value=card.value), ended=True)

    def _supersede(self, card: Card, statement: Statement, *, ended: bool = False) -> Card:
        if statement.source < card.source and statement.confidence < 1:
            return card  # a second extractor can report an old message after a newer one was read
        history = card.history
        if not card.ended:
            reason = statement.reason or ("withdrawn" if ended else "corrected" if statement.corrects else "updated")
            history = (*history, Earlier(card.value, card.source, card.time, reason))
        return self._write(replace(card, history=history, ended=ended, later=()), statement)

    def _write(self, card: Card, statement: Statement) -> Card:
        state, source = self._state, statement.source
        given = {name: getattr(statement, name) for name in ("value", "confidence", "source", "time", "quote")}
        card = replace(card, **given, mentioned=source, shape=card.shape or statement.shape)
        if not card.ended and statement.confidence < 1:
            self._link(card.key, source)
        state.by_value[_address(card)] = card.key
        if topic_of(card) == "sentence":
            for word in (_ANY_WORD, *sorted(keywords(card.value))):
                state.by_word[word] = _pushed(state.by_word.get(word, ()), card.key, _PER_WORD)
        else:
            state.valued = _pushed(state.valued, card.key, REACH)
        for text in (card.value, card.attribute if card.holds != "many" else ""):
            if word := max(words(text), key=len, default=""):
                state.watchers[word] = _pushed(state.watchers.get(word, ()), card.key, _PER_WORD)
        return self._store(card, source)

    def _link(self, key: str, source: int) -> None:
        self._state.by_message[source] = tuple(dict.fromkeys((*self._state.by_message.get(source, ()), key)))

    def _store(self, card: Card, source: int) -> Card:
        cards, changes = self._state.cards, self._state.changes
        cards.pop(card.key, None)
        cards[card.key] = card
        changes.append((max(source, changes[-1][0]) if changes else source, source, card.key))
        return card


def _same(card: Card, statement: Statement) -> bool:
    """Word order matters in a sentence: "tabs, not spaces" is not "spaces, not tabs"."""
    return words(card.value) == words(statement.value) if card.verbatim else same(card.value, statement.value)


def _as_note(statement: Statement) -> Statement:
    """The words of a statement that cannot be applied as it stands."""
    said = Statement("", statement.quote or statement.value, statement.subject, "detail", 0.99, statement.source)
    return statement if statement.action == "note" else replace(said, action="note", encoder=statement.encoder)


def _pushed(keys: tuple[_Key, ...], key: _Key, most: int) -> tuple[_Key, ...]:
    return (*(each for each in keys if each != key), key)[-most:]


def _address(fact: Card | Statement) -> str:
    return f"{slot_of(fact)}={' '.join(sorted(content(fact.value)))}"
