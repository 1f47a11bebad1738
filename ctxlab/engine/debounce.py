"""Runs one job in a thread once requests for it have paused. The thread lives only while there is work."""

from collections.abc import Callable
from threading import Condition, Thread
from time import monotonic


class Debouncer:
    def __init__(self, job: Callable[[], None], delay: float, longest: float) -> None:
        self._job, self._delay, self._longest = job, delay, longest
        self._changed = Condition()
        self._first: float | None = None  # when the oldest request that is still unmet was made
        self._due = 0.0
        self._hurried = 0  # callers of `wait`
        self._thread: Thread | None = None

    def request(self, *, urgent: bool = False) -> None:
        """Each request restarts the delay, but none waits longer than `longest`."""
        with self._changed:
            now = monotonic()
            self._first = now if self._first is None else self._first
            self._due = now if urgent else min(now + self._delay, self._first + self._longest)
            if not (self._thread and self._thread.is_alive()):
                self._thread = Thread(target=self._run, name="ctxlab-compaction", daemon=True)
                self._thread.start()
            self._changed.notify_all()

    def wait(self, timeout: float | None = None) -> bool:
        """Skip the delay and block until idle. False if time ran out."""
        with self._changed:
            thread = self._thread
            self._hurried += 1
            self._changed.notify_all()
            try:
                idle = self._changed.wait_for(lambda: self._thread is None, timeout)
            finally:
                self._hurried -= 1
        if idle and thread:
            thread.join()
        return idle

    def _run(self) -> None:
        while self._next():
            self._job()

    def _next(self) -> bool:
        with self._changed:
            while self._first is not None and not self._hurried and (left := self._due - monotonic()) > 0:
                self._changed.wait(left)
            requested, self._first = self._first is not None, None
            if not requested:
                self._thread = None
                self._changed.notify_all()
            return requested
