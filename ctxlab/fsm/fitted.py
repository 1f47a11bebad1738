"""What a message does, told by two small classifiers that serve both languages. `fitting/signals.py` fits them."""

from pathlib import Path

from ctxlab.text.classifier import load_classifier, ngrams
from ctxlab.text.vocabulary import yes_or_no
from ctxlab.text.words import sentences

USER_WEIGHTS = Path(__file__).parent / "weights/users.tsv"
REPLY_WEIGHTS = Path(__file__).parent / "weights/replies.tsv"

_SURE = 0.5  # below this probability a message is simply answered, which is seldom wrong
_END_CHARS = 150  # a user's long message shows what it does at its two ends
_REPLY_CHARS = 400  # and a reply at its close
_BRIEF_BYTES = 40  # a message this brief takes its meaning from the reply before it
_SIZES = (8, 16, 32, 64, 128, 256)  # in bytes, by which a Chinese character weighs about as much as half a word


def user_signal(text: str, last_reply: str) -> str:
    """The signal of a user's message. `last_reply` is that of the assistant's last message."""
    odds = load_classifier(USER_WEIGHTS).probabilities(user_features(text, last_reply))
    likeliest = max(odds, key=odds.__getitem__)
    return likeliest if odds[likeliest] >= _SURE else max(("clear", "question"), key=odds.__getitem__)


def reply_signal(text: str) -> str:
    """The signal of an assistant's reply."""
    return load_classifier(REPLY_WEIGHTS).predict(reply_features(text))[0]


def user_features(text: str, last_reply: str) -> set[str]:
    """The message's words and outline. The outline, and a brief message's words, are also paired with `last_reply`."""
    if len(text) > 2 * _END_CHARS:
        text = f"{text[:_END_CHARS]} … {text[-_END_CHARS:]}"
    size, answer = _size(text), yes_or_no(text)
    words = ngrams(text.rstrip(".!。！ \n"), pieces=False)
    outline = {"<any>", f"<size {size}>", f"<answer {answer}>", f"<answer {answer} of size {size}>"}
    paired = outline | words if len(text.encode(errors="replace")) <= _BRIEF_BYTES else outline
    return words | outline | {f"{last_reply}>{feature}" for feature in paired}


def reply_features(text: str) -> set[str]:
    """The words of the reply's last sentence and, apart from them, those of the two before."""
    *earlier, last = sentences(text[-_REPLY_CHARS:])[-3:] or [""]
    found = ngrams(last, pieces=False) | {f"<size {_size(text[-_REPLY_CHARS:])}>"}
    return found | ngrams(" ".join(earlier)[-_END_CHARS:], "<", pieces=False) if earlier else found


def _size(text: str) -> int:
    length = len(text.encode(errors="replace"))
    return sum(length > size for size in _SIZES)
