"""Trials of policies that read one conversation alike share that work. Their rows are those that each gives alone."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import cast

from ctxlab.lab.compare.trial import Row, Trial
from ctxlab.lab.strategies import Layered
from ctxlab.lab.strategies.reading import reading_fields, search_fields

Run = Callable[[], list[Row]]


def runs(trials: Sequence[Trial]) -> Iterator[tuple[int, Run]]:
    """Each trial's place, and what is left to do for its rows. The trials are all of one conversation."""
    groups = defaultdict(list)
    for place, trial in enumerate(trials):
        groups[_kinship(trial) or place].append(place)
    for places in groups.values():
        places.sort(key=lambda place: trials[place].window)
        yield from zip(places, _begun([trials[place] for place in places]), strict=True)


def _begun(kin: Sequence[Trial]) -> list[Run]:
    """A trial that fails, as one with too small a window does, ends up alone and reports its own error."""
    if len(kin) == 1:
        return [kin[0].run]
    try:
        return _begun_together(kin)
    except Exception:
        return _begun(kin[: len(kin) // 2]) + _begun(kin[len(kin) // 2 :])


def _kinship(trial: Trial) -> Hashable:
    """Equal for trials that can share their work, and None for one that cannot."""
    if not (isinstance(strategy := trial.strategy, Layered) and strategy.can_share):
        return None
    searching = search_fields(strategy.policy_for(trial.setting)) if trial.replay or trial.sample.steps else ()
    return trial.setting.tokenizer, trial.replay, *reading_fields(strategy.policy).values(), *searching


def _begun_together(trials: Sequence[Trial]) -> list[Run]:
    first, kin = trials[0], [cast(Layered, trial.strategy) for trial in trials]
    settings = [trial.setting for trial in trials]
    turns: list[list[Row]] = [[] for _ in trials]
    if first.replay or first.sample.steps:
        started = Layered.all_started(kin, settings, first.sample.messages)
        for _ in zip(*map(Trial.walk, trials, started, turns), strict=True):
            pass
    told = Layered.all_told(kin, settings, first.history)
    return [partial(trial.run, told=each, turns=rows) for trial, each, rows in zip(trials, told, turns, strict=True)]
