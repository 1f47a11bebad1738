"""A user's own strategy or metric, named as text: "package.module:name" or "file.py:name"."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from ctxlab.errors import InputError


def imported(name: str) -> Any:
    """The object that the name points at. Its module is run, as by `import`."""
    source, _, attribute = name.rpartition(":")
    try:
        if source.endswith(".py"):
            return getattr(_module_at(Path(source).expanduser().resolve()), attribute)
        return resolve_name(name)
    except (ImportError, OSError, AttributeError, ValueError, SyntaxError) as error:
        raise InputError(f"cannot load {name}: {error}; name it as FILE.py:NAME or MODULE:NAME") from error


def _module_at(path: Path) -> ModuleType:
    """A dataclass looks its module up by name, so the file is registered, under a name that no package has."""
    spec = spec_from_file_location(f"own_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
