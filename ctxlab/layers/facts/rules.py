"""The default extractor. It needs no language model: small classifiers sort the sentences, and patterns read values."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from ctxlab.layers.dates import annotate, resolve
from ctxlab.layers.facts.bearing import MAY_CHANGE
from ctxlab.layers.facts.cards import SUSPECT, WEAK, Statement
from ctxlab.layers.facts.claims import answer, claims
from ctxlab.layers.facts.intents import foreign, intents, reply_intents, says, topics
from ctxlab.layers.facts.matching import comparable, keywords
from ctxlab.layers.facts.speech import FRAME, MAX_CHARS, MAX_SENTENCE, TAGGED, Sentence, Speech, own_words, split
from ctxlab.layers.facts.values import typed_values
from ctxlab.layers.facts.wording import ASSISTANT, USER
from ctxlab.layers.steps import is_output
from ctxlab.messages import Message
from ctxlab.text.vocabulary import CHINESE_WEEKDAY, WEEKDAY
from ctxlab.text.words import SPEAKS_OF_SELF, has_chinese, squeeze

# The probabilities from which a sentence counts as such.
RULE, PREFERENCE, LIFT, COMMITMENT, TOPIC, SURE = 0.4, 0.3, 0.25, 0.4, 0.08, 0.7
_SUSPECT, _INTRODUCES = 0.15, 0.25  # that a neighbouring sentence presents other people's words
_ERASED = "[…]"  # what `forget` leaves
_SHORT_MESSAGE = 240  # characters; in doubt, a message up to this long is quoted whole
_SHORT_REPLY, _REPLY_SENTENCES = 1_500, 8  # promises are made in short replies, and long ones explain
_ASKS_ADVICE = re.compile(r"\w+ I .*\?$")  # "Should I work at Elm?" presents nobody's words
_ASIDE = 16  # bytes; a sentence this short, such as a greeting, introduces nothing
_DID = re.compile(r"I ((?:just )?[a-z]+ed\b[^,?]*?)[.!]?")
_BARE_WEEKDAY = re.compile(f"{WEEKDAY}|{CHINESE_WEEKDAY}", re.IGNORECASE)


class RuleExtractor:
    """Reads what people state in English or Chinese, and what an assistant promises. It keeps nothing between calls.

    >>> [(each.attribute, each.value) for each in RuleExtractor().extract(Message(0, "user", "I live in Leeds."), None)]
    [('home', 'Leeds')]
    """

    def extract(self, message: Message, previous: Message | None) -> Sequence[Statement]:
        """What `message` states. `previous` is the message before it, or None."""
        if is_output(message, previous) or not (message.from_person or message.role == "assistant"):
            return []
        found = _Reader(message, previous).statements() if message.from_person else _commitments(message)
        time = message.time.isoformat() if message.time else None
        return [replace(one, value=_dated(one, message), source=message.index, time=time) for one in found]


class _Reader:
    """Reads one message of a person's."""

    def __init__(self, message: Message, previous: Message | None) -> None:
        self.message, self.speaker = message, message.name or USER
        answering = previous if previous and previous.role == "assistant" else None
        self.reply = answering.text if answering and not answering.name else ""
        # Between people, "never give up" is advice and no rule for an assistant.
        self.instructs = message.role == "user" and not (answering and answering.name)
        printed = "```" in self.reply and TAGGED.search(message.text[:MAX_CHARS])  # an agent's harness complains
        self.speech = Speech() if printed or _invites(self.reply) else own_words(message.text)
        self.asks = self.speech.material or any(map(_is_task, self.speech.own))
        self.before: list[Sentence] = []  # the sentences so far that made no card
        self.introduced = False  # one of those may have presented what follows as someone else's

    def statements(self) -> Iterator[Statement]:
        if self.speech.disowns:
            yield Statement("", squeeze(self.message.text[:_SHORT_MESSAGE]), self.speaker, action="undo")
        if answered := self.speech.own and answer(self.message.text, self.reply, self.speaker):
            yield from answered
            return
        for sentence in self.speech.own:
            found, unread = claims(sentence.plain, self.speaker)
            disowned = found and unread and foreign(intents(unread.capitalize())) > FRAME  # "..., just kidding"
            if disowned or (self.introduced and not any(one.corrects for one in found)):
                continue
            yield from (self._weighed(one, sentence, unread) for one in found)
            kept = self._lasting(sentence, unread)
            if unread:
                yield from self._note(sentence, unread, alone=not (found or kept))
            yield from kept
            if not (found or kept):
                self.before.append(sentence)
                self.introduced |= foreign(sentence.intents) > _INTRODUCES
        if self.speech.pretends:
            yield Statement("", "", self.speaker, action="pretend")

    def _weighed(self, claim: Statement, sentence: Sentence, unread: str) -> Statement:
        """A claim amid other talk may be an example of something, so unless it is marked as a change it is weak."""
        whole = squeeze(self.message.text if len(self.message.text) <= _SHORT_MESSAGE else sentence.text)
        others = [each for each in self.speech.own if each is not sentence and not _ASKS_ADVICE.match(each.plain)]
        if any(foreign(each.intents) > _SUSPECT for each in others):
            return replace(claim, confidence=SUSPECT, quote=whole)
        if not claim.corrects and (unread or any(len(each.text.encode()) > _ASIDE for each in self.before)):
            return replace(claim, confidence=WEAK, quote=whole)
        if not claim.attribute and not claim.replaces:
            # "Make it 150" may answer a figure that the assistant has just named.
            figures = typed_values(self.reply[-MAX_SENTENCE:])
            named = [each.text for each in figures if comparable(each.shape, claim.shape)]
            claim = replace(claim, replaces=named[-1] if named else "")
        return replace(claim, quote=sentence.text)

    def _lasting(self, sentence: Sentence, unread: str) -> list[Statement]:
        """The sentence itself, if it is a standing rule, a preference, a decision or a reminder."""
        if not unread or sentence.text.endswith((":", "：")) or _ERASED in sentence.text or self.introduced:
            return []
        odds = intents(unread)
        rule = self._rule(sentence, odds) if self.instructs else 0
        # People who talk to each other say "I love it" of many things, and a question states no taste.
        taste = 1 if unread.partition("，")[0].endswith(("?", "？")) else PREFERENCE if self.instructs else 0.85
        for kind, probability, least in (
            ("rule", rule, RULE if rule > odds["preference"] else 1),
            ("preference", odds["preference"] + rule, taste),
            ("decision", odds["decision"], SURE),
            ("todo", odds["todo"], SURE),
        ):
            if probability >= least:
                return [_verbatim(kind, sentence.text, self.speaker, probability)]
        return []

    def _rule(self, sentence: Sentence, odds: Mapping[str, float]) -> float:
        """The probability that an order is meant to last, given the rest of its message."""
        if sentence.listed and self.before and self.before[-1].intent == "rule":
            return 1  # under "Some ground rules:"
        if _opens_with_task(sentence):
            return 0
        if not self.asks:
            chooses = self.reply.endswith(("?", "？")) and keywords(sentence.text) & keywords(self.reply[-80:])
            return odds["rule"] + (0 if chooses else odds["manner"])
        # What follows a request says how to meet that request.
        follows = self.speech.material or any(map(_is_task, self.before))
        ordered = any(_is_task(each) and each.text.endswith(".") for each in self.before)
        bare = sentence.text.startswith(("Always ", "Never ")) and not says("if", sentence.plain)
        if says("ever", sentence.plain) and not (ordered and bare):
            return odds["rule"]
        return 0 if follows or odds["rule"] < SURE else odds["rule"]

    def _note(self, sentence: Sentence, unread: str, *, alone: bool) -> Iterator[Statement]:
        """The sentence, if it could bear on a card. `alone` says that nothing else was made of it."""
        odds = intents(unread)
        change = odds["change"] + odds["lift"]
        likely = [name for name, chance in topics(unread).items() if chance >= (0.5 if name == "other" else TOPIC)]
        asks = odds["task"] > 0.5 and unread.endswith(("?", "？"))
        only_asks = change < MAY_CHANGE and (asks or odds["manner"] + odds["rule"] > 0.5)
        topic = "" if only_asks or likely == ["other"] else " ".join(likely)
        tells = sentence.intent != "task" and SPEAKS_OF_SELF.search(unread)
        if sentence.quotes or not (topic or tells or change >= MAY_CHANGE or typed_values(unread)):
            return
        note = Statement("", sentence.text, self.speaker, "detail", round(0.99 * change, 2), action="note", topic=topic)
        if not alone or _ERASED in sentence.text:
            yield note
        elif odds["lift"] >= LIFT and self.instructs:
            yield replace(note, attribute="rule", kind="rule", verbatim=True)
        elif topic and "other" not in topic and odds["change"] >= SURE and SPEAKS_OF_SELF.search(unread):
            did = _DID.fullmatch(note.value)  # "I moved last week" reads as "User moved last week"
            said = did[1] if did and not SPEAKS_OF_SELF.search(did[1]) else ""
            event = replace(note, attribute="event", kind="event", verbatim=not said)
            yield replace(event, value=said, quote=note.value) if said else event
        else:
            yield note


def _is_task(sentence: Sentence) -> bool:
    return (odds := sentence.intents)["task"] + odds["frame"] > RULE > odds["rule"] + odds["manner"]


def _opens_with_task(sentence: Sentence) -> bool:
    """Whether it is a request followed by how to meet it: "List the planets, one per line"."""
    first, *rest = re.split(", |，", sentence.plain)
    lasting = not rest or says("if", first) or says("ever", sentence.plain)
    return not lasting and intents(first)["task"] + intents(first)["frame"] > SURE


def _verbatim(kind: str, text: str, speaker: str, probability: float) -> Statement:
    confidence = min(0.99, round(probability, 2))  # 1 is kept for the user's own edits
    return Statement(kind, text, speaker, kind, confidence, quote=text, holds="many", verbatim=True)


def _commitments(message: Message) -> Iterator[Statement]:
    if len(text := message.text) > _SHORT_REPLY or "```" in text or message.calls:
        return  # beside a command or a call, "I'll cancel it" tells of the next step
    said = list(islice(filter(None, split(text)), _REPLY_SENTENCES))
    odds = [reply_intents(sentence.plain)["commitment"] for sentence in said]
    # A promise and its reference come together, so one that is sure vouches for the other.
    least = COMMITMENT / 4 if any(each >= COMMITMENT for each in odds) else COMMITMENT
    for sentence, probability in zip(said, odds, strict=True):
        if probability >= least and _ERASED not in sentence.text:
            yield _verbatim("commitment", sentence.text, ASSISTANT, probability)


def _invites(reply: str) -> bool:
    """Whether the assistant has just asked for a text to work on."""
    said = filter(None, split(reply)) if len(reply) <= _SHORT_MESSAGE else ()
    return any(reply_intents(each.plain)["invitation"] > 0.5 for each in said)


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
