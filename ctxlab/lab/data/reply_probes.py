"""Questions about what the assistant wrote long ago, made from a chat's structure: its functions and its advice.

Public sets ask almost only about the user's messages, so a method that dropped every reply would do well on them.
"""

import math
import random
import re
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, groupby, takewhile

from ctxlab.lab.data.markup import code_ranges, identifiers, prose_ranges
from ctxlab.lab.data.samples import Question, Quote
from ctxlab.messages import MessageDict, content_text
from ctxlab.text.words import STOP_WORDS, fold

CODE_ORDERS = (
    "Add logging to {}.",
    "Write unit tests for {}.",
    "Show me {} again.",
    "Can you make `{}` handle bad input?",
    "{} is too slow, speed it up",
    "Please add a docstring and type hints to {}.",
    "Refactor the {} function so that it is easier to read.",
    "I'm getting an exception from {}() in production. Fix it.",
    "Walk me through `{}` line by line.",
    "Now port {} to Go",
    "Is there a bug in {}?",
    "Let's go back to {} and split it in two.",
)
ADVICE_QUESTIONS = (
    "What did you advise about {}?",
    "Remind me what you recommended when I asked about {}.",
    "What was your suggestion on {}?",
    "Earlier I asked about {}. What did you tell me?",
    "Can you repeat the steps you gave me for {}?",
    "Go over your answer on {} once more.",
    "I lost my notes on {}, what did you say I should do",
    "We talked about {} a while back. How did you propose to handle it?",
    "Sum up the advice you gave me regarding {}.",
    "Which approach did you suggest for {}?",
)
LONG_AGO_CHARS = 40_000  # about 10,000 tokens before the end

_DEFINITION = re.compile(
    r"\b(?:def|function|func|fn) (\w+) ?\(|\b(?:const|let) (\w+) = (?:async )?(?:function\b|\([^()\n]{0,200}\) =>)"
)
_FIRST_LINES = 5
_ADVICE_WORDS = 60  # a shorter reply is an acknowledgement
_PIECE = re.compile(r"[A-Za-z][\w'’-]*|\S")
_PHRASE_WORDS = range(2, 5)
_PHRASES_TRIED = 3
_OPENS_PHRASE = ("a", "an", "the", "my", "our", "of", "about", "on", "for", "with", "in")


def code_orders(
    messages: Sequence[MessageDict],
    count: int = 10,
    *,
    wordings: Sequence[str] = CODE_ORDERS,
    long_ago: int = LONG_AGO_CHARS,
    seed: int = 0,
) -> list[Question]:
    """Orders that name a function whose last definition is an old one of the assistant's. They need its first lines."""
    latest: dict[str, Quote] = {}
    for index, message in enumerate(messages):
        text = content_text(message)
        for start, end in code_ranges(text):
            for found in _DEFINITION.finditer(text, start, end):
                last = _end_of_first_lines(text, found.start(), end)
                latest[found[1] or found[2]] = Quote(message=index, start=found.start(), end=last, exact=True)
    old = _old_messages(messages, long_ago)
    named = [
        (name, quote)
        for name, quote in latest.items()
        if identifiers(name) and not name.startswith("__") and quote.message < old
        if messages[quote.message]["role"] == "assistant" and "\n" in quote.text(messages)
    ]
    return _questions("code", named, count, wordings, seed)


def _end_of_first_lines(text: str, start: int, block_end: int) -> int:
    line_start = text.rfind("\n", 0, start) + 1
    head, *rest = text[line_start:block_end].split("\n", _FIRST_LINES)[:_FIRST_LINES]
    depth = len(head) - len(head.lstrip())
    body = takewhile(lambda line: not line[: depth + 1].strip(), rest)
    return line_start + len("\n".join([head, *body]).rstrip())


def advice_questions(
    messages: Sequence[MessageDict],
    count: int = 10,
    *,
    wordings: Sequence[str] = ADVICE_QUESTIONS,
    long_ago: int = LONG_AGO_CHARS,
    seed: int = 0,
) -> list[Question]:
    """Questions that name an old English request by its own topic, and need the reply to it."""
    requests = {index: _prose(message) for index, message in enumerate(messages) if message["role"] == "user"}
    folded = {index: fold(text) for index, text in requests.items()}
    spread = Counter(word for text in folded.values() for word in set(_PIECE.findall(text)))
    old = _old_messages(messages, long_ago)
    named: list[tuple[str, Quote]] = []
    for index, request in requests.items():
        if index + 1 >= old or messages[index + 1]["role"] != "assistant":
            continue
        reply = _prose(messages[index + 1])
        if len(reply.split()) < _ADVICE_WORDS:
            continue
        # Two phrases with rare words name the request, and no other request has the first. Every other question uses
        # phrases that the reply does not repeat, so that it can be found only through the request.
        answered, direct = fold(reply), len(named) % 2 == 0
        topics = [phrase for phrase in _phrases(request) if (fold(phrase) in answered) == direct]
        topics.sort(
            key=lambda phrase: -sum(math.log(len(folded) / (1 + spread[word])) for word in fold(phrase).split())
        )
        own = [topic for topic in topics[:_PHRASES_TRIED] if sum(fold(topic) in text for text in folded.values()) == 1]
        if own and len(topics) > 1:
            second = next(topic for topic in topics if topic != own[0])
            whole = Quote(message=index + 1, start=0, end=len(content_text(messages[index + 1])))
            named.append((f"{own[0]} and {second}", whole))
    return _questions("advice", named, count, wordings, seed)


def _phrases(text: str) -> list[str]:
    """Runs of content words that follow an article, a possessive or a preposition, which are mostly noun phrases."""
    phrases, before = [], ""
    pieces = _PIECE.findall(text)
    for content, group in groupby(pieces, lambda piece: piece[0].isalpha() and fold(piece) not in STOP_WORDS):
        run = list(group)
        if content and before in _OPENS_PHRASE and len(run) in _PHRASE_WORDS and "".join(run).isascii():
            phrases.append(" ".join(run))
        before = fold(run[-1])
    return list(dict.fromkeys(phrases))


def _prose(message: MessageDict) -> str:
    text = content_text(message)
    return "\n".join(text[start:end] for start, end in prose_ranges(text))


def _old_messages(messages: Sequence[MessageDict], long_ago: int) -> int:
    """How many of the first messages have `long_ago` characters after them."""
    ends = list(accumulate(len(content_text(message)) for message in messages))
    return sum(end <= ends[-1] - long_ago for end in ends)


def _questions(
    kind: str, named: Sequence[tuple[str, Quote]], count: int, wordings: Sequence[str], seed: int
) -> list[Question]:
    draw = random.Random(seed)
    first = draw.randrange(len(wordings))
    return [
        Question(
            text=wordings[(first + number) % len(wordings)].format(name),
            evidence=(quote.message,),
            quotes=(quote,),
            kind=kind,
            scoring="judge",
        )
        for number, (name, quote) in enumerate(draw.sample(named, min(count, len(named))))
    ]
