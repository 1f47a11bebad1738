"""Baselines that send one stretch of the conversation as it was said."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from ctxlab.lab.strategies.base import Loss, Strategy, day, is_rule
from ctxlab.messages import MessageDict, content_text, media_parts


@dataclass
class Verbatim(Strategy):
    """Chat templates drop names and times, so these are written into the text: a date whenever it changes."""

    def start(self) -> None:
        self.shown: list[MessageDict] = []
        self._day = ""

    def add(self, message: MessageDict) -> None:
        super().add(message)
        if not is_rule(message):
            self.shown.append(self.tagged(message))
            self._day = day(message) or self._day

    def stable(self, prompt: Sequence[MessageDict]) -> int:
        """All of them while none has been left out, since the next prompt then only adds to this one."""
        return len(prompt) if len(prompt) >= bool(self.system) + len(self.shown) else 0

    def tagged(self, message: MessageDict) -> MessageDict:
        date = f"[{day(message)}] " if day(message) not in ("", self._day) else ""
        name = f"{message['name']}: " if message.get("name") and message["role"] != "tool" else ""
        if not (date or name) or media_parts(message):
            return message
        return {**message, "content": date + name + content_text(message)}


@dataclass
class Full(Verbatim):
    """Everything, whatever the budget. Past the model's window it is reported as overflow."""

    budgeted: ClassVar[bool] = False

    def prompt(self, question: MessageDict) -> list[MessageDict]:
        return self.framed(self.shown, self.tagged(question))


@dataclass
class Truncate(Verbatim):
    """The start of the conversation, as a tokenizer's truncation leaves it, and the question."""

    def prompt(self, question: MessageDict) -> list[MessageDict]:
        def build(kept: Sequence[MessageDict]) -> list[MessageDict]:
            end = len(kept)
            while 0 < end < len(self.shown) and self.shown[end]["role"] == "tool":  # a call goes with its results
                end -= 1
            return self.framed(kept[:end], self.tagged(question))

        return self.longest(self.shown, build)

    def stable(self, prompt: Sequence[MessageDict]) -> int:
        return super().stable(prompt) or len(prompt) - 1

    def why(self, index: int) -> Loss:
        return Loss("truncation", "after the cut")


@dataclass
class Window(Verbatim):
    """The latest messages that fit. With `role`, only that role's."""

    role: str = ""

    def prompt(self, question: MessageDict) -> list[MessageDict]:
        shown = [message for message in self.shown if message["role"] == self.role] if self.role else self.shown
        return self.fill(shown, self.tagged(question))

    def why(self, index: int) -> Loss:
        if self.role and self.history[index]["role"] != self.role:
            return Loss("role filter", f"not a {self.role} message")
        return Loss("window", "older than the window")
