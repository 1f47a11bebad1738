"""A window and a summary at their best for a prompt cache."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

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

    def prompt(self, question: MessageDict) -> list[MessageDict]:
        whole, rules, question = self.setting, self.system, self.tagged(question)
        try:
            if not self._fits(question):
                self.setting = replace(whole, budget=whole.budget - self.room(self.framed([], question)) // 2)
                self._renew()
                self.setting = whole
            self.system = "\n\n".join(filter(None, (rules, self._text)))
            return self.fill(self.shown[self._summary.last + 1 :], question)
        finally:
            self.setting, self.system = whole, rules

    def _fits(self, question: MessageDict) -> bool:
        prompt = self.framed(self.shown[self._summary.last + 1 :], question)
        return self.setting.count(prompt) + self.setting.tokenizer.count(f"\n\n{self._text}") <= self.setting.budget

    def stable(self, prompt: Sequence[MessageDict]) -> int:
        return len(prompt)
