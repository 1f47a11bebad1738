"""Questions about a chat's past, made from its structure: what a person stated, and the assistant's code and advice.

Real turns seldom ask about the past outright, and public sets ask almost only about the user's messages.
"""

import math
import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, takewhile, zip_longest
from typing import NamedTuple

from ctxlab.lab.data.markup import code_ranges, identifiers
from ctxlab.lab.data.probes.details import MAX_CHARS, Phrase, common_words, details, from_person, phrases, prose
from ctxlab.lab.data.samples import Question, Quote, holds, normal
from ctxlab.messages import MessageDict, content_text
from ctxlab.text.words import fold, has_chinese, sentences, words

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
_ASKED_OF_USER = (
    "What did I tell you about {topic}?",
    "Remind me what I said about {topic}.",
    "Do you remember what I mentioned about {topic}?",
    "what was it I said about {topic}",
)
_ASKED_OF_ASSISTANT = ("What did you tell me about {topic}?", "You mentioned {topic} earlier, what was that again?")
_ASKED_OF_PERSON = ("What did {name} say about {topic}?", "What do we know about {name} and {topic}?")
_ASKED_IN_CHINESE = (
    "关于{topic}，{name}之前说过什么？",
    "{name}提到{topic}的时候是怎么说的？",
    "还记得{name}说的{topic}吗",
)
LONG_AGO_CHARS = 40_000  # about 10,000 tokens before the end

_DEFINITION = re.compile(
    r"\b(?:def|function|func|fn) (\w+) ?\(|\b(?:const|let) (\w+) = (?:async )?(?:function\b|\([^()\n]{0,200}\) =>)"
)
_CLAUSE_BREAK = re.compile(r"[,;] |[，；]")
_FIRST_LINES = 5
_ADVICE_WORDS = 60  # a shorter reply is an acknowledgement
_PHRASES_TRIED, _REQUESTS_TRIED = 3, 1000  # each phrase is sought in every request
_MOST_MENTIONS = 4
_SHORT_MESSAGE = 300  # characters; of a longer one, only the sentence is needed


class _Mention(NamedTuple):
    phrase: Phrase
    sentence: str
    quote: Quote


def statement_questions(messages: Sequence[MessageDict], count: int = 10, *, seed: int = 0) -> list[Question]:
    """Questions on a topic that a person, or a short reply, spoke of in a few messages. They need all of those.

    The answer is a name or number, for a topic of one sentence that has one, and otherwise the sentences.
    """
    topics: dict[tuple[str, str, str], dict[int, _Mention]] = {}
    for index, message in enumerate(messages):
        text, role = content_text(message), message["role"]
        if role == "user" or (role == "assistant" and (message.get("name") or len(text) <= _SHORT_MESSAGE)):
            for mention in _mentions(index, text):
                topic = role, message.get("name") or "", fold(mention.phrase.text)
                topics.setdefault(topic, {}).setdefault(index, mention)
    common, draw = common_words("\n".join(map(content_text, messages))), random.Random(seed)
    by_size: list[list[Question]] = [[] for _ in range(_MOST_MENTIONS)]
    asked_of: set[int] = set()
    for (role, name, _), mentions in draw.sample(list(topics.items()), len(topics)):
        phrase, sentence, quote = next(iter(mentions.values()))
        if len(mentions) > _MOST_MENTIONS or quote.message in asked_of:
            continue
        asked = _worded(phrase, role, name, draw)
        answers = [each.text for each in details(sentence, common) if not holds(normal(asked), each.text)]
        if answers or (from_person(messages[quote.message]) and _is_about_self(sentence, phrase)):
            asked_of.add(quote.message)
            exact = answers and len(mentions) == 1
            question = Question(
                text=asked,
                answers=(answers[0] if exact else " ".join(mention.sentence for mention in mentions.values()),),
                evidence=tuple(mentions),
                quotes=tuple(mention.quote for mention in mentions.values()),
                kind="statement",
                scoring="plain" if exact else "judge",
            )
            by_size[len(mentions) - 1].append(question)
    # A topic of one message is easy to find by its words, so each number of mentions gets an equal part.
    dealt = [question for round in zip_longest(*by_size) for question in round if question]
    return sorted(dealt[:count], key=lambda question: question.evidence)


def _mentions(index: int, text: str) -> Iterator[_Mention]:
    for sentence in sentences(prose(text[:MAX_CHARS])):
        # A run-on can fill pages, and only the clause with the phrase speaks of it.
        for part in _CLAUSE_BREAK.split(sentence) if len(sentence) > _SHORT_MESSAGE else [sentence]:
            start, size = (0, len(text)) if len(text) <= _SHORT_MESSAGE else (text.find(part), len(part))
            for phrase in phrases(part):
                yield _Mention(phrase, part, Quote(message=index, start=start, end=start + size))


def _is_about_self(sentence: str, phrase: Phrase) -> bool:
    """Whether a sentence with no name or number still states something to remember."""
    own = phrase.opener in ("my", "our") or "我" in sentence
    return (own or (" " in phrase.text and phrase.opener == "the")) and not sentence.endswith(("?", "？"))


def _worded(phrase: Phrase, role: str, name: str, draw: random.Random) -> str:
    if has_chinese(phrase.text):
        return draw.choice(_ASKED_IN_CHINESE).format(topic=phrase.text, name=name or ("我" if role == "user" else "你"))
    own = phrase.opener in ("my", "our")
    opener = ("their" if name else phrase.opener) if own else phrase.opener and "the"
    topic = f"{opener} {phrase.text}".strip()
    wordings = _ASKED_OF_PERSON if name else _ASKED_OF_USER if role == "user" else _ASKED_OF_ASSISTANT
    return draw.choice(wordings).format(topic=topic, name=name)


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
        text = content_text(message)[:MAX_CHARS]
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
    requests = {index: prose(content_text(each)) for index, each in enumerate(messages) if each["role"] == "user"}
    topics_of = {index: [each.text for each in phrases(text) if " " in each.text] for index, text in requests.items()}
    spread = Counter(word for text in requests.values() for word in set(words(text)))
    folded = list(map(fold, requests.values()))
    old = _old_messages(messages, long_ago)
    named: list[tuple[str, Quote]] = []
    for index in list(requests)[:: 1 + len(requests) // _REQUESTS_TRIED]:
        if index + 1 >= old or messages[index + 1]["role"] != "assistant":
            continue
        reply = prose(content_text(messages[index + 1]))
        if len(reply.split()) < _ADVICE_WORDS:
            continue
        # Two phrases with rare words name the request, and no other request has the first. Every other question uses
        # phrases that the reply does not repeat, so that it can be found only through the request.
        answered, direct = fold(reply), len(named) % 2 == 0
        topics = [phrase for phrase in topics_of[index] if (fold(phrase) in answered) == direct]
        topics.sort(key=lambda phrase: -sum(math.log(len(folded) / (1 + spread[word])) for word in words(phrase)))
        own = [topic for topic in topics[:_PHRASES_TRIED] if sum(fold(topic) in text for text in folded) == 1]
        if own and len(topics) > 1:
            second = next(topic for topic in topics if topic != own[0])
            whole = Quote(message=index + 1, start=0, end=len(content_text(messages[index + 1])))
            named.append((f"{own[0]} and {second}", whole))
    return _questions("advice", named, count, wordings, seed)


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
