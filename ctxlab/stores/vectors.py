"""An embedder that keeps its vectors in the chat's store, so that nothing is embedded twice."""

import hashlib
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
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
_ROW_VECTORS = 256  # so that taking one out rewrites little


class StoredEmbedder:
    """The index asks for the space of each passage that it adds, so any other text is a query.

    The index holds the vectors; here they stay only until they are saved. Of queries, the latest is kept.
    """

    def __init__(self, embedder: Embeds, reading: Callable[[], AbstractContextManager[Rows]]) -> None:
        self._embedder, self._reading = embedder, reading
        self._passages: set[str] = set()
        self._early: defaultdict[str, Vectors] = defaultdict(dict)  # read from the store, and not yet asked for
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
        if not query:
            waiting = _digests(self._passages) if len(known) > len(set(digests)) else ()
            self._early[space] = {digest: known[digest] for digest in waiting if digest in known}
        joined = np.frombuffer(b"".join([known[digest] for digest in digests]), "<f2")
        return joined.reshape(len(texts), -1).astype(np.float32)

    def save(self, rows: Rows) -> None:
        for (space, query), unsaved in self.unsaved.items():
            _add(rows, space, query, unsaved)

    def drop(self, messages: Iterable[Message]) -> None:
        """The index no longer holds these messages, so the same words would now be a query."""
        self._passages.difference_update(_texts(messages))

    def _stored(self, space: str) -> Vectors:
        """The passages' vectors that were read early, or have been saved since the last call by any handle."""
        found = self._early[space]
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
    wanted = set(_digests(_texts(messages)))
    kept: defaultdict[str, Vectors] = defaultdict(dict)
    for row in rows.select(vectors):
        kept[row.space].update(item for item in _unpacked(row).items() if item[0] in wanted)
    rows.clear(vectors)
    for space, some in kept.items():
        _add(rows, space, False, some)


def drop(rows: Rows, messages: Iterable[Message]) -> None:
    """Delete the vectors of queries and of these messages' passages. Only the rows that hold one are read."""
    gone = set(_digests(_texts(messages)))
    rows.clear(vectors, vectors.c.query)
    for number, digests in rows.select(vectors, columns=["number", "digests"]):
        if not gone.isdisjoint(_split(digests, _DIGEST_BYTES)):
            (row,) = rows.select(vectors, vectors.c.number == number)
            rows.clear(vectors, vectors.c.number == number)
            _add(rows, row.space, False, {digest: one for digest, one in _unpacked(row).items() if digest not in gone})


def _add(rows: Rows, space: str, query: bool, some: Vectors) -> None:
    if not some:
        return
    last = rows.connection.scalar(select(func.max(vectors.c.number)).where(vectors.c.chat == rows.key)) or 0
    if query:
        rows.clear(vectors, vectors.c.space == space, vectors.c.query)
    keys, added = list(some), []
    for number, start in enumerate(range(0, len(keys), _ROW_VECTORS), last + 1):
        digests = keys[start : start + _ROW_VECTORS]
        packed = {"digests": b"".join(digests), "vectors": b"".join(some[digest] for digest in digests)}
        added.append({"number": number, "space": space, "query": query, "checksum": _checksum(**packed), **packed})
    rows.insert(vectors, added)


def _unpacked(row: Row[Any]) -> Vectors:
    """Empty if the row is damaged. Its passages are then embedded again."""
    if not row.digests or row.checksum != _checksum(row.digests, row.vectors):
        return {}
    size = len(row.vectors) * _DIGEST_BYTES // len(row.digests)
    return dict(zip(_split(row.digests, _DIGEST_BYTES), _split(row.vectors, size), strict=True))


def _split(packed: bytes, size: int) -> list[bytes]:
    return [packed[at : at + size] for at in range(0, len(packed), size)]


def _checksum(digests: object, vectors: object) -> int | None:
    """SQLite lets a column hold any type."""
    if isinstance(digests, bytes) and isinstance(vectors, bytes):
        return zlib.crc32(vectors, zlib.crc32(digests))
    return None


def _texts(messages: Iterable[Message]) -> Iterator[str]:
    return (each.text[start:end] for each in messages for _, start, end in passages(each.text))


def _digests(texts: Iterable[str]) -> list[bytes]:
    """They cover the encoder's code too, so a change in how it pools leaves no old vector in use."""
    code = bytes.fromhex(source_digest("text.embeddings", "text.encoder"))
    return [hashlib.sha256(code + text.encode()).digest()[:_DIGEST_BYTES] for text in texts]
