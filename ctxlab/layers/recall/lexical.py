"""BM25 over an index that grows one document at a time."""

from array import array
from bisect import bisect_left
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
        self._norms = np.empty(0)  # of each document's length, until the next one is added

    def __len__(self) -> int:
        return len(self._lengths)

    def add(self, terms: Sequence[str]) -> None:
        document, postings = len(self._lengths), self._postings
        for term in terms:
            postings[term].append(document)
        self._lengths.append(len(terms))
        self._total += len(terms)

    def truncate(self, size: int) -> None:
        """Keep the first `size` documents."""
        for term in [term for term, documents in self._postings.items() if documents[-1] >= size]:
            del self._postings[term][bisect_left(self._postings[term], size) :]
            if not self._postings[term]:
                del self._postings[term]
        self._total -= sum(self._lengths[size:])
        del self._lengths[size:]
        self._norms = np.empty(0)

    def holders(self, term: str, before: int) -> Sequence[int]:
        """The documents before a place that hold a term, once for each time that they do."""
        documents = self._postings.get(term, array("i"))
        return documents[: bisect_left(documents, before)]

    def occurrences(self, term: str) -> int:
        return len(self._postings.get(term, ()))

    def rarity(self, documents: int) -> float:
        """The inverse document frequency of a term that so many documents hold."""
        return log(1 + max(0.5, len(self) - documents + 0.5) / (documents + 0.5))

    def matches(self, term: str, before: int) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
        """The documents before a place that hold a term, and its score in each."""
        if len(self._norms) != len(self):
            per_term = self.k1 * self.b * len(self) / max(1, self._total)
            self._norms = self.k1 * (1 - self.b) + np.array(self._lengths) * per_term
        counts = np.bincount(np.array(self._postings.get(term, ()), np.intp))
        (documents,) = counts.nonzero()
        weight = self.rarity(len(documents)) * (self.k1 + 1)
        if len(counts) > before:
            documents = documents[: documents.searchsorted(before)]
        counts = counts[documents]
        return documents, (weight * counts / (counts + self._norms[documents])).astype(np.float32)

    def scores(self, terms: Iterable[str]) -> NDArray[np.float32]:
        """Each document's score for the terms."""
        scores = np.zeros(len(self), dtype=np.float32)
        for term in dict.fromkeys(terms):
            if term in self._postings:
                documents, found = self.matches(term, len(self))
                scores[documents] += found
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
