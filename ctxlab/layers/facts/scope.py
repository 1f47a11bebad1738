"""Whose a sentence is and for how long, judged with the rest of its message.

own      the speaker's own, and meant to last
once     says how to meet a request in the same message
foreign  pasted, reported, imagined or a joke
"""

from collections.abc import Mapping, Sequence

from ctxlab.layers.facts.intents import WEIGHTS, markers
from ctxlab.layers.facts.speech import Sentence
from ctxlab.text.classifier import load_classifier, ngrams
from ctxlab.text.words import words

_NEAR = 2  # sentences read on each side, besides the message's first and last
_ALONE = {"foreign": 0.0, "once": 0.0, "own": 1.0}
_Message = Sequence[Sentence | None]  # as `speech.split` gives it


def scope(sentence: Sentence, message: _Message) -> Mapping[str, float]:
    """The probability of each class above."""
    if len(message) == 1:
        return _ALONE
    return load_classifier(WEIGHTS / "scope.tsv").probabilities(*setting(sentence, message))


def setting(sentence: Sentence, message: _Message) -> tuple[set[str], ...]:
    """Three groups of features: the words before the sentence, those after it, and what it does beside each."""
    place = next(at for at, each in enumerate(message) if each is sentence)
    before, after = list(message[:place]), list(message[place + 1 :])
    del before[1:-_NEAR], after[_NEAR:-1]
    around = {f"{side} {_role(each)}" for side, part in (("after", before), ("before", after)) for each in part}
    marked, opening = "".join(sorted(markers(sentence.plain))), "".join(words(sentence.plain)[:1])
    role, sure = _role(sentence), round(4 * sentence.intents["rule"])  # the plainer a rule, the likelier it lasts
    itself = "", f"{role} ", f"{role} {sure} ", f"{role} {sure} {marked} ", f"{opening} ", f"listed {sentence.listed} "
    return _words(before, "←"), _words(after, "→"), {f"<{one}{other}>" for one in itself for other in (*around, "")}


def _role(sentence: Sentence | None) -> str:
    if not sentence:
        return "material"
    intent = "rule" if sentence.intent == "manner" else sentence.intent  # only the setting can tell them apart
    return intent + ":" * sentence.plain.endswith((":", "："))


def _words(part: _Message, side: str) -> set[str]:
    """Marked with their side, and again without it, since most cues mean the same on either."""
    found = ngrams(" ".join(each.plain for each in part if each), pieces=False) if any(part) else set()
    return {prefix + feature for prefix in (side, "") for feature in found}
