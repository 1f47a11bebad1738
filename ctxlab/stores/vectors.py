"""An embedder that keeps its vectors in the chat's store, so that nothing is embedded twice."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Row, func, select

from ctxlab.errors import StoreError
from ctxlab.layers.recall.passages import passages
from ctxlab.layers.recall.semantic import Embeds
from ctxlab.messages import Message
from ctxlab.stores.fingerprint import source_digest
from ctxlab.stores.rows import Rows
from ctxlab.stores.schema import vectors

Vectors = dict[bytes, bytes]  # little-endian half precision, by the digest of their text

_DIGEST_BYTES = 12


class StoredEmbedder:
    """The index asks for the space of each passage that it adds, so any other text is a query.

    The index holds the vectors; here they stay only until they are saved. Of queries, the latest is kept.
    """

    def __init__(self, embedder: Embeds, reading: Callable[[], AbstractContextManager[Rows]]) -> None:
        self._embedder, self._reading = embedder, reading
        self._passages: set[str] = set()
        self._seen: dict[str, int] = {}  # by space, the last row read
        self._queries: defaultdict[str, Vectors] = defaultdict(dict)
        self.unsaved: defaultdict[tuple[str, bool], Vectors] = defaultdict(dict)

    def space(self, text: str) -> str:
        self._passages.add(text)
        return self._embedder.space(text)

    def embed(self, texts: Sequence[str], space: str | None = None) -> NDArray[np.float32]:
        space = space or self._embedder.space(texts[0])
        digests, query = _digests(texts), self._passages.isdisjoint(texts)
        known = self._queries[space] if query else self._stored(space)
        if missing := {digest: text for digest, text in zip(digests, texts, strict=True) if digest not in known}:
            made = self._embedder.embed(list(missing.values()), space).astype("<f2")
            new = {digest: vector.tobytes() for digest, vector in zip(missing, made, strict=True)}
            if query:
                known = self._queries[space] = self.unsaved[space, True] = new
            else:
                self.unsaved[space, False].update(new)
                known.update(new)
        self._passages.difference_update(texts)
        joined = np.frombuffer(b"".join([known[digest] for digest in digests]), "<f2")
        return joined.reshape(len(texts), -1).astype(np.float32)

    def save(self, rows: Rows) -> None:
        for (space, query), unsaved in self.unsaved.items():
            _add(rows, space, query, unsaved)

    def _stored(self, space: str) -> Vectors:
        """The passages' vectors that have been saved since the last call, by any handle."""
        found: Vectors = {}
        with suppress(StoreError), self._reading() as rows:
            for row in rows.select(vectors, vectors.c.space == space, vectors.c.number > self._seen.get(space, 0)):
                if not row.query:
                    found.update(_unpacked(row))
                elif not self._queries[space]:
                    self._queries[space] = _unpacked(row)
                self._seen[space] = row.number
        return found


def keep_only(rows: Rows, messages: Iterable[Message]) -> None:
    """Delete each vector that is not of a passage of these messages."""
    wanted = set(_digests(each.text[start:end] for each in messages for _, start, end in passages(each.text)))
    kept: defaultdict[str, Vectors] = defaultdict(dict)
    for row in rows.select(vectors):
        kept[row.space].update(item for item in _unpacked(row).items() if item[0] in wanted)
    rows.clear(vectors)
    for space, some in kept.items():
        _add(rows, space, False, some)


def _add(rows: Rows, space: str, query: bool, some: Vectors) -> None:
    if not some:
        return
    last = rows.connection.scalar(select(func.max(vectors.c.number)).where(vectors.c.chat == rows.key)) or 0
    if query:
        rows.clear(vectors, vectors.c.space == space, vectors.c.query)
    packed = {"digests": b"".join(some), "vectors": b"".join(some.values())}
    rows.insert(vectors, [{"number": last + 1, "space": space, "query": query, **packed}])


def _unpacked(row: Row[Any]) -> Vectors:
    digests, packed = row.digests, row.vectors
    size = len(packed) * _DIGEST_BYTES // len(digests)
    return {
        digests[at * _DIGEST_BYTES : (at + 1) * _DIGEST_BYTES]: packed[at * size : (at + 1) * size]
        for at in range(len(digests) // _DIGEST_BYTES)
    }


def _digests(texts: Iterable[str]) -> list[bytes]:
    """They cover the encoder's code too, so a change in how it pools leaves no old vector in use."""
    code = bytes.fromhex(source_digest("text.embeddings", "text.encoder"))
    return [hashlib.sha256(code + text.encode()).digest()[:_DIGEST_BYTES] for text in texts]
