"""Replay a few lines of chat through the real extractor and ledger."""

from datetime import datetime

from ctxlab.layers.facts import Ledger, RuleExtractor
from ctxlab.messages import Message


def replay(script: str, time: datetime | None = None, *, embeds: bool = False) -> Ledger:
    """Messages are separated by " | ". One that starts with "A: " is the assistant's."""
    ledger, previous = Ledger(), None
    for index, text in enumerate(script.split(" | ")):
        message = Message(index, "assistant" if text.startswith("A: ") else "user", text.removeprefix("A: "), time=time)
        for statement in RuleExtractor(embeds=embeds).extract(message, previous):
            ledger.add(statement)
        ledger.mention(message)
        previous = message
    return ledger


def lines(script: str) -> list[str]:
    return sorted(card.line() for card in replay(script).cards)


def cases(table: str) -> list[tuple[str, list[str]]]:
    """Rows of `script => line; line`."""
    rows = (row.partition(" => ") for row in table.strip().splitlines())
    return [(script, sorted(expected.split("; "))) for script, _, expected in rows]
