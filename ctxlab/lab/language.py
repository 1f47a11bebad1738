"""The language in which results speak. Code is written in English, and `zh.toml` maps each phrase to its Chinese."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.resources import files

from ctxlab.errors import InputError, unknown

LANGUAGES = ("en", "zh")
_CURRENT = ContextVar("language", default="en")


@contextmanager
def speaking(language: str) -> Iterator[None]:
    """Within this block, findings, tables and charts are in `language`: "en" or "zh".

    >>> with speaking("zh"):
    ...     say("Method")
    '方法'
    """
    if language not in LANGUAGES:
        raise InputError(unknown("language", language, LANGUAGES))
    token = _CURRENT.set(language)
    try:
        yield
    finally:
        _CURRENT.reset(token)


def current() -> str:
    return _CURRENT.get()


def say(phrase: str, /, **values: object) -> str:
    """The phrase in the current language, with its fields filled in. One without a translation stays in English.

    >>> say("{name} scores {share:.0%}.", name="bm25", share=0.5)
    'bm25 scores 50%.'
    """
    translated = chinese().get(phrase, phrase) if current() == "zh" else phrase
    return translated.format(**values) if values else translated


def closed_up(text: str) -> str:
    """Sentences are joined by spaces, which Chinese does not use."""
    return re.sub("(?<=[。：；]) ", "", text)


@cache
def chinese() -> dict[str, str]:
    return tomllib.loads((files(__package__) / "zh.toml").read_text("utf-8"))
