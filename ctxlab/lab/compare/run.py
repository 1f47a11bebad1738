"""Compare context strategies on the same conversations, under the same budget."""

from collections.abc import Sequence
from typing import Any

from tqdm.auto import tqdm

from ctxlab.errors import BudgetError, InputError, PolicyError
from ctxlab.lab.cache import ResultCache
from ctxlab.lab.compare import restart
from ctxlab.lab.compare.reader import ANSWER_TOKENS, Cache
from ctxlab.lab.compare.result import Comparison
from ctxlab.lab.compare.trial import Row, Trial
from ctxlab.lab.data import load, sample_questions
from ctxlab.lab.data.sources import Part
from ctxlab.lab.results import describe_run
from ctxlab.lab.strategies import NAMES, resolve_all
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
    cache: Cache = True,
    progress: bool = True,
) -> Comparison:
    """Give each strategy the same conversations and questions, and score its prompts and the model's answers.

    data: anything that `ctxlab.lab.data.load` takes. Left out, it is the restart test, at full size if `full`.
    strategies: names, policies or `Strategy` objects, or a dict of them by name. Left out, the built-in ones.
    model: the reader, or None for the metrics that need no model.
    window: the budget in prompt tokens: 2,048, or for the restart test 30% of the history.
    answer_tokens: the longest reply: 32, or for the restart test 20.
    part, questions, seed: which conversations, and how many of their questions to draw.
    replay: also replay each conversation turn by turn, for the tokens to prefill.
    """
    if full and data is not None:
        raise InputError("full is the size of the restart test, which runs when no data is given")
    for name, tokens in (("window", window), ("answer_tokens", answer_tokens)):
        if tokens is not None and not (isinstance(tokens, int) and tokens > 0):
            raise PolicyError(f"{name} is a number of tokens above 0, not {tokens!r}")
    longest = answer_tokens or (restart.ANSWER_TOKENS if data is None else ANSWER_TOKENS)
    reader = None if model is None or str(model).lower() == "none" else resolve(model)
    usual = NAMES if data is not None or not reader else restart.FULL_STRATEGIES if full else restart.QUICK_STRATEGIES
    chosen = resolve_all(usual if strategies is None else strategies)
    counting = tokenizer or (reader and reader.tokenizer)
    source, note = data, ""
    if data is None:
        source = restart.conversations(restart.QUICK_CONVERSATIONS) if reader else "test"
        if full:
            limit = reader.window if reader else restart.PUBLISHED_TOKENS
            source = restart.conversations(restart.FULL_CONVERSATIONS, limit, counting)
        note = "This is the restart test: 60 rounds, then questions whose answers lie in different periods."
    samples = sample_questions(load(source, part=part, seed=seed), questions, seed)
    if not replay and not any(sample.questions or sample.values for sample in samples):
        raise InputError("these conversations have no questions or stated values to score; are they very short?")
    budget = window or (restart.budget(samples, counting) if data is None else DEFAULT_WINDOW)
    if reader and budget > reader.window - longest:
        raise PolicyError(
            f"a window of {budget:,} and an answer of {longest} tokens pass the model's {reader.window:,}"
        )

    trials = [
        Trial(sample, strategy, budget, counting, reader, replay, include_text=True, cache=cache, answer_tokens=longest)
        for sample in samples
        for strategy in chosen
    ]
    rows = run(trials, cache, progress)
    unbounded = {strategy.name for strategy in chosen if not strategy.budgeted}
    bounded = [row for row in rows if row["strategy"] not in unbounded] or rows
    if all(row["status"] == "refused" for row in bounded):
        cause = bounded[0]["why"] if bounded else "the window is too small"
        raise BudgetError(f"no prompt could be built, so use a larger window: {cause}")
    meta = describe_run(
        "compare",
        data=data if data is None or isinstance(data, str) or hasattr(data, "__fspath__") else "...",
        strategies=[strategy.name for strategy in chosen],
        model=reader.name if reader else "none",
        window=budget,
        answer_tokens=answer_tokens,
        tokenizer=tokenizer,
        part=f"{part.start or ''}:{part.stop or ''}" if isinstance(part, slice) else part,
        questions=questions,
        seed=seed or None,
        replay=replay or None,
        full=full or None,
    )
    origins = {sample.origin for sample in samples}
    meta |= {
        "origin": origins.pop() if len(origins) == 1 else "own",
        "synthetic": data is None or (isinstance(data, str) and data in ("dev", "test")),
        "note": note,
        "tokenizer": load_tokenizer(counting).name,
        "model": reader and reader.identity(),
        "answer_tokens": longest,
    }
    return Comparison(rows, meta)


def run(trials: Sequence[Trial], cache: Cache = True, progress: bool = True) -> list[Row]:
    """The trials' rows. A user's strategy can depend on anything, so only built-in ones are read from the cache."""
    cells, rows = ResultCache(cache), []
    total = sum(len(trial.sample.questions) + 1 for trial in trials)
    with tqdm(total=total, unit="prompt", disable=not progress, leave=False, mininterval=0.5, smoothing=0) as bar:
        for trial in trials:
            bar.set_description(trial.strategy.name, refresh=False)
            done = bar.n + len(trial.sample.questions) + 1
            if trial.model or not type(trial.strategy).__module__.startswith("ctxlab."):
                rows += trial.run(bar.update)  # the reader keeps its own answers
            else:
                rows += cells.cached(cells.key("trial", trial.key()), lambda: trial.run(bar.update))  # noqa: B023
            bar.update(done - bar.n)
    return rows
