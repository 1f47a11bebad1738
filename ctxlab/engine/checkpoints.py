"""Copies of the fact ledger at earlier points of a chat, so that going back replays only a few messages."""

from typing import NamedTuple

from ctxlab.layers.facts import Ledger
from ctxlab.layers.log import Log

SPACING = 64  # messages between copies


class Checkpoint(NamedTuple):
    """The ledger after this many messages and statements. It is never changed."""

    messages: int
    statements: int
    ledger: Ledger


class Checkpoints:
    """Recent copies are close together and old ones far apart, so their number grows as the log of the length."""

    def __init__(self) -> None:
        self._kept = [Checkpoint(0, 0, Ledger())]

    def offer(self, messages: int, log: Log) -> None:
        """Keep a copy of the ledger of a log of so many messages, if one is due."""
        if messages % SPACING == 0 and messages > self._kept[-1].messages:
            self._kept[1:] = [old for old in self._kept[1:] if messages - old.messages < _lifetime(old)]
            self._kept.append(Checkpoint(messages, len(log.entries), log.ledger.copy()))

    def latest(self, messages: int) -> Checkpoint:
        """The last one taken within the first `messages`."""
        return next(each for each in reversed(self._kept) if each.messages <= max(0, messages))

    def end_with(self, checkpoint: Checkpoint) -> None:
        """Drop those that were taken later."""
        self._kept = [*(each for each in self._kept if each.messages < checkpoint.messages), checkpoint]


def _lifetime(checkpoint: Checkpoint) -> int:
    """In messages: four times the largest power of two that divides its position."""
    return 4 * (checkpoint.messages & -checkpoint.messages)
