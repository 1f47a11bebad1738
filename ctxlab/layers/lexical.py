"""BM25 over an index that grows one document at a time."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import log
from typing import Any

import numpy as np
from numpy.typing import NDArray


class LexicalIndex:
    def __init__(self, k1: float = 1.2, b: float = 0.75) -> None:
        self.k1, self.b = k1, b
        self._postings: defaultdict[str, array[int]] = defaultdict(lambda: array("i"))  # one entry per occurrence
        self._lengths = array("i")
        self._total = 0

    def __len__(self) -> int:
        return len(self._lengths)

    def add(self, terms: Sequence[str]) -> None:
        document, postings = len(self._lengths), self._postings
        for term in terms:
            postings[term].append(document)
        self._lengths.append(len(terms))
        self._total += len(terms)

    def occurrences(self, term: str) -> int:
        return len(self._postings.get(term, ()))

    def rarity(self, documents: int) -> float:
        """The inverse document frequency of a term that so many documents hold."""
        return log(1 + max(0.5, len(self) - documents + 0.5) / (documents + 0.5))

    def scores(self, terms: Iterable[str] | Mapping[str, float]) -> NDArray[np.float32]:
        """Each document's score for the terms, which may carry weights."""
        scores = np.zeros(len(self), dtype=np.float32)
        lengths = np.array(self._lengths, dtype=np.float32)
        for term, weight in (terms if isinstance(terms, Mapping) else dict.fromkeys(terms, 1.0)).items():
            if term in self._postings:
                documents, counts = np.unique(np.array(self._postings[term]), return_counts=True)
                norm = self.k1 * (1 - self.b + self.b * lengths[documents] * len(self) / self._total)
                scores[documents] += weight * self.rarity(len(documents)) * counts * (self.k1 + 1) / (counts + norm)
        return scores

    def dump(self) -> dict[str, NDArray[Any]]:
        return {
            "terms": np.frombuffer("\n".join(self._postings).encode(), np.uint8),
            "ends": np.cumsum([len(found) for found in self._postings.values()], dtype=np.int64),
            "postings": np.frombuffer(b"".join(self._postings.values()), np.intc),
            "lengths": np.array(self._lengths),
        }

    def load(self, dumped: Mapping[str, NDArray[Any]]) -> None:
        """Fill an empty index from `dump`."""
        postings, ends = array("i", dumped["postings"].astype(np.intc).tobytes()), dumped["ends"].tolist()
        for term, start, end in zip(dumped["terms"].tobytes().decode().split("\n"), [0, *ends], ends, strict=False):
            self._postings[term] = postings[start:end]
        self._lengths.extend(dumped["lengths"].tolist())
        self._total = len(postings)
