"""What a text holds that nobody could guess: names, numbers, identifiers and lines of code. And its noun phrases."""

import re
from collections.abc import Collection, Iterator
from itertools import groupby
from typing import NamedTuple

from ctxlab.lab.data.markup import code_ranges, identifiers, prose_ranges
from ctxlab.messages import Message, MessageDict
from ctxlab.text.words import STOP_WORDS, fold, has_chinese, tagged

MAX_CHARS = 20_000  # of a message; what is reused later is seldom deep inside a paste

_NUMBER = re.compile(r"(?<![0-9A-Za-z_.,:/-])\d+(?:[.,:/-]\d+)*(?:[栋号室楼点岁人天晚]|(?![A-Za-z_]{3}))")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}\b")
_LOWER_WORD = re.compile(r"\b[a-z]{3,}\b")
_NAME_TAGS = ("nr", "ns", "nt", "nz")  # jieba's people, places, organisations and other proper nouns
_CODE_LINE_CHARS = 20  # a shorter line, such as `return result`, is written afresh as easily as recalled
_PIECE = re.compile(r"[A-Za-z][A-Za-z0-9'’-]*|\S")
_DETERMINERS = ("a", "an", "the", "my", "our")
_PREPOSITIONS = ("of", "about", "on", "for", "with", "in")
_PHRASE_WORDS = 4


class Detail(NamedTuple):
    kind: str  # name, number, identifier or code
    text: str


class Phrase(NamedTuple):
    opener: str  # the word before it
    text: str


def from_person(message: MessageDict) -> bool:
    return Message.of(message, text="").from_person


def prose(text: str) -> str:
    return "\n".join(text[start:end] for start, end in prose_ranges(text))


def common_words(text: str) -> set[str]:
    """The words that a text writes in lower case. A capital on one of them does not make a name."""
    return set(_LOWER_WORD.findall(text))


def details(text: str, common: Collection[str] = ()) -> list[Detail]:
    """Each detail once. Names and numbers are taken from prose only."""
    text = text[:MAX_CHARS]
    said = prose(text)
    found = [Detail("identifier", name) for name in identifiers(text)]
    found += [Detail("number", number) for number in _NUMBER.findall(said) if len(number) > 1]
    found += [Detail("name", name) for name in _NAME.findall(said) if name.lower() not in common]
    found += [Detail("name", word) for word, tag in _tagged(said) if tag in _NAME_TAGS and len(word) > 1]
    lines = (line for start, end in code_ranges(text) for line in text[start:end].splitlines())
    found += [Detail("code", line) for line in lines if len(line.strip()) >= _CODE_LINE_CHARS]
    return list(dict.fromkeys(found))


def phrases(text: str) -> list[Phrase]:
    """Runs of content words after a determiner or a preposition or, in Chinese, runs of nouns."""
    found = dict.fromkeys(_chinese_phrases(text) if has_chinese(text) else _english_phrases(text))
    return list(found)


def _english_phrases(text: str) -> Iterator[Phrase]:
    def is_content(piece: str) -> bool:
        return piece.isascii() and piece[0].isalpha() and fold(piece) not in STOP_WORDS

    before = ""
    for content, group in groupby(_PIECE.findall(text[:MAX_CHARS]), is_content):
        run = list(group)
        if content and before in (*_DETERMINERS, *_PREPOSITIONS) and len(run) <= _PHRASE_WORDS:
            yield Phrase(before if before in _DETERMINERS else "", " ".join(run))
        before = fold(run[-1])


def _chinese_phrases(text: str) -> Iterator[Phrase]:
    for is_noun, group in groupby(_tagged(text[:MAX_CHARS]), lambda pair: pair[1].startswith("n")):
        if is_noun and len(phrase := "".join(word for word, _ in group)) > 1:
            yield Phrase("", phrase)


def _tagged(text: str) -> list[tuple[str, str]]:
    return tagged(text, guess=False) if has_chinese(text) else []
