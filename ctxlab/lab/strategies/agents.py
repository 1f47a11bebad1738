"""What agent frameworks do with a long run: keep the task, and drop or mask what is old."""

from collections.abc import Sequence
from dataclasses import dataclass

from ctxlab.errors import PolicyError
from ctxlab.lab.strategies.base import Loss, paired
from ctxlab.lab.strategies.windows import Verbatim
from ctxlab.messages import MessageDict, content_text

MASK = "[Old output omitted.]"
_CUT = "\n[...]\n"


@dataclass
class TaskWindow(Verbatim):
    """The first message, which is the task, and the latest that fit. A last output that is too long loses its middle.

    >>> ctxlab.compare(runs, ["task_window", "default"], model=None, window=4096)  # doctest: +SKIP
    """

    def prompt(self, question: MessageDict) -> list[MessageDict]:
        *older, last = self.presented([*self.shown, self.tagged(question)])
        task, older = older[:1], older[1:]
        step = len(older)  # a result goes with its call
        while last["role"] == "tool" and step and (step == len(older) or older[step]["role"] == "tool"):
            step -= 1
        older, calling = older[:step], older[step:]
        last = self._fitted(last, self.room(self.framed([*task, *calling], {**last, "content": ""})))
        return self.longest(older[::-1], lambda kept: self.framed([*task, *paired(kept[::-1]), *calling], last))

    def presented(self, messages: list[MessageDict]) -> list[MessageDict]:
        """The messages as they would be sent if all fitted."""
        return messages

    def _fitted(self, message: MessageDict, room: int) -> MessageDict:
        tokenizer, text = self.setting.tokenizer, content_text(message)
        if tokenizer.count(text) < room:
            return message
        half = max(0, room // 2 - tokenizer.count(_CUT))
        return {**message, "content": tokenizer.clip(text, half) + _CUT + tokenizer.clip(text, half, from_end=True)}

    def stable(self, prompt: Sequence[MessageDict]) -> int:
        return super().stable(prompt) or bool(self.system) + 1

    def why(self, index: int) -> Loss:
        return Loss("window", "older than the window")


@dataclass
class MaskOutputs(TaskWindow):
    """Observation masking: `TaskWindow`, with a placeholder for each tool output but the latest.

    Args:
        keep: How many of the latest outputs stay.
        outputs: The role that outputs have: "tool", or "user" for an agent that writes its commands as text.

    >>> ctxlab.compare(runs, ["mask:keep=5", "default"], model=None, window=4096)  # doctest: +SKIP
    """

    keep: int = 3
    outputs: str = "tool"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.keep < 1:
            raise PolicyError(f"keep is at least 1, not {self.keep}")

    def presented(self, messages: list[MessageDict]) -> list[MessageDict]:
        outputs = [place for place, message in enumerate(messages) if place and message["role"] == self.outputs]
        masked = set(outputs[: -self.keep])
        return [{**message, "content": MASK} if place in masked else message for place, message in enumerate(messages)]

    def stable(self, prompt: Sequence[MessageDict]) -> int:
        """While nothing has been dropped, all before the output that will be masked next."""
        whole = super().stable(prompt)
        outputs = [place for place, message in enumerate(prompt) if message["role"] == self.outputs]
        return outputs[-self.keep] if whole == len(prompt) and len(outputs) > self.keep else whole

    def why(self, index: int) -> Loss:
        return Loss("mask", "an old output") if self.history[index]["role"] == self.outputs else super().why(index)
