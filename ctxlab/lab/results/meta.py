"""What a result records about its own run: enough to repeat it, and nothing private to the machine."""

import os
import platform
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from numbers import Real
from pathlib import Path, PurePath
from typing import Any

import psutil
from pydantic import BaseModel

from ctxlab import __version__
from ctxlab.lab.cache import installed, plain
from ctxlab.policy import Policy

HELD = "..."  # stands for a setting that was held in memory
_LIBRARIES = ("transformers", "tokenizers", "torch", "bitsandbytes", "onnxruntime", "numpy", "pandas", "optuna")
_SECRET_KEY = re.compile(r"(^|[_-])(api_?key|token|password|secret|authorization|headers)$", re.IGNORECASE)
_URL = re.compile(r"\b([a-z][a-z0-9+]{1,20}://)[^\s'\"]+")
_PATH = re.compile(r"(?<![^\s'\"=(\[,])(?:~|\.\.?|[A-Za-z]:)?(?:[/\\][^\s/\\'\"]+)+[/\\]([^\s/\\'\"]+)[/\\]?")
_WHOLE_PATH = re.compile(r"(?:~|\.\.?|[A-Za-z]:)?[/\\](?:[^\n:]*[/\\])?([^\n:/\\]+)[/\\]?")


def describe_run(verb: str, **settings: Any) -> dict[str, Any]:
    """The start of a result's meta: the call that repeats it, its settings, the date, versions and hardware.

    A setting that cannot be written as code stands in the call as HELD, which a report turns into a variable.
    """
    written = {name: _code(value) for name, value in settings.items() if value is not None and _is_public(name)}
    arguments = ", ".join(f"{name}={code or repr(HELD)}" for name, code in written.items())
    return {
        "command": f"ctxlab.{verb}({arguments})",
        "settings": scrub(settings),
        "date": datetime.now(UTC).date().isoformat(),
        "versions": {"ctxlab": __version__, "python": platform.python_version(), **installed(*_LIBRARIES)},
        "hardware": hardware(),
    }


def _code(value: Any) -> str | None:
    """Python that gives the value, without anything private. None if there is no such code."""
    if isinstance(value, Policy):
        return f"ctxlab.{value!r}"
    if isinstance(value, Mapping):
        items = {key: _code(value[key]) for key in value if _is_public(key)}
        return f"{{{', '.join(f'{key!r}: {code}' for key, code in items.items())}}}" if all(items.values()) else None
    if isinstance(value, list | tuple | range):
        codes = list(map(_code, value))
        return f"[{', '.join(map(str, codes))}]" if all(codes) else None
    if value is None or isinstance(value, str | Real | os.PathLike | BaseModel) or hasattr(value, "tolist"):
        return repr(scrub(value))
    return None


def _is_public(key: object) -> bool:
    return not _SECRET_KEY.search(str(key))


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    processor = named[1] if named else platform.processor() or platform.machine()
    return f"{processor}, {cores} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}"


def scrub(value: Any) -> Any:
    """The value as JSON data, with paths cut to their last part, and without credentials or server addresses."""
    if isinstance(value, os.PathLike):
        return PurePath(value).name
    if isinstance(value, str):
        if whole := _WHOLE_PATH.fullmatch(value):
            return whole[1]
        return _PATH.sub(r"\1", _URL.sub(r"\1HOST", value))
    if isinstance(value, Mapping):
        return {str(key): scrub(item) for key, item in value.items() if _is_public(key)}
    if isinstance(value, list | tuple):
        return [scrub(item) for item in value]
    if value is None or type(value) in (bool, int, float):
        return value
    try:
        return scrub(plain(value))
    except TypeError:  # a repr could hold anything
        return getattr(value, "__name__", type(value).__name__)
