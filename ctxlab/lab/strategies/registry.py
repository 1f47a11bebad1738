"""Strategies by name."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import fields, replace
from functools import partial
from os import PathLike, fspath
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from ctxlab.errors import PolicyError, require, unknown
from ctxlab.lab.plugins import imported
from ctxlab.lab.strategies.agents import MaskOutputs, TaskWindow
from ctxlab.lab.strategies.base import Strategy
from ctxlab.lab.strategies.cached import SummaryInBlocks
from ctxlab.lab.strategies.layered import Layered
from ctxlab.lab.strategies.pruning import LLMLingua
from ctxlab.lab.strategies.retrieval import BM25, Dense
from ctxlab.lab.strategies.summary import WindowAndSummary
from ctxlab.lab.strategies.windows import Full, Truncate, Window
from ctxlab.policy import PRESETS, Policy

_BASELINES: dict[str, Callable[..., Strategy]] = {
    "full": Full,
    "truncate": Truncate,
    "window": Window,
    "user_only": partial(Window, role="user"),
    "summary": WindowAndSummary,
    "bm25": BM25,
    "dense": Dense,
}
NAMES = (*_BASELINES, "on_device", "service", "default")  # compared when none is named
_BASELINES |= {
    "user_bm25": partial(BM25, role="user"),
    "user_dense": partial(Dense, role="user"),
    "task_window": TaskWindow,
    "mask": MaskOutputs,
    "cached_summary": SummaryInBlocks,
    "llmlingua": LLMLingua,
}
PEERS = {  # in ctxlab.lab.peers
    "trim_messages": "langchain.TrimMessages",
    "langchain_summary": "langchain.LangChainSummary",
    "langmem": "langchain.LangMem",
    "llamaindex": "llamaindex.LlamaIndex",
    "mem0": "mem0.Mem0",
}


def resolve(strategy: Any) -> Strategy:
    """A strategy from a name, a policy file, a `Policy`, or a `Strategy` or its class.

    A class of your own is named as "mine.py:Class" or "package.module:Class". Any name or file takes options.

    >>> resolve("bm25:order=rank,share=0.25").share
    0.25
    """
    if isinstance(strategy, type) and issubclass(strategy, Strategy):
        return strategy()
    if isinstance(strategy, Strategy):
        return strategy if strategy.name else _named(strategy, type(strategy).__name__)
    if isinstance(strategy, Policy):
        return Layered(strategy, name="policy")
    if not isinstance(strategy := fspath(strategy) if isinstance(strategy, PathLike) else strategy, str):
        raise PolicyError(f"a strategy is a name, a policy file, a Policy or a Strategy, not {strategy!r}")
    name, _, listed = strategy.rpartition(":") if "=" in strategy else (strategy, "", "")
    options: dict[str, Any] = dict(option.strip().partition("=")[::2] for option in listed.split(",") if option)
    if name in PRESETS:
        return Layered(Policy.preset(name, **options), name=strategy)
    if name.endswith(".toml"):
        return Layered(Policy.load(name).replace(**options), name=strategy.replace("\\", "/").rpartition("/")[2])
    if name in PEERS:
        module, peer = PEERS[name].split(".")
        return _with_options(getattr(require(f"ctxlab.lab.peers.{module}", "peers"), peer)(name=strategy), options)
    if ":" in name and name.partition(":")[0] not in (*_BASELINES, *PRESETS, *PEERS):
        own = imported(name)
        if not (isinstance(own, Strategy) or (isinstance(own, type) and issubclass(own, Strategy))):
            raise PolicyError(f"{name} is not a Strategy or a subclass of it")
        label = strategy[len(name.rpartition(":")[0]) + 1 :]
        return _with_options(_named(resolve(own), label), options)
    if name not in _BASELINES:
        raise PolicyError(unknown("strategy", name or strategy, (*_BASELINES, *PRESETS, *PEERS)))
    return _with_options(_BASELINES[name](name=strategy), options)


def resolve_all(strategies: Any) -> list[Strategy]:
    """Strategies with distinct names, from one, from several, or from a dict of them by name."""
    if isinstance(strategies, Mapping):
        found = [_named(resolve(strategy), str(name)) for name, strategy in strategies.items()]
    else:
        several = isinstance(strategies, Iterable) and not isinstance(strategies, str | Policy)
        found = [resolve(strategy) for strategy in (strategies if several else [strategies])]
    names = [strategy.name for strategy in found]
    if not names:
        raise PolicyError("there is no strategy to compare")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise PolicyError(f"two strategies are named {repeated[0]!r}; give them as a dict from name to strategy")
    return found


def _named(strategy: Strategy, name: str) -> Strategy:
    renamed = copy(strategy)
    renamed.name = name
    return renamed


def _with_options(strategy: Strategy, options: Mapping[str, str]) -> Strategy:
    if not options:
        return strategy
    types, known = get_type_hints(type(strategy)), [field.name for field in fields(strategy)]
    values = {}
    for option, text in options.items():
        if option not in known:
            raise PolicyError(unknown("option", option, known))
        try:
            values[option] = TypeAdapter(types[option]).validate_python(text)
        except ValidationError as error:
            raise PolicyError(f"{option} = {text!r}: {error.errors()[0]['msg'].lower()}") from None
    return replace(strategy, **values)
