"""The restart test: 60 rounds of customer service or trip planning, then questions about each of five periods.

As published it has 25,000 tokens of history, and the compressed prompts take 30% of that. Here the history is scaled
to the reader's window, and the 30% is kept. It asks one question about each period; here there are two, since reading
the history is what takes the time.
"""

from collections.abc import Sequence
from typing import Any

from ctxlab.lab.compare.trial import setting_for
from ctxlab.lab.data import Sample, generate
from ctxlab.lab.data.synthetic import MAX_TOPICS, PERIODS

NOTE = "This is the restart test: 60 rounds, then questions whose answers lie in different periods."
BUDGET_SHARE = 0.3
ANSWER_TOKENS = 20  # its answers are single values
QUESTIONS = 2 * PERIODS
PUBLISHED_TOKENS = 25_000
_QUESTION_ROOM = 250  # for the system prompt, dates, a question and its answer
QUICK_CONVERSATIONS, FULL_CONVERSATIONS = 10, 40
QUICK_STRATEGIES = ("full", "window", "summary", "service", "default")
FULL_STRATEGIES = ("full", "window", "summary", "bm25", "on_device", "service", "default")


def conversations(count: int, window: int = 0, tokenizer: Any = None, split: str = "test") -> list[Sample]:
    """English, as the default reader is: the bundled set's, or with a `window`, the longest that it holds."""
    samples = generate(count, split=split, language="en")
    for topics in range(2, MAX_TOPICS + 1):
        longer = generate(count, split=split, topics=topics, language="en")
        if max(history_tokens(longer, tokenizer)) > min(window - _QUESTION_ROOM, PUBLISHED_TOKENS):
            break
        samples = longer
    return [sample.model_copy(update={"questions": sample.questions[:QUESTIONS]}) for sample in samples]


def history_tokens(samples: Sequence[Sample], tokenizer: Any = None) -> list[int]:
    return [setting_for(sample, 0, tokenizer).count(sample.messages) for sample in samples]


def budget(samples: Sequence[Sample], tokenizer: Any = None) -> int:
    """At most 30% of every conversation's full history."""
    return int(BUDGET_SHARE * min(history_tokens(samples, tokenizer)))
