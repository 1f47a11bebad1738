"""A window and a summary at their best for a prompt cache."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ctxlab.errors import BudgetError
from ctxlab.lab.strategies.summary import WindowAndSummary
from ctxlab.messages import MessageDict


@dataclass
class SummaryInBlocks(WindowAndSummary):
    """Only appends until the budget is full, and then folds down to half of it at once.

    Args:
        share: The summary's part of that half.

    >>> ctxlab.compare("dev", ["cached_summary", "default"], model=None, prices=3)  # doctest: +SKIP
    """

    share: float = 0.4

    def add(self, message: MessageDict) -> None:
        if message["role"] == "user":  # it folds when it would have in a real chat, even if no prompt was asked for
            with suppress(BudgetError):
                self._make_room(self.tagged(message))
        super().add(message)

    def prompt(self, question: MessageDict) -> list[MessageDict]:
        rules, question = self.system, self.tagged(question)
        self._make_room(question)
        try:
            self.system = "\n\n".join(filter(None, (rules, self._text)))
            return self.fill(self.shown[self._summary.last + 1 :], question)
        finally:
            self.system = rules

    def _make_room(self, question: MessageDict) -> None:
        whole, prompt = self.setting, self.framed(self.shown[self._summary.last + 1 :], question)
        if whole.count(prompt) + whole.tokenizer.count(f"\n\n{self._text}") > whole.budget:
            self.setting = replace(whole, budget=whole.budget - self.room(self.framed([], question)) // 2)
            try:
                self._renew()
            finally:
                self.setting = whole

    def stable(self, prompt: Sequence[MessageDict]) -> int:
        return len(prompt)
