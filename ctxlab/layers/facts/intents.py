"""What a sentence does, told by three small classifiers. `python -m fitting.facts` makes their weights.

A person's sentence is one of:

    rule        an order that is meant to last: "Ask before deleting anything."
    manner      how to answer, which lasts only if the message asks for nothing else: "Answer in French."
    task        a question, or an order for now
    preference  a lasting taste or limit
    lift        ends a rule or a preference
    change      tells that something about the speaker has changed
    decision, todo
    frame       presents words that are not the speaker's own: "Proofread this."
    pretend     starts a role-play
    disown      takes back what was just said: "Just kidding."
    other
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from ctxlab.text.classifier import load_classifier, ngrams
from ctxlab.text.words import STOP_WORDS, has_chinese

WEIGHTS = Path(__file__).parent / "weights"

_WORD = re.compile(r"[A-Za-z]+(?:'[a-z]+)?")
_GRAMMAR = STOP_WORDS | {"always", "never", "every", "whenever", "unless", "must", "instead", "rather", "please"}
_SUFFIX = re.compile(r"(?<=...)(?:ing|ed|ly|er|(?<!s)s)$")
_CONTENT_TAGS = tuple("nvaijlbsez")  # jieba's nouns, verbs, adjectives, idioms and foreign words
_LENGTHS = (2, 4, 8, 16, 32)


def features(sentence: str) -> set[str]:
    """Its n-grams, and those of its skeleton, which carry over to sentences about anything else."""
    text = sentence.replace("’", "'").rstrip(".。!！ ")
    skeleton = _skeleton(text)
    length = sum(len(skeleton.split()) > limit for limit in _LENGTHS)
    return ngrams(text) | ngrams(skeleton, "~", pieces=False) | {f"<length {length}>"}


def _skeleton(text: str) -> str:
    """The grammar words, with each other word reduced to its class: "Use pnpm, not npm" is "x x, not x"."""
    if has_chinese(text):
        import rjieba  # loads its dictionary, which English text never needs

        tagged = rjieba.tag(text)
        return " ".join(tag if tag.startswith(_CONTENT_TAGS) and len(word) > 1 else word for word, tag in tagged)
    return _WORD.sub(_word_class, text)


def _word_class(match: re.Match[str]) -> str:
    word = match[0]
    if word.lower() in _GRAMMAR:
        return word
    if match.start() and word[0].isupper():
        return "name"
    return "x" + (suffix[0] if (suffix := _SUFFIX.search(word)) else "")


@lru_cache(maxsize=1024)
def intents(sentence: str) -> Mapping[str, float]:
    """The probability of each class above."""
    return load_classifier(WEIGHTS / "intents.tsv").probabilities(features(sentence))


def topics(sentence: str) -> Mapping[str, float]:
    """The probability that it tells of a new home, work, school, name or state of health, or of none: "other"."""
    return load_classifier(WEIGHTS / "topics.tsv").probabilities(features(sentence))


@lru_cache(maxsize=256)
def reply_intents(sentence: str) -> Mapping[str, float]:
    """The probability that an assistant's sentence is a "commitment", an "invitation" to paste a text, or "other"."""
    return load_classifier(WEIGHTS / "replies.tsv").probabilities(features(sentence))
