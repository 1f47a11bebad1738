"""Metrics that need no model: what a prompt's text holds, and how much of it a KV cache has not seen."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from os.path import commonprefix
from typing import NamedTuple

from ctxlab.lab.data import Question, Quote, Sample, holds, normal
from ctxlab.lab.data.agents import arguments_text
from ctxlab.lab.data.markup import code_ranges
from ctxlab.messages import MessageDict, full_text
from ctxlab.text.memo import remembered
from ctxlab.text.tokens import TemplateTokenizer, Tokenizer, Tools
from ctxlab.text.words import HAN, STOP_WORDS

QUOTED_SHARE = 0.7
_UNIT = re.compile(rf"[{HAN}]|[^\W_{HAN}]+")  # a word, or one Chinese character
_DROPPABLE = STOP_WORDS - {"no", "nor", "not"}
_REACH = 3  # content words, within which another counts as a word's neighbour
_normal = remembered(2**12)(normal)  # the same lines come in prompt after prompt


class PromptText:
    """A prompt as one text, less the question, which would otherwise vouch for any answer that it names."""

    def __init__(self, prompt: Sequence[MessageDict], question: str = "") -> None:
        self.raw, self._question, self._prompt = "\n".join(map(full_text, prompt)), question, prompt

    @cached_property
    def text(self) -> str:
        whole = " ".join(filter(None, map(_normal, self.raw.split("\n"))))
        before, _, after = whole.rpartition(_normal(self._question) or "\0")
        return f"{before} {after}"

    @cached_property
    def _runs(self) -> str:
        return f" {' '.join(filter(None, map(_units, self.text.split('. '))))} "

    @cached_property
    def _pairs(self) -> set[tuple[str, str]]:
        return set(pairwise(_content_words(self.text)))

    @cached_property
    def _code(self) -> str:
        return "\n".join([self.raw, *map(arguments_text, self._prompt), ""]).replace("\r\n", "\n")

    def has_line(self, line: str) -> bool:
        """Whether a line of code is there with its indentation and its line end."""
        return f"{line}\n" in self._code

    def holds(self, value: str) -> bool:
        return holds(self.text, value)

    def missing(self, sample: Sample, question: Question) -> list[int]:
        """The evidence messages that are not there. Evidence recall is the share of questions with none."""
        return [index for index in question.evidence if not self._has(sample, index, question.quotes)]

    def _has(self, sample: Sample, index: int, quotes: Sequence[Quote]) -> bool:
        if not (quotes := [quote for quote in quotes if quote.message == index]):
            return _normal(full_text(sample.messages[index])) in self.text
        exact = all(quote.text(sample.messages) in self.raw for quote in quotes if quote.exact)
        return exact and self.quotes(*(quote.text(sample.messages) for quote in quotes if not quote.exact))

    def quotes(self, *texts: str) -> bool:
        """Whether seven tenths of the texts' runs of three words are there."""
        runs = _runs_of(texts)
        needed, found = QUOTED_SHARE * len(runs), 0
        for tried, run in enumerate(runs):
            if not found < needed <= found + len(runs) - tried:  # settled either way
                break
            found += run in self._runs
        return found >= needed

    def kept(self, sample: Sample, question: Question) -> float:
        """The share of the evidence's content that is there, in the least well kept of its messages.

        A content word counts if it is beside one of its neighbours, so dropping stop words costs nothing and a stray
        match earns nothing. A line of code counts only with its indentation.
        """
        shares = []
        for index in question.evidence:
            quoted = [quote for quote in question.quotes if quote.message == index]
            texts = [(quote.text(sample.messages), quote.exact) for quote in quoted]
            counts = [self._kept(*text) for text in texts or [(full_text(sample.messages[index]), False)]]
            kept, total = map(sum, zip(*counts, strict=True))
            shares.append(kept / total if total else float(self._has(sample, index, quoted)))
        return min(shares)

    def _kept(self, text: str, is_code: bool) -> tuple[int, int]:
        words, code = _content(text, is_code)
        total = len(words) + sum(code.values())
        if text.strip() in self.raw:
            return total, total
        kept = set[int]()
        for first, word in enumerate(words):
            for second in range(first + 1, min(first + 1 + _REACH, len(words))):
                if (word, words[second]) in self._pairs:
                    kept.update((first, second))
        alone = len(words) == 1 and self.holds(words[0])
        return len(kept) + alone + sum(size for line, size in code.items() if self.has_line(line)), total

    def has_answer(self, sample: Sample, question: Question) -> bool | None:
        """Whether the answer is there in any layer. None unless the evidence itself has the answer's very words."""
        said = "\n".join([full_text(sample.messages[index]) for index in question.evidence])
        return any(map(self.holds, question.answers)) if _holds_any(said, question.answers) else None


@remembered(2**10)
def _holds_any(text: str, values: tuple[str, ...]) -> bool:
    return any(holds(_normal(text), value) for value in values)


@remembered(2**12)
def _units(text: str) -> str:
    return " ".join(_UNIT.findall(text))


@remembered(2**10)
def _runs_of(texts: tuple[str, ...]) -> set[str]:
    runs = set()
    for units in (_UNIT.findall(normal(text)) for text in texts):
        runs |= {f" {' '.join(units[start : start + 3])} " for start in range(max(len(units) - 2, bool(units)))}
    return runs


class _Content(NamedTuple):
    words: list[str]
    code: dict[str, int]  # each line, with its number of words


@remembered(2**10)  # every strategy and policy is asked for the same evidence
def _content(text: str, is_code: bool) -> _Content:
    """Code is what is fenced or indented."""
    fenced = {line for start, end in code_ranges(text) for line in text[start:end].splitlines()}
    prose, code = [], {}
    for line in text.splitlines():
        if is_code or line in fenced or line.startswith(("    ", "\t")):
            code[line] = len(_UNIT.findall(line))
        elif not line.lstrip().startswith("```"):
            prose.append(line)
    return _Content(_content_words(normal("\n".join(prose))), code)


def _content_words(text: str) -> list[str]:
    return [word for word in _UNIT.findall(text) if word not in _DROPPABLE]


def rendered(prompt: Sequence[MessageDict], tokenizer: Tokenizer, tools: Tools) -> str:
    if isinstance(tokenizer, TemplateTokenizer):
        return tokenizer.render(prompt, tools)
    return "".join(f"{message['role']}: {full_text(message)}\n" for message in prompt)


def after_shared_start(previous: str, text: str) -> str:
    """What is left of a text after the start that it shares with the previous one."""
    shared, step = 0, 4096  # whole blocks compare far faster than characters
    while (block := text[shared : shared + step]) and previous.startswith(block, shared):
        shared += len(block)
    return text[shared + len(commonprefix([previous[shared : shared + step], block])) :]  # noqa: RUF071


def new_tokens(
    previous: Sequence[MessageDict], prompt: Sequence[MessageDict], tokenizer: Tokenizer, tools: Tools
) -> int:
    """The tokens of `prompt` after its longest common prefix with the previous one."""
    before, text = (rendered(messages, tokenizer, tools) for messages in (previous, prompt))
    return tokenizer.count(after_shared_start(before, text))
