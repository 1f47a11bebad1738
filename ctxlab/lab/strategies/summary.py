"""The usual remedy for a sliding window: one running summary of whatever has left it."""

from dataclasses import dataclass

from ctxlab.errors import PolicyError
from ctxlab.lab.strategies.base import Loss, is_rule
from ctxlab.lab.strategies.windows import Verbatim
from ctxlab.layers.summaries.notes import take_notes
from ctxlab.layers.summaries.summary import Summary, fit, render
from ctxlab.messages import Message, MessageDict
from ctxlab.text.words import has_chinese


@dataclass
class WindowAndSummary(Verbatim):
    """The summary takes `share` of the budget, and is written by the same model-free notes as the presets'."""

    share: float = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.share < 1:
            raise PolicyError(f"share must be between 0 and 1, not {self.share}")

    def start(self) -> None:
        super().start()
        self._summary, self._text = Summary(0, -1, ()), ""

    def prompt(self, question: MessageDict) -> list[MessageDict]:
        rules = self.system
        try:
            self._renew()
            self.system = "\n\n".join(filter(None, (rules, self._text)))
            return self.fill(self.shown, self.tagged(question))
        finally:
            self.system = rules

    def _renew(self) -> None:
        """Fold what a window of the remaining budget no longer holds. It does not depend on the question."""
        tokenizer, free = self.setting.tokenizer, self.room(self.framed([], {"role": "user", "content": ""}))
        room, first, cut = int(self.share * free), self._summary.last + 1, len(self.shown)
        left = free - room
        while cut > first and (left := left - tokenizer.count_message(self.shown[cut - 1])) >= 0:
            cut -= 1
        if cut <= first:
            return
        said = [message for message in self.history if not is_rule(message)]
        fresh = take_notes([Message.of(said[index], index) for index in range(first, cut)])
        summary, for_notes = Summary(0, cut - 1, (*self._summary.notes, *fresh)), room
        while True:  # labels cost tokens that depend on which notes stay
            [summary] = fit([summary], for_notes, (), tokenizer.count)
            body = render(summary.notes, "fields")
            text = (
                body and ("此前对话的摘要：" if has_chinese(body) else "Summary of the earlier conversation: ") + body
            )
            if (excess := tokenizer.count(text) - room) <= 0:
                break
            for_notes -= max(8, excess)
        self._summary, self._text = summary, text

    def why(self, index: int) -> Loss:
        return Loss("summary", "older than the window, and not in the summary word for word")
