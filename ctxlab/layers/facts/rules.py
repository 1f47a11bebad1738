"""The default extractor. It needs no language model: small classifiers sort the sentences, and patterns read values."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from ctxlab.layers.dates import annotate, resolve
from ctxlab.layers.facts.cards import WEAK, Statement
from ctxlab.layers.facts.claims import answer, claims
from ctxlab.layers.facts.intents import intents, reply_intents, topics
from ctxlab.layers.facts.matching import MAY_CHANGE, comparable
from ctxlab.layers.facts.speech import FRAME, MAX_SENTENCE, Sentence, Speech, own_words, split
from ctxlab.layers.facts.values import typed_values
from ctxlab.layers.facts.wording import ASSISTANT, USER
from ctxlab.layers.steps import is_output
from ctxlab.messages import Message
from ctxlab.text.vocabulary import CHINESE_WEEKDAY, WEEKDAY
from ctxlab.text.words import SPEAKS_OF_SELF, has_chinese, squeeze

# The probabilities from which a sentence counts as such.
RULE, PREFERENCE, LIFT, SURE, TOPIC = 0.45, 0.5, 0.4, 0.7, 0.2
_SUSPECT = 0.15  # that a neighbouring sentence presents other people's words
_ERASED = "[…]"  # what `forget` leaves
_SHORT_MESSAGE = 240  # characters; in doubt, a message up to this long is quoted whole
_SHORT_REPLY = 1_500  # characters; promises are made in short replies, and long ones explain
_REPLY_SENTENCES = 8
_OWNS = re.compile(r"\b(?:my|our)\b|我的", re.IGNORECASE)
_DID = re.compile(r"I ((?:just )?[a-z]+ed\b[^,?]*?)[.!]?")
_BARE_WEEKDAY = re.compile(f"{WEEKDAY}|{CHINESE_WEEKDAY}", re.IGNORECASE)


class RuleExtractor:
    """Reads what people state in English or Chinese, and what an assistant promises. It keeps nothing between calls.

    >>> [(each.attribute, each.value) for each in RuleExtractor().extract(Message(0, "user", "I live in Leeds."), None)]
    [('home', 'Leeds')]
    """

    def extract(self, message: Message, previous: Message | None) -> Sequence[Statement]:
        """What `message` states. `previous` is the message before it, or None."""
        if is_output(message, previous):
            return []
        if message.from_person:
            found = _Reader(message, previous).statements()
        elif message.role == "assistant":
            found = _commitments(message)
        else:
            return []
        time = message.time.isoformat() if message.time else None
        return [replace(one, value=_dated(one, message), source=message.index, time=time) for one in found]


class _Reader:
    """Reads one message of a person's."""

    def __init__(self, message: Message, previous: Message | None) -> None:
        self.message, self.speaker = message, message.name or USER
        self.reply = previous.text if previous and previous.role == "assistant" and not previous.name else ""
        # Between people, "never give up" is advice and no rule for an assistant.
        self.instructs = message.role == "user" and not (previous and previous.role == "assistant" and previous.name)
        self.speech = Speech() if _invites(self.reply) else own_words(message.text)
        self.asks = self.speech.material or any(each.intent == "task" for each in self.speech.own)

    def statements(self) -> Iterator[Statement]:
        if self.speech.disowns:
            yield Statement("", squeeze(self.message.text[:_SHORT_MESSAGE]), self.speaker, action="undo")
        if answered := self.speech.own and answer(self.message.text, self.reply, self.speaker):
            yield from answered
            return
        preamble = listing_rules = False
        for sentence in self.speech.own:
            if sentence.text.endswith((":", "：")):
                listing_rules = sentence.intent == "rule"
                continue
            found, unread = claims(sentence.plain, self.speaker)
            if found and unread and _foreign(intents(unread)) > FRAME:
                continue  # "I work at Cedar, just kidding"
            yield from (self._weighed(one, sentence, preamble) for one in found)
            if unread:
                kept = self._lasting(sentence, listing_rules and sentence.listed, unread if found else "")
                yield from self._note(sentence, unread, alone=not (found or kept))
                yield from kept
            preamble = preamble or (not found and len(sentence.text) > (15 if sentence.text.isascii() else 5))
        if self.speech.pretends:
            yield Statement("", "", self.speaker, action="pretend")

    def _weighed(self, claim: Statement, sentence: Sentence, preamble: bool) -> Statement:
        """A claim amid other talk may be an example of something, so unless it is marked as a change it is weak."""
        suspect = any(_foreign(each.intents) > _SUSPECT for each in self.speech.own if each is not sentence)
        if suspect or (preamble and not claim.corrects):
            short = len(self.message.text) <= _SHORT_MESSAGE
            return replace(claim, confidence=WEAK, quote=squeeze(self.message.text if short else sentence.text))
        if not claim.attribute and not claim.replaces:
            # "Make it 150" may answer a figure that the assistant has just named.
            named = [
                each.text for each in typed_values(self.reply[-MAX_SENTENCE:]) if comparable(each.shape, claim.shape)
            ]
            claim = replace(claim, replaces=named[-1] if named else "")
        return replace(claim, quote=sentence.text)

    def _lasting(self, sentence: Sentence, listed_as_rule: bool, unread: str) -> list[Statement]:
        """The sentence itself, if it is a standing rule, a preference, a decision or a reminder."""
        odds = intents(unread) if unread else sentence.intents
        rule = 1.0 if listed_as_rule else odds["rule"] + (0 if self.asks else odds["manner"])
        for kind, probability, least in (
            ("rule", rule * self.instructs, RULE),
            ("preference", odds["preference"], PREFERENCE),
            ("preference", odds["preference"] + rule * self.instructs, SURE),  # it lasts, whichever it is
            ("decision", odds["decision"], SURE),
            ("todo", odds["todo"], SURE),
        ):
            if probability >= least and _ERASED not in sentence.text:
                return [_verbatim(kind, sentence.text, self.speaker, probability)]
        return []

    def _note(self, sentence: Sentence, unread: str, *, alone: bool) -> Iterator[Statement]:
        """The sentence, if it could bear on a card. `alone` says that nothing else was made of it."""
        odds = intents(unread)
        change, asks = odds["change"] + odds["lift"], odds["task"] > 0.5
        topic, probability = max(topics(unread).items(), key=lambda pair: (pair[0] != "other", pair[1]))
        topic = topic if probability >= TOPIC and not asks else ""
        telling = topic or typed_values(unread) or (_OWNS.search(unread) and not asks)
        if sentence.quotes or not (telling or change >= MAY_CHANGE):
            return
        note = Statement("", sentence.text, self.speaker, "detail", round(change, 2), action="note", topic=topic)
        if not alone or _ERASED in sentence.text:
            yield note
        elif odds["lift"] >= LIFT and self.instructs:
            yield replace(note, attribute="rule", kind="rule", verbatim=True)
        elif odds["change"] >= SURE and SPEAKS_OF_SELF.search(unread):
            yield _event(note)
        else:
            yield note


def _foreign(odds: Mapping[str, float]) -> float:
    """The probability that a sentence marks the words around it as not the speaker's own."""
    return odds["frame"] + odds["pretend"] + odds["disown"]


def _verbatim(kind: str, text: str, speaker: str, probability: float) -> Statement:
    confidence = min(0.99, round(probability, 2))  # 1 is kept for the user's own edits
    return Statement(kind, text, speaker, kind, confidence, quote=text, holds="many", verbatim=True)


def _event(note: Statement) -> Statement:
    """A note that becomes a card of its own if it bears on no other."""
    did = _DID.fullmatch(note.value)
    if did and not SPEAKS_OF_SELF.search(did[1]):
        return replace(note, attribute="event", kind="event", value=did[1], quote=note.value)
    return replace(note, attribute="event", kind="event", verbatim=True)


def _commitments(message: Message) -> Iterator[Statement]:
    text = message.text
    if len(text) > _SHORT_REPLY or "```" in text or message.calls:
        return  # beside a command or a call, "I'll cancel it" tells of the next step
    for sentence in islice(filter(None, split(text)), _REPLY_SENTENCES):
        probability = reply_intents(sentence.plain)["commitment"]
        if probability >= PREFERENCE and _ERASED not in sentence.text:
            yield _verbatim("commitment", sentence.text, ASSISTANT, probability)


def _invites(reply: str) -> bool:
    """Whether the assistant has just asked for a text to work on."""
    if len(reply) > _SHORT_MESSAGE:
        return False
    return any(reply_intents(each.plain)["invitation"] >= SURE for each in filter(None, split(reply)))


def _dated(statement: Statement, message: Message) -> str:
    """The value with its relative dates read. The whole sentence gives the tense of a bare "Friday"."""
    value = squeeze(statement.value)
    if message.time is None or statement.action == "retract" or statement.kind in ("rule", "preference"):
        return value
    if statement.verbatim or statement.action == "note":
        return annotate(value, message.time)
    for dated in resolve(statement.quote, message.time):
        # "Make it Thursday" may mean the week of the date that it corrects.
        if not (statement.corrects and _BARE_WEEKDAY.fullmatch(dated.text)) and dated.reading not in value:
            mark = f"({dated.reading})" if has_chinese(dated.text) else f" ({dated.reading})"
            value = value.replace(dated.text, dated.text + mark, 1)
    return value
