"""Measure every combination of some settings on the same conversations."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from ctxlab.errors import CtxlabError, InputError
from ctxlab.lab.compare.reader import Cache
from ctxlab.lab.compare.run import DEFAULT_WINDOW
from ctxlab.lab.compare.trial import Trial
from ctxlab.lab.data import load, sample_questions
from ctxlab.lab.data.sources import Part
from ctxlab.lab.results import describe_run, scrub
from ctxlab.lab.sweep.grid import axes_of, cells_of, reader, strategy_of
from ctxlab.lab.sweep.result import Sweep
from ctxlab.lab.sweep.workers import Workers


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
    jobs: int | None = None,
    cluster: Any = None,
    cache: Cache = True,
    progress: bool = True,
) -> Sweep:
    """Run `compare`'s measurements in each cell of a grid. Finished work is kept, so a second run resumes.

    grid: values by axis. An axis is a policy field, "window" (prompt tokens), "strategy", "model" or "precision".
        When shares are swept, the other layers divide the rest in their present proportions.
    policy, window, model: what holds where the grid does not say. A policy may be a preset's name or a file.
    jobs, cluster: local processes, or the address of a Dask scheduler.
    The other arguments are those of `compare`.
    """
    if grid is None and isinstance(data, Mapping) and "messages" not in data:
        data, grid = "dev", data
    axes = axes_of(grid or {})
    base = strategy_of(policy)
    cells = cells_of(axes, base, window, model)
    samples = sample_questions(load(data, part=part, seed=seed), questions, seed)
    if not replay and not any(sample.questions or sample.values for sample in samples):
        raise InputError("these conversations have no questions or stated values to score")
    trials = [
        Trial(sample, cell.strategy, cell.budget, tokenizer, cell.model, replay)
        for cell in cells
        for sample in samples
        if cell.strategy
    ]
    with Workers(jobs, cluster, cache) as workers:
        finished = iter(workers.run(trials, progress))
    rows = []
    for number, cell in enumerate(cells):
        found = [row for _ in samples for row in next(finished)] if cell.strategy else []
        front = {"cell": number, **cell.labels}
        rows += [{**front, **row, **front} for row in found or [{"status": "failed", "error": scrub(cell.error)}]]
    if all(row["status"] == "failed" for row in rows):
        raise CtxlabError(f"every cell failed, the first with {rows[0]['error']} {rows[0].get('detail', '')}".strip())
    meta = describe_run(
        "sweep",
        data=data if isinstance(data, str | PathLike) else "...",
        grid={name: list(values) for name, values in axes.items()},
        policy=policy if isinstance(policy, str | PathLike | None) else "...",
        window=None if "window" in axes else window,
        model=(chosen := reader(model)) and chosen.name,
        part=str(part) if part else None,
        questions=questions,
        seed=seed or None,
        replay=replay or None,
    )
    meta |= {
        "origin": samples[0].origin,
        "synthetic": isinstance(data, str) and data in ("dev", "test"),
        "tokenizers": sorted({trial.setting.tokenizer.name for trial in trials[:: len(samples)]}),
        "base": getattr(base, "policy", base.name),
        "reused": workers.reused,
    }
    return Sweep(rows, meta)
