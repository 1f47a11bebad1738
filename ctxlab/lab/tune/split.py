"""Which probes the search may see, and which are held out to judge its choice."""

import random
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ctxlab.lab.compare.trial import setting_for
from ctxlab.lab.data import Sample, probes
from ctxlab.transcripts import Conversation

MANY_CONVERSATIONS = 8  # with fewer, so few are held out that an interval over conversations could show nothing
STRETCHES = 16
MANY_PROBES = 320  # questions to generate over all conversations, when there are few

Probe = tuple[str, int]  # a row's `probe` and `item`


@dataclass
class Split:
    """`units` maps (conversation, probe, item) of the held-out probes to the cluster that intervals treat as one."""

    search: list[Sample] = field(default_factory=list)
    held_out: list[Sample] = field(default_factory=list)
    units: dict[tuple[str, str, int], int] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)


def long_enough(samples: Sequence[Sample], budget: int, least: int, tokenizer: Any) -> tuple[list[Sample], int]:
    """The labelled samples that outgrow `budget` or, if fewer than two do, `least`. Also the size of the longest."""
    sizes = [_size(sample, budget, tokenizer) for sample in samples]
    sized = [(each, size) for each, size in zip(samples, sizes, strict=True) if _places(each)]
    long = [sample for sample, size in sized if size > budget]
    return long if len(long) > 1 else [sample for sample, size in sized if size > least], max(sizes)


def split(samples: Sequence[Sample], seed: int, more_questions: bool = True) -> Split:
    """Half of the conversations are held out. A single one is dealt out in alternate stretches."""
    used = list(samples)
    few = len(used) < MANY_CONVERSATIONS
    if few and more_questions:
        used = [_relabelled(each, MANY_PROBES // len(used), seed) if each.origin == "self" else each for each in used]
    parts = Split(used[: len(used) // 2], used[len(used) // 2 :])
    if len(used) == 1:
        parts = Split(_every_other_stretch(used[0], 0), _every_other_stretch(used[0], 1))
    for number, sample in enumerate(parts.held_out):
        stretches = _stretches(sample, STRETCHES // 2) if few else dict.fromkeys(_places(sample), 0)
        parts.units |= {(sample.id, *probe): number * STRETCHES + stretch for probe, stretch in stretches.items()}
    parts.facts = {
        "used": len(used),
        "search": len(parts.search),
        "held_out": len(parts.held_out),
        "by": "stretch" if len(used) == 1 else "conversation",
        "clusters": "stretch" if few else "conversation",
    }
    return parts


def drawn(samples: Sequence[Sample], count: int, seed: int) -> list[Sample]:
    return random.Random(seed).sample(samples, min(count, len(samples)))


def _size(sample: Sample, budget: int, tokenizer: Any) -> int:
    setting = setting_for(sample, budget, tokenizer)
    system = [{"role": "system", "content": setting.system}]
    return setting.count(system) + sum(map(setting.tokenizer.count_message, sample.messages))


def _relabelled(sample: Sample, questions: int, seed: int) -> Sample:
    whole = Conversation(sample.id, list(sample.messages), list(sample.tools))
    return sample.model_copy(
        update={"questions": probes.generate([whole], seed=seed, questions=questions)[0].questions}
    )


def _places(sample: Sample) -> dict[Probe, int]:
    """The message that each probe goes back to."""
    places = {("question", item): min(each.evidence, default=0) for item, each in enumerate(sample.questions)}
    places |= {("value", item): value.source for item, value in enumerate(sample.values)}
    return places | {("step", step.reply): step.reply for step in sample.steps}


def _stretches(sample: Sample, count: int) -> dict[Probe, int]:
    """Each probe's stretch of the conversation. Probes that go back to one message share a stretch."""
    places = _places(sample)
    sources = sorted(set(places.values()))
    starts = sorted({sources[len(sources) * stretch // count] for stretch in range(count)})
    return {probe: bisect_right(starts, place) - 1 for probe, place in places.items()}


def _every_other_stretch(sample: Sample, first: int) -> list[Sample]:
    """The whole conversation with the probes of every other stretch, unless there are none."""
    dealt = {probe for probe, stretch in _stretches(sample, STRETCHES).items() if stretch % 2 == first}
    labels = {
        "questions": tuple(each for item, each in enumerate(sample.questions) if ("question", item) in dealt),
        "values": tuple(each for item, each in enumerate(sample.values) if ("value", item) in dealt),
        "steps": tuple(step for step in sample.steps if ("step", step.reply) in dealt),
    }
    return [sample.model_copy(update=labels)] if dealt else []
