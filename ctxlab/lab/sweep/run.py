"""Measure every combination of some settings on the same conversations."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from ctxlab.errors import CtxlabError, InputError
from ctxlab.lab.compare.reader import Cache
from ctxlab.lab.compare.run import DEFAULT_WINDOW
from ctxlab.lab.compare.trial import Trial
from ctxlab.lab.data import load, sample_questions
from ctxlab.lab.data.sources import BUNDLED, Part, part_text
from ctxlab.lab.metrics import Prices
from ctxlab.lab.results import describe_run, scrub
from ctxlab.lab.sweep.grid import axes_of, cells_of, reader, strategy_of
from ctxlab.lab.sweep.measures import FIELD_COLUMNS
from ctxlab.lab.sweep.result import Sweep
from ctxlab.lab.sweep.workers import Workers
from ctxlab.policy import Policy
from ctxlab.text.tokens import DEFAULT_TOKENIZER


def sweep(
    data: Any = "dev",
    grid: Mapping[str, Any] | None = None,
    *,
    policy: Any = None,
    window: int = DEFAULT_WINDOW,
    model: Any = None,
    tokenizer: Any = None,
    part: Part = None,
    questions: int | None = None,
    seed: int = 0,
    replay: bool = False,
    prices: Any = None,
    jobs: int | None = None,
    cluster: Any = None,
    cache: Cache = True,
    progress: bool = True,
) -> Sweep:
    """Run `compare`'s measurements in each cell of a grid. Finished work is kept, so a second run resumes.

    Args:
        data: Anything that `ctxlab.lab.data.load` takes.
        grid: Values by axis. An axis is a policy field, "window" (prompt tokens), "strategy", "model" or "precision".
            When shares are swept, the other layers divide the rest in their present proportions.
        policy: What holds where the grid does not say: a `Policy`, a preset's name or a file.
        window: The budget in prompt tokens, unless it is swept.
        model: A reader, unless it is swept. Cells are then ranked by its answers.
        tokenizer: What to count with: the reader's, or else SmolLM2's.
        part: Which conversations: "first", "second", a count or a range such as "5:10".
        questions: How many of their questions to draw.
        seed: Of that draw.
        replay: Also go through each conversation turn by turn, for prefill, the bill and compactions.
        prices: Of a million input tokens, cache reads and cache writes. It implies `replay`.
        jobs: Local processes.
        cluster: The address of a Dask scheduler, to use in their place.
        cache: Where finished work is kept. False keeps nothing.
        progress: Whether to show a progress bar.

    >>> result = ctxlab.sweep("dev", {"facts_share": [0.05, 0.3], "window": [512, 1024]}, part=2)  # doctest: +SKIP
    >>> result.best, result.ties  # doctest: +SKIP
    """
    if grid is None and isinstance(data, Mapping) and "messages" not in data:
        data, grid = "dev", data
    axes = axes_of(grid or {})
    base = strategy_of(policy)
    cells = cells_of(axes, base, window, model)
    priced, replay = None if prices is None else Prices.of(prices), replay or prices is not None
    samples = sample_questions(load(data, part=part, seed=seed), questions, seed)
    if not replay and not any(sample.questions or sample.values or sample.steps for sample in samples):
        raise InputError("these conversations have no questions or stated values to score")
    # Every cell is scored on the same turns, and a strategy that ignores the budget is run once.
    least = min((cell.budget for cell in cells if cell.strategy), default=window)
    trials = [
        Trial(
            *(sample, cell.strategy, cell.budget if cell.strategy.budgeted else least, tokenizer, cell.model, replay),
            prices=priced,
            scored_from=least if sample.steps else None,
        )
        for cell in cells
        for sample in samples
        if cell.strategy
    ]
    with Workers(jobs, cluster, cache) as workers:
        finished = iter(workers.run(trials, progress))
    rows = []
    for number, cell in enumerate(cells):
        found = [row for _ in samples for row in next(finished)] if cell.strategy else []
        cause = scrub(cell.error) or "every conversation fits the window whole, so there is nothing to score"
        front = {"cell": number, **{FIELD_COLUMNS.get(axis, axis): label for axis, label in cell.labels.items()}}
        rows += [{**front, **row, **front} for row in found or [{"status": "failed", "error": cause}]]
    if all(row["status"] == "failed" for row in rows):
        raise CtxlabError(f"every cell failed, the first with {rows[0]['error']} {rows[0].get('detail', '')}".strip())
    meta = describe_run(
        "sweep",
        data=data if isinstance(data, str | PathLike) else "...",
        grid={name: list(values) for name, values in axes.items()},
        policy=policy if isinstance(policy, str | PathLike | Policy | None) else "...",
        window=None if "window" in axes else window,
        model=(chosen := reader(model)) and chosen.name,
        tokenizer=tokenizer,
        part=part_text(part),
        questions=questions,
        seed=seed or None,
        replay=replay or None,
        prices=priced,
    )
    meta |= {
        "origin": samples[0].origin,
        "synthetic": isinstance(data, str) and data in BUNDLED,
        "tokenizers": sorted(set(map(_tokenizer_name, trials[:: len(samples)]))),
        "base": getattr(base, "policy", base.name),
        "unbudgeted": sorted({trial.strategy.name for trial in trials if not trial.strategy.budgeted}),
        "reused": workers.reused,
    }
    return Sweep(rows, meta)


def _tokenizer_name(trial: Trial) -> str:
    return DEFAULT_TOKENIZER if trial.counts_by_default else trial.setting.tokenizer.name
