"""Test the claims of the two published designs, record the evidence, and redraw its figures."""

import math
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from ctxlab.errors import InputError, PolicyError, StoreError, unknown
from ctxlab.lab.cache import write_whole
from ctxlab.lab.compare.reader import Cache
from ctxlab.lab.latency.run import SMALL_MODEL
from ctxlab.lab.progress import progress_bar
from ctxlab.lab.reproduce.checks import Claim, Experiment, Run
from ctxlab.lab.reproduce.claims import CLAIMS
from ctxlab.lab.reproduce.result import Claims
from ctxlab.lab.results import Result, describe_run, load
from ctxlab.models import Model, resolve
from ctxlab.text.tokens import DEFAULT_TOKENIZER

ENDING = ".json.gz"
Folder = str | PathLike[str]


def reproduce(
    claims: str | Iterable[str] | None = None,
    *,
    full: bool = False,
    chats: int | None = None,
    model: str | Model | None = DEFAULT_TOKENIZER,
    small_model: str | Model = SMALL_MODEL,
    data: Any = None,
    record: Folder | None = None,
    reuse: bool = False,
    cache: Cache = True,
    progress: bool = True,
) -> Claims:
    """Run the experiments behind the published claims, and judge them.

    Args:
        claims: One or more of "C1" to "C12". Left out, all.
        full: Larger samples and longer chats.
        chats: How many chats each experiment takes, in place of its own number. An inconclusive check says how
            many it needs. Answers are cached, so a stopped run resumes.
        model: The reader, or None for only the experiments that need none.
        small_model: The small summariser of the two-model design.
        data: Long real conversations with questions, such as "locomo" or its file. C3 is incomplete without them.
        record: A folder. Each experiment's result is saved there as it ends, and its checks replace those of an
            earlier run in `claims.json.gz`. The result returned then holds every claim recorded there.
        reuse: Judge the results already in that folder, and measure only those that it lacks.
        cache: The folder in which answers are kept. False keeps nothing.
        progress: Show a progress bar.

    >>> import ctxlab
    >>> ctxlab.reproduce("C9", progress=False).verdicts()
    {'C9': 'reproduced'}
    """
    names = [claims] if isinstance(claims, str) else list(claims or CLAIMS)
    for name in (name for name in names if str(name).upper() not in CLAIMS):
        raise PolicyError(unknown("claim", name, CLAIMS))
    if reuse and record is None:
        raise PolicyError("reuse needs the folder of a record")
    if chats is not None and not (isinstance(chats, int) and chats >= 2):
        raise PolicyError(f"chats is a whole number from 2 up, since one chat gives no interval, not {chats!r}")
    chosen = [claim for claim in CLAIMS.values() if claim.id in {name.upper() for name in names}]
    reader = None if model is None or str(model).lower() == "none" else resolve(model)
    run = Run(reader, resolve(small_model), full, cache, progress, chats, data)
    folder = None if record is None else _made(record)
    rows = _recorded(folder)
    settings = {"full": full or None, "chats": chats, "model": reader.name if reader else "none"}
    meta = describe_run("reproduce", claims=claims and names, **settings) | {"synthetic": True}
    if rows or reuse:  # no one size or reader stands for every run in the record
        meta = describe_run("reproduce", record=str(record), reuse=True) | {"synthetic": True}
    experiments = [(claim, experiment) for claim in chosen for experiment in claim.experiments]
    for claim, experiment in (bar := progress_bar(experiments, unit="experiment", disable=not progress)):
        bar.set_description(claim.id)
        path = folder / f"{experiment.name}{ENDING}" if folder else None
        if reuse and path and path.exists():
            rows[experiment.name] = list(_checked(claim, experiment, load(path)))
        elif (reader or not experiment.needs_model) and (data is not None or not experiment.needs_data):
            result = experiment.measure(run)
            source = data if experiment.needs_data else None
            result.meta["command"] = describe_run("reproduce", claims=claim.id, **settings, data=source)["command"]
            if path:
                result.save(path)
            rows[experiment.name] = list(_checked(claim, experiment, result))
        if folder and rows:
            _merged(rows, meta).save(folder / f"claims{ENDING}")
    if not rows:
        raise PolicyError(f"{', '.join(names)} cannot be tested without a model")
    return _merged(rows, meta)


def redraw(results: Folder = "data/results", figures: Folder = "figures") -> list[Path]:
    """Draw every figure of every result saved under a folder, from its rows alone, as RESULT_FIGURE.png.

    Args:
        results: The folder of `.json.gz` files, which is searched with its subfolders.
        figures: The folder to write to.

    >>> redraw("data/results", "drawn")  # doctest: +SKIP
    """
    from ctxlab.lab.plots import render

    root = Path(results).expanduser()
    if not (saved := sorted(root.rglob(f"*{ENDING}"))):
        raise InputError(f"{results} holds no saved result (NAME{ENDING})")
    folder, written = _made(figures), []
    for path in saved:
        stem = "_".join(path.relative_to(root).parts).removesuffix(ENDING)
        for name, figure in load(path).figures().items():
            target = folder / f"{name if name.startswith(stem) else f'{stem}_{name}'}.png"
            written.append(write_whole(target, render(figure, "png", dpi=130), private=False))
    return written


def _made(folder: Folder) -> Path:
    path = Path(folder).expanduser()
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(f"cannot make the folder {folder}: {error.strerror}") from error
    return path


def _recorded(folder: Path | None) -> dict[str, list[Any]]:
    if folder is None or not (path := folder / f"claims{ENDING}").exists():
        return {}
    if not isinstance(earlier := load(path), Claims):
        raise InputError(f"{path} holds a {earlier.kind} result, and recording would replace it")
    return {str(name): rows.to_dict("records") for name, rows in earlier.rows.groupby("experiment")}


def _merged(rows: dict[str, list[Any]], meta: dict[str, Any]) -> Claims:
    order = [experiment.name for claim in CLAIMS.values() for experiment in claim.experiments]
    return Claims([row for name in order for row in rows.get(name, ())], meta)


def _checked(claim: Claim, experiment: Experiment, result: Result) -> Iterator[dict[str, Any]]:
    try:
        setup, checks = experiment.judge(result)
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(f"{experiment.name}{ENDING} is not a result of {claim.id}'s experiment ({error})") from error
    for check in checks:
        yield {
            "claim": claim.id,
            "experiment": experiment.name,
            "check": check.what,
            "unit": check.unit,
            "claimed": check.claimed,
            "at_least": check.at_least if math.isfinite(check.at_least) else None,
            "at_most": check.at_most if math.isfinite(check.at_most) else None,
            **dict(zip(("measured", "low", "high", "n", "clusters"), check.measured, strict=True)),
            "verdict": check.verdict,
            "needs": check.needs,
            "setup": setup,
            "hardware": result.meta["hardware"],
            "date": result.meta["date"],
            "command": result.meta["command"],
        }
