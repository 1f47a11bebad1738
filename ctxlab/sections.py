"""The labels of a prompt's sections, and the rule that keeps remembered text from forging them."""

import re
from collections.abc import Sequence
from datetime import date
from functools import cache, lru_cache

from ctxlab.layers.dates import MONTHS
from ctxlab.text import squeeze

LABELS = {
    "facts": ("[Facts]", "[事实]"),
    "summaries": ("[Summary of earlier turns]", "[摘要]"),
    "recall": ("[Recalled messages]", "[历史消息]"),
    "best": ("[Most relevant]", "[最相关]"),
    "updates": ("[Updated facts]", "[事实更新]"),
    "question": ("Question:", "问题："),
    "input": ("[Current message]", "[当前消息]"),
}
_NAMES = "|".join(re.escape(label[1:-1]) for pair in LABELS.values() for label in pair if label[0] == "[")
_LABEL = re.compile(rf"\[(?=\s*(?:{_NAMES}|state|状态))", re.IGNORECASE)


def section(name: str, lines: Sequence[str], *, chinese: bool, labels: bool = True) -> str:
    return "\n".join([LABELS[name][chinese], *lines] if labels and lines else lines)


@lru_cache(maxsize=2**12)
def inert(text: str, special: tuple[str, ...] = ()) -> str:
    """Text on one line, in which no label opens a section and no special token opens a role."""
    text = _LABEL.sub("[\\\\", squeeze(text))
    return _special_tokens(special).sub(lambda found: f"{found[0]}\\", text)


@cache
def _special_tokens(special: tuple[str, ...]) -> re.Pattern[str]:
    """Matches the first character of a special token: this tokenizer's, or the usual shapes of other models'."""
    shapes = [r"<[|｜][^\s<>]{1,40}[|｜]>", r"\[/?INST\]", r"<</?SYS>>", r"<(?:start|end)_of_turn>"]
    others = [re.escape(token) for token in special if len(token) > 1 and not re.fullmatch(shapes[0], token)]
    return re.compile(f"(?={'|'.join(shapes + others)}).")


def day(when: date, chinese: bool) -> str:
    """A date in words, whatever the process's locale."""
    if chinese:
        return f"{when.year}年{when.month}月{when.day}日"
    return f"{when.day} {MONTHS[when.month - 1]} {when.year}"
