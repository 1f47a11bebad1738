"""Metrics that need no model: what a prompt's text holds, and how much of it a KV cache has not seen."""

import re
from collections.abc import Sequence
from functools import cached_property
from os.path import commonprefix

from ctxlab.lab.data import Question, Quote, Sample, holds, normal
from ctxlab.messages import MessageDict, full_text
from ctxlab.text.tokens import TemplateTokenizer, Tokenizer, Tools
from ctxlab.text.words import HAN

QUOTED_SHARE = 0.7
_UNIT = re.compile(rf"[{HAN}]|[^\W_{HAN}]+")  # a word, or one Chinese character


class PromptText:
    """A prompt as one text, less the question, which would otherwise vouch for any answer that it names."""

    def __init__(self, prompt: Sequence[MessageDict], question: str = "") -> None:
        self.raw, self._question = "\n".join(map(full_text, prompt)), question

    @cached_property
    def text(self) -> str:
        before, _, after = normal(self.raw).rpartition(normal(self._question) or "\0")
        return f"{before} {after}"

    @cached_property
    def _runs(self) -> str:
        return f" {' '.join(_UNIT.findall(self.text))} "

    def holds(self, value: str) -> bool:
        return holds(self.text, value)

    def missing(self, sample: Sample, question: Question) -> list[int]:
        """The evidence messages that are not there. Evidence recall is the share of questions with none."""
        return [index for index in question.evidence if not self._has(sample, index, question.quotes)]

    def _has(self, sample: Sample, index: int, quotes: Sequence[Quote]) -> bool:
        if not (quotes := [quote for quote in quotes if quote.message == index]):
            return normal(full_text(sample.messages[index])) in self.text
        exact = all(quote.text(sample.messages) in self.raw for quote in quotes if quote.exact)
        return exact and self.quotes(*(quote.text(sample.messages) for quote in quotes if not quote.exact))

    def quotes(self, *texts: str) -> bool:
        """Whether seven tenths of the texts' runs of three words are there."""
        runs = set()
        for text in texts:
            units = _UNIT.findall(normal(text))
            runs |= {" ".join(units[start : start + 3]) for start in range(max(len(units) - 2, bool(units)))}
        return sum(f" {run} " in self._runs for run in runs) >= QUOTED_SHARE * len(runs)

    def has_answer(self, sample: Sample, question: Question) -> bool | None:
        """Whether the answer is there in any layer. None unless the evidence itself has the answer's very words."""
        said = normal("\n".join(full_text(sample.messages[index]) for index in question.evidence))
        return any(map(self.holds, question.answers)) if any(holds(said, text) for text in question.answers) else None


def new_tokens(
    previous: Sequence[MessageDict], prompt: Sequence[MessageDict], tokenizer: Tokenizer, tools: Tools
) -> int:
    """The tokens of `prompt` after its longest common prefix with the previous one."""

    def rendered(messages: Sequence[MessageDict]) -> str:
        if isinstance(tokenizer, TemplateTokenizer):
            return tokenizer.render(messages, tools)
        return "".join(f"{message['role']}: {full_text(message)}\n" for message in messages)

    text = rendered(prompt)
    return tokenizer.count(text[len(commonprefix([rendered(previous), text])) :])  # noqa: RUF071
