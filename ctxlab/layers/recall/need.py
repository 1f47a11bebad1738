"""What an input needs of the past, as judged from its wording. `fitting/recall.py` fits both classifiers."""

import unicodedata
from typing import NamedTuple

from ctxlab.layers.recall.network import WEIGHTS
from ctxlab.text.classifier import LinearClassifier, load_classifier, ngrams
from ctxlab.text.code import identifiers
from ctxlab.text.memo import remembered
from ctxlab.text.words import sentences

MAX_QUERY_CHARS = 2_000
WANTED = ("model", "figure")  # of the passage that answers: a model wrote it, and it holds a figure
_MARKS = "".join(chr(code) for code in range(0x3000) if "QUESTION MARK" in unicodedata.name(chr(code), "")) + "？"


class Need(NamedTuple):
    """The chances that an input is of each kind."""

    remark: float  # talk that asks for nothing
    request: float  # an order or a question, on which the past may bear
    overview: float  # a request to sum the chat up
    memory: float  # a question about what was said

    @property
    def kind(self) -> str:
        return self._fields[self.index(max(self))]


def query_of(text: str) -> str:
    """A pasted document comes with its request at one end."""
    half = MAX_QUERY_CHARS // 2
    return text if len(text) <= MAX_QUERY_CHARS else f"{text[:half]}\n{text[-half:]}"


def wording(text: str) -> set[str]:
    """The features of an input: its n-grams, its length, and a question mark in any script."""
    parts = sentences(text[:MAX_QUERY_CHARS])
    asks = any(mark in text for mark in _MARKS)
    shape = f"<asks {asks}>", f"<bytes {len(text.encode()).bit_length()}>", f"<sentences {min(4, len(parts))} {asks}>"
    return ngrams(text, pieces=False) | set(shape)


@remembered(2**8)
def need_of(text: str) -> Need:
    need = Need(**load_classifier(WEIGHTS / "need.tsv").probabilities(wording(text)))
    # Nobody names a function, a file or an order number in passing: "parse_invoice is slow" is a request.
    return need._replace(remark=0, request=need.request + need.remark) if identifiers(text) else need


def evidence_traits(text: str, classifier: LinearClassifier | None = None) -> list[float]:
    """The chance that the passage which answers has each trait of WANTED."""
    chances = (classifier or load_classifier(WEIGHTS / "wanted.tsv")).probabilities(wording(text))
    return [sum(chance for label, chance in chances.items() if trait in label) for trait in WANTED]
