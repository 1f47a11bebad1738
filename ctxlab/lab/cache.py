"""Finished pieces of an experiment, kept on disk so that an interrupted run resumes.

A cell's key is a digest of everything that affects it, ctxlab's own code included, so nothing stale is reused.
"""

import dataclasses
import hashlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import cache, partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, TypeVar, cast
from uuid import uuid4

from ctxlab.errors import StoreError
from ctxlab.stores.fingerprint import source_digest

FORMAT = 1
T = TypeVar("T")

_LIBRARIES = (
    *("tokenizers", "transformers", "torch", "bitsandbytes", "onnxruntime", "numpy"),
    *("rjieba", "PyStemmer", "dateparser", "python-stdnum"),
)


class ResultCache:
    """JSON values by key, readable only by their owner, since they can hold text from transcripts.

    `folder` is a path, True for `$CTXLAB_CACHE` (or `~/.cache/ctxlab`), or False to keep nothing.
    `code` names the modules that the values depend on, such as `["models", "text.tokens"]`. Left out,
    it is the whole package.
    """

    def __init__(self, folder: str | os.PathLike[str] | bool = True, code: Sequence[str] = ()) -> None:
        if folder is True:
            folder = os.environ.get("CTXLAB_CACHE") or "~/.cache/ctxlab"
        self.folder = None if folder is False else Path(folder).expanduser().absolute() / "cells"
        self.code = code_digest(*code)

    def key(self, *parts: Any, **named: Any) -> str:
        return digest([FORMAT, self.code, parts, named])

    def get(self, key: str) -> Any:
        """The stored value, or None if there is none or its file is damaged."""
        if self.folder is None:
            return None
        try:
            stored = json.loads((self.folder / f"{key}.json").read_bytes())
            return stored["value"] if stored["format"] == FORMAT else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def put(self, key: str, value: Any) -> None:
        if self.folder is None:
            return
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise StoreError(f"cannot use the cache {self.folder}: {error.strerror}; set CTXLAB_CACHE") from error
        write_whole(self.folder / f"{key}.json", json.dumps({"format": FORMAT, "value": value}, default=plain).encode())

    def cached(self, key: str, compute: Callable[[], T]) -> T:
        """The stored value, or else `compute()`, stored. Either way it has been through JSON."""
        if (value := self.get(key)) is None:
            value = json.loads(json.dumps(compute(), default=plain))
            self.put(key, value)
        return cast(T, value)


def digest(value: Any) -> str:
    """A stable name for JSON data, dataclasses and pydantic values. Anything else is a TypeError, never a guess."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=plain).encode()).hexdigest()[:32]


def plain(value: Any) -> Any:
    """The `default` hook of `json.dumps`."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset | range):
        return sorted(value)
    if isinstance(value, date):
        return value.isoformat()
    raise TypeError(f"{type(value).__name__} is not JSON data")


@cache
def code_digest(*modules: str) -> str:
    """A digest of these modules of ctxlab, or of all of it, and of the libraries' versions."""
    return digest([source_digest(*modules), installed(*_LIBRARIES)])


def installed(*libraries: str) -> dict[str, str]:
    """The versions of those libraries that are installed."""
    versions = {}
    for library in libraries:
        try:
            versions[library] = version(library)
        except PackageNotFoundError:
            continue
    return versions


def write_whole(path: str | os.PathLike[str], content: bytes, *, private: bool = True) -> Path:
    """Write a file so that a reader, or a crash, finds either the old content or all of the new."""
    target = Path(path).expanduser()
    try:
        real = target.resolve()
        draft = real.parent / f".writing-{uuid4().hex}"
        try:
            with open(draft, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
                file.write(content)
            draft.replace(real)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise
    except OSError as error:
        raise StoreError(f"cannot write {target}: {error.strerror}") from error
    return target
