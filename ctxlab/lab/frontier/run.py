"""Run every strategy at every budget, on the same questions and turns."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

from ctxlab.lab.compare.reader import Cache
from ctxlab.lab.data.sources import Part
from ctxlab.lab.frontier.result import Frontier
from ctxlab.lab.results import describe_run
from ctxlab.lab.strategies import NAMES, Full, resolve_all
from ctxlab.lab.sweep import sweep

WINDOWS = (1024, 2048, 4096)


def frontier(
    data: Any = "dev",
    strategies: Any = None,
    *,
    windows: Iterable[int] = WINDOWS,
    prices: Any = None,
    model: Any = None,
    tokenizer: Any = None,
    part: Part = None,
    questions: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    cluster: Any = None,
    cache: Cache = True,
    progress: bool = True,
) -> Frontier:
    """Measure quality, tokens and cost for each strategy at each budget, beside the cached full history.

    Args:
        data: Anything that `ctxlab.lab.data.load` takes.
        strategies: Names, policies or `Strategy` objects, or a dict of them by name. Left out, the built-in ones.
        windows: The budgets, in prompt tokens.
        prices: Of a million input tokens, cache reads and cache writes. Left out, the bill is in tokens.
        model: A reader. Quality is then its score, and otherwise what the prompts hold.
        tokenizer: What to count with: the reader's, or else SmolLM2's.
        part: Which conversations: "first", "second", a count or a range such as "5:10".
        questions: How many of their questions to draw.
        seed: Of that draw.
        jobs: Local processes.
        cluster: The address of a Dask scheduler, to use in their place.
        cache: Where finished work is kept, so that a run resumes. False keeps nothing.
        progress: Whether to show a progress bar.

    >>> result = ctxlab.frontier("assistant", ["window", "bm25", "default"], windows=[1024, 2048])  # doctest: +SKIP
    >>> result.plot("quality_by_cost")  # doctest: +SKIP
    >>> print(result.latex())  # doctest: +SKIP
    """
    chosen = resolve_all(NAMES if strategies is None else strategies)
    names = [strategy.name for strategy in chosen]
    grid = {"strategy": chosen if "full" in names else [*chosen, Full(name="full")], "window": windows}
    shared = {
        "prices": prices,
        "model": model,
        "tokenizer": tokenizer,
        "part": part,
        "questions": questions,
        "seed": seed,
    }
    swept = sweep(data, grid, replay=True, jobs=jobs, cluster=cluster, cache=cache, progress=progress, **shared)
    settings = swept.meta["settings"]
    call = describe_run(
        "frontier",
        data=data if isinstance(data, str | PathLike) else "...",
        strategies=names,
        windows=settings["grid"]["window"],
        **{name: settings[name] for name in shared},
    )
    return Frontier(swept.rows, swept.meta | {"command": call["command"]})
