"""Generated questions and values for transcripts that have no labels.

A probe hides one rare detail of a message and asks for it with a few other words. Only word counts and spelling
are used, never the compressor's extractor or embedder, so a probe cannot favour what those happen to find.
"""

import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import cycle

from ctxlab.errors import InputError
from ctxlab.lab.data.samples import Question, Sample, Value, holds, normal
from ctxlab.messages import Message, content_text
from ctxlab.redact import NOTE, redact
from ctxlab.text.words import STOP_WORDS, has_chinese, sentences, stem, words
from ctxlab.transcripts import Conversation

QUESTIONS = 30  # per conversation, at most
VALUES = 30
MAX_CHARS = 2_000  # of a message; what people ask about later is seldom deep inside a paste
RARE = 2  # an answer is in at most this many messages

_FEW_REPLIES = 8
_NUMBER = re.compile(
    r"(?<![0-9A-Za-z])[A-Za-z]{0,6}-?\d[0-9A-Za-z]*(?:[.,:/-]\d+)*"
    r"|[二两三四五六七八九十][一二两三四五六七八九十百千万]{0,8}(?:元|块|点|天|晚|岁|号|年|个人|人|小时|分钟)"
)
_NAME = re.compile(r"(?<=[a-z] )[A-Z][a-z]{2,}(?: [A-Z][a-z]+){0,3}\b")
_NAME_TAGS = ("nr", "ns", "nt", "nz")  # jieba's people, places, organisations and other proper nouns
_MISTAGGED = re.compile("谢谢|多谢|东西|明白|太|[了的吧吗型]$")  # everyday words that it takes for names
_ASKED = {"number": ("Which number", "哪个数字"), "name": ("Which name", "哪个名字"), "word": ("What", "什么")}
# Real questions differ in how many words they share with their evidence, so these take turns.
_STYLES = ("close", "loose", "indirect")


@dataclass(frozen=True)
class _Said:
    message: Message
    sentences: list[str]
    stems: frozenset[str]


def generate(conversations: Iterable[Conversation], *, seed: int = 0, questions: int = QUESTIONS) -> list[Sample]:
    """The conversations with probes, marked `origin="probes"`. One that offers nothing to ask about is left out."""
    samples = [_sample(conversation, seed, questions) for conversation in conversations]
    if usable := [sample for sample in samples if sample.questions or sample.values]:
        return usable
    raise InputError("the conversations hold no detail to make a probe from; use longer ones, or add questions")


def _sample(conversation: Conversation, seed: int, count: int) -> Sample:
    said = list(_speech(conversation))
    frequency = Counter(term for item in said for term in item.stems)
    speakers = {word for item in said for word in words(item.message.name or "")}
    draw = random.Random(f"{seed}:{len(conversation.messages)}:{len(frequency)}")
    # What people said comes first; a model's replies, longer and less often asked about, get a small part.
    people = [place for place, item in enumerate(said) if item.message.from_person]
    replies = [place for place, item in enumerate(said) if not item.message.from_person]
    places = people + draw.sample(replies, min(len(replies), max(_FEW_REPLIES, len(people) // 3)))
    draw.shuffle(places)
    asked: dict[str, Question] = {}
    styles = cycle(_STYLES)
    style = next(styles)
    for place in places:
        if len(asked) == count:
            break
        question = _question(said[place], said[place - 1] if place else None, style, frequency, speakers, draw)
        if question and question.text not in asked:
            asked[question.text], style = question, next(styles)
    values = {
        normal(text): Value(text=text, source=item.message.index, attribute=kind)
        for item in reversed(said)
        if item.message.from_person
        for sentence in item.sentences
        for kind, text in _details(sentence, speakers)
    }
    return Sample(
        id=conversation.id,
        messages=tuple(conversation.messages),
        tools=tuple(conversation.tools or ()),
        questions=tuple(sorted(asked.values(), key=lambda question: question.evidence)),
        values=tuple(sorted(draw.sample(list(values.values()), min(VALUES, len(values))), key=lambda v: v.source)),
        origin="probes",
    )


def _speech(conversation: Conversation) -> Iterator[_Said]:
    previous = ""
    for index, data in enumerate(conversation.messages):
        written = content_text(data)
        if data["role"] in ("user", "assistant") and written.strip():
            text = re.sub(NOTE, "\n", redact(written, previous))[:MAX_CHARS]
            yield _Said(Message.of(data, index), sentences(text), frozenset(map(stem, words(text))))
        previous = written


def _details(sentence: str, speakers: set[str]) -> list[tuple[str, str]]:
    """The numbers and names in a sentence."""
    found = [("number", text) for text in _NUMBER.findall(sentence) if len(text) > 1]
    found += [("name", text) for text in _NAME.findall(sentence)]
    if has_chinese(sentence):
        import rjieba

        tagged = (word for word, tag in rjieba.tag(sentence) if tag in _NAME_TAGS and len(word) > 1)
        found += [("name", word) for word in tagged if not _MISTAGGED.search(word)]
    return [(kind, text) for kind, text in found if normal(text) not in speakers and holds(normal(sentence), text)]


def _content(text: str, speakers: set[str]) -> list[str]:
    long_enough = (word for word in words(text) if len(word) > (1 if has_chinese(word) else 3) and word.isalpha())
    return list(dict.fromkeys(word for word in long_enough if word not in STOP_WORDS and word not in speakers))


def _question(
    item: _Said, before: _Said | None, style: str, frequency: Counter[str], speakers: set[str], draw: random.Random
) -> Question | None:
    def spread(text: str) -> int:
        return min((frequency[stem(word)] for word in words(text)), default=RARE + 1)

    statements = [sentence for sentence in item.sentences if not sentence.endswith(("?", "？"))] or item.sentences
    choices = [(s, *detail) for s in statements for detail in _details(s, speakers) if spread(detail[1]) <= RARE]
    choices = choices or [(s, "word", word) for s in statements for word in _content(s, speakers) if spread(word) == 1]
    if not choices:
        return None
    sentence, kind, answer = draw.choice(choices)

    def cues(text: str) -> list[str]:
        usable = (word for word in _content(text, speakers) if word not in normal(answer) and answer not in word)
        return sorted((word for word in usable if stem(word) != stem(normal(answer))), key=spread)

    own, prompting = cues(sentence), cues(before.sentences[-1]) if before and before.sentences else []
    if style == "indirect" and prompting and own:  # in the words of the message that this one replies to
        chosen = list(dict.fromkeys([*prompting[:2], own[-1]]))
    elif style == "loose" and len(own) > 2:  # by its commonest words, which many other messages share
        chosen = own[-2:]
    else:
        chosen = own[:3]
    if len(chosen) < 2:
        return None
    text = _worded(item.message, kind, sorted(chosen, key=normal(sentence).find), has_chinese(sentence))
    if holds(normal(text), answer):
        return None
    return Question(text=text, answers=(answer,), evidence=(item.message.index,), kind=f"generated {kind}")


def _worded(message: Message, kind: str, cues: list[str], chinese: bool) -> str:
    mine = message.role == "user"
    if chinese:
        return f"说到{'、'.join(cues)}时，{message.name or ('我' if mine else '你')}提到了{_ASKED[kind][1]}？"
    return f"{_ASKED[kind][0]} did {message.name or ('I' if mine else 'you')} mention about {', '.join(cues)}?"
