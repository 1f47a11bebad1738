"""Compare context strategies on the same conversations, under the same budget."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from ctxlab.errors import BudgetError, InputError, ModelError, PolicyError, unknown
from ctxlab.lab.cache import ResultCache
from ctxlab.lab.compare import restart
from ctxlab.lab.compare.controls import CONTROLS, controls_for
from ctxlab.lab.compare.framing import FRAMINGS, Framing
from ctxlab.lab.compare.reader import ANSWER_TOKENS, Cache
from ctxlab.lab.compare.result import Comparison
from ctxlab.lab.compare.trial import Row, Trial
from ctxlab.lab.data import load, sample_questions
from ctxlab.lab.data.sources import BUNDLED, Part
from ctxlab.lab.metrics import Prices, own_metrics
from ctxlab.lab.progress import progress_bar
from ctxlab.lab.results import describe_run
from ctxlab.lab.strategies import NAMES, Strategy, resolve_all
from ctxlab.models import Model, resolve
from ctxlab.text.tokens import DEFAULT_TOKENIZER, load_tokenizer

DEFAULT_WINDOW = 2048


def compare(
    data: Any = None,
    strategies: Any = None,
    *,
    model: str | Model | None = DEFAULT_TOKENIZER,
    window: int | None = None,
    answer_tokens: int | None = None,
    tokenizer: Any = None,
    part: Part = None,
    questions: int | None = None,
    seed: int = 0,
    replay: bool = False,
    full: bool = False,
    framing: Framing = "transcript",
    controls: bool = True,
    prices: Any = None,
    metrics: Any = None,
    judge: str | Model | None = None,
    cache: Cache = True,
    progress: bool = True,
) -> Comparison:
    """Give each strategy the same conversations and questions, and score its prompts and the model's answers.

    Args:
        data: A file, a public set's name, or anything else that `ctxlab.lab.data.load` takes. Left out, it is the
            restart test.
        strategies: Names, policies or `Strategy` objects, or a dict of them by name. Left out, the built-in ones.
        model: The reader: a hub name, a folder, NAME@URL or a `Model`. None gives the metrics that need no model.
        window: The budget in prompt tokens: 2,048, or for the restart test 30% of the history.
        answer_tokens: The longest reply: 32, or for the restart test 20.
        tokenizer: What to count with, by default the reader's.
        part: Which conversations: "first", "second", a count or a slice.
        questions: How many of their questions to draw, by default all.
        seed: Of that draw, and of generated probes.
        replay: Also replay each conversation turn by turn, for the tokens to prefill and to pay for.
        full: Run the restart test at full size.
        framing: How the reader gets every strategy's turns: written out as a "transcript", or as "chat" turns.
        controls: Also ask the reader with the evidence alone and with no history, to see whether it can judge.
        prices: Per million input, cache-read and cache-write tokens, such as (3, 0.3, 3.75). It implies `replay`.
        metrics: Your own functions of (prompt, question, reply), or a dict of them by name.
        judge: A model that says whether each reply is right, for answers that no rule can score.
        cache: The folder in which finished work is kept. True is ~/.cache/ctxlab, and False keeps nothing.
        progress: Show a progress bar.

    >>> import ctxlab
    >>> result = ctxlab.compare("dev", ["window", "bm25"], model=None, window=500, part=4, progress=False)
    >>> result.difference("bm25", "window").low > 0
    True
    """
    reader = None if model is None or str(model).lower() == "none" else resolve(model)
    _check(data, reader, window, answer_tokens, full, framing, judge)
    longest = answer_tokens or (restart.ANSWER_TOKENS if data is None else ANSWER_TOKENS)
    tariff, own = None if prices is None else Prices.of(prices), own_metrics(metrics)
    replay = replay or tariff is not None
    usual = NAMES if data is not None or not reader else restart.FULL_STRATEGIES if full else restart.QUICK_STRATEGIES
    chosen = _chosen(usual if strategies is None else strategies, with_full=tariff is not None)
    counting = tokenizer or (reader and reader.tokenizer)

    source = _restart_test(reader, counting, full) if data is None else data
    samples = sample_questions(load(source, part=part, seed=seed), questions, seed)
    if not replay and not any(sample.questions or sample.values or sample.steps for sample in samples):
        raise InputError("these conversations have no questions or stated values to score; are they very short?")
    budget = window or (restart.budget(samples, counting) if data is None else DEFAULT_WINDOW)
    if reader and budget > reader.window - longest:
        raise PolicyError(
            f"a window of {budget:,} and an answer of {longest} tokens pass the model's {reader.window:,}"
        )

    judging = None if judge is None else resolve(judge)
    trial = partial(Trial, window=budget, tokenizer=counting, model=reader, include_text=True, cache=cache)
    trial = partial(trial, answer_tokens=longest, framing=framing, metrics=own, judge=judging)
    trials = [trial(sample, strategy, replay=replay, prices=tariff) for sample in samples for strategy in chosen]
    if reader and controls:
        trials += [trial(*control) for sample in samples for control in controls_for(sample)]
    rows = run(trials, cache, progress)
    _check_rows(rows, chosen)

    meta = describe_run(
        "compare",
        data=data if data is None or isinstance(data, str) or hasattr(data, "__fspath__") else "...",
        strategies=[strategy.name for strategy in chosen] if strategies is None else strategies,
        model=reader.name if reader else "none",
        window=budget,
        answer_tokens=answer_tokens,
        tokenizer=tokenizer,
        part=f"{part.start or ''}:{part.stop or ''}" if isinstance(part, slice) else part,
        questions=questions,
        seed=seed or None,
        replay=replay or None,
        full=full or None,
        framing=None if framing == "transcript" else framing,
        controls=None if controls else False,
        prices=prices,
        metrics=metrics,
        judge=judging and judging.name,
    )
    origins = {sample.origin for sample in samples}
    meta |= {
        "origin": origins.pop() if len(origins) == 1 else "own",
        "synthetic": data is None or (isinstance(data, str) and data in BUNDLED),
        "note": restart.NOTE if data is None else "",
        "tokenizer": load_tokenizer(counting).name,
        "model": reader and reader.identity(),
        "answer_tokens": longest,
        "framing": framing,
        "prices": tariff and tariff.model_dump(),
        "own_metrics": list(own),
    }
    return Comparison(rows, meta)


def _check(
    data: Any, reader: Model | None, window: Any, answer_tokens: Any, full: bool, framing: str, judge: Any
) -> None:
    if full and data is not None:
        raise InputError("full is the size of the restart test, which runs when no data is given")
    for name, tokens in (("window", window), ("answer_tokens", answer_tokens)):
        if tokens is not None and not (isinstance(tokens, int) and tokens > 0):
            raise PolicyError(f"{name} is a number of tokens above 0, not {tokens!r}")
    if framing not in FRAMINGS:
        raise PolicyError(unknown("framing", framing, FRAMINGS))
    if judge is not None and not reader:
        raise PolicyError("a judge scores a reader's replies, so name a model too")


def _chosen(strategies: Any, with_full: bool) -> list[Strategy]:
    chosen = resolve_all(strategies)
    names = [strategy.name for strategy in chosen]
    if taken := [name for name in names if name in CONTROLS]:
        raise PolicyError(f"{taken[0]!r} is the name of a control; give the strategy another")
    return resolve_all("full") + chosen if with_full and "full" not in names else chosen


def _restart_test(reader: Model | None, tokenizer: Any, full: bool) -> Any:
    if full:
        limit = reader.window if reader else restart.PUBLISHED_TOKENS
        return restart.conversations(restart.FULL_CONVERSATIONS, limit, tokenizer)
    return restart.conversations(restart.QUICK_CONVERSATIONS) if reader else "test"


def _check_rows(rows: Sequence[Row], chosen: Sequence[Strategy]) -> None:
    """A run with nothing to score is an error that names the cause, never a score of zero."""
    if not rows:
        raise InputError("no conversation outgrows the window, so there is nothing to score; use a smaller one")
    budgeted = {strategy.name for strategy in chosen if strategy.budgeted}
    bounded = [row for row in rows if row["strategy"] in budgeted] or rows
    if all(row["status"] == "refused" for row in bounded):
        raise BudgetError(f"no prompt could be built, so use a larger window: {bounded[0]['why']}")
    asked = [row for row in rows if "reply" in row and row["status"] != "refused"]
    if asked and all(row["status"] == "unanswered" for row in asked):
        raise ModelError(f"the reader answered none of {len(asked):,} questions: {asked[0]['why']}")


def run(trials: Sequence[Trial], cache: Cache = True, progress: bool = True) -> list[Row]:
    """The trials' rows. A user's code can depend on anything, so a trial that runs any is not read from the cache."""
    stored, rows = ResultCache(cache), []
    total = sum(len(trial.sample.questions) + 1 for trial in trials)
    with progress_bar(total=total, unit="prompt", disable=not progress, mininterval=0.5, smoothing=0) as bar:
        for trial in trials:
            bar.set_description(trial.strategy.name, refresh=False)
            done = bar.n + len(trial.sample.questions) + 1
            if trial.model or trial.metrics or not type(trial.strategy).__module__.startswith("ctxlab."):
                rows += trial.run(bar.update)  # the reader keeps its own answers
            else:
                rows += stored.cached(stored.key("trial", trial.key()), partial(trial.run, bar.update))
            bar.update(done - bar.n)
    return rows
