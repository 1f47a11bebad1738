"""The form of a sentence without its subject matter, which lets a classifier learn from one topic about another."""

import re

from ctxlab.text.words import STOP_WORDS, has_chinese, tagged

_WORD = re.compile(r"[A-Za-z]+(?:'[a-z]+)?")
_GRAMMAR = STOP_WORDS | {"always", "never", "every", "whenever", "unless", "must", "instead", "rather", "please"}
_SUFFIX = re.compile(r"(?<=...)(?:ing|ed|ly|er|(?<!s)s)$")
_CONTENT_TAGS = "nvaijlbsez"  # jieba's nouns, verbs, adjectives, idioms and foreign words


def skeleton(text: str) -> str:
    """The grammar words, with each other word reduced to its class: "Use pnpm, not npm" is "x x, not x"."""
    if has_chinese(text):
        return " ".join(tag if tag[0] in _CONTENT_TAGS and len(word) > 1 else word for word, tag in tagged(text))
    return _WORD.sub(_word_class, text)


def _word_class(match: re.Match[str]) -> str:
    if (word := match[0]).lower() in _GRAMMAR:
        return word
    return "name" if match.start() and word[0].isupper() else "x" + "".join(_SUFFIX.findall(word))
