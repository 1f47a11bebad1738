"""What a sentence does, told by small classifiers. `python -m fitting.facts` makes all the weights of this package.

A person's sentence is one of:

    rule        an order that is meant to last: "Ask before deleting anything."
    manner      how to answer, which lasts only if the message asks for nothing else: "Answer in French."
    task        a question, or an order for now
    preference  a lasting taste or limit
    lift        ends a rule or a preference
    change      tells that something about the speaker has changed
    background  a plain fact about the speaker: "I'm a librarian." "My team has 12 people."
    decision, todo
    frame       presents words that are not the speaker's own: "Proofread this."
    pretend     starts a role-play
    disown      takes back what was just said: "Just kidding."
    other
"""

import re
from collections.abc import Mapping
from pathlib import Path

from ctxlab.layers.facts.values import typed_values
from ctxlab.text.classifier import load_classifier, ngrams
from ctxlab.text.head import LANGUAGES, reconsidered
from ctxlab.text.memo import remembered
from ctxlab.text.skeleton import skeleton
from ctxlab.text.words import has_chinese

WEIGHTS = Path(__file__).parent / "weights"

_SURE = 0.97  # from this probability the encoder is not asked
# Closed classes of words that say how long an order is meant to hold.
_MARKERS = {
    "ever": r"\b(?:always|n?ever|when?ever|anytime|future|forward|henceforth|throughout|default|unless|rest of"
    r"|remainder|from (?:now|here)|(?:every|each|any|next|all) times?)\b"
    r"|[以今往此]后|从[今现]|每[次当]|一律|永远|始终|一直|全程|默认|下[次回]",
    "all": r"\b(?:every|each|all|any(?! ?more)|no)(?:thing)?\b|每|所有|任何|都|凡|统一|全部",
    "if": r"\b(?:if|when|before|after|until|once|while|where)\b|如果|要是|的话|[时前后][，要先都记]|时候|就",
}


@remembered(256)
def features(sentence: str) -> frozenset[str]:
    """Its n-grams, with its skeleton and the types of its values, which carry over to sentences about other things."""
    text = sentence.replace("’", "'").rstrip(".。!！ ")
    found = ngrams(text) | ngrams(skeleton(text), "~", pieces=False) | {f"<size {len(text.encode()).bit_length()}>"}
    return frozenset(found | {f"<value {each.shape}>" for each in typed_values(text)} | markers(text))


def markers(text: str) -> set[str]:
    """Its closed classes of words: "<ever>" says that it is meant to last, and "<if>" says when it applies."""
    return {f"<{name}>" for name, pattern in _MARKERS.items() if re.search(pattern, text.lower())}


@remembered(1024)
def intents(sentence: str, encoder: str = "") -> Mapping[str, float]:
    """The probability of each class above. An `encoder` for the sentence's language is asked where there is doubt."""
    if not encoder:
        return load_classifier(WEIGHTS / "intents.tsv").probabilities(features(sentence))
    odds = intents(sentence, "")
    sure = max(odds["task"] + odds["other"], *odds.values()) >= _SURE
    foreign_script = has_chinese(sentence) != (LANGUAGES[encoder] == "zh")
    return odds if sure or foreign_script else reconsidered(odds, sentence, WEIGHTS / "intents.tsv", encoder)


@remembered(256)
def reply_intents(sentence: str) -> Mapping[str, float]:
    """The probability that an assistant's sentence is a "commitment", an "invitation" to paste a text, or "other"."""
    return load_classifier(WEIGHTS / "replies.tsv").probabilities(ngrams(sentence))
