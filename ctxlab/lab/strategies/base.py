"""The interface between the lab and a way of building prompts.

A strategy is told each message in turn and is asked for prompts. It never sees answers or evidence labels, and the
lab counts and judges what it returns.
"""

import hashlib
import json
import marshal
from collections.abc import Callable, Iterable, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, field
from datetime import datetime
from types import FunctionType
from typing import Any, ClassVar, NamedTuple, Self

from ctxlab.errors import BudgetError
from ctxlab.messages import SYSTEM_ROLES, MessageDict, content_text, for_prompt
from ctxlab.prompt import sections
from ctxlab.text.tokens import Tokenizer, Tools


@dataclass(frozen=True)
class Setting:
    """What every strategy in a comparison is given. `budget` is in prompt tokens."""

    budget: int
    tokenizer: Tokenizer
    system: str = ""
    tools: Tools = None
    image_tokens: int = 765

    def count(self, messages: Sequence[MessageDict]) -> int:
        return self.tokenizer.count_prompt(messages, self.tools, self.image_tokens)


class Loss(NamedTuple):
    """Why a message is not in a prompt."""

    layer: str
    reason: str = ""


@dataclass
class Strategy:
    """Subclass this and write `prompt`. Options are dataclass fields; state is made in `start`."""

    name: str = field(default="", kw_only=True)
    budgeted: ClassVar[bool] = True

    def __post_init__(self) -> None:
        self.name = self.name or type(self).__name__

    def started(self, setting: Setting) -> Self:
        """A copy for one conversation. The strategy itself never holds one, so it can be reused and pickled."""
        running = copy(self)
        running.setting, running.history = setting, []
        running.system = setting.system
        running.start()
        return running

    def told(self, setting: Setting, messages: Sequence[MessageDict]) -> Self:
        """A copy that has taken a whole conversation, and will only be asked for prompts."""
        running = self.started(setting)
        for message in deepcopy(messages):
            running.add(message)
        return running

    def start(self) -> None:
        """Make the state of a new conversation."""
        self.setting: Setting
        self.system: str
        self.history: list[MessageDict]

    def add(self, message: MessageDict) -> None:
        """Take the conversation's next message. The text of system messages joins `self.system`."""
        self.history.append(message)
        if is_rule(message):
            self.system = "\n\n".join(filter(None, (self.system, content_text(message))))

    def prompt(self, question: MessageDict) -> list[MessageDict]:
        """The prompt if the user were to send `question` now. It must not be added to the conversation."""
        raise NotImplementedError(f"{type(self).__name__} must define prompt(self, question)")

    def turn(self, message: MessageDict) -> list[MessageDict]:
        """Take a user's message or a step's last tool result, and give the prompt for the reply to it."""
        try:
            return self.prompt(message)
        finally:
            self.add(message)  # the conversation goes on even if no prompt fitted

    def stable(self, prompt: Sequence[MessageDict]) -> int:
        """How many of the last prompt's first messages are worth a cache breakpoint. The system message has its own."""
        return 0

    def why(self, index: int) -> Loss:
        """What lost the message at this place in `history` from the last prompt. It explains, and is never scored."""
        return Loss("not selected")

    def counts(self) -> dict[str, int]:
        """Work done so far, by name. A replay reports each per 100 turns."""
        return {}

    def close(self) -> None:
        """Release what `start` acquired."""

    def framed(self, messages: Iterable[MessageDict], question: MessageDict) -> list[MessageDict]:
        """The system prompt, the messages and the question."""
        front = [{"role": "system", "content": self.system}] if self.system else []
        return [*front, *(for_prompt(message) for message in (*messages, question) if not is_rule(message))]

    def fill(self, messages: Sequence[MessageDict], question: MessageDict) -> list[MessageDict]:
        """`framed`, with as many of the last messages as fit the budget."""
        return self.longest(messages[::-1], lambda kept: self.framed(paired(kept[::-1]), question))

    def longest(
        self, ranked: Sequence[MessageDict], build: Callable[[Sequence[MessageDict]], list[MessageDict]]
    ) -> list[MessageDict]:
        """The prompt that `build` makes from the longest start of `ranked` that fits the budget."""
        setting, kept = self.setting, 0
        room = self.room(build([]))
        while kept < len(ranked) and (room := room - setting.tokenizer.count_message(ranked[kept])) >= 0:
            kept += 1
        while setting.count(prompt := build(ranked[:kept])) > setting.budget:
            kept -= 1
        return prompt

    def room(self, prompt: Sequence[MessageDict]) -> int:
        """The tokens that a prompt leaves free."""
        if (tokens := self.setting.count(prompt)) > self.setting.budget:
            raise BudgetError(
                f"the system prompt, tools and question take {tokens:,} tokens of a budget of {self.setting.budget:,}"
            )
        return self.setting.budget - tokens

    def identity(self) -> dict[str, Any]:
        """All that affects the prompts, as JSON data: the class, its options and, for a user's class, its code."""
        classes = [cls for cls in type(self).__mro__ if not cls.__module__.startswith("ctxlab.")]
        code = [item.__code__ for cls in classes for item in vars(cls).values() if isinstance(item, FunctionType)]
        return {
            "class": f"{type(self).__module__}.{type(self).__qualname__}",
            "options": json.loads(json.dumps(vars(self), default=_described)),
            "code": hashlib.sha256(marshal.dumps(code, 2)).hexdigest()[:16],
        }


def _described(option: Any) -> Any:
    if hasattr(option, "identity"):
        return option.identity()
    return option.model_dump(mode="json") if hasattr(option, "model_dump") else repr(option)


def is_rule(message: MessageDict) -> bool:
    return message["role"] in SYSTEM_ROLES


def paired(messages: Sequence[MessageDict]) -> Sequence[MessageDict]:
    """The messages without tool results at their start, whose call was cut off."""
    return messages[next((place for place, kept in enumerate(messages) if kept["role"] != "tool"), len(messages)) :]


def day(message: MessageDict) -> str:
    """The date of a message as people write it, or nothing."""
    return sections.day(datetime.fromisoformat(message["time"]), chinese=False) if message.get("time") else ""
