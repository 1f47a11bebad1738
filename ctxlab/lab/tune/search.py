"""Search for a better policy on half of the data, and keep it only if the other half agrees."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import pandas as pd
from tqdm.auto import tqdm

from ctxlab.errors import BudgetError, CtxlabError, PolicyError
from ctxlab.lab.compare.reader import ANSWER_TOKENS, Cache
from ctxlab.lab.compare.trial import Row, Trial
from ctxlab.lab.data import Sample, load, sample_questions
from ctxlab.lab.data.sources import Part
from ctxlab.lab.results import describe_run
from ctxlab.lab.strategies import Layered
from ctxlab.lab.sweep.grid import reader, strategy_of
from ctxlab.lab.sweep.workers import Workers
from ctxlab.lab.tune import space
from ctxlab.lab.tune.result import OBJECTIVES, START, VALUE_LOSS, Tuning, excess, scores, shortfall
from ctxlab.lab.tune.split import Split, split
from ctxlab.models import Model
from ctxlab.policy import Policy
from ctxlab.text.tokens import load_tokenizer

READER_QUESTIONS = 30


def tune(
    data: Any = "dev",
    *,
    window: int | None = None,
    reply: int | None = None,
    policy: Any = None,
    trials: int = 40,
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
    """Search shares and triggers for recall against prompt tokens and prefill. `.policy` is the one to deploy.

    window, reply: as in a policy, so prompts get `window - reply` tokens.
    policy: where to start, and what is returned when nothing beats it: a `Policy`, a preset's name or a file.
    max_tokens, max_prefill: limits on the mean prompt, and the mean tokens to prefill, per turn.
    model, finalists, questions: a reader that answers `questions` (30) to choose among the best, and to confirm one.
        With no reader, `questions` caps those of the whole search.
    conversations: the most to use, drawn from those that outgrow the budget.
    """
    limits = {"max_tokens": max_tokens, "max_prefill": max_prefill}
    counts = {"trials": trials, "finalists": finalists, "conversations": conversations, "questions": questions}
    for name, value in (limits | counts).items():
        if value is not None and not (isinstance(value, int) and value > 0):
            raise PolicyError(f"{name} is a whole number above 0, not {value!r}")
    base, chosen = _start(policy, window, reply), reader(model)
    if chosen and base.budget > chosen.window - ANSWER_TOKENS:
        raise PolicyError(f"a prompt of {base.budget:,} tokens and an answer pass the model's {chosen.window:,}")
    counting = tokenizer or (chosen and chosen.tokenizer)
    samples = sample_questions(load(data, part=part, seed=seed), None if chosen else questions, seed)
    parts = split(samples, base.budget, counting, conversations, seed)
    meta = describe_run(
        "tune",
        data=data if isinstance(data, str | PathLike) else "...",
        **{"window": base.window, "reply": base.reply, "trials": trials, **limits, "seed": seed},
        policy=policy if isinstance(policy, str | PathLike | None) else "...",
        model=chosen and chosen.name,
        finalists=finalists if chosen else None,
        questions=questions,
        conversations=conversations,
        part=str(part) if part else None,
    )
    meta |= {
        "origin": samples[0].origin,
        "synthetic": isinstance(data, str) and data in ("dev", "test"),
        "tokenizer": load_tokenizer(counting).name,
        "split": parts.facts,
        "base": base,
        "value_loss": VALUE_LOSS,
    }
    with Workers(jobs, cluster, cache) as workers:
        study = _Study(base, parts, counting, workers, meta)
        if parts.search and parts.held_out:
            study.search(trials, limits, seed, progress)
            if chosen:
                study.read("finalists", study.result().finalists(finalists), chosen, questions, seed, progress)
            if (candidate := study.result().candidate) != START:
                study.measure("held out", [START, candidate], parts.held_out)
                if chosen:
                    study.read("confirmation", [START, candidate], chosen, questions, seed, progress)
    return study.result()


def _start(policy: Any, window: int | None, reply: int | None) -> Policy:
    strategy = strategy_of(policy)
    if not isinstance(strategy, Layered):
        raise PolicyError(f"tuning starts from a policy, and {strategy.name} is another kind of strategy")
    start = strategy.policy
    window = start.window if window is None else Policy(window=window, reply=0).window
    usual = start.reply if policy is not None and window == start.window else min(start.reply, window // 4)
    return start.replace(window=window, reply=usual if reply is None else reply)


@dataclass
class _Study:
    base: Policy
    parts: Split
    tokenizer: Any
    workers: Workers
    meta: dict[str, Any]
    changes: list[dict[str, Any]] = field(default_factory=lambda: [{}])
    rows: list[Row] = field(default_factory=list)

    def result(self) -> Tuning:
        result = Tuning(self.rows, {**self.meta, "changes": self.changes})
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
        trials = {
            (number, sample.id): Trial(sample, Layered(policy), policy.budget, self.tokenizer, model, not model)
            for number in numbers
            for policy in [self.base.replace(**self.changes[number])]
            for sample in samples
        }
        rows = []
        for (number, _), found in zip(trials, self.workers.run(list(trials.values()), bar), strict=True):
            for row in found:
                if row["status"] == "failed" and (number == START or stage != "search"):
                    raise CtxlabError(f"a policy could not be measured: {row['error']} {row.get('detail', '')}".strip())
                unit = self.parts.units.get((row["conversation"], row.get("probe", ""), row.get("item", 0)))
                rows.append({"stage": stage, "trial": number, "unit": unit if stage == "held out" else None, **row})
        self.rows += rows
        return rows

    def search(self, trials: int, limits: dict[str, int | None], seed: int, progress: bool) -> None:
        import optuna

        rows = self.measure("search", [START], self.parts.search)
        if all(row["status"] == "refused" for row in rows):
            sizes = f"window {self.base.window} - reply {self.base.reply}"
            raise BudgetError(f"no prompt fits, so tune with a larger window: {rows[0]['error']} ({sizes})")
        start = scores(pd.DataFrame(rows)).iloc[0]
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        try:
            sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=min(10, max(4, trials // 2)))
            study = optuna.create_study(directions=["maximize", "minimize", "minimize"], sampler=sampler)
            for number in tqdm(range(1, trials + 1), unit="policy", disable=not progress, leave=False):
                trial = study.ask()
                self.changes.append(space.suggest(trial, self.base, shrink=any(limits.values())))
                score = scores(pd.DataFrame(self.measure("search", [number], self.parts.search))).iloc[0]
                if score[OBJECTIVES].isna().any():
                    study.tell(trial, state=optuna.trial.TrialState.FAIL)
                    continue
                trial.set_constraint("limits", excess(score, limits))
                trial.set_constraint("values", shortfall(score, start, limits))
                study.tell(trial, score[OBJECTIVES].tolist())
        finally:
            optuna.logging.set_verbosity(verbosity)

    def read(self, stage: str, numbers: list[int], model: Model, count: int | None, seed: int, bar: bool) -> None:
        side = self.parts.search if stage == "finalists" else self.parts.held_out
        asked = [sample.model_copy(update={"values": ()}) for sample in side if sample.questions]
        if asked and len(numbers) > 1:
            self.measure(stage, numbers, sample_questions(asked, count or READER_QUESTIONS, seed), model, bar)
