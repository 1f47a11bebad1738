"""Reads a saved result back."""

import gzip
import json
import zlib
from contextlib import suppress
from importlib import import_module
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from ctxlab.errors import InputError
from ctxlab.lab.results.base import FORMAT, KINDS, Result
from ctxlab.lab.results.meta import scrub

MAX_BYTES = 512 * 2**20


def load(path: str | PathLike[str]) -> Result:
    """Read the result at `path`, which `.save()` or `--out NAME.json.gz` wrote.

    >>> import ctxlab, tempfile
    >>> drawn = ctxlab.picture([{"role": "user", "content": "Hello"}], tokenizer=len)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ctxlab.load(drawn.save(f"{folder}/run.json.gz")).title
    'Where each message is'
    """
    not_a_result = InputError(f"{path} is not a saved ctxlab result; write one with --out NAME.json.gz or .save()")
    try:
        with gzip.open(Path(path).expanduser()) as file:
            content = file.read(MAX_BYTES + 1)
    except gzip.BadGzipFile:
        raise not_a_result from None
    except (EOFError, zlib.error):
        raise InputError(f"{path} is damaged or cut short") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} unpacks to more than the limit of {MAX_BYTES:,} bytes")
    try:
        saved = json.loads(content)
        version = saved["format"]
        if version == FORMAT:
            kind, meta, rows = str(saved["kind"]), scrub(dict(saved["meta"])), pd.DataFrame(saved["rows"])
    except (ValueError, KeyError, TypeError, RecursionError):
        raise not_a_result from None
    if version != FORMAT:
        raise InputError(f"{path} has format {version!r}, and this ctxlab reads format {FORMAT}")
    if kind not in KINDS and (module := kind.partition(".")[0]).isidentifier():
        with suppress(ModuleNotFoundError):
            import_module(f"ctxlab.lab.{module}")
    if kind not in KINDS:
        raise InputError(f"{path} holds a result of kind {kind!r}, which this ctxlab does not know")
    rows[rows.columns[rows.isna().all()]] = np.nan  # JSON's null has no type
    return KINDS[kind](rows, meta)
