"""A chat's settings as they are stored, and the stamp that tells when its derived rows are stale."""

import hashlib
import json
import re
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

from ctxlab.engine.state import Setup
from ctxlab.errors import StoreError
from ctxlab.fsm import Machine
from ctxlab.policy import Policy
from ctxlab.redact import Redactor
from ctxlab.stores.fingerprint import source_digest

_READERS = ("messages", "content", "text", "redact", "fsm", "layers", "engine.state")
_TIMING = {"background", "debounce", "max_wait", "summary_timeout", "commit_check"}  # these change nothing derived


def columns(setup: Setup) -> dict[str, str]:
    """The `settings`, `instructions` and `stamp` of a chat's row."""
    own_machine = setup.machine is not Machine.default(setup.policy.pass_through)
    patterns = {kind: re.compile(pattern) for kind, pattern in setup.redactor.extra.items()}
    rules = {
        "machine": setup.machine.model_dump(mode="json") if own_machine else None,
        "secrets": {kind: [pattern.pattern, pattern.flags] for kind, pattern in patterns.items()},
    }
    settings = {"policy": setup.policy.model_dump(), "tokenizer": setup.tokenizer.name, "named": setup.named, **rules}
    code = [source_digest(*_READERS), _library_versions()]
    stamp = [code, setup.tokenizer.fingerprint, setup.policy.model_dump(exclude=_TIMING), rules]
    return {
        "settings": json.dumps(settings),
        "instructions": instructions(setup),
        "stamp": hashlib.sha256(json.dumps(stamp).encode()).hexdigest(),
    }


def instructions(setup: Setup) -> str:
    return json.dumps([setup.system, setup.tools])


def restored(settings: str, instructed: str, given: Mapping[str, Any]) -> Setup:
    """What the user names now, and for the rest what the chat had."""
    stored, (system, tools) = json.loads(settings), json.loads(instructed)
    if not (stored["named"] or "tokenizer" in given):
        raise StoreError(f"this chat is counted with {stored['tokenizer']}, which cannot be stored; pass tokenizer=")
    had = {
        "policy": Policy(**{name: value for name, value in stored["policy"].items() if name in Policy.model_fields}),
        "system": system,
        "tools": tools,
        "tokenizer": stored["tokenizer"],
        "machine": stored["machine"] and Machine(**stored["machine"]),
        "redactor": Redactor({kind: re.compile(*pattern) for kind, pattern in stored["secrets"].items()}),
    }
    return Setup.of(**{**had, **given})


@cache
def _library_versions() -> list[str]:
    return [version(name) for name in ("rjieba", "PyStemmer")]
