"""A user's own strategy or metric, named as text: "package.module:name" or "file.py:name"."""

import runpy
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from ctxlab.errors import InputError


def imported(name: str) -> Any:
    """The object that the name points at. Its module is run, as by `import`."""
    source, _, attribute = name.rpartition(":")
    try:
        if source.endswith(".py"):
            return runpy.run_path(str(Path(source).expanduser()), run_name=Path(source).stem)[attribute]
        return resolve_name(name)
    except (ImportError, OSError, AttributeError, KeyError, ValueError, SyntaxError) as error:
        cause = f"it defines no {attribute}" if error.args == (attribute,) else error
        raise InputError(f"cannot load {name}: {cause}; name it as FILE.py:NAME or MODULE:NAME") from error
