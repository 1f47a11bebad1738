"""Calls a user's summarizer or extractor, and lets only sound results into memory."""

import logging
import re
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from threading import Thread
from typing import TypeVar

from ctxlab.layers.facts import Extractor, Statement
from ctxlab.layers.summaries.grounding import unsupported
from ctxlab.layers.summaries.notes import Note
from ctxlab.layers.summaries.summary import Style, Summarizer, Summary, parse, render
from ctxlab.messages import Message
from ctxlab.text.words import terms, words

logger = logging.getLogger("ctxlab")
Result = TypeVar("Result")

# An error or a refusal announces itself in its first words, whatever topics it goes on to list.
_REFUSAL = re.compile(
    r"\W*(?:\w*(?:error|exception)\b|traceback|warning\b|failed\b|(?:I(?:['’]m| am) )?(?:sorry|unable)\b|I apologi[sz]e"
    r"|(?:I |we )?(?:can(?:not|['’]t)|could(?: not|n['’]t))\b|as an AI\b|错误|失败|很?抱歉|对不起|我?无法|我不能)",
    re.IGNORECASE,
)
_ECHO = 0.8  # the share of its source's words above which a summary is a copy
_OVERLAP = 0.25  # the share of its terms below which a summary is about something else, such as an error


@dataclass
class ModelCalls:
    """The model calls of one compaction. A method's empty result means that the model-free one stands."""

    summarizer: Summarizer | None
    extractor: Extractor | None
    timeout: float
    redact: Callable[[str], str]
    calls: int = 0
    failures: int = 0
    _hung: bool = False

    def summarize(self, messages: Sequence[Message], style: Style, max_tokens: int) -> tuple[Note, ...]:
        if not (summarizer := self.summarizer):
            return ()
        written = self._call("summarizer", lambda: summarizer.summarize(_bare(messages), style, max_tokens))
        return self._accept(written, _source(messages), messages[0].index)

    def rewrite(self, summaries: Sequence[Summary], style: Style, facts: list[str], limit: int) -> tuple[Note, ...]:
        if not (rewrite := getattr(self.summarizer, "rewrite", None)):
            return ()
        if not any(texts := [render(summary.notes, style) for summary in summaries]):
            return ()
        written = self._call("summarizer", lambda: rewrite(texts, facts, limit))
        return self._accept(written, "\n".join(texts + facts), summaries[0].first)

    def extract(self, message: Message, previous: Message | None) -> list[Statement]:
        if not (extractor := self.extractor) or not message.from_person:
            return []
        read = _bare([previous, message] if previous else [message])
        found = self._call("extractor", lambda: list(extractor.extract(read[-1], read[0] if previous else None)))
        sound = []
        for statement in found[0] if found else ():
            if unsupported(statement.value, _source(read)) or self.redact(statement.value) != statement.value:
                self._fail("extractor", "gave a value that is not in the message")
            else:
                sound.append(replace(statement, source=message.index))
        return sound

    def _call(self, who: str, work: Callable[[], Result]) -> tuple[Result] | None:
        if self._hung:
            return None
        self.calls += 1
        outcome: Future[Result] = Future()

        def run() -> None:
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

        Thread(target=run, name=f"ctxlab-{who}", daemon=True).start()  # a daemon, so a hung call cannot block exit
        try:
            return (outcome.result(self.timeout),)
        except Exception as error:
            self._hung = not outcome.done()
            # An error's own text may quote the conversation or a key, so only its type is logged.
            self._fail(who, f"gave no answer in {self.timeout:g} s" if self._hung else f"raised {type(error).__name__}")
            return None

    def _accept(self, answer: tuple[object] | None, source: str, first: int) -> tuple[Note, ...]:
        if answer is None:
            return ()
        written = self.redact(answer[0]) if isinstance(answer[0], str) else ""
        notes = parse(written, first)
        said, known = terms(" ".join(note.text for note in notes)), set(terms(source))
        if not said:
            self._fail("summarizer", "returned nothing")
        elif _REFUSAL.match(written) and not _opens_like(written, source):
            self._fail("summarizer", "returned an error")
        elif len(words(written)) > max(40, _ECHO * len(words(source))) or written.strip() == source.strip():
            self._fail("summarizer", "echoed its input")
        elif invented := unsupported(written, source):
            self._fail("summarizer", f"gave {len(invented)} number(s), name(s) or date(s) that are not in its source")
        elif sum(term in known for term in said) < _OVERLAP * len(said):
            self._fail("summarizer", "wrote about something else")
        else:
            return notes
        return ()

    def _fail(self, who: str, what: str) -> None:
        self.failures += 1
        logger.warning("The %s %s; the model-free result is used.", who, what)


def _opens_like(written: str, source: str) -> bool:
    """A summary may begin with an error that the chat itself reported."""
    return " ".join(words(written)[:4]) in " ".join(words(source))


def _bare(messages: Sequence[Message]) -> list[Message]:
    """Without the dict as added, which may hold secrets."""
    return [replace(message, data={"role": message.role, "content": message.text}) for message in messages]


def _source(messages: Sequence[Message]) -> str:
    dates = {f"{message.time:%Y-%m-%d %B}" for message in messages if message.time}
    return "\n".join([*(f"{message.speaker}: {message.text}" for message in messages), *sorted(dates)])
