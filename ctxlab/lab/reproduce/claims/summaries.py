"""C10 and C11: what a summary keeps, by the size of its writer and by its template; and how the front is laid out."""

from collections.abc import Iterator, Sequence
from functools import partial
from time import perf_counter
from typing import Any

from ctxlab.errors import ModelError
from ctxlab.lab.cache import ResultCache
from ctxlab.lab.compare import Comparison, restart
from ctxlab.lab.data import Sample, generate, holds, normal
from ctxlab.lab.reproduce.checks import Check, Claim, Experiment, Run, short, weak
from ctxlab.lab.reproduce.observations import Observations
from ctxlab.messages import Message
from ctxlab.models.summarizer import ModelSummarizer
from ctxlab.policy import Policy

ROUNDS = 10  # the most that an anchor covers
_KEPT = f"stretches of {ROUNDS} synthetic rounds, scored by the share of the user's values in the summary"


def summarise(summarizer: ModelSummarizer, messages: Sequence[Message], style: str, tokens: int) -> str:
    """A summary that invents something is refused, as it would be in a chat, and keeps nothing."""
    summarizer.model.load()  # a model that cannot be loaded is an error, not an empty summary
    try:
        return summarizer.summarize(messages, style, tokens)
    except ModelError:
        return ""


def _stretches(count: int) -> Iterator[tuple[Sample, list[Message]]]:
    for sample in generate(count, split="test", rounds=25, language="en"):
        yield sample, [Message.of(data, index) for index, data in enumerate(sample.messages[: 2 * ROUNDS])]


def _scored(arm: str, sample: Sample, summary: str, **more: Any) -> Iterator[dict[str, Any]]:
    for item, value in enumerate(value for value in sample.values if value.source < 2 * ROUNDS):
        kept = float(holds(normal(summary), value.text))
        yield {"arm": arm, "conversation": sample.id, "item": item, "values_kept": kept, **more}


def measure_sizes(run: Run) -> Observations:
    """Never cached, as it is timed."""
    writers = {"small": ModelSummarizer(run.small_model), "chat model": ModelSummarizer(run.reader)}
    rows: list[dict[str, Any]] = []
    for writer in writers.values():
        writer.model.complete([{"role": "user", "content": "Warm up."}], max_tokens=2)
    for sample, messages in _stretches(count := run.size(6, 40)):
        for arm, writer in writers.items():
            began = perf_counter()
            summary = summarise(writer, messages, "sentence", 64)
            rows += _scored(arm, sample, summary, summary_s=perf_counter() - began)
    small, large = (short(writer.model.name) for writer in writers.values())
    method = f"{small} and {large} each write one sentence on {count} {_KEPT}."
    heading, values = "Values kept by a small and a large summariser", ["values_kept", "summary_s"]
    return Observations.of(rows, "C10", heading, method, values, percent=True)


def judge_sizes(result: Observations) -> tuple[str, list[Check]]:
    kept = f" They keep {result.estimate('small').mean:.0%} and {result.estimate('chat model').mean:.0%}."
    failed = weak("even the chat model's summaries keep", result.estimate("chat model").mean)
    gap = result.difference("small", "chat model")
    return result.method() + kept, [
        Check("Speed of the small summariser", 10, result.ratio("chat model", "small", "summary_s"), "x", 5.5),
        Check("Values kept, small minus chat model", 0, gap, "points", -0.1, cannot_judge=failed),
    ]


def measure_templates(run: Run) -> Observations:
    stored = ResultCache(run.cache, code=["models", "text.tokens", "layers.summaries.grounding"])
    writers = {"four questions": True, "summarise this": False}
    rows: list[dict[str, Any]] = []
    for sample, messages in _stretches(count := run.size(12, 40)):
        for arm, templates in writers.items():
            writer = ModelSummarizer(run.reader, templates=templates)
            key = stored.key("summary", writer.identity(), [message.data for message in messages])
            rows += _scored(arm, sample, stored.cached(key, partial(summarise, writer, messages, "fields", 96)))
    method = f"{short(run.reader.name)} writes at most 96 tokens on {count} {_KEPT}."
    return Observations.of(rows, "C11", "Values kept by each prompt", method, ["values_kept"], percent=True)


def judge_templates(result: Observations) -> tuple[str, list[Check]]:
    kept = f" They keep {result.estimate('four questions').mean:.0%} and {result.estimate('summarise this').mean:.0%}."
    gain = result.difference("four questions", "summarise this")
    return result.method() + kept, [Check.direction("Values kept, template minus plain request", gain)]


def measure_layout(run: Run) -> Comparison:
    samples = restart.conversations(run.size(restart.QUICK_CONVERSATIONS, restart.FULL_CONVERSATIONS))
    policies = {
        "no labels": Policy.preset("service", labels=False),
        "facts last": Policy.preset("service", facts_first=False),
        "service": Policy.preset("service"),
    }
    return run.answered(samples, policies, restart.budget(samples))


def judge_layout(result: Comparison) -> tuple[str, list[Check]]:
    size, model = result.estimate("service"), short(result.meta["model"]["name"])
    setup = f"{model} answers {size.n} questions on {size.clusters} chats under the service preset."
    failed = result.cannot_judge
    return setup, [
        Check.direction("Accuracy gained from section labels", result.difference("service", "no labels"), failed),
        Check.direction("Accuracy gained from facts first", result.difference("service", "facts last"), failed),
    ]


C10 = Claim(
    "C10",
    "A small summariser is about ten times faster than the chat model, and good enough.",
    (Experiment("claim_summariser", measure_sizes, judge_sizes),),
)
C11 = Claim(
    "C11",
    'The four-question template keeps more than "summarise this"; section labels and facts placed first help.',
    (
        Experiment("claim_template", measure_templates, judge_templates),
        Experiment("claim_layout", measure_layout, judge_layout),
    ),
)
