"""Decides when and where a chat compacts: inline, or in the background when a model has to be called.

Planning and committing hold the chat's lock and take milliseconds. The model is called between them, under the
store's lease, and a commit that finds the chat changed is discarded.
"""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from threading import RLock
from typing import NamedTuple

from ctxlab.engine import compaction
from ctxlab.engine.debounce import Debouncer
from ctxlab.engine.state import ChatState
from ctxlab.engine.store import Store
from ctxlab.errors import CtxlabError, StoreError
from ctxlab.layers.facts import Extractor
from ctxlab.layers.memory import Compaction
from ctxlab.layers.recall.retriever import HybridRetriever
from ctxlab.layers.summaries.summary import Summarizer
from ctxlab.layers.summaries.written import ModelCalls

logger = logging.getLogger("ctxlab")

_POLL_SECONDS = 0.05  # between tries for a lease that another handle holds
_EARLY_PASSAGES = 32  # embedded with each message while the first compaction draws near


class _Job(NamedTuple):
    plan: compaction.Plan
    models: ModelCalls
    state: ChatState
    rewinds: int
    version: tuple[int, int]
    began: float


class Scheduler:
    def __init__(self, store: Store, lock: "RLock", summarizer: Summarizer | None, extractor: Extractor | None) -> None:
        self._store, self._lock, self._summarizer, self._extractor = store, lock, summarizer, extractor
        self._policy = policy = store.state.setup.policy
        self._modelled = summarizer is not None or extractor is not None
        background = self._modelled and policy.background
        self._worker = Debouncer(self._work, policy.debounce, policy.max_wait) if background else None
        self._job: _Job | None = None  # the one that is calling a model
        self._lease = ExitStack()
        self._closing = self._stopped = False
        self.after_commit: Callable[[], None] | None = None  # called once, with the lock held

    def absorb(self) -> None:
        """Append the backlog, compacting on the way or setting the worker to. The caller holds the lock."""
        store, before = self._store, self._store.state.memory
        try:
            while store.state.backlog:
                store.state.append(store.state.backlog.popleft())
                if not self._modelled:
                    self._without_models()
                elif not self._worker and self._plan():
                    self._attempt()
        except StoreError as error:
            logger.warning("The messages are stored, but compaction has to wait: %s", error)
        finally:
            store.state.drain()
        self._work_ahead(compacted=store.state.memory is not before)
        self.schedule()
        store.save_indexes()

    def schedule(self) -> None:
        """Set the worker to compact, if that is due. The caller holds the lock."""
        if self._worker and not self._stopped and (plan := self._plan()):
            self._worker.request(urgent=plan.rewrite)

    def wait(self, timeout: float | None) -> bool:
        return self._worker.wait(timeout) if self._worker else True

    def abandon(self) -> None:
        """Make no further model call for the compaction under way. The caller holds the lock."""
        if self._job:
            self._job.models.summarizer = self._job.models.extractor = None

    def close(self, timeout: float) -> None:
        """Let a pending compaction finish. If that takes too long the model-free one stands in, so none is lost."""
        self._closing = True
        idle = False
        try:
            idle = self.wait(timeout)
        finally:
            with self._lock:
                self._stopped = True
                self.abandon()
                if not idle and self._plan():
                    logger.warning("The chat closed before its summary came; the model-free result is used.")
                    with suppress(StoreError):
                        self._without_models()
                self._lease.close()

    def _work_ahead(self, *, compacted: bool) -> None:
        """Facts and the index wait while a chat is short. They start halfway to the first compaction, to spare it."""
        state = self._store.state
        folded = state.memory.folded
        if not (folded or 2 * state.log.totals[-1] > state.budget.trigger):
            return
        state.log.catch_up()
        if isinstance(retriever := state.log.retriever, HybridRetriever):
            # From then on, passages are embedded in batches: at each compaction, or for a search.
            retriever.catch_up(None if compacted else 0 if folded else _EARLY_PASSAGES)

    def _plan(self) -> compaction.Plan | None:
        state = self._store.state
        return compaction.plan(state.memory, state.log, state.budget)

    def _work(self) -> None:
        try:
            if not self._attempt():
                if self._closing:  # the holder looks again when it is done
                    return
                time.sleep(_POLL_SECONDS)
            with self._lock:
                if not self._stopped:
                    self._store.sync()
                    self.schedule()
        except Exception as error:  # the next message tries again
            # Only ctxlab's own errors are known not to quote the conversation.
            logger.warning("Compaction failed: %s", error if isinstance(error, CtxlabError) else type(error).__name__)

    def _attempt(self) -> bool:
        """One compaction with the models, if one is due. False if another handle holds the lease."""
        try:
            with self._lock:
                if self._stopped or not self._lease.enter_context(self._store.lease()):
                    return False
                self._store.sync()  # the last holder may have done the work
                self._job = job = self._begin(self._summarizer, self._extractor)
            if job:
                self._finish(job)
            return True
        finally:
            with self._lock:
                self._job = None
                self._lease.close()

    def _without_models(self) -> None:
        if job := self._begin(None, None):
            self._finish(job)

    def _begin(self, summarizer: Summarizer | None, extractor: Extractor | None) -> _Job | None:
        state = self._store.state
        if not (plan := self._plan()):
            return None
        models = ModelCalls(summarizer, extractor, self._policy.summary_timeout, state.setup.redact)
        return _Job(plan, models, state, state.rewinds, state.version, time.perf_counter())

    def _finish(self, job: _Job) -> None:
        plan, models = job.plan, job.models
        written, statements = compaction.write(plan, self._policy, models)
        with self._lock:
            if self._stopped and job is self._job:
                return
            with self._store.changing() as state:
                # The range stands unless the chat was rewound, or `forget` has replaced the whole state.
                sound = state is job.state and state.rewinds == job.rewinds
                sound = sound and state.memory.folded == plan.memory.folded
                sound = sound and (self._policy.commit_check == "range" or state.version == job.version)
                if sound:
                    state.refit(written, "model", statements)
                if sound or models.calls:
                    span = len(state.log.messages), plan.rounds[0][0].index, plan.end - 1, plan.held
                    seconds = time.perf_counter() - job.began
                    state.compactions.append(Compaction(*span, models.calls, models.failures, seconds, not sound))
            if sound and (notify := self.after_commit):
                self.after_commit = None
                notify()
