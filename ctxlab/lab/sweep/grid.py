"""From a grid's axes to its cells: a strategy, a budget and a model each."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from os import PathLike, fspath
from typing import Any

from ctxlab import models
from ctxlab.errors import PolicyError, unknown
from ctxlab.lab import strategies
from ctxlab.lab.cache import plain
from ctxlab.lab.compare.reader import ANSWER_TOKENS
from ctxlab.lab.strategies import Layered, Strategy
from ctxlab.policy import LAYERS, Policy

AXES = (*Policy.model_fields, "strategy", "model", "precision")
MAX_CELLS = 20_000


@dataclass(frozen=True)
class Cell:
    """A point of the grid. One whose values cannot go together has an `error` and no strategy."""

    labels: dict[str, Any]
    strategy: Strategy | None = None
    budget: int = 0
    model: models.Model | None = None
    error: str = ""


def axes_of(grid: Mapping[str, Any]) -> dict[str, dict[Any, Any]]:
    """Each axis as its values by their labels."""
    if not isinstance(grid, Mapping) or not grid:
        raise PolicyError("a sweep needs a grid, such as {'facts_share': [0.1, 0.2]} or --grid facts_share=0.1,0.2")
    axes: dict[str, dict[Any, Any]] = {}
    for name, values in grid.items():
        if name not in AXES:
            raise PolicyError(unknown("axis", name, AXES))
        if name == "strategy":
            axes[name] = {strategy.name: strategy for strategy in strategies.resolve_all(values)}
            continue
        listed = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
        if name == "model":
            axes[name] = {_model_label(value): reader(value) for value in listed}
            if len(axes[name]) < len(listed):
                raise PolicyError("two models of the grid have the same name and precision")
        else:
            listed = [plain(value) if hasattr(value, "tolist") else value for value in listed]
            if not all(isinstance(value, str | int | float) for value in listed):
                raise PolicyError(f"the values of {name} must be numbers, text or booleans")
            axes[name] = {value: value for value in listed}
        if not axes[name]:
            raise PolicyError(f"the axis {name} has no values")
    if (size := prod(map(len, axes.values()))) > MAX_CELLS:
        raise PolicyError(f"the grid has {size:,} cells, and the limit is {MAX_CELLS:,}")
    return axes


def cells_of(axes: Mapping[str, Mapping[Any, Any]], strategy: Strategy, window: int, model: Any) -> list[Cell]:
    cells, readers = [], {}
    fixed: dict[str, Any] = {
        "strategy": strategy,
        "window": window,
        "reply": 0,
        "model": reader(model),
        "precision": None,
    }
    for point in product(*axes.values()):
        labels = dict(zip(axes, point, strict=True))
        fields = fixed | {name: axes[name][label] for name, label in labels.items()}
        chosen, size, reply, named, precision = map(fields.pop, fixed)
        try:
            if (id(named), precision) not in readers:
                readers[id(named), precision] = _at_precision(named, precision)
            cell_model, budget = readers[id(named), precision], Policy(window=size, reply=reply).budget
            if cell_model and budget > cell_model.window - ANSWER_TOKENS:
                raise PolicyError(f"a window of {budget:,} and an answer pass the model's {cell_model.window:,}")
            if isinstance(chosen, Layered):
                chosen = replace(chosen, policy=changed(chosen.policy, fields))
            cells.append(Cell(labels, chosen, budget, cell_model))
        except PolicyError as error:
            cells.append(Cell(labels, error=str(error)))
    return cells


def changed(policy: Policy, fields: Mapping[str, Any]) -> Policy:
    """The policy with other values. The shares that are not named divide the rest in their present proportions."""
    shares = {layer: fields[f"{layer}_share"] for layer in LAYERS if f"{layer}_share" in fields}
    if not all(isinstance(share, int | float) for share in shares.values()):
        raise PolicyError(f"a share is a number from 0 to 1, unlike {', '.join(map(repr, shares.values()))}")
    policy = policy.replace(**{name: value for name, value in fields.items() if not name.endswith("_share")})
    return policy.with_shares(**shares) if shares else policy


def reader(model: Any) -> models.Model | None:
    return None if model is None or str(model).lower() == "none" else models.resolve(model)


def strategy_of(policy: Any) -> Strategy:
    return strategies.resolve(fspath(policy) if isinstance(policy, PathLike) else policy or "default")


def _model_label(model: Any) -> str:
    found = reader(model)
    precision = getattr(found, "precision", "auto")
    return found.name.rstrip("/").rpartition("/")[2] + f"@{precision}" * (precision != "auto") if found else "none"


def _at_precision(model: models.Model | None, precision: Any) -> models.Model | None:
    if precision is None:
        return model
    if not isinstance(model, models.Local):
        raise PolicyError("a precision can be swept only with a local model")
    return replace(model, precision=precision)
