"""The default extractor: grammar rules, with no model."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ctxlab.layers.dates import WEEKDAY, resolve
from ctxlab.layers.facts import chinese, english
from ctxlab.layers.facts.cards import ALIKE, MEANT, TENTATIVE, WEAK, Statement
from ctxlab.layers.facts.grammar import Clause, People
from ctxlab.layers.facts.pattern import Pattern
from ctxlab.layers.facts.refusals import OFFER, countering
from ctxlab.layers.facts.wording import USER
from ctxlab.messages import Message
from ctxlab.text.words import HAN, has_chinese, sentences, squeeze

MAX_SENTENCE = 500  # characters; anything longer is pasted data, not speech
MAX_MESSAGE = 20_000  # characters read, half from each end: people speak before and after what they paste
MAX_VALUE = 120

_QUOTED = Pattern(
    r'```[^`]*(?:```|$)|^>.*$|["“「](?=[^"”」\n]{0,200}(?:\b(?:i|my)\b|我))[^"“”「」\n]{6,300}["”」]', re.MULTILINE
)
# What follows these is material to work on, and its "I" is somebody else.
_MATERIAL = Pattern(
    r"""\b(?:translate|proofread|rewrite|rephrase|summari[sz]e|fix|edit|check|wrote|says|said|reads|example|sentence
    |(?:message|e-?mail|letter|note|text) from)\b[^:\n.]{0,60}:(?!\d)|\b(?:role-?play|let's pretend)\b
    |(?:翻译|润色|改写|总结|写道|例句)[^：:\n。]{0,20}[：:]|角色扮演"""
)
_ENGLISH_GRAMMAR = Pattern(rf"[^{HAN}]*\b(?:i|i'm|my|we|our|it|please)\b [a-z]+ ", re.ASCII)
_BOOKING = Pattern(
    r"""\b(?:book|reserv|leav|depart|arriv|stay|fly|travel|check[ -]|ticket|deliver|pick|return|trip|of us|we are \d
    |need it by)|我们.{0,4}人|大人|住.{1,2}晚|订|预约|出发|到达|入住|票|想.{0,6}去"""
)
_ANNOUNCING = Pattern(r"wrong|mistake|chang|what i said|[改换错]")  # says that there is a change, and not why
_WEEKDAY = Pattern(f"{WEEKDAY}|(?:周|星期|礼拜).")
_SLIP = Pattern(r"\bi meant (?:i|we|my)\b|^我?(?:刚才)?[说记写打]错")
_SWITCH = Pattern(rf"(?<=[{HAN}])[，,] ?(?=(?:i|i'm|my|we|our|actually|please)\b)", re.ASCII)


class RuleExtractor:
    """Reads what people assert in English, Chinese or a mix. It is pure, and keeps nothing between messages."""

    def extract(self, message: Message, previous: Message | None) -> Sequence[Statement]:
        if not message.from_person or not (text := _own_words(message.text)):
            return []
        people = People(message.name or USER)
        heard = previous.text if previous and previous.role != "tool" and previous.speaker != message.speaker else ""
        # Between people, "that didn't work" is a story, and no refusal of a request.
        found = list(_read(text, people, "" if previous and previous.name else heard))
        if len(text) < 40:
            found = (chinese if has_chinese(text) else english).taken_back(text, people.speaker) or found
        if heard:
            found = _with_answer(found, text, heard, People(people.speaker))
        if not found:
            return []
        asked = previous is not None and previous.text.rstrip().endswith(("?", "？"))
        found = [_weighed(one, asked) for one in found]
        if previous and any(one.shape in (ALIKE, MEANT) for one in found):
            found = [self._after(one, previous, heard) for one in found]
        time = message.time.isoformat() if message.time else None
        unique = {(one.subject, one.attribute, one.value, one.action): one for one in found}
        stated = [one for one in unique.values() if one.action == "set"]
        alone = len(stated) == 1 and len(text) - len(stated[0].quote) < (12 if text.isascii() else 6)
        return [
            replace(one, value=_dated(one, message), source=message.index, time=time, alone=alone)
            for one in unique.values()
            if (one.value or one.topic or (one.action == "retract" and (one.attribute or one.shape)))
            and len(one.value) <= MAX_VALUE
        ]

    def _after(self, statement: Statement, previous: Message, heard: str) -> Statement:
        """Weaken a statement that points back, if the last message has given "it" something else to mean."""
        if statement.shape == MEANT and not heard and previous.from_person and not self.extract(previous, None):
            return replace(statement, shape=ALIKE, confidence=WEAK)
        brief = len(heard) < (24 if heard.isascii() else 8) and not heard.endswith(("?", "？"))
        vague = statement.shape == ALIKE and statement.action == "retract"
        return replace(statement, confidence=WEAK) if vague and not brief else statement


def _own_words(text: str) -> str:
    if len(text) > MAX_MESSAGE:
        text = "\n".join(sentences(text[: MAX_MESSAGE // 2])[:-1] + sentences(text[-MAX_MESSAGE // 2 :])[1:])
    if any(mark in text for mark in (":", "：", "role", "Role", "pretend", "扮演")) and (
        material := _MATERIAL.search(text)
    ):
        text = text[: material.start()]
    return _QUOTED.remove(text) if any(mark in text for mark in '`>"“「') else text.strip()


def _misspoken(found: list[Statement]) -> list[Statement]:
    """A second allergy adds to the first, but not after "sorry, I meant"."""
    many = [one for one in found if one.action == "set" and one.holds == "many" and one.kind != "event"]
    return [replace(one, value="", action="retract", shape=ALIKE) for one in many[:1]]


def _read(text: str, people: People, heard: str) -> Iterator[Statement]:
    corrects = False
    for whole in sentences(text):
        if len(whole) > MAX_SENTENCE:
            continue
        for sentence in _one_language(squeeze(whole)):
            language = chinese if has_chinese(sentence) and not _ENGLISH_GRAMMAR.match(sentence) else english
            clauses = language.clauses(sentence)
            people.subject = people.speaker if language is chinese else ""
            if corrects:
                clauses = tuple(replace(clause, corrects=True) for clause in clauses)
            read = [(clause, language.read(clause, people)) for clause in clauses]
            for clause, statements in read:
                if heard and (not statements or OFFER.search(clause.quote)):
                    offers = statements or language.countered(clause, people.speaker)
                    statements = (offers and countering(offers, heard)) or statements
                if clause.corrects and not clause.replaces and _SLIP.search(sentence):
                    statements = _misspoken(statements) + statements
                for one in statements:
                    yield replace(
                        one,
                        quote=clause.quote,
                        corrects=one.corrects or clause.corrects,
                        replaces=one.replaces or clause.replaces,
                        reason=_reason(clause, read, one.corrects or clause.corrects),
                    )
            # "Sorry, my mistake." marks the sentence after it.
            corrects = len(sentence) < (12 if language is chinese else 32) and all(not found for _, found in read)
            corrects = corrects and any(clause.corrects for clause in clauses)


def _one_language(sentence: str) -> list[str]:
    """The pieces of a sentence that changes language at a comma."""
    if sentence.isascii():
        return [sentence]
    return [
        part
        for piece in _SWITCH.split(sentence)
        for part in (re.split(f"，|, ?(?=[{HAN}])", piece, maxsplit=1) if _ENGLISH_GRAMMAR.match(piece) else [piece])
    ]


def _reason(clause: Clause, read: list[tuple[Clause, list[Statement]]], corrects: bool) -> str:
    """A "because" clause, the clause before "so", or else whatever a correction adds in the same breath."""
    others = [(other, found) for other, found in read if other is not clause and other.text]
    reasons = [other for other, _ in others if other.link == "because"]
    if not reasons and (corrects or clause.link == "so"):
        reasons = [
            other
            for other, found in others
            if other.mood == "statement" and not _ANNOUNCING.search(other.text) and (clause.link == "so" or not found)
            if (len(other.text) > 3 if has_chinese(other.text) else other.text.count(" ") > 1)
        ]
    return reasons[0].text if reasons and len(reasons[0].text) <= 80 else ""


def _with_answer(found: list[Statement], text: str, previous: str, people: People) -> list[Statement]:
    """The question names an attribute better than a bare value can: "When is your birthday?" "May 3"."""
    if len(first := sentences(text)[0]) > MAX_SENTENCE:
        return found
    language = chinese if has_chinese(text) or (has_chinese(previous) and " " not in first) else english
    read = [one for one in found if one.kind != "detail" and one.shape not in (ALIKE, MEANT)]
    if any(one.value and one.action == "set" and one.quote in first for one in read):
        return found
    answers = [replace(one, quote=first) for one in language.answer(text[:MAX_SENTENCE], previous, people)]
    return answers + [one for one in found if not any(one.value and one.value in answer.value for answer in answers)]


def _weighed(statement: Statement, asked: bool) -> Statement:
    """A date or place with no topic is a detail of something only in a short answer, or beside a verb of booking."""
    if statement.kind != "detail" or statement.topic or _BOOKING.search(statement.quote):
        return statement
    return (
        statement
        if asked and len(statement.quote) < 40 and "?" not in statement.quote
        else replace(statement, confidence=TENTATIVE)
    )


def _dated(statement: Statement, message: Message) -> str:
    """The value with its relative dates read. The whole clause gives the tense of a bare "Friday"."""
    value = squeeze(statement.value)
    if message.time is None or statement.action == "retract" or statement.kind in ("preference", "prohibition"):
        return value
    dates = resolve(statement.quote, message.time) or resolve(value, message.time)
    if not dates and statement.kind in ("detail", "date", "todo"):
        dates = resolve(f"will {value}", message.time)
    for text, reading in {dated.text: dated.reading for dated in dates}.items():
        if statement.corrects and _WEEKDAY.fullmatch(text):
            continue  # "make it Thursday" may mean the week of the date that it corrects
        mark = f"({reading})" if has_chinese(text) else f" ({reading})"
        if found := re.search(re.escape(text), value, re.IGNORECASE):
            value = value[: found.end()] + mark + value[found.end() :]
    return value
