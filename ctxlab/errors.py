"""Every error that ctxlab raises on purpose."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from importlib.metadata import PackageNotFoundError, requires
from types import ModuleType


class CtxlabError(Exception):
    """The base of all ctxlab's errors. The message names the cause in one line."""


class PolicyError(CtxlabError, ValueError):
    """A policy, or another setting, is invalid."""


class InputError(CtxlabError, ValueError):
    """A message or a file cannot be read."""


class BudgetError(CtxlabError):
    """Something that must be in the prompt does not fit."""


class StoreError(CtxlabError):
    """A store cannot be opened, read or written."""


class ModelError(CtxlabError):
    """A tokenizer, embedder or language model cannot be loaded or run."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> str:
    """Describe a name that is not among the choices, with the nearest one if there is any."""
    options = list(choices)
    close = get_close_matches(str(name).lower(), options, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(options)}"
    return f"unknown {kind} {name!r}; {hint}"


def require(module: str, extra: str) -> ModuleType:
    """Import a module that belongs to an optional extra."""
    try:
        return import_module(module)
    except ImportError as error:
        install = "pip install " + " ".join(f'"{each}"' for each in _requirements(extra) or [module.partition(".")[0]])
        instead = "; or use --model none, which needs no model" if extra == "models" else ""
        raise CtxlabError(
            f"{module} is needed for this ({error}). It comes with ctxlab's [{extra}] extra: {install}{instead}"
        ) from error


def _requirements(extra: str) -> list[str]:
    """An extra's packages. Naming them works alike whether ctxlab came from a folder, a wheel or git."""
    try:
        declared = requires("ctxlab") or []
    except PackageNotFoundError:
        return []
    marker = re.compile(rf"""extra == ['"]{extra}['"]""")
    return [line.partition(";")[0].strip() for line in declared if marker.search(line)]
