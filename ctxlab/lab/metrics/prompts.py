"""Metrics that need no model: what a prompt's text holds, and how much of it a KV cache has not seen."""

from collections.abc import Sequence
from os.path import commonprefix

from ctxlab.lab.data import Question, Sample, holds, normal
from ctxlab.messages import MessageDict, full_text
from ctxlab.text.tokens import TemplateTokenizer, Tokenizer, Tools


class PromptText:
    """A prompt as one text, less the question, which would otherwise vouch for any answer that it names."""

    def __init__(self, prompt: Sequence[MessageDict], question: str) -> None:
        before, _, after = normal("\n".join(map(full_text, prompt))).rpartition(normal(question) or "\0")
        self.text = f"{before} {after}"

    def holds(self, value: str) -> bool:
        return holds(self.text, value)

    def missing(self, sample: Sample, question: Question) -> list[int]:
        """The evidence messages that are not there whole. Evidence recall is the share of questions with none."""
        return [index for index in question.evidence if normal(full_text(sample.messages[index])) not in self.text]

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
