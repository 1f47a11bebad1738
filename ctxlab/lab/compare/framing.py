"""How a question is put to the reader: in the same words, whichever strategy chose the context.

A small reader's score depends more on wording than on context. Given a history as chat turns, it imitates the earlier
replies and does not answer. So the lab keeps what a strategy selected, and words the question, its date and the
closing instruction itself.
"""

import re
from collections.abc import Sequence
from typing import Literal, get_args

from ctxlab.lab.data import Question
from ctxlab.lab.strategies.base import day, is_rule
from ctxlab.messages import MessageDict, content_text, full_text, media_parts
from ctxlab.text.tokens import Tokenizer
from ctxlab.text.words import has_chinese

Framing = Literal["transcript", "chat"]
FRAMINGS: tuple[Framing, ...] = get_args(Framing)

# Each pair is English, then Chinese.
CLOSING = (
    "Answer with a short phrase, using exact words from the conversation.\nShort answer:",
    "请用对话中的原话简短回答。\n简短回答：",
)
_QUESTION = ("Question: ", "问题：")
_OWN_LABEL = re.compile(r"(?:\[[^\[\]\n]{1,20}\d{4}\] )?(?:(?:Question:|问题：)\s?)?\Z")
_LONGEST_LABEL = 40  # characters
_JOINING_TOKENS = 8  # the blank lines between the parts


def framed(prompt: Sequence[MessageDict], question: Question, framing: Framing = "transcript") -> list[MessageDict]:
    """A strategy's prompt as the reader gets it.

    "transcript" writes the turns out in one user message, and "chat" leaves them as turns. Either way the strategy's
    own label and date for the question give way to the lab's.
    """
    *earlier, last = prompt
    if last["role"] != "user":
        earlier, last = list(prompt), {"role": "user", "content": ""}
    parts = [*_around(content_text(last), question.text), _asking(question)]
    media = media_parts(last)
    if framing == "transcript":
        turns = [message for message in earlier if not is_rule(message)]
        parts.insert(0, "\n".join(f"{turn['role'].capitalize()}: {full_text(turn)}" for turn in turns))
        media = [part for turn in turns for part in media_parts(turn)] + media
        earlier = [message for message in earlier if is_rule(message)]
    text = "\n\n".join(filter(None, parts))
    return [*earlier, {"role": "user", "content": [*media, {"type": "text", "text": text}] if media else text}]


def added_tokens(question: Question, tokenizer: Tokenizer) -> int:
    """What framing adds to a prompt. It is outside the budget, and must fit the reader's window."""
    return tokenizer.count(_asking(question)) - tokenizer.count(question.text) + _JOINING_TOKENS


def _asking(question: Question) -> str:
    chinese, today = has_chinese(question.text), day({"time": question.time})
    return f"{today and f'[{today}] '}{_QUESTION[chinese]}{question.text}\n{CLOSING[chinese]}"


def _around(text: str, question: str) -> tuple[str, str]:
    """What a strategy put before and after the question in its last message, less its own label for the question."""
    before, found, after = text.rpartition(question or "\0")
    if not found:
        return text.strip(), ""
    label = _OWN_LABEL.search(before, max(0, len(before) - _LONGEST_LABEL))
    return before[: label.start() if label else None].strip(), after.strip()
