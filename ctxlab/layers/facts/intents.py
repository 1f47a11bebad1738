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
from itertools import combinations
from pathlib import Path

from ctxlab.layers.facts.values import typed_values
from ctxlab.text.classifier import load_classifier, ngrams
from ctxlab.text.words import STOP_WORDS, has_chinese, words

WEIGHTS = Path(__file__).parent / "weights"

_WORD = re.compile(r"[A-Za-z]+(?:'[a-z]+)?")
_GRAMMAR = STOP_WORDS | {"always", "never", "every", "whenever", "unless", "must", "instead", "rather", "please"}
_SUFFIX = re.compile(r"(?<=...)(?:ing|ed|ly|er|(?<!s)s)$")
_CONTENT_TAGS = tuple("nvaijlbsez")  # jieba's nouns, verbs, adjectives, idioms and foreign words
_LENGTHS, _PAIRED = (2, 4, 8, 16), 5
# Closed classes of words. Those that a sentence has and lacks say much about how long it is meant to hold.
_MARKERS = {
    "self": r"\b(?:i|we)\b|我",
    "me": r"\b(?:me|my)\b|[给跟对叫问帮]我|我的",
    "you": r"\byour?\b|[你您]",
    "ever": r"\b(?:always|n?ever|when?ever|anytime|future|forward|henceforth|throughout|default|unless|rest of"
    r"|remainder|from (?:now|here)|(?:every|each|any|next|all) times?)\b"
    r"|[以今往此]后|从[今现]|每[次当]|一律|永远|始终|一直|全程|默认|下[次回]",
    "all": r"\b(?:every|each|all|any(?! ?more)|no)(?:thing)?\b|每|所有|任何|都|凡|统一|全部",
    "if": r"\b(?:if|when|before|after|until|once|while|where)\b|如果|要是|的话|[时前后][，要先都记]|时候|就",
    "not": r"n't\b|\b(?:not?|never|stop|quit|avoid|without|less|fewer)\b|[不别禁少勿]",
    "must": r"\b(?:must|should|ha(?:s|ve) to|needs? to|only|rules?)\b|必须|务必|[要得只]|规[矩定则]",
    "talk": r"\b(?:repl(?:y|ies)|answers?|respon\w+|messages?|chats?|conversation|tone|style|talk|speak|say)\b"
    r"|回[答复]|对话|语气|说话|风格",
    "the": r"\bthe\b|把",
    "this": r"\b(?:this|that|it|these|those|them|here|above|last|second|other|same)\b|[这那它第]|刚才|上面",
    "one": r"\b(?:an?|some|two|three|five|ten)\b|\d|[一两三五十几]?[个首篇段份封]|一下",
    "now": r"\b(?:now|again|any ?more|longer|instead|back|yet|actually)\b|现在|已经|[又再改换]|了$",
    "past": r"\b(?:\w{2,}[a-df-z]ed|was|were|got|took|had|left|went|made)\b|'ve\b|[了过刚]",
    "taste": r"\b(?:prefer\w*|(?:dis)?like|love|enjoy|hate|fan|stand|refuse|rather|best)\b|喜欢|爱|讨厌|烦|不[了惯]",
    "told": r"\b(?:says?|said|wrote|told|tells|sent|according|suppos\w+|imagine|hypothetical\w*|example|pretend)\b"
    r"|[他她里]说|假[设如装]|比[如方]|例[子句如]",
    "ask": r"[?？吗呢]$|^(?:what|how|why|who|which)\b|什么|怎么",
}


def features(sentence: str) -> set[str]:
    """Its n-grams, with its skeleton and the types of its values, which carry over to sentences about other things."""
    text = sentence.replace("’", "'").rstrip(".。!！ ")
    skeleton = _skeleton(text)
    found = ngrams(text, pieces=False) | ngrams(skeleton, "~", pieces=False)
    found |= {f"<value {each.shape}>" for each in typed_values(text)}
    return found | _outline(text.lower(), skeleton.lower().partition(" ")[0], len(words(text)))


def _outline(text: str, first: str, length: int) -> set[str]:
    """Each marker as present or absent, with the way the sentence opens; and each pair of those present."""
    marks = [name for name, pattern in _MARKERS.items() if re.search(pattern, text)]
    # A long sentence has most markers, and their pairs would outweigh its words.
    found = {f"<{one} {other}>" for one, other in combinations(marks, 2) if len(marks) <= _PAIRED}
    found |= {f"<has {name}>" for name in marks}
    found |= {f"<{first}: {name}>" for name in marks} | {f"<no {name}>" for name in _MARKERS if name not in marks}
    return found | {f"<{first}: all of {' '.join(marks)}>", f"<length {sum(length > limit for limit in _LENGTHS)}>"}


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


def says(marker: str, text: str) -> bool:
    """Whether it has a word of a closed class: "ever" says that it is meant to last, and "if" says when it applies."""
    return bool(re.search(_MARKERS[marker], text.lower()))


@lru_cache(maxsize=1024)
def intents(sentence: str) -> Mapping[str, float]:
    """The probability of each class above."""
    return load_classifier(WEIGHTS / "intents.tsv").probabilities(features(sentence))


def foreign(odds: Mapping[str, float]) -> float:
    """The probability that a sentence marks the words around it as not the speaker's own."""
    return odds["frame"] + odds["pretend"] + odds["disown"]


def topics(sentence: str) -> Mapping[str, float]:
    """The probability that it tells of a new home, work, school, name or state of health, or of none: "other"."""
    return load_classifier(WEIGHTS / "topics.tsv").probabilities(features(sentence))


@lru_cache(maxsize=256)
def reply_intents(sentence: str) -> Mapping[str, float]:
    """The probability that an assistant's sentence is a "commitment", an "invitation" to paste a text, or "other"."""
    return load_classifier(WEIGHTS / "replies.tsv").probabilities(features(sentence))
