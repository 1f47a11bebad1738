"""ctxlab's own compressor as a strategy. It drives the engine of the real `Chat`, so it measures what is deployed."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Self

from ctxlab.chat import Chat
from ctxlab.errors import ModelError
from ctxlab.lab.strategies.base import Loss, Setting, Strategy
from ctxlab.lab.strategies.reading import Member, members_after, members_before
from ctxlab.messages import MessageDict
from ctxlab.policy import Policy
from ctxlab.prompt.assembly import Prompt
from ctxlab.prompt.context import Context


@dataclass
class Layered(Strategy):
    """The comparison's budget replaces the policy's window and reply. Compaction runs inline, so runs repeat."""

    policy: Policy = field(default_factory=Policy)
    summarizer: Any = None

    def start(self) -> None:
        setting = self.setting
        self.chat: Chat | Member = Chat(
            self.policy_for(setting),
            system=setting.system,
            tokenizer=setting.tokenizer,
            tools=setting.tools,
            summarizer=self.summarizer,
        )

    def told(self, setting: Setting, messages: Sequence[MessageDict]) -> Self:
        return self.all_told([self], [setting], messages)[0] if self.can_share else super().told(setting, messages)

    @property
    def can_share(self) -> bool:
        """Whether it can go through a conversation with others. A subclass may build its own chat."""
        return not self.summarizer and type(self) is Layered

    @classmethod
    def all_told(cls, kin: Sequence[Self], settings: Sequence[Setting], messages: Sequence[MessageDict]) -> list[Self]:
        """`told` for each of some strategies whose policies read alike. Their settings may differ in the budget."""
        members = members_after(messages, list(map(cls.policy_for, kin, settings)), settings[0])
        return list(map(cls._running, kin, members))

    @classmethod
    def all_started(
        cls, kin: Sequence[Self], settings: Sequence[Setting], messages: Sequence[MessageDict]
    ) -> list[Self]:
        """`started` for each of some that also search alike. They must then be given these messages, in step."""
        members = members_before(messages, list(map(cls.policy_for, kin, settings)), settings[0])
        return list(map(cls._running, kin, members))

    def _running(self, member: Member) -> Self:
        running = copy(self)
        running.chat = member
        return running

    def policy_for(self, setting: Setting) -> Policy:
        return self.policy.replace(window=setting.budget, reply=0, background=False)

    def add(self, message: MessageDict) -> None:
        self.chat.add(message)

    def prompt(self, question: MessageDict) -> list[MessageDict]:
        return self._messages(self.chat.context(question))

    def turn(self, message: MessageDict) -> list[MessageDict]:
        self.chat.add(message)
        return self._messages(self.chat.context())

    def _messages(self, context: Context | Prompt) -> list[MessageDict]:
        if context.warning:  # a chat goes on without its embedder, but a measurement of that would mislead
            raise ModelError(context.warning)
        self.context = context
        return context.messages

    def stable(self, prompt: Sequence[MessageDict]) -> int:
        return self.context.stable

    def why(self, index: int) -> Loss:
        layer, _, reason = self.context.why(index).partition(": ")
        return Loss(layer, reason)

    def counts(self) -> dict[str, int]:
        compactions = self.chat.compactions
        calls = {"summary_calls": sum(each.summarizer_calls for each in compactions)} if self.summarizer else {}
        return {"compactions": len(compactions), **calls}

    def close(self) -> None:
        self.chat.close()
