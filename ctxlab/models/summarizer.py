"""Summaries written by a language model: one sentence or four fields for a stretch of turns, and the global rewrite."""

import json
from collections.abc import Sequence
from typing import Any

from ctxlab.errors import ModelError
from ctxlab.layers.summaries.grounding import unsupported
from ctxlab.messages import Message, MessageDict
from ctxlab.models.base import Model
from ctxlab.models.writer import PromptedModel, finished_part, record
from ctxlab.text.words import has_chinese, sentences, squeeze, terms

FIELDS = {
    "Goal": "What does the user want?",
    "Details": "Which exact numbers, times, places and preferences did the user give?",
    "Options": "Which options were offered, accepted or rejected, and why?",
    "To do": "What is still to be done?",
}
FILL_IN = "Fill in the four fields."
_EXAMPLE = (
    "user: I need a plumber on 3 May, under $90.\nassistant: Dorran charges $120 and Wick $85.\n"
    "user: Wick, it is cheaper. I will send my address."
)
_FILLED = ("get a plumber", "3 May, under $90", "took Wick at $85 as cheaper; not Dorran at $120", "send address")
FIELDS_PROMPT: tuple[MessageDict, ...] = (  # without an example, a small model copies the questions
    {"role": "system", "content": "\n".join(["Summarise each conversation as JSON.", *map(": ".join, FIELDS.items())])},
    {"role": "user", "content": f"{_EXAMPLE}\n\n{FILL_IN}"},
    {"role": "assistant", "content": json.dumps(dict(zip(FIELDS, _FILLED, strict=True)))},
)
SENTENCE = "Summarise the conversation above in one sentence. Keep names, numbers and dates exactly. Explain nothing."
PLAIN = "Summarise the conversation above."
REWRITE = (
    "Rewrite the notes above as one short summary. Keep names, numbers and dates exactly. "
    "Where a decision changed, say from what, to what and why. Add nothing."
)
IN_CHINESE = " Write in Chinese."
INSTRUCTION_TOKENS = 100  # an instruction or a repair request, with the chat template's own tokens
LEAST_TOKENS = 48  # for one piece's summary


class ModelSummarizer(PromptedModel):
    """Has a language model write a chat's summaries. `cost` tells what it has spent.

    A summary with a number, name or date that its source lacks is refused, and the chat uses its own instead.

    Args:
        model: A hub name, a folder, NAME@URL or a `Model`.
        window: The most tokens of one call, prompt and reply together. A longer backlog is read in pieces.
        templates: False only asks for "a summary", which is the baseline for the templates.

    >>> import ctxlab
    >>> summarizer = ModelSummarizer("HuggingFaceTB/SmolLM2-360M-Instruct")
    >>> with ctxlab.Chat(summarizer=summarizer) as chat:
    ...     summarizer.cost.calls
    0
    """

    def __init__(self, model: str | Model, *, window: int = 2048, templates: bool = True) -> None:
        super().__init__(model, window=window)
        self.templates = templates

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"templates": self.templates}

    def summarize(self, messages: Sequence[Message], style: str, max_tokens: int) -> str:
        """A summary of the messages within `max_tokens`. `style` is "sentence" for one sentence, or "fields"."""
        lines = [f"{message.speaker}: {message.text}" for message in messages if message.text.strip()]
        instruction = PLAIN if not self.templates else SENTENCE if style == "sentence" else None
        return self._condense(lines, instruction, max_tokens)

    def rewrite(self, summaries: Sequence[str], facts: Sequence[str], max_tokens: int) -> str:
        """One summary within `max_tokens` in place of these `summaries`, given the `facts` that are now true."""
        lines = [line for summary in summaries for line in summary.splitlines()]
        return self._condense([*lines, *(f"Now true: {fact}" for fact in facts)], REWRITE, max_tokens)

    def _condense(self, lines: Sequence[str], instruction: str | None, max_tokens: int) -> str:
        """Summarise piece by piece, then the pieces' summaries if they are too long. No instruction means fields."""
        most = max(1, min(max_tokens, self.window // 8))
        repair = 0 if instruction else self.tokenizer.count_prompt(FIELDS_PROMPT) + most  # it rereads the first reply
        pieces = self._pieces(lines, max(LEAST_TOKENS, self.window - INSTRUCTION_TOKENS - most - repair))
        each = min(most, max(LEAST_TOKENS, max_tokens // max(1, len(pieces))))
        written = [
            self._prose(piece, instruction, each) if instruction else self._fields(piece, each) for piece in pieces
        ]
        text = "\n".join(filter(None, written))
        if len(pieces) > 1 and self.tokenizer.count(text) > max_tokens and len(text) < sum(map(len, pieces)):
            return self._condense(text.splitlines(), REWRITE, max_tokens)
        return text

    def _prose(self, source: str, instruction: str, max_tokens: int) -> str:
        said = sentences(self._ask([_request(source, instruction)], max_tokens))
        if len(said) > 1 and said[-1][-1] not in '.!?。！？"”':
            said.pop()  # cut off by the token limit, perhaps inside a number
        return self._grounded(" ".join(dict.fromkeys(said)), source)

    def _fields(self, source: str, max_tokens: int) -> str:
        asked = [*FIELDS_PROMPT, _request(source, FILL_IN)]
        reply, found = self._answers(asked, list(FIELDS), max_tokens)
        if gaps := [name for name in FIELDS if _is_gap(found.get(name), source)]:
            self._count(repairs=1)
            again = f'Give {", ".join(gaps)} again, in the words of this conversation only, or "none".'
            asked += [{"role": "assistant", "content": reply}, {"role": "user", "content": again}]
            found |= self._answers(asked, gaps, max_tokens)[1]
        self._grounded(" ".join(found.values()), source)
        kept = [name for name in FIELDS if not _is_gap(found.get(name), source) and not _is_nothing(found[name])]
        return "\n".join(f"{name}: {found[name]}" for name in kept)

    def _answers(self, asked: Sequence[MessageDict], names: Sequence[str], tokens: int) -> tuple[str, dict[str, str]]:
        reply = self._ask(asked, tokens, record(**{name: {"type": "string"} for name in names}))
        found = finished_part(reply)
        return reply, {
            name: text for name in names if isinstance(found.get(name), str) and (text := squeeze(found[name]))
        }

    def _grounded(self, text: str, source: str) -> str:
        if invented := unsupported(text, source):
            self._count(rejected=1)
            raise ModelError(f"{self.model.name} wrote {len(invented)} numbers, names or dates that its source lacks")
        return text


def _is_gap(answer: str | None, source: str) -> bool:
    """Whether a field is missing, invented, or about something else, as when a small model repeats the question."""
    if not answer or _is_nothing(answer):
        return not answer
    said, known = terms(answer), set(terms(source))
    return bool(unsupported(answer, source)) or 2 * sum(term in known for term in said) < len(said)


def _is_nothing(answer: str) -> bool:
    return answer.lower().strip(".。") in ("none", "n/a", "nothing", "无")


def _request(source: str, instruction: str) -> MessageDict:
    return {"role": "user", "content": f"{source}\n\n{instruction}{IN_CHINESE * has_chinese(source)}"}
