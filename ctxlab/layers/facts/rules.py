"""The default extractor. It needs no language model: small classifiers sort the sentences, and patterns read values."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from ctxlab.layers.dates import annotate, resolve
from ctxlab.layers.facts.bearing import bearing
from ctxlab.layers.facts.cards import SUSPECT, WEAK, Card, Statement
from ctxlab.layers.facts.claims import answer, claims
from ctxlab.layers.facts.intents import WEIGHTS, intents, markers, reply_intents
from ctxlab.layers.facts.matching import comparable, keywords
from ctxlab.layers.facts.scope import scope
from ctxlab.layers.facts.speech import FRAME, MAX_CHARS, MAX_SENTENCE, TAGGED, Sentence, Speech, own_words, split
from ctxlab.layers.facts.values import last_shape, typed_values
from ctxlab.layers.facts.wording import ASSISTANT, USER
from ctxlab.layers.steps import is_output
from ctxlab.messages import ERASED, Message
from ctxlab.text.embeddings import encoder_beside
from ctxlab.text.head import seconded
from ctxlab.text.vocabulary import CHINESE_WEEKDAY, WEEKDAY
from ctxlab.text.words import SPEAKS_OF_SELF, has_chinese, squeeze

# The probabilities from which a sentence counts as such.
RULE = 0.55, 0.6  # without and with the embedder
_REVISES = 0.33  # a bare order of manner needs this much more, since it may only revise the last reply
POLITE_RULE, PREFERENCE, BACKGROUND, LIFT, COMMITMENT, SURE = 0.8, 0.5, 0.4, 0.2, 0.25, 0.7
FOREIGN, _SUSPECT, _DOUBT = 0.5, 0.3, 0.05  # from these, words are passed over, make no card, and replace none
_FAINT, _TELLS = 0.001, 0.02  # of a change: from these, a sentence is compared with the cards, and its scope is judged
_ASKED = 0.1  # of a change or a fact: from this a question is compared too, for most only wonder
SHORT_MESSAGE = 240  # bytes; such a message is also judged whole
_SHORT_REPLY, _REPLY_SENTENCES = 1_500, 8  # promises are made in short replies, and long ones explain
_ANY_BACKGROUND = Card("", "background", "", verbatim=True)  # news that bears on this is an event
_DID = re.compile(r"I ((?:just )?[a-z]+ed\b[^,?]*?)[.!]?")
_BARE_WEEKDAY = re.compile(f"{WEEKDAY}|{CHINESE_WEEKDAY}", re.IGNORECASE)


class RuleExtractor:
    """Reads what people state in English or Chinese, and what an assistant promises. It keeps nothing between calls.

    Args:
        embeds: Whether the default embedder gives a second opinion on sentences that leave doubt.

    >>> [(each.attribute, each.value) for each in RuleExtractor().extract(Message(0, "user", "I live in Leeds."), None)]
    [('home', 'Leeds')]
    """

    def __init__(self, *, embeds: bool = False) -> None:
        self.embeds = embeds

    def extract(self, message: Message, previous: Message | None) -> Sequence[Statement]:
        """What `message` states. `previous` is the message before it, or None."""
        if is_output(message, previous) or not (message.from_person or message.role == "assistant"):
            return []
        found = _Reader(message, previous, self.embeds).statements() if message.from_person else _from_reply(message)
        time = message.time.isoformat() if message.time else None
        return [replace(_dated(one, message), source=message.index, time=time) for one in found]


class _Reader:
    """Reads one message of a person's."""

    def __init__(self, message: Message, previous: Message | None, embeds: bool) -> None:
        self.message, self.speaker = message, message.name or USER
        answering = previous if previous and previous.role == "assistant" else None
        self.reply = answering.text if answering and not answering.name else ""
        # Between people, "never give up" is advice and no rule for an assistant.
        self.instructs = message.role == "user" and not (answering and answering.name)
        printed = "```" in self.reply and TAGGED.search(message.text[:MAX_CHARS])  # an agent's harness complains
        self.encoder = encoder_beside(message.text, previous.text if previous else "") if embeds else ""
        self.speech = Speech() if printed else own_words(message.text, self.encoder)
        self.whole = squeeze(message.text) if len(message.text.encode()) <= SHORT_MESSAGE else ""

    def statements(self) -> list[Statement]:
        read = answer(self.message.text, self.reply, self.speaker) if self.speech.own else []
        read = read or [replace(one, encoder=self.encoder) for each in self.speech.own for one in self._read(each)]
        read = self._as_one(read) if self.whole and all(one.action == "note" for one in read) else read
        acts = [Statement("", self.message.text[:SHORT_MESSAGE], self.speaker, action=act) for act in self.speech.acts]
        return acts + read if "undo" in self.speech.acts else read + acts

    def _as_one(self, notes: list[Statement]) -> list[Statement]:
        """A short message is judged and quoted whole, since each sentence may say what another means."""
        kept, parts = [one for one in notes if one.attribute], self.speech.whole
        if self.encoder and parts != self.speech.own[:1] and all(each and not each.quotes for each in parts):
            whole = self._note(Sentence(self.whole, self.whole, encoder=self.encoder), self.whole, alone=False)
            notes = [*notes, whole] if whole else notes  # "Letter from the clinic. I'm in on the 9th" is no pasted text
        if not notes or (kept and len(parts) == 1):
            return notes
        chance = max(one.confidence for one in notes)
        return [*kept, Statement("", self.whole, self.speaker, "detail", chance, action="note", encoder=self.encoder)]

    def _read(self, sentence: Sentence) -> list[Statement]:
        claimed, unread = claims(sentence.plain, self.speaker)
        lasting = self._lasting(sentence, unread) if unread else []
        note = self._note(sentence, unread, alone=not (claimed or lasting)) if unread else None
        if not (claimed or lasting or (note and (note.attribute or note.confidence >= _TELLS))):
            return [note] if note else []
        chances = scope(sentence, self.speech.whole)
        foreign = max(chances["foreign"], sentence.intents["frame"] + sentence.intents["disown"] if unread else 0)
        if chances["foreign"] >= FOREIGN:
            return []
        note = note and replace(note, confidence=round(note.confidence * (1 - chances["foreign"]), 3))
        found = [self._weighed(one, sentence, foreign, amid=bool(unread)) for one in claimed]
        found += [note if foreign < _SUSPECT else replace(note, attribute="")] if note else []  # in doubt, no card
        for kind, probability, least in lasting:
            probability *= chances["own"] if kind == "rule" else 1 - chances["foreign"]
            if (probability := self._overall(kind, probability)) >= least:
                return [*found, _verbatim(kind, sentence.text, self.speaker, probability)]
        return found

    def _weighed(self, claim: Statement, sentence: Sentence, foreign: float, *, amid: bool) -> Statement:
        """A claim amid other talk may be an example of something, so unless it is marked as a change it is weak."""
        if foreign >= _SUSPECT:
            return replace(claim, confidence=SUSPECT, quote=self.whole or sentence.text)
        amid = amid or any(not each or claims(each.plain, "")[1] for each in self.speech.whole)
        jests = sentence.intents["other"] + sentence.intents["frame"] >= FRAME  # "Oh sure, and I live in a palace"
        if jests or (amid and (foreign >= _DOUBT or not claim.corrects)):
            return replace(claim, confidence=WEAK, quote=self.whole or sentence.text)
        if not claim.attribute and not claim.replaces:
            # "Make it 150" may answer a figure that the assistant has just named.
            figures = typed_values(self.reply[-MAX_SENTENCE:])
            named = [each.text for each in figures if comparable(each.shape, claim.shape)]
            claim = replace(claim, replaces=named[-1] if named else "")
        return replace(claim, quote=sentence.text)

    def _lasting(self, sentence: Sentence, unread: str) -> list[tuple[str, float, float]]:
        """The kinds of card that the sentence could be by itself, each with its probability and the least for it."""
        if sentence.text.endswith((":", "：")) or ERASED in sentence.text:
            return []
        odds = intents(unread, sentence.encoder)
        chooses = self.reply.endswith(("?", "？")) and keywords(sentence.text) & keywords(self.reply[-80:])
        rule = (odds["rule"] + (0 if chooses else odds["manner"])) * self.instructs
        if sentence.listed and self.instructs and (heading := self.speech.whole[0]) and heading.intents["rule"] > LIFT:
            return [("rule", 1, 0)]  # under "Some ground rules:"
        # People who talk to each other say "I love it" of many things, and a question states no taste.
        taste = 1 if unread.partition("，")[0].endswith(("?", "？")) else PREFERENCE if self.instructs else 0.85
        polite = unread.endswith(("?", "？")) and not markers(unread)  # nearly every "can you" is for now
        least_rule = POLITE_RULE if polite else RULE[bool(sentence.encoder)] + _REVISES * odds["manner"]
        kind, least = ("rule", least_rule) if rule > odds["preference"] else ("preference", taste)
        kinds = (kind, rule + odds["preference"], least), *((name, odds[name], SURE) for name in ("decision", "todo"))
        return [each for each in kinds if self._overall(*each[:2]) >= each[2]]

    def _overall(self, kind: str, probability: float) -> float:
        """A rule's probability, weighed with that of the whole message giving one. Its cues may lie in any sentence."""
        bare = [each and each.intent for each in self.speech.whole] == ["manner"]  # it has no cues either way
        asks = kind == "rule" and self.encoder and self.whole and probability >= _DOUBT and not bare
        return seconded(probability, self.whole, WEIGHTS / "lasting", self.encoder) if asks else probability

    def _note(self, sentence: Sentence, unread: str, *, alone: bool) -> Statement | None:
        """The sentence, if it could bear on a card. `alone` says that nothing else was made of it."""
        odds = intents(unread, sentence.encoder)
        asks = unread.endswith(("?", "？"))
        change = odds["change"] + odds["lift"] + odds["background"] / 2 * (not asks)  # a new fact may replace one
        faint = change + odds["background"] < _ASKED if asks else change < _FAINT and not typed_values(unread)
        if sentence.quotes or faint:
            return None
        # A long message is no likelier to hold a change than a short one, so its sentences share that chance.
        shared = change / (change + (1.001 - change) * len(self.speech.whole))
        note = Statement("", sentence.text, self.speaker, "detail", round(shared, 3), action="note")
        if not alone or ERASED in sentence.text:
            return note
        if odds["lift"] >= LIFT and self.instructs:
            return replace(note, attribute="rule", kind="rule", verbatim=True)
        told = max(odds["background"], odds["change"]) >= BACKGROUND and SPEAKS_OF_SELF.search(unread)
        personal = bearing(_ANY_BACKGROUND, Statement("", unread)) if told else 0  # 0 if it is about someone else
        if personal and odds["background"] >= BACKGROUND and self.instructs:
            # It takes only spare room. With a card, a later change is shown wherever this sentence is recalled.
            return replace(note, attribute="background", shape=last_shape(unread), verbatim=True)
        if min(personal, odds["change"]) >= SURE:
            did = _DID.fullmatch(note.value)  # "I moved last week" reads as "User moved last week"
            said = did[1] if did and not SPEAKS_OF_SELF.search(did[1]) else ""
            event = replace(note, attribute="event", kind="event", verbatim=not said)
            return replace(event, value=said, quote=note.value) if said else event
        return note


def _verbatim(kind: str, text: str, speaker: str, probability: float) -> Statement:
    confidence = min(0.99, round(probability, 2))  # 1 is kept for the user's own edits
    return Statement(kind, text, speaker, kind, confidence, quote=text, holds="many", verbatim=True)


def _from_reply(message: Message) -> Iterator[Statement]:
    """An assistant's promises, and its request for a text to work on."""
    if len(text := message.text) > _SHORT_REPLY or "```" in text or message.calls:
        return  # beside a command or a call, "I'll cancel it" tells of the next step
    said = list(islice(filter(None, split(text)), _REPLY_SENTENCES))
    if len(text) <= SHORT_MESSAGE and any(reply_intents(each.plain)["invitation"] > 0.5 for each in said):
        yield Statement("", "", ASSISTANT, action="announce")
    odds = [reply_intents(sentence.plain)["commitment"] for sentence in said]
    # A promise and its reference come together, so one that is sure vouches for the other.
    least = COMMITMENT / 3 if any(each >= COMMITMENT for each in odds) else COMMITMENT
    for sentence, probability in zip(said, odds, strict=True):
        if probability >= least and ERASED not in sentence.text:
            yield _verbatim("commitment", sentence.text, ASSISTANT, probability)


def _dated(statement: Statement, message: Message) -> Statement:
    """With its relative dates read. The whole sentence gives the tense of a bare "Friday"."""
    value, time = squeeze(statement.value), message.time
    if time is None or statement.action == "retract" or statement.kind in ("rule", "preference"):
        return replace(statement, value=value)
    if statement.verbatim or statement.action == "note":
        quote = statement.quote if statement.attribute else annotate(statement.quote, time)
        return replace(statement, value=annotate(value, time), quote=quote)
    for dated in resolve(statement.quote, time):
        # "Make it Thursday" may mean the week of the date that it corrects.
        if not (statement.corrects and _BARE_WEEKDAY.fullmatch(dated.text)) and dated.reading not in value:
            mark = f"({dated.reading})" if has_chinese(dated.text) else f" ({dated.reading})"
            value = value.replace(dated.text, dated.text + mark, 1)
    return replace(statement, value=value)
