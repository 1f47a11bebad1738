"""Keeps the engine's small matrix products on the thread that asks for them.

NumPy's BLAS hands even these to threads that spin while they wait. With every core in use, as on a server with a
process for each, that makes a turn four times slower.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import RLock

from threadpoolctl import ThreadpoolController

_lock = RLock()  # the limit holds for the whole process, so two at once could restore the wrong one


@contextmanager
def one_thread() -> Iterator[None]:
    """A context or decorator, after which the user's own setting is back. Keep slow work outside it."""
    with _lock, _libraries().limit(limits=1):
        yield


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
