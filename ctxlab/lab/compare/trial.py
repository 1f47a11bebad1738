"""One strategy on one conversation: the unit of work of every comparison and sweep.

The strategy gets copies of the messages and each question's text. The lab counts every prompt itself, and looks for
the evidence in the prompt's text, so nothing that a strategy reports about itself is scored.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import accumulate
from typing import Any, NamedTuple

from ctxlab.errors import BudgetError, InputError, ModelError, PolicyError
from ctxlab.lab.cache import ResultCache, digest
from ctxlab.lab.compare.framing import Framing, added_tokens, framed
from ctxlab.lab.compare.reader import ANSWER_TOKENS, Cache, Reader
from ctxlab.lab.data import Question, Sample, Step
from ctxlab.lab.metrics import Meter, Prices, PromptText
from ctxlab.lab.metrics.judge import VERDICT_TOKENS, judge_prompts, judged
from ctxlab.lab.metrics.own import Metric, own_scores
from ctxlab.lab.metrics.turns import missing_identifiers, missing_needs, reply_log_p, steps_beyond, turn_scores
from ctxlab.lab.strategies import Full, Setting, Strategy
from ctxlab.lab.strategies.base import is_rule
from ctxlab.messages import MessageDict, checked, full_text
from ctxlab.models import Local, Model
from ctxlab.redact import Redactor
from ctxlab.text.tokens import DEFAULT_TOKENIZER, load_tokenizer

Row = dict[str, Any]

# The system prompt of a conversation that has none, and a last message that points at nothing.
INSTRUCTIONS = {
    "en": "Answer the question from the conversation, with a short phrase.",
    "zh": "请根据对话，用简短的词语回答问题。",
}
NEUTRAL = {"en": "Okay, please go on.", "zh": "好的，请继续。"}


def awaits_reply(messages: Sequence[MessageDict], index: int) -> bool:
    """Whether the model is called after this message: a user's, or the last result of a step."""
    following = [message["role"] for message in messages[index + 1 : index + 2]]
    return messages[index]["role"] == "user" or (messages[index]["role"] == "tool" and following != ["tool"])


def setting_for(sample: Sample, window: int, tokenizer: Any = None) -> Setting:
    has_rules = any(map(is_rule, sample.messages[:1]))
    system = sample.system or ("" if has_rules else INSTRUCTIONS[sample.language])
    return Setting(window, load_tokenizer(tokenizer), system, sample.tools or None)


def sample_digest(sample: Sample) -> str:
    return digest(sample.model_dump_json())


class _Asked(NamedTuple):
    question: Question
    prompt: list[MessageDict]
    row: Row


@dataclass
class Trial:
    """`window` is the budget in prompt tokens, and `replay` also measures the size and cost of every turn.

    Steps are scored once the history has `scored_from` tokens, which is `window` unless several windows must share
    the same steps. The other fields are arguments of `compare`.
    """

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
    framing: Framing = "transcript"
    metrics: Mapping[str, Metric] | None = None
    judge: Model | None = None
    scored_from: int | None = None

    @cached_property
    def setting(self) -> Setting:
        return setting_for(self.sample, self.window, self.tokenizer or (self.model and self.model.tokenizer))

    @property
    def counts_by_default(self) -> bool:
        """If so, its tokenizer is known by name, and a process that only hands out trials need not load it."""
        return not (self.tokenizer or self.model)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name in self.__dataclass_fields__}

    def key(self, sample: str = "") -> dict[str, Any]:
        """All that affects the rows, as JSON data. `sample` is its `sample_digest`, if that is known."""
        return {
            "sample": sample or sample_digest(self.sample),
            "strategy": self.strategy.identity(),
            "tokenizer": DEFAULT_TOKENIZER if self.counts_by_default else self.setting.tokenizer.fingerprint,
            "model": self.model and self.model.identity(),
            "options": [self.window, self.replay, self.include_text, self.answer_tokens, self.prices, self.framing],
            "scored_from": self.scored_from,
            "judge": self.judge and self.judge.identity(),
            "metrics": list(self.metrics or ()),
        }

    def run(
        self, tick: Callable[[], object] = lambda: None, told: Strategy | None = None, turns: list[Row] | None = None
    ) -> list[Row]:
        """A row for each question, stated value and step, and one for the replay. `tick` is called per question.

        Trials that share their work pass in the strategy once `told` the `history`, and the `turns` from `walk`.
        """
        sample = self.sample
        with closing(told or self._told()) as running:
            rows = self._questions(running, tick) + (list(self._values(running)) if sample.values else [])
        if turns is None and not isinstance(running, _Refusing):
            turns = self._turns()
        rows += turns or ()
        shared = {"strategy": self.strategy.name, "conversation": sample.id, "window": self.window}
        hidden = () if self.include_text else ("question", "expected", "reply", "evidence")
        language = sample.language
        return [{**shared, "language": language, **{k: v for k, v in row.items() if k not in hidden}} for row in rows]

    @property
    def history(self) -> Sequence[MessageDict]:
        """What the strategy is told before any question."""
        return self.sample.messages if self.sample.questions or self.sample.values else self.sample.messages[:1]

    def _told(self) -> Strategy:
        """The strategy after the last message. One that cannot fit the system prompt refuses every question."""
        try:
            return self.strategy.told(self.setting, self.history)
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
        added = (added_tokens(question, self.setting.tokenizer) for question in self.sample.questions)
        return self.model.window - self.answer_tokens - max(added, default=0)

    def _questions(self, running: Strategy, tick: Callable[[], object]) -> list[Row]:
        asked = []
        for item, question in enumerate(self.sample.questions):
            prompt, row = self._ask(running, question)
            asked.append(_Asked(question, prompt, {"probe": "question", "item": item, **row}))
            if not self.model:
                tick()
        scorable = [each for each in asked if each.row["status"] != "overflow"]
        if self.model and scorable:
            self._answer(self.model, scorable, tick)
            self._score(scorable)
        for question, prompt, row in scorable if self.metrics else ():
            if row["status"] != "unanswered":
                row.update(own_scores(self.metrics or {}, prompt, question, row.get("reply")))
        return [each.row for each in asked]

    def _ask(self, running: Strategy, question: Question) -> tuple[list[MessageDict], Row]:
        sample = self.sample
        asked = {"role": "user", "content": question.text} | ({"time": question.time} if question.time else {})
        prompt, row = self._prompt(lambda: running.prompt(asked))
        row |= {"kind": question.kind, "depth": self._depth(question.evidence)}
        if self.include_text:
            row |= {"question": self._clean(question.text), "expected": self._clean("".join(question.answers[:1]))}
        if question.evidence and row["status"] != "overflow":
            text = PromptText(prompt, question.text)
            missing = text.missing(sample, question)
            row |= {"evidence_recall": float(not missing), "evidence_kept": round(text.kept(sample, question), 3)}
            row |= {"answer_kept": _number(text.has_answer(sample, question))}
            row |= self._loss(running, missing[0]) if missing and prompt else {}
        return prompt, row

    def _answer(self, model: Model, asked: Sequence[_Asked], tick: Callable[[], object]) -> None:
        shown = [framed(prompt, question, self.framing) for question, prompt, _ in asked if prompt]
        answers = Reader(model, self.cache, self._clean).answer_all(shown, self.setting.tools, self.answer_tokens)
        for _, prompt, row in asked:
            row.update(next(answers) if prompt else {"reply": ""})
            tick()

    def _score(self, answered: Sequence[_Asked]) -> None:
        """A reply that never came, or that was cut off before it could be right, is left out of the means."""
        from ctxlab.lab.metrics.evaluated import AnswerMetrics

        replies, questions = [each.row["reply"] for each in answered], [each.question for each in answered]
        columns = AnswerMetrics().compute(predictions=replies, references=questions, per_item=True)
        if self.judge:
            columns["judged"] = self._judged(self.judge, questions, replies)
        for place, (_, _, row) in enumerate(answered):
            scores = {name: values[place] for name, values in columns.items()}
            right = scores["accuracy"] if scores.get("judged") is None else scores["judged"]
            cause, truncated = row.pop("unanswered", ""), row.pop("truncated", False)
            if truncated and not right:
                cause = f"the reply was cut at {self.answer_tokens} tokens; raise answer_tokens"
            if cause:
                row.update(status="unanswered", lost_by="reader", why=cause)
                continue
            row.update(scores)
            if right == 0 and "lost_by" not in row:
                why = "the evidence was in the prompt" if row.get("evidence_recall") else "no evidence is labelled"
                row.update(lost_by="reader", why=why)

    def _judged(self, judge: Model, questions: Sequence[Question], replies: Sequence[str]) -> list[float | None]:
        prompts = list(map(judge_prompts, questions, replies))
        asked = [prompt for reply, group in zip(replies, prompts, strict=True) if reply for prompt in group]
        verdicts = [answer["reply"] for answer in Reader(judge, self.cache).answer_all(asked, None, VERDICT_TOKENS)]
        if verdicts and all(judged([verdict]) is None for verdict in verdicts):
            raise ModelError(f"the judge {judge.name} never says yes or no; its first verdict is {verdicts[0]!r}")
        given = iter(verdicts)
        return [
            judged([next(given) if reply else "no" for _ in group])
            for reply, group in zip(replies, prompts, strict=True)
        ]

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

    @cached_property
    def _sizes(self) -> list[int]:
        """The tokens of the history before each message."""
        system = self.setting.count([{"role": "system", "content": self.setting.system}])
        return list(accumulate(map(self.setting.tokenizer.count_message, self.sample.messages), initial=system))

    @cached_property
    def _steps(self) -> dict[int, Step]:
        """The scored steps, by the message before their reply."""
        steps = steps_beyond(self.sample, self._sizes, self.scored_from or self.window) if self.sample.steps else ()
        return {step.reply - 1: step for step in steps}

    def _turns(self) -> list[Row]:
        rows: list[Row] = []
        if self._steps or self.replay:
            with closing(self.strategy.started(self.setting)) as running:
                for _ in self.walk(running, rows):
                    pass
        return rows

    def walk(self, running: Strategy, rows: list[Row]) -> Iterator[None]:
        """Go through the conversation as it was held, adding `rows` for its steps and, with `replay`, for its cost.

        It pauses before each message, so that several trials can keep in step. Turns count once the history has
        outgrown the budget; until then every strategy could send it all.
        """
        messages, setting = self.sample.messages, self.setting
        meter, failed, status = Meter(setting.tokenizer, setting.tools, self.prices), None, "ok"
        for index, message in enumerate(map(deepcopy, messages)):
            yield
            step = self._steps.get(index)
            if not (step or (self.replay and awaits_reply(messages, index))):
                running.add(message)
                continue
            prompt, row = self._prompt(partial(running.turn, message))
            if step:
                rows.append({"probe": "step", "item": step.reply, **row, **self._step(running, step, prompt, row)})
            if not prompt:
                failed = failed or row
            elif self.replay:
                outgrown = self._sizes[index + 1] > self.window
                meter.send(prompt, row["prompt_tokens"], running.stable(prompt), outgrown=outgrown)
                status = row["status"] if status == "ok" else status
        if self.replay and (failed or meter.turns):
            counts = running.counts()
            rates = {f"{name}_per_100_turns": 100 * count / max(1, meter.turns) for name, count in counts.items()}
            rows.append({"probe": "replay", "item": 0, **(failed or {"status": status, **meter.means(), **rates})})

    def _step(self, running: Strategy, step: Step, prompt: Sequence[MessageDict], sized: Row) -> Row:
        row: Row = {"kind": "step", "depth": self._depth([step.reply])}
        if sized["status"] == "overflow":
            return row
        text = PromptText(prompt)
        row |= turn_scores(self.sample, step, text)
        if prompt and self.include_text:
            needs, names = missing_needs(step, text), missing_identifiers(step, text)
            if needs or names:
                row |= self._loss(running, needs[0].source) if needs else {"lost_by": "not selected", "why": ""}
                row["expected"] = self._clean(", ".join(dict.fromkeys([*names, *(n.text for n in needs)])), longest=300)
        if isinstance(self.model, Local) and prompt:
            row |= self._likelihood(self.model, step, prompt)
        return row

    def _likelihood(self, model: Local, step: Step, prompt: Sequence[MessageDict]) -> Row:
        """How probable the real reply is, which is also fair to a strategy that rewords or prunes."""
        *earlier, last, reply = self.sample.messages[: step.reply + 1]
        whole = Full().told(self.setting, earlier).prompt(last)
        stored = ResultCache(self.cache)
        own, full = (
            stored.cached(
                stored.key("log p", model.identity(), shown, reply), partial(reply_log_p, model, shown, reply)
            )
            for shown in (prompt, whole)
        )
        return {"reply_log_p": own, "reply_log_p_gap": None if own is None or full is None else round(own - full, 4)}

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
