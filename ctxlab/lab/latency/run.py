"""`ctxlab.latency`: what a longer context costs in time to first token, decode speed and memory."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike, environ, fspath
from typing import Any

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from ctxlab.errors import ModelError, PolicyError
from ctxlab.lab.cache import ResultCache
from ctxlab.lab.latency.result import Latency
from ctxlab.lab.latency.timing import SHORTEST, measure
from ctxlab.lab.progress import progress_bar
from ctxlab.lab.results import describe_run
from ctxlab.models import MODEL_CODE, Local, Model, Untrained, resolve

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def latency(
    model: Any = SMALL_MODEL,
    *,
    precisions: Sequence[str] | None = None,
    lengths: Sequence[int] | None = None,
    repeats: int = 3,
    random_weights: bool = False,
    cache: str | PathLike[str] | bool = False,
) -> Latency:
    """Time a model's first token and its decoding at each context length, and watch its memory.

    Args:
        model: A hub name, a folder, NAME@URL or a `Model`. A transformers configuration runs with random weights.
        precisions: Of a local model's weights, by default the device's fastest float type.
        lengths: In tokens, by default doubling from 256 to the model's limit.
        repeats: Timings at each length, after one that is not kept.
        random_weights: Fetch only the named model's configuration. Time and memory do not depend on the weights.
        cache: A folder, or True, to reuse earlier timings. They depend on what else the machine was doing.

    >>> import ctxlab
    >>> from transformers import MistralConfig
    >>> result = ctxlab.latency(MistralConfig(), precisions=["nf4"], lengths=[1024, 2048])  # doctest: +SKIP
    >>> result.doubling(), result.largest_window(seconds=30)  # doctest: +SKIP
    """
    model = _resolved(model, random_weights)
    if precisions and not isinstance(model, Local):
        raise ModelError("a server chooses its own precision; leave precisions out")
    names = dict.fromkeys([precisions] if isinstance(precisions, str) else precisions or ())
    models: list[Model] = [replace(model, precision=name) for name in names if isinstance(model, Local)]
    doublings = [2**power for power in range(8, (model.window - 1).bit_length())]
    lengths = sorted(set(lengths or [*doublings, model.window]))
    if lengths[0] < SHORTEST or lengths[-1] > model.window:
        raise PolicyError(f"lengths run from {SHORTEST} to {model.window:,}, the window of {model.name}, not {lengths}")
    if repeats < 1:
        raise PolicyError(f"repeats must be at least 1, not {repeats}")
    meta = describe_run("latency", model=model.name, precisions=list(names) or None, lengths=lengths, repeats=repeats)
    stored, rows, facts = ResultCache(cache, code=(*MODEL_CODE, "lab.latency.timing")), [], {}
    for each in progress_bar(models or [model], unit="precision", disable=None):
        identity = each.identity()
        key = stored.key("latency", identity, lengths, repeats, meta["hardware"], environ.get("OMP_NUM_THREADS"))
        measured = stored.cached(key, partial(_isolated, each, lengths, repeats))
        precision = identity.get("precision", "served")
        facts[precision] = measured["info"]
        rows += [{"precision": precision, **row} for row in measured["rows"]]
    return Latency(rows, meta | {"models": facts, "synthetic": True})


def _resolved(model: Any, random_weights: bool) -> Model:
    if hasattr(model, "get_text_config"):
        return Untrained.like(model)
    named = resolve(fspath(model) if isinstance(model, PathLike) else model)
    if not random_weights or isinstance(named, Untrained):
        return named
    if not isinstance(named, Local):
        raise ModelError("random weights are for a local model; a server has its own")
    return Untrained.like(named.name, precision=named.precision, device=named.device, compute=named.compute)


def _isolated(model: Model, lengths: Sequence[int], repeats: int) -> dict[str, Any]:
    """A local model gets a new process, so that its peak memory is its own."""
    if not isinstance(model, Local):
        return measure(model, lengths, repeats)
    pool = ProcessPoolExecutor(1)
    work = pool.submit(measure, model, lengths, repeats)
    try:
        return dict(work.result())
    except BrokenProcessPool:
        raise ModelError(
            f"the process timing {model.name} died, most likely out of memory; try shorter lengths"
        ) from None
    finally:
        pool.shutdown(kill_workers=not work.done())
