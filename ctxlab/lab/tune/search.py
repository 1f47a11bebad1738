"""Search for a better or cheaper policy on half of the data, and keep it only if the other half agrees."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, Literal

import pandas as pd

from ctxlab.errors import BudgetError, CtxlabError, PolicyError, unknown
from ctxlab.lab.compare.reader import ANSWER_TOKENS, Cache
from ctxlab.lab.compare.trial import Row, Trial
from ctxlab.lab.data import Sample, load, sample_questions
from ctxlab.lab.data.sources import BUNDLED, Part, part_text
from ctxlab.lab.metrics import Prices
from ctxlab.lab.progress import progress_bar
from ctxlab.lab.results import describe_run
from ctxlab.lab.strategies import Full, Layered
from ctxlab.lab.sweep.grid import reader, strategy_of
from ctxlab.lab.sweep.measures import with_recall
from ctxlab.lab.sweep.workers import Workers
from ctxlab.lab.tune import space
from ctxlab.lab.tune.outcome import FULL, GOALS, GUARD_LOSS, OBJECTIVES, START, excess, scores, shortfall
from ctxlab.lab.tune.result import Tuning
from ctxlab.lab.tune.split import Split, drawn, long_enough, split
from ctxlab.models import Model
from ctxlab.policy import Policy
from ctxlab.text.tokens import load_tokenizer

READER_QUESTIONS = 30
TRIALS = {"quality": 40, "cost": 16}
MARGIN = 0.04


def tune(
    data: Any = "dev",
    *,
    goal: Literal["quality", "cost"] = "quality",
    margin: float = MARGIN,
    prices: Any = None,
    window: int | None = None,
    reply: int | None = None,
    policy: Any = None,
    trials: int | None = None,
    max_tokens: int | None = None,
    max_prefill: int | None = None,
    model: str | Model | None = None,
    finalists: int = 3,
    questions: int | None = None,
    conversations: int = 40,
    tokenizer: Any = None,
    part: Part = None,
    seed: int = 0,
    jobs: int | None = None,
    cluster: Any = None,
    cache: Cache = True,
    progress: bool = True,
) -> Tuning:
    """Find a policy for your conversations, and check it on held-out ones. The result's `policy` is the one to deploy.

    Args:
        data: Transcripts, or anything else that `ctxlab.lab.data.load` takes. They need no labels.
        goal: "quality" is the best recall within the limits. "cost" is the smallest bill, with a smaller window if
            that helps, at a recall within `margin` of the starting policy's.
        margin: For the goal "cost", the recall that may be lost: 0.05 is five points.
        prices: Of a million input tokens, cache reads and cache writes, such as `(3, 0.3, 3.75)`. Left out, the bill
            is in tokens, with a read at 0.1 and a write at 1.25.
        window: The model's window, as in a policy, so prompts get `window - reply` tokens.
        reply: The tokens kept for the reply.
        policy: Where to start, and what is returned if nothing beats it: a `Policy`, a preset's name or a file.
        trials: How many policies to try: 40 for quality and 16 for cost.
        max_tokens: A limit on the mean prompt of a turn.
        max_prefill: A limit on the mean tokens to prefill in a turn.
        model: A reader, which chooses among the best and must confirm the choice.
        finalists: How many of the best the reader chooses among.
        questions: How many the reader answers (30). With no reader, a cap on those of the whole search.
        conversations: The most to use, drawn from those that outgrow the budget.
        tokenizer: What to count with: the reader's, or else SmolLM2's.
        part: Which conversations: "first", "second" or a range such as "5:10". A count is as `conversations`.
        seed: Of every random choice.
        jobs: Local processes.
        cluster: The address of a Dask scheduler, to use in their place.
        cache: Where finished work is kept, so that a run resumes. False keeps nothing.
        progress: Whether to show a progress bar.

    >>> result = ctxlab.tune("mine.jsonl", goal="cost", window=32768, prices=(3, 0.3, 3.75))  # doctest: +SKIP
    >>> result.policy.save("policy.toml")  # doctest: +SKIP
    """
    if goal not in GOALS:
        raise PolicyError(unknown("goal", goal, GOALS))
    if not (isinstance(margin, int | float) and 0 <= margin < 1):
        raise PolicyError(f"margin is a share of recall from 0 to below 1, such as 0.03, not {margin!r}")
    if str(part).isdecimal():
        conversations, part = int(str(part)), None
    trials = TRIALS[goal] if trials is None else trials
    limits = {"max_tokens": max_tokens, "max_prefill": max_prefill}
    counts = {"trials": trials, "finalists": finalists, "conversations": conversations, "questions": questions}
    for name, value in (limits | counts).items():
        if value is not None and not (isinstance(value, int) and value > 0):
            raise PolicyError(f"{name} is a whole number above 0, not {value!r}")
    base, chosen, priced = _start(policy, window, reply), reader(model), None if prices is None else Prices.of(prices)
    if chosen and base.budget > chosen.window - ANSWER_TOKENS:
        raise PolicyError(f"a prompt of {base.budget:,} tokens and an answer pass the model's {chosen.window:,}")
    counting = tokenizer or (chosen and chosen.tokenizer)
    shrinks = goal == "cost" or any(limits.values())
    least = max(1, round(base.budget * space.SMALLEST_BUDGET)) if shrinks else base.budget

    samples = load(data, part=part, seed=seed)
    long, longest = long_enough(samples, base.budget, least if goal == "cost" else base.budget, counting)
    capped = None if chosen else questions
    parts = split(sample_questions(drawn(long, conversations, seed), capped, seed), seed, more_questions=not capped)
    meta = describe_run(
        "tune",
        data=data if isinstance(data, str | PathLike) else "...",
        goal=goal,
        margin=margin if goal == "cost" else None,
        prices=priced,
        **{"window": base.window, "reply": base.reply, "trials": trials, **limits, "seed": seed},
        policy=policy if isinstance(policy, str | PathLike | Policy | None) else "...",
        model=chosen and chosen.name,
        finalists=finalists if chosen else None,
        questions=questions,
        conversations=conversations,
        tokenizer=tokenizer,
        part=part_text(part),
    )
    meta |= {
        "origin": samples[0].origin,
        "synthetic": isinstance(data, str) and data in BUNDLED,
        "tokenizer": load_tokenizer(counting).name,
        "split": {"given": len(samples), "long": len(long), "longest": longest, **parts.facts},
        "base": base,
        "value_loss": GUARD_LOSS,
        # A margin is meant in points of questions, so turns are then only guarded, unless they are most of the labels.
        "turns_in_recall": goal == "quality" or sum(len(s.steps) - len(s.questions) for s in parts.search) > 0,
    }
    with Workers(jobs, cluster, cache) as workers:
        study = _Study(base, parts, workers, meta, {"tokenizer": counting, "prices": priced, "scored_from": least})
        if parts.search and parts.held_out:
            study.search(trials, shrinks, progress)
            if chosen and goal == "quality":
                study.read("finalists", study.result().finalists(finalists), chosen, progress)
            if shortlist := study.result().shortlist:
                study.measure("held out", [START, *shortlist], parts.held_out)
                if chosen:
                    study.read("confirmation", [START, study.result().candidate], chosen, progress)
            study.measure(
                "full history", [FULL], [_unlabelled(each) for each in (parts.held_out if shortlist else parts.search)]
            )
    return study.result()


def _start(policy: Any, window: int | None, reply: int | None) -> Policy:
    strategy = strategy_of(policy)
    if not isinstance(strategy, Layered):
        raise PolicyError(f"tuning starts from a policy, and {strategy.name} is another kind of strategy")
    start = strategy.policy
    window = start.window if window is None else Policy(window=window, reply=0).window
    usual = start.reply if policy is not None and window == start.window else min(start.reply, window // 4)
    return start.replace(window=window, reply=usual if reply is None else reply)


def _unlabelled(sample: Sample) -> Sample:
    return sample.model_copy(update={"questions": (), "values": (), "steps": ()})


@dataclass
class _Study:
    base: Policy
    parts: Split
    workers: Workers
    meta: dict[str, Any]
    trial_options: dict[str, Any]
    changes: list[dict[str, Any]] = field(default_factory=lambda: [{}])
    references: list[int] = field(default_factory=lambda: [START])  # the start, and the default if it was tried
    rows: list[Row] = field(default_factory=list)

    def result(self) -> Tuning:
        result = Tuning(self.rows, {**self.meta, "changes": self.changes, "references": self.references})
        result.base = self.base  # meta keeps only the last part of an embedder's path
        return result

    def measure(
        self,
        stage: str,
        numbers: Sequence[int],
        samples: Sequence[Sample],
        model: Model | None = None,
        bar: bool = False,
    ) -> list[Row]:
        trials = [(number, self._trial(number, sample, model)) for number in numbers for sample in samples]
        rows = []
        for (number, _), found in zip(trials, self.workers.run([trial for _, trial in trials], bar), strict=True):
            for row in found:
                if row["status"] == "failed" and (number == START or stage != "search"):
                    raise CtxlabError(f"a policy could not be measured: {row['error']} {row.get('detail', '')}".strip())
                unit = self.parts.units.get((row["conversation"], row.get("probe", ""), row.get("item", 0)))
                rows.append({"stage": stage, "trial": number, "unit": unit if stage == "held out" else None, **row})
        self.rows += rows
        return rows

    def _trial(self, number: int, sample: Sample, model: Model | None) -> Trial:
        policy = self.base if number == FULL else self.base.replace(**self.changes[number])
        strategy = Full() if number == FULL else Layered(policy)
        return Trial(sample, strategy, policy.budget, model=model, replay=not model, **self.trial_options)

    def _try(self, changes: dict[str, Any]) -> int:
        self.changes.append(changes)
        self.measure("search", [number := len(self.changes) - 1], self.parts.search)
        return number

    def _scores(self, *numbers: int) -> pd.DataFrame:
        wanted = {*self.references, *numbers}
        rows = pd.DataFrame([row for row in self.rows if row["trial"] in wanted])
        return scores(with_recall(rows, self.meta["turns_in_recall"]))

    def _centre(self) -> dict[str, Any]:
        """The changes to search around: none, or those towards the default if it recalls more than the start."""
        rows = self.measure("search", [START], self.parts.search)
        if all(row["status"] == "refused" for row in rows):
            sizes = f"window {self.base.window} - reply {self.base.reply}"
            raise BudgetError(f"no prompt fits, so tune with a larger window: {rows[0]['error']} ({sizes})")
        if not (changes := space.towards_default(self.base)):
            return {}
        self.references.append(number := self._try(changes))
        recall = self._scores()["recall"]
        return changes if recall[number] > recall[START] else {}

    def search(self, trials: int, shrinks: bool, progress: bool) -> None:
        import optuna

        settings, centre = self.meta["settings"], self._centre()
        around, references = self.base.replace(**centre), self._scores()
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        try:
            sampler = optuna.samplers.TPESampler(seed=settings["seed"], n_startup_trials=min(8, max(4, trials // 2)))
            study = optuna.create_study(direction="minimize", sampler=sampler)
            for part in space.SMALLER_BUDGETS if shrinks else ():
                study.enqueue_trial(space.point_of(around) | {"budget": part})
            for _ in progress_bar(range(len(self.changes) - 1, trials), unit="policy", disable=not progress):
                trial = study.ask()
                number = self._try(centre | space.suggest(trial, around, shrinks))
                score: Any = self._scores(number).loc[number]
                if score[OBJECTIVES].isna().any():
                    study.tell(trial, state=optuna.trial.TrialState.FAIL)
                    continue
                trial.set_constraint("limits", excess(score, settings))
                trial.set_constraint("guards", shortfall(score, references, settings))
                if settings["goal"] == "cost":
                    trial.set_constraint("margin", references["recall"][START] - settings["margin"] - score["recall"])
                study.tell(trial, float(score["billed_per_turn"] if settings["goal"] == "cost" else -score["recall"]))
        finally:
            optuna.logging.set_verbosity(verbosity)

    def read(self, stage: str, numbers: list[int], model: Model, bar: bool) -> None:
        side, settings = self.parts.search if stage == "finalists" else self.parts.held_out, self.meta["settings"]
        asked = []
        for sample in side:  # only a judge could score the others
            if questions := tuple(question for question in sample.questions if question.scoring != "judge"):
                asked.append(_unlabelled(sample).model_copy(update={"questions": questions}))
        if asked and len(numbers) > 1:
            few = sample_questions(asked, settings["questions"] or READER_QUESTIONS, settings["seed"])
            self.measure(stage, numbers, few, model, bar)
