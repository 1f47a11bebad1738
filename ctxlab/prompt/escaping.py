"""Keeps what people and tools wrote from opening a section or a role in a prompt."""

import re
from functools import cache, lru_cache

from ctxlab.prompt.sections import LABELS

_NAMES = "|".join(re.escape(label[1:-1]) for pair in LABELS.values() for label in pair if label[0] == "[")
_LABEL = re.compile(rf"\[(?=\s*(?:{_NAMES}|state|状态))", re.IGNORECASE)


@lru_cache(maxsize=2**12)
def escaped(text: str, special: tuple[str, ...] = ()) -> str:
    """The text, changed only so that no label opens a section and no special token opens a role."""
    text = _LABEL.sub("[\\\\", text)
    return _special_tokens(special).sub(lambda found: f"{found[0]}\\", text)


@cache
def _special_tokens(special: tuple[str, ...]) -> re.Pattern[str]:
    """Matches the first character of a special token: this tokenizer's, or the usual shapes of other models'."""
    shapes = [r"<[|｜][^\s<>]{1,40}[|｜]>", r"\[/?INST\]", r"<</?SYS>>", r"<(?:start|end)_of_turn>"]
    others = [re.escape(token) for token in special if len(token) > 1 and not re.fullmatch(shapes[0], token)]
    return re.compile(f"(?={'|'.join(shapes + others)}).")
