"""An agent's steps: a tool call with its result, or a fenced command with the user message that it printed."""

import re
from collections.abc import Sequence

from ctxlab.messages import Message
from ctxlab.text.blocks import blocks
from ctxlab.text.memo import remembered
from ctxlab.text.words import clipped

_CALL = re.compile(r"^[\w.-]+\(", re.MULTILINE)
_TAG = re.compile(r"\s*<\w[^<>\n]{0,60}>")
# How programs report a failure, in the convention of compilers, shells, test runners and HTTP APIs.
_FAILURE = re.compile(
    r"\b(?:FAIL(?:ED|URE)?|ERROR|FATAL)\b|(?:[Ee]rror|Exception|[Ff]atal|[Ff]ailed)\"?:(?!\s*(?:null|$))"
)
_LOOKED_AT_CHARS = 20_000


def is_output(message: Message, previous: Message | None) -> bool:
    """Whether a program wrote a message."""
    if message.role != "user" or previous is None:
        return message.role == "tool"
    if previous.role != "assistant" or not previous.text[-8:].rstrip().endswith("```"):
        return False
    return bool(_TAG.match(message.text)) or blocks(message.text)[0].kind == "data"


def command(message: Message, output: Message) -> str:
    """What an assistant's message had run to get an output: its tool calls, or else the fenced block that ends it."""
    if output.role == "tool":
        return message.text[call.start() :] if (call := _CALL.search(message.text)) else ""
    last = blocks(message.text)[-1]
    return message.text[last.start : last.end].partition("\n")[2].rstrip("`\n ") if last.kind == "code" else ""


def command_of(messages: Sequence[Message], place: int) -> str:
    """The command, or the parallel calls, that printed `messages[place]`, or nothing if that is no output."""
    output, caller = messages[place], place - 1
    if caller < 0 or not is_output(output, messages[caller]):
        return ""
    while caller > 0 and messages[caller].role == "tool":
        caller -= 1
    return command(messages[caller], output) if messages[caller].role == "assistant" else ""


def brief(command: str, size: int) -> str:
    """A command in at most `size` bytes: parallel calls side by side, or a script's first line."""
    lines = command.strip().splitlines() or [""]
    return clipped("; ".join(lines) if _CALL.match(command) else lines[0], size)


@remembered(2**6)  # a long message is cut anew for each prompt
def failures(output: str) -> Sequence[str]:
    """The lines of an output that report a failure."""
    if not _FAILURE.search(tail := output[-_LOOKED_AT_CHARS:]):
        return []
    return [line.strip() for line in tail.splitlines() if _FAILURE.search(line) and not line.startswith((" ", "\t"))]
