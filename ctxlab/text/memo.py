"""Bounded caches of what is worked out from users' text. `forget` and `delete` empty them all."""

from collections.abc import Callable
from functools import _lru_cache_wrapper, lru_cache
from threading import Lock
from typing import Any, TypeVar
from weakref import WeakSet

from ctxlab.content import parsed_arguments

T = TypeVar("T")

_caches: "WeakSet[_lru_cache_wrapper[Any]]" = WeakSet([parsed_arguments])  # its module cannot import this one
_lock = Lock()


def remembered(size: int) -> "Callable[[Callable[..., T]], _lru_cache_wrapper[T]]":
    """`lru_cache`, for a function whose arguments or results may hold a conversation's text."""

    def decorate(function: Callable[..., T]) -> "_lru_cache_wrapper[T]":
        cached = lru_cache(maxsize=size)(function)
        with _lock:
            _caches.add(cached)
        return cached

    return decorate


def clear_all() -> None:
    with _lock:
        for cached in _caches:
            cached.cache_clear()
