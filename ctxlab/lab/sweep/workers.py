"""Runs trials in this process, on local cores or on a Dask cluster, and keeps each one as it finishes."""

import atexit
import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import replace
from itertools import groupby
from pickle import PicklingError
from typing import Any, Self, TypeVar

import joblib

from ctxlab.errors import BudgetError, CtxlabError, ModelError, PolicyError, require
from ctxlab.lab.cache import ResultCache, code_digest
from ctxlab.lab.compare.reader import Cache
from ctxlab.lab.compare.trial import Row, Trial, sample_digest
from ctxlab.lab.data import Sample
from ctxlab.lab.progress import progress_bar
from ctxlab.lab.results import scrub
from ctxlab.lab.sweep import together
from ctxlab.messages import content_text
from ctxlab.text.tokens import Tokenizer, load_tokenizer

CONNECT_SECONDS = 20
_WORTH_PROCESSES = 20_000  # messages to feed; fewer are done before a new process has loaded its tokenizer
_SHORT_MESSAGE_CHARS = 150
_BY_TURN = 5  # times the work, for a trial that goes turn by turn
_CLUSTER_BATCH = 8  # a cluster's rows reach the disk only when their batch returns
_LOCAL_BATCH = 200
_WORKER_GROWTH_BYTES = 2 * 10**9
_OBJECTS_BETWEEN_COLLECTIONS = 10**6  # trials make few cycles, and a full collection walks all of transformers

T = TypeVar("T")
Batch = list[tuple[str, Trial]]
Finished = dict[str, list[Row]]


class Workers:
    """`jobs` processes (by default one per core, or none for a small job or a model), or the Dask `cluster`."""

    def __init__(self, jobs: int | None = None, cluster: Any = None, cache: Cache = True) -> None:
        if jobs is not None and not (isinstance(jobs, int) and jobs > 0):
            raise PolicyError(f"jobs is a number of processes above 0, not {jobs!r}")
        self.jobs, self.cluster, self.cache, self.cells = jobs, cluster, cache, ResultCache(cache)
        self.reused = 0
        self._client: Any = None
        self._fed = 0
        self._tokenizers: dict[int, Tokenizer] = {}

    def __enter__(self) -> Self:
        if self.cluster is not None:
            self._client = _connect(self.cluster)
        return self

    def __exit__(self, *error: object) -> None:
        if self._client is not None and self._client is not self.cluster:
            self._client.close()

    def run(self, trials: Sequence[Trial], progress: bool = False) -> list[list[Row]]:
        """Each trial's rows. Equal trials run once, and one that raises gives a single row with status "failed"."""
        digests = _by_sample(sample_digest, trials)
        counting = _counting(trials, self._tokenizers)
        keys = [self.cells.key("rows", trial.key(digests[id(trial.sample)])) for trial in counting]
        unique = dict(zip(keys, trials, strict=True))
        done = {key: rows for key, trial in unique.items() if _storable(trial) and (rows := self.cells.get(key))}
        self.reused += sum(key in done for key in keys)
        # A remote worker cannot use this machine's cache folder.
        cache = self.cache if self._client is None else bool(self.cache)
        pending = [(key, replace(trial, cache=cache)) for key, trial in unique.items() if key not in done]
        with progress_bar(total=len(unique), initial=len(done), unit="run", disable=not progress) as bar:
            for finished in self._locally(pending) if self._client is None else self._on_cluster(pending):
                done |= finished
                bar.update(len(finished))
        return [done[key] for key in keys]

    def _locally(self, pending: Batch) -> Iterator[Finished]:
        sizes = _by_sample(_size, [trial for _, trial in pending])
        self._fed += sum(sizes[id(t.sample)] * (_BY_TURN if t.replay or t.sample.steps else 1) for _, t in pending)
        # A model uses every core by itself, and a user's own objects may not survive the trip to another process.
        stays = any(t.model or not _storable(t) or isinstance(t.tokenizer, Tokenizer) for _, t in pending)
        jobs = self.jobs or (1 if stays or self._fed < _WORTH_PROCESSES else joblib.cpu_count())
        if jobs == 1 or not pending:
            for batch in _batches(pending, _LOCAL_BATCH):
                yield from ({key: rows} for key, rows in _each(batch, self.cells, self._tokenizers))
            return
        batches = _batches(pending, min(_LOCAL_BATCH, -(-len(pending) // (4 * jobs))))
        parallel = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1, initializer=_set_up_worker)
        try:
            yield from parallel(joblib.delayed(_run)(batch, self.cells, {}) for batch in batches)
        except PicklingError as error:
            raise CtxlabError("a strategy, tokenizer or model cannot be sent to other processes; use jobs=1") from error
        except BrokenExecutor as error:
            cause = type(error).__name__
            raise CtxlabError(f"a worker process was lost ({cause}); run again with fewer jobs to resume") from error

    def _on_cluster(self, pending: Batch) -> Iterator[Finished]:
        distributed = require("distributed", "cluster")
        submit = self._client.submit
        batches = {submit(_Remote(batch), pure=False): batch for batch in _batches(pending, _CLUSTER_BATCH)}
        for future in distributed.as_completed(batches, loop=self._client.loop):
            try:
                finished = future.result()
            except CtxlabError:
                raise
            except Exception as error:  # it killed its workers, or they could not unpickle it
                finished = {key: _failure(trial, error) for key, trial in batches[future]}
            for key, trial in batches[future]:
                _keep(self.cells, key, trial, finished[key])
            future.release()
            yield finished


class _Remote:
    """A batch as one object, since Dask would search every message of a list for tasks."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.code = batch, code_digest()

    def __call__(self) -> Finished:
        if code_digest() != self.code:
            raise CtxlabError(
                "a Dask worker has other versions of ctxlab or its libraries, so its results could differ"
            )
        return _run(self.batch, ResultCache(False), {})


def _by_sample(measure: Callable[[Sample], T], trials: Iterable[Trial]) -> dict[int, T]:
    """A measure of each conversation by its `id`. Thousands of trials have only a few."""
    samples = {id(trial.sample): trial.sample for trial in trials}
    return {key: measure(sample) for key, sample in samples.items()}


def _size(sample: Sample) -> int:
    """In short messages."""
    return max(len(sample.messages), sum(map(len, map(content_text, sample.messages))) // _SHORT_MESSAGE_CHARS)


def _set_up_worker() -> None:
    from joblib.externals.loky import process_executor

    # joblib restarts a worker that grows by 300 MB, taking it for a leak. Loading the Chinese embedder adds more.
    # There is no public setting; joblib's version is bounded, and a test holds this.
    process_executor._MAX_MEMORY_LEAK_SIZE = _WORKER_GROWTH_BYTES
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # or the command waits a second for each worker's last collections


def _connect(cluster: Any) -> Any:
    distributed = require("distributed", "cluster")
    if isinstance(cluster, distributed.Client):
        return cluster
    try:
        client = distributed.Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise CtxlabError(f"cannot reach a Dask scheduler at {cluster}: {error}") from error
    try:
        client.wait_for_workers(1, timeout=CONNECT_SECONDS)
    except TimeoutError:
        client.close()
        raise CtxlabError(f"the Dask scheduler at {cluster} has no workers") from None
    return client


def _batches(pending: Batch, size: int) -> Iterator[Batch]:
    """A batch keeps to one model and conversation, so that its worker counts and embeds each message once."""
    order: dict[tuple[int, int], int] = {}

    def place(item: tuple[str, Trial]) -> tuple[int, int]:
        model = order.setdefault((id(item[1].model), 0), len(order))
        return model, order.setdefault((0, id(item[1].sample)), len(order))

    for _, group in groupby(sorted(pending, key=place), place):
        items = list(group)
        yield from (items[start : start + size] for start in range(0, len(items), size))


def _counting(trials: Iterable[Trial], loaded: dict[int, Tokenizer]) -> Iterator[Trial]:
    """The trials, sharing one loaded tokenizer, and so its counts, for each object or function that they name."""
    for trial in trials:
        if trial.tokenizer is not None and id(trial.tokenizer) not in loaded:
            loaded[id(trial.tokenizer)] = load_tokenizer(trial.tokenizer)
        yield replace(trial, tokenizer=loaded.get(id(trial.tokenizer)))


def _run(batch: Batch, cells: ResultCache, tokenizers: dict[int, Tokenizer]) -> Finished:
    return dict(_each(batch, cells, tokenizers))


def _each(batch: Batch, cells: ResultCache, tokenizers: dict[int, Tokenizer]) -> Iterator[tuple[str, list[Row]]]:
    """Each trial's key and rows, as it finishes."""
    if any(trial.counts_by_default for _, trial in batch):
        load_tokenizer()  # a failure ends the run, or each trial would wait on the network
    for place, run in together.runs(list(_counting((trial for _, trial in batch), tokenizers))):
        key, trial = batch[place]
        try:
            rows = [_trimmed(row) for row in run()]
        except Exception as error:
            rows = _failure(trial, error)
        _keep(cells, key, trial, rows)
        yield key, rows


def _trimmed(row: Row) -> Row:
    """Thousands of cells need no account of each miss, only of a prompt that could not be built."""
    why = row.pop("why", "")
    return {**row, "error": why} if row["status"] == "refused" else row


def _failure(trial: Trial, error: Exception) -> list[Row]:
    """Only ctxlab's own errors about settings are known to quote no transcript; others' words go in `detail`."""
    safe = isinstance(error, PolicyError | ModelError | BudgetError)
    cause = {"error": scrub(str(error))} if safe else {"error": type(error).__name__, "detail": scrub(str(error))}
    return [{"strategy": trial.strategy.name, "conversation": trial.sample.id, "status": "failed", **cause}]


def _storable(trial: Trial) -> bool:
    """A user's own strategy or summarizer can depend on anything, so no key could tell when it changes."""
    parts = (trial.strategy, getattr(trial.strategy, "summarizer", None) or trial.strategy)
    return all(type(part).__module__.startswith("ctxlab.") for part in parts)


def _keep(cells: ResultCache, key: str, trial: Trial, rows: list[Row]) -> None:
    if _storable(trial) and not any(row["status"] == "failed" for row in rows):
        cells.put(key, rows)
