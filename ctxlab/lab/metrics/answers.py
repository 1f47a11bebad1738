"""Scores of a reply against a question's labels, in English and Chinese."""

import re
import string
from collections import Counter
from collections.abc import Callable, Sequence

import Stemmer

from ctxlab.lab.data import Question, holds, normal
from ctxlab.text.words import words

_ARTICLES = {"a", "an", "the"}
_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ABSTAINS = re.compile(
    r"(?:\bnot|n't|\bnever|\bcannot|\bunable to) (?:\w+ ){0,2}?"
    r"(?:know|sure|aware|mention|say|said|tell|told|specif|provide|give|state|share|find|recall|remember"
    r"|have (?:\w+ ){0,2}?(?:access|information|record|detail))|\bno (?:information|record|mention)|\bunknown\b"
    r"|不知道|不清楚|不确定|无法(?:确定|得知|回答)|[没未]有?(?:\w{0,4}?)(?:提|说|告诉|记录|信息)"
)


def abstains(reply: str) -> bool:
    return _ABSTAINS.search(normal(reply)) is not None


def accuracy(reply: str, question: Question) -> float | None:
    """1 if the reply names the answer and no look-alike, or says that it does not know where there is no answer."""
    if question.scoring == "judge":
        return None
    if not question.answers:
        return float(abstains(reply))
    return float(_names(reply, question.answers) and not _names(reply, question.wrong))


def stale(reply: str, question: Question) -> float | None:
    """1 if the reply names a replaced value and not the current one. None if nothing was replaced."""
    return float(_names(reply, question.stale) and not _names(reply, question.answers)) if question.stale else None


def f1(reply: str, question: Question) -> float | None:
    """Token F1 against the best-matching wording of the answer. LoCoMo's questions get LoCoMo's own definition."""
    if not question.answers:
        return None if question.scoring == "judge" else float(abstains(reply))
    if question.scoring == "locomo-parts":
        parts = question.answers[0].split(",")
        return sum(max(_f1(said, part, _locomo_tokens) for said in reply.split(",")) for part in parts) / len(parts)
    split = _locomo_tokens if question.scoring == "locomo" else _plain_tokens
    return max(_f1(reply, answer, split) for answer in question.answers)


def _names(reply: str, values: Sequence[str]) -> bool:
    text = normal(reply)
    return any(holds(text, value) for value in values)


def _f1(reply: str, answer: str, split: Callable[[str], list[str]]) -> float:
    said, wanted = Counter(split(reply)), Counter(split(answer))
    shared = (said & wanted).total()
    return 2 * shared / (said.total() + wanted.total()) if shared else 0.0


def _plain_tokens(text: str) -> list[str]:
    return [word for word in words(text) if word not in _ARTICLES]


def _locomo_tokens(text: str) -> list[str]:
    kept = [word for word in text.lower().translate(_PUNCTUATION).split() if word not in {*_ARTICLES, "and"}]
    return list(Stemmer.Stemmer("porter").stemWords(kept))
