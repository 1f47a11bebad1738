"""One strategy on one conversation: the unit of work of every comparison and sweep.

The strategy gets copies of the messages and each question's text. The lab counts every prompt itself, and looks for
the evidence in the prompt's text, so nothing that a strategy reports about itself is scored.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

from ctxlab.errors import BudgetError, InputError, PolicyError
from ctxlab.lab.cache import digest
from ctxlab.lab.compare.reader import ANSWER_TOKENS, Cache, Reader
from ctxlab.lab.data import Question, Sample, Step
from ctxlab.lab.metrics import Meter, Prices, PromptText
from ctxlab.lab.strategies import Setting, Strategy
from ctxlab.lab.strategies.base import is_rule
from ctxlab.messages import MessageDict, checked, content_text, full_text
from ctxlab.models import Model
from ctxlab.redact import Redactor
from ctxlab.text.tokens import load_tokenizer

Row = dict[str, Any]

# The system prompt of a conversation that has none, and a last message that points at nothing.
INSTRUCTIONS = {
    "en": "Answer the question from the conversation, with a short phrase.",
    "zh": "请根据对话，用简短的词语回答问题。",
}
# LoCoMo's F1 expects a phrase, and a small reader heeds only what it read last. This follows every strategy's prompt.
SHORT_ANSWER = "\nAnswer with a short phrase, using exact words from the conversation.\nShort answer:"
NEUTRAL = {"en": "Okay, please go on.", "zh": "好的，请继续。"}


def is_reminded(question: Question) -> bool:
    return question.scoring.startswith("locomo")


def awaits_reply(messages: Sequence[MessageDict], index: int) -> bool:
    """Whether the model is called after this message: a user's, or the last result of a step."""
    following = [message["role"] for message in messages[index + 1 : index + 2]]
    return messages[index]["role"] == "user" or (messages[index]["role"] == "tool" and following != ["tool"])


def setting_for(sample: Sample, window: int, tokenizer: Any = None) -> Setting:
    has_rules = any(map(is_rule, sample.messages[:1]))
    system = sample.system or ("" if has_rules else INSTRUCTIONS[sample.language])
    return Setting(window, load_tokenizer(tokenizer), system, sample.tools or None)


@dataclass
class Trial:
    """`window` is the budget in prompt tokens. `replay` also measures the tokens to prefill, turn by turn."""

    sample: Sample
    strategy: Strategy
    window: int
    tokenizer: Any = None
    model: Model | None = None
    replay: bool = False
    include_text: bool = False
    cache: Cache = True
    answer_tokens: int = ANSWER_TOKENS
    prices: Prices | None = None

    @cached_property
    def setting(self) -> Setting:
        return setting_for(self.sample, self.window, self.tokenizer or (self.model and self.model.tokenizer))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name in self.__dataclass_fields__}

    def key(self) -> dict[str, Any]:
        """All that affects the rows, as JSON data."""
        return {
            "sample": digest(self.sample.model_dump_json()),
            "strategy": self.strategy.identity(),
            "tokenizer": self.setting.tokenizer.fingerprint,
            "model": self.model and self.model.identity(),
            "options": [self.window, self.replay, self.include_text, self.answer_tokens, self.prices],
        }

    def run(self, tick: Callable[[], object] = lambda: None) -> list[Row]:
        """A row for each question and each stated value, and one for the replay. `tick` is called per question."""
        sample, rows = self.sample, []
        with closing(
            self._told(sample.messages if sample.questions or sample.values else sample.messages[:1])
        ) as running:
            reader = Reader(self.model, self.cache, self._clean) if self.model else None
            for item, question in enumerate(sample.questions):
                rows.append({"probe": "question", "item": item, **self._ask(running, question, reader)})
                tick()
            self._score([row for row in rows if "reply" in row])
            rows += self._values(running) if sample.values else []
        rows += self._turns() if (self.replay or sample.steps) and not isinstance(running, _Refusing) else []
        shared = {"strategy": self.strategy.name, "conversation": sample.id, "window": self.window}
        hidden = () if self.include_text else ("question", "expected", "reply", "evidence")
        language = sample.language
        return [{**shared, "language": language, **{k: v for k, v in row.items() if k not in hidden}} for row in rows]

    def _told(self, messages: Sequence[MessageDict]) -> Strategy:
        """The strategy after the last message. One that cannot fit the system prompt refuses every question."""
        try:
            return self.strategy.told(self.setting, messages)
        except BudgetError as error:
            return _Refusing(error)

    def _prompt(self, build: Callable[[], Any]) -> tuple[list[MessageDict], Row]:
        """The prompt with its size and status. One that could not be built, or that no model could read, is empty."""
        try:
            prompt = build()
        except BudgetError as error:
            return [], {"status": "refused", "lost_by": "budget", "why": str(error)}
        if not isinstance(prompt, list | tuple) or not prompt:
            raise PolicyError(f"{self.strategy.name}: prompt() must return a list of messages, not {prompt!r:.60}")
        try:
            tokens = self.setting.count(prompt)
        except (KeyError, TypeError, AttributeError):
            for message in prompt:
                _check(message, self.strategy.name)
            raise
        if tokens > self._limit:
            why = f"{tokens:,} tokens, and the model reads {self._limit:,}"
            return [], {"status": "overflow", "prompt_tokens": tokens, "lost_by": "overflow", "why": why}
        overrun = self.strategy.budgeted and tokens > self.window
        return list(prompt), {"status": "overrun" if overrun else "ok", "prompt_tokens": tokens}

    @cached_property
    def _limit(self) -> float:
        """The longest prompt that the reader takes. A tokenizer only counts, so with no reader there is no limit."""
        if not self.model:
            return float("inf")
        reminded = any(map(is_reminded, self.sample.questions))
        return self.model.window - self.answer_tokens - reminded * self.setting.tokenizer.count(SHORT_ANSWER)

    def _ask(self, running: Strategy, question: Question, reader: Reader | None) -> Row:
        sample = self.sample
        asked = {"role": "user", "content": question.text} | ({"time": question.time} if question.time else {})
        prompt, row = self._prompt(lambda: running.prompt(asked))
        row |= {"kind": question.kind, "depth": self._depth(question.evidence)}
        if self.include_text:
            row |= {"question": self._clean(question.text), "expected": self._clean("".join(question.answers[:1]))}
        if row["status"] == "overflow":
            return row
        text = PromptText(prompt, question.text)
        if question.evidence:
            missing = text.missing(sample, question)
            row |= {"evidence_recall": float(not missing), "answer_kept": _number(text.has_answer(sample, question))}
            row |= self._loss(running, missing[0]) if missing and prompt else {}
        if reader:
            if prompt and is_reminded(question):
                prompt[-1] = {**prompt[-1], "content": content_text(prompt[-1]) + SHORT_ANSWER}
            row |= reader.answer(prompt, self.setting.tools, self.answer_tokens) if prompt else {"reply": ""}
        return row

    def _score(self, answered: Sequence[Row]) -> None:
        if not answered:
            return
        from ctxlab.lab.metrics.evaluated import AnswerMetrics

        scores = AnswerMetrics().compute(
            predictions=[row["reply"] for row in answered],
            references=[self.sample.questions[row["item"]] for row in answered],
            per_item=True,
        )
        for place, row in enumerate(answered):
            row |= {name: values[place] for name, values in scores.items()}
            if row["accuracy"] == 0 and "lost_by" not in row:
                why = "the evidence was in the prompt" if row.get("evidence_recall") else "no evidence is labelled"
                row |= {"lost_by": "reader", "why": why}

    def _values(self, running: Strategy) -> Iterator[Row]:
        neutral = NEUTRAL[self.sample.language]
        prompt, shared = self._prompt(lambda: running.prompt({"role": "user", "content": neutral}))
        text = PromptText(prompt, neutral)
        for item, value in enumerate(self.sample.values):
            if not value.verbatim:
                continue
            row = {"probe": "value", "item": item, "kind": "value", "depth": self._depth([value.source]), **shared}
            if shared["status"] != "overflow":
                row["value_kept"] = float(text.holds(value.text))
                row |= self._loss(running, value.source) if prompt and not row["value_kept"] else {}
            yield row | ({"expected": self._clean(value.text)} if self.include_text else {})

    def _turns(self) -> list[Row]:
        """Go through the conversation as it was held, for its labelled steps and, with `replay`, for its cost.

        Turns count once the history has outgrown the budget; until then every strategy could send it all.
        """
        messages, setting = self.sample.messages, self.setting
        steps = {step.reply - 1: step for step in self.sample.steps}
        meter = Meter(setting.tokenizer, setting.tools, self.prices)
        rows, failed, status = [], None, "ok"
        said = setting.count([{"role": "system", "content": setting.system}])
        with closing(self.strategy.started(setting)) as running:
            for index, message in enumerate(deepcopy(messages)):
                said += setting.tokenizer.count_message(message)
                step = steps.get(index) if said > self.window else None
                if not (step or (self.replay and awaits_reply(messages, index))):
                    running.add(message)
                    continue
                prompt, row = self._prompt(partial(running.turn, message))
                if step:
                    rows.append({"probe": "step", "item": step.reply, **row, **self._step(step, prompt, row)})
                if not prompt:
                    failed = failed or row
                elif self.replay:
                    meter.send(prompt, row["prompt_tokens"], running.stable(prompt), outgrown=said > self.window)
                    status = row["status"] if status == "ok" else status
            counts = running.counts()
        if self.replay and (failed or meter.turns):
            rates = {f"{name}_per_100_turns": 100 * count / max(1, meter.turns) for name, count in counts.items()}
            rows.append({"probe": "replay", "item": 0, **(failed or {"status": status, **meter.means(), **rates})})
        return rows

    def _step(self, step: Step, prompt: Sequence[MessageDict], sized: Row) -> Row:
        row: Row = {"kind": "step", "depth": self._depth([step.reply])}
        if sized["status"] == "overflow":
            return row
        text = PromptText(prompt)
        missing = [name for name in step.identifiers if name not in text.raw]
        row["next_step"] = float(not missing)
        if missing and prompt:
            row |= {"lost_by": "not selected", "why": f"before message {step.reply}"}
            row |= {"expected": self._clean(", ".join(missing), longest=300)} if self.include_text else {}
        return row

    def _loss(self, running: Strategy, index: int) -> Row:
        layer, reason = running.why(index)
        row = {"lost_by": layer, "why": f"message {index}: {reason}" if reason else f"message {index}"}
        if self.include_text:
            row["evidence"] = self._clean(full_text(self.sample.messages[index]), longest=300)
        return row

    def _depth(self, indexes: Sequence[int]) -> float | None:
        """Where the earliest evidence lies: 0 at the start of the conversation, 1 at its end."""
        return round(min(indexes) / len(self.sample.messages), 3) if indexes else None

    @cached_property
    def _secrets(self) -> list[str]:
        return _secrets_in(tuple(map(full_text, self.sample.messages)))

    def _clean(self, text: str, longest: int | None = None) -> str:
        """A reply can repeat a secret without the words that gave it away, so the conversation's own are sought."""
        for secret in self._secrets:
            text = text.replace(secret, "[secret]")
        return Redactor().redact(text[: 10 * longest] if longest else text)[:longest]


@lru_cache(maxsize=1)  # a conversation's trials follow one another
def _secrets_in(texts: tuple[str, ...]) -> list[str]:
    find = Redactor().find
    found = {text[s.start : s.end] for at, text in enumerate(texts) for s in find(text, texts[max(0, at - 3) : at])}
    return sorted(found, key=len, reverse=True)


@dataclass
class _Refusing(Strategy):
    error: BudgetError

    def prompt(self, question: MessageDict) -> list[MessageDict]:
        raise self.error


def _number(value: bool | None) -> float | None:
    return None if value is None else float(value)


def _check(message: Any, strategy: str) -> None:
    try:
        checked(message)
    except InputError as error:
        raise PolicyError(f"{strategy} returned a bad prompt: {error}") from None
