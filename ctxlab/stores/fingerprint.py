"""Digests of ctxlab's own code, so that whatever was derived by other code is known to be stale."""

import hashlib
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


@cache
def source_digest(*modules: str) -> str:
    """Of modules or whole packages, named as in `"layers"` or `"text.tokens"`. With none, of all ctxlab.

    A name that matches nothing is an error, so moving a module cannot leave it out unnoticed.
    """
    digest = hashlib.sha256()
    for module in modules or [""]:
        base = PACKAGE.joinpath(*module.split("."))
        found = base.rglob("*.*") if base.is_dir() else [base.with_suffix(".py")]
        if not (paths := sorted(path for path in found if path.is_file() and "__pycache__" not in path.parts)):
            raise ValueError(f"ctxlab has no module {module!r}")
        for path in paths:
            digest.update(path.read_bytes() + b"\0")
    return digest.hexdigest()
