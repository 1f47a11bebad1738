"""Turns messages into notes: the clauses of plain talk, weighed by their values, and a line for anything longer."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from ctxlab.layers.dates import annotate
from ctxlab.layers.steps import command_of, is_output
from ctxlab.layers.summaries.outline import exchange_line, is_talk, step_line
from ctxlab.layers.summaries.salience import TOPIC, VALUE, keys, only_measures
from ctxlab.messages import SYSTEM_ROLES, Message
from ctxlab.text.memo import remembered
from ctxlab.text.vocabulary import yes_or_no
from ctxlab.text.words import SPEAKS_OF_SELF, has_chinese, sentences, words

Field = Literal["goal", "details", "options", "todo", "exchange", "step"]

_MAX_NOTE_BYTES = 240
_FAILURE_WEIGHT = 2.0
_NEIGHBOUR_CHARS = 300
_SHORT_ANSWER_WORDS = 3
_OPENING_CHARS = 40


@dataclass(frozen=True, slots=True)
class Note:
    field: Field
    text: str
    source: int
    weight: float = 1.0
    speaker: str = ""  # empty for the user


_CLAUSE = re.compile(
    r"[，；]|,(?=[\u3400-\u9fff])|;\s|,?\s(?=(?:and|but) (?:also )?(?:I|we|can|could|please)\b)"
    r"|,\s(?=(?:I|can|could)\b)"
)
_OPENER = re.compile(
    r"^(?:(?:ok(?:ay)?|well|oh|ah|hi|hello|hey|(?:thanks|thank you)(?: a lot| so much| very much)?(?: for asking)?|"
    r"great|wow|sure|yes|yeah|yep|alright|all right|also|and|so|now|please|perfect|awesome|cool|um+|hmm+|(?:ha){2,}|"
    r"by the way|btw|fyi|omg|lol|anyway|actually|(?:can|could|would|will) you(?= (?:also |please )*(?:help|find|book|"
    r"get|search|look|check|make|show|reserve|send|give|tell))|help me(?: to)?)\b[\s,.!]*"
    r"|你好|您好|好的|好吧|没问题|(?:谢谢|多谢|感谢)[你您]?(?:的\w{2}\b)?|嗯+|哦|另外|恩+|听说|[你您]知道|我?想问问?"
    r"|对了|还有|然后|那么?(?=[我你请给帮就再])|麻烦[你您]?|请问|请[你您]?(?=[帮给再])"
    r"|[再能]?[帮给]我|[，！、\s])+",
    re.IGNORECASE,
)
_ADDRESS = re.compile(r"^([A-Z][a-z]{2,})(?:, | - |$)|, ([A-Z][a-z]{2,})(?=\??$)")
_WISH = re.compile(
    r"^I(?:['’]d| would)? (?:also |really |just )?(?:like|love|want|need|wish) (?:you )?to "
    r"(?=find|book|get|buy|make|reserve|search|look|rent|go|see|watch|check|transfer|leave|travel|pick|visit|schedule)"
    r"|^I(?:['’]m| am) (?:also )?(?=looking|searching|planning|trying)|^我们?[还也]?(?=想|打算|希望|需要)",
    re.IGNORECASE,
)
_CLOSER = re.compile(
    r"(?:,? (?:please|for me|thanks|thank you)|[吧啊呀哦呗]|就行了?|就可以|即可|好了|[\s.。!！,，;；]){1,6}$",
    re.IGNORECASE,
)
# Chinese has no capitals or articles to mark the frame of a request, so its set phrases are listed.
_FRAME = re.compile(
    r"(?:请|麻烦)?[你您]?(?:能不能|能否|可以|能)?[先再]?[帮给]我?们?(?:推荐|介绍|找|查询|查|看看|看)(?:一?[个家下])?"
    r"|(?<![不没])(?<![不没][太很])(?:我们?)?(?:[还也再]|现在)?(?:想要|想|打算|要)[去再]?(?:找|寻找)(?:一?[个家])?"
)
_FILLER = re.compile(
    r"这[道个家](?:菜|店|地方)|(?<=[找去订住吃有])一[个家]|一下|名[叫为]|叫做|(?:的话|的)$|(?<=[^不])[是在为](?=\d)|之间|然后|并且"
)

_MEANINGFUL = re.compile(r"[不没别无未]|如果|要是|还是")  # negations and conditions are never cut
_QUESTION = re.compile(r"(?:的[^的\d]{1,9}?)?(?:分别|都)?[是在有]?(?:什么|啥|哪|多少|多久|几|如何|怎么样)")
_PURPOSE = re.compile(r"[找去].*的\w{2,4}$")  # in 找一家安静的酒店住宿, the verb after the noun adds nothing
_ASIDE = re.compile(r"^(?:(.)\1+|[^\W\d]{0,5}了)$")  # 嗯嗯, 我记下了

_TODO = re.compile(
    r"\b(?:remind me(?! of)|don['’]t forget|still (?:need|have) to|to-?do|follow up|get back to|"
    r"(?:I|we)(?:['’]ll| will) (?:send|call|email|check|confirm))\b"
    r"|提醒我|别忘|记得|还需要|待办|稍后|回头",
    re.IGNORECASE,
)
_OPTION = re.compile(
    r"\b(?:how about|what about|recommend|suggest|option|instead|rather|go with|too (?:expensive|far|late|early)|"
    r"not that)\b|推荐[您你]|建议|怎么样|如何|就选|就要|换一|不考虑|太贵|太远",
    re.IGNORECASE,
)
_GOAL = re.compile(
    r"\b(?:look(?:ing)? for|find|search(?:ing)?|book|reserve|buy|rent|plan(?:ning)? (?:a|to)|trying to|help with)\b"
    r"|找|[预想]订|想去|想买|打算|计划",
    re.IGNORECASE,
)
_WANTS_ANOTHER = re.compile(r"\b(?:any other|something else|another)\b|换一", re.IGNORECASE)


def take_notes(messages: Sequence[Message]) -> list[Note]:
    notes: list[Note] = []
    people = tuple({message.name: None for message in messages if message.name and message.from_person})
    outlined = -1  # the place of a reply whose line came with its request
    for place, message in enumerate(messages):
        before, after, third = (
            messages[at] if 0 <= at < len(messages) else None for at in (place - 1, place + 1, place + 2)
        )
        if is_output(message, before):
            line, failed = step_line(command_of(messages, place), message)
            notes.append(Note("step", line, message.index, _FAILURE_WEIGHT if failed else 1.0))
        elif place == outlined or (after and is_output(after, message) and message.role == "assistant"):
            continue
        elif message.role == "user" and after and _is_long_reply(after, third):
            outlined = place + 1
            notes.append(Note("exchange", exchange_line(message, after), message.index))
        elif not is_talk(message):
            line = exchange_line(message, None) if message.from_person else exchange_line(None, message)
            notes.append(Note("exchange", line, message.index))
        else:
            said = (message.index, message.role, message.text, message.name, message.local_time)
            asked = before.text[-_NEIGHBOUR_CHARS:] if before else ""
            reaction = after.text[:_NEIGHBOUR_CHARS] if after and after.role == "user" else ""
            notes += _remembered(said, asked, reaction, people)
    return [note for note in notes if note.text]


def _is_long_reply(message: Message, after: Message | None) -> bool:
    by_model = message.role == "assistant" and not message.from_person
    return by_model and not is_talk(message) and not (after and is_output(after, message))


@remembered(2**12)
def _remembered(
    said: tuple[int, str, str, str | None, datetime | None], before: str, after: str, people: tuple[str, ...]
) -> tuple[Note, ...]:
    """Each fork of a chat folds the same messages."""
    return tuple(_notes(Message(*said), before, after, people))


def _notes(message: Message, before: str, reaction: str, people: Sequence[str]) -> Iterator[Note]:
    own = message.from_person or message.role in SYSTEM_ROLES
    speaker = "" if message.role == "user" and not message.name else message.speaker
    others = [name for name in people if name != message.name] if message.name else []
    short = own and len(words(message.text)) <= _SHORT_ANSWER_WORDS
    for sentence in sentences(message.text):
        asks = sentence.endswith(("?", "？"))
        for clause in _clauses(sentence):
            text = _without_address(_trimmed(clause), others)
            if len(text.encode()) > _MAX_NOTE_BYTES:
                text = text.encode()[:_MAX_NOTE_BYTES].decode(errors="ignore").rsplit(" ", 1)[0] + "…"
            answers = short and before.endswith("?") and keys(text) and not (asks or yes_or_no(message.text))
            if (sum(keys(text).values()) < 2 * TOPIC and not answers) or _ASIDE.match(text):
                continue
            field = _field(clause, own)
            text = _to_the_point(text, asks) if has_chinese(text) else text
            weight = 1.0 if own else 0.1 if asks else 0.25
            valued = VALUE in keys(text).values()
            if own and asks and field == "details" and not valued:
                weight = 0.3  # a passing question; its answer is what may matter
            elif short and (valued or answers):
                text = _with_question(text, before)
            elif others and only_measures(text):
                text = _with_question(text, before)
                weight = 0.1 if only_measures(text) else 0.5
            elif others and field == "details" and not SPEAKS_OF_SELF.search(text):
                weight = 0.5 if valued else 0.2  # between people, most talk that is not about the speaker is reaction
            elif not own and field == "options" and reaction:
                text, weight = _with_verdict(text, reaction)
            yield Note(field, annotate(text, message.time), message.index, weight, speaker)


def _without_address(text: str, listeners: Sequence[str]) -> str:
    """Whom a clause is said to, by name or its short form, is not what it says."""

    def cut(found: re.Match[str]) -> str:
        return "" if any(name.startswith(found[1] or found[2]) for name in listeners) else found[0]

    return _ADDRESS.sub(cut, text) if listeners else text


def _clauses(sentence: str) -> Iterator[str]:
    """An opening "Last weekend," stays with the clause that it dates."""
    start = 0
    for gap in _CLAUSE.finditer(sentence):
        clause = sentence[start : gap.start()]
        if len(clause) > _OPENING_CHARS or has_chinese(clause) or not only_measures(clause):
            yield clause
            start = gap.end()
    yield sentence[start:]


def _trimmed(clause: str) -> str:
    text = clause.strip()[: 2 * _MAX_NOTE_BYTES]
    if has_chinese(text):
        text = _FILLER.sub("", _FRAME.sub("找", text))
    return _CLOSER.sub("", _WISH.sub("", _OPENER.sub("", text)))


def _to_the_point(text: str, asks: bool) -> str:
    """Chinese costs the most tokens, so a clause ends at its last noun, and a question after its subject."""
    folded = text.lower()
    ends = {folded.rfind(key) + len(key): weight for key, weight in keys(text).items() if key in folded}
    last_value = max((end for end, weight in ends.items() if weight == VALUE), default=0)
    if not last_value or _MEANINGFUL.search(text):
        return text
    if asks and (question := _QUESTION.search(text, last_value)):
        return "问" + text[: question.start()]
    last_noun = max(end for end, weight in ends.items() if weight > TOPIC)
    return text[:last_noun] if _PURPOSE.search(text[:last_noun]) and text[last_noun:].isalpha() else text


def _field(clause: str, own: bool) -> Field:
    if _TODO.search(clause):
        return "todo"
    if own and _GOAL.search(clause):
        return "goal"
    return "options" if _OPTION.search(clause) else "details"


def _with_question(answer: str, before: str) -> str:
    """A bare answer means nothing without its question."""
    asked = [sentence for sentence in sentences(before) if sentence.endswith(("?", "？"))]
    return f"{_trimmed(asked[-1])} {answer}" if asked else answer


def _with_verdict(offer: str, reaction: str) -> tuple[str, float]:
    chinese = has_chinese(offer)
    if yes_or_no(reaction) == "no" or _WANTS_ANOTHER.search(reaction):
        return offer + ("（未采纳）" if chinese else " (rejected)"), 0.15
    if yes_or_no(reaction) == "yes":
        return offer + ("（已接受）" if chinese else " (accepted)"), 0.45
    return offer, 0.3
