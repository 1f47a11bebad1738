"""The labels of a prompt's sections."""

from collections.abc import Sequence
from datetime import date

from ctxlab.text.vocabulary import MONTHS

LABELS = {
    "facts": ("[Facts]", "[事实]"),
    "summaries": ("[Summary of earlier turns]", "[摘要]"),
    "recall": ("[Recalled messages]", "[历史消息]"),
    "best": ("[Most relevant]", "[最相关]"),
    "updates": ("[Updated facts]", "[事实更新]"),
    "question": ("Question:", "问题："),
    "output": ("[Latest output]", "[最新输出]"),
    "input": ("[Current message]", "[当前消息]"),
}


def section(name: str, lines: Sequence[str], *, chinese: bool, labels: bool = True) -> str:
    return "\n".join([LABELS[name][chinese], *lines] if labels and lines else lines)


def day(when: date, chinese: bool) -> str:
    """A date in words, whatever the process's locale."""
    if chinese:
        return f"{when.year}年{when.month}月{when.day}日"
    return f"{when.day} {MONTHS[when.month - 1]} {when.year}"
