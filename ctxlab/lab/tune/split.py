"""Which probes the search may see, and which are held out to judge its choice."""

import random
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ctxlab.lab.compare.trial import setting_for
from ctxlab.lab.data import Sample, probes
from ctxlab.transcripts import Conversation

MIN_CONVERSATIONS = 8  # with fewer, three or less would be held out, and their interval could show nothing
STRETCHES = 16
MANY_PROBES = 240  # generated over all conversations, when there are few


@dataclass
class Split:
    """`units` maps (conversation, probe, item) of the held-out probes to the cluster that intervals treat as one."""

    search: list[Sample] = field(default_factory=list)
    held_out: list[Sample] = field(default_factory=list)
    units: dict[tuple[str, str, int], int] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)


def split(samples: Sequence[Sample], budget: int, tokenizer: Any, limit: int, seed: int) -> Split:
    """Half of the conversations or, if there are few, alternate stretches of each. One that fits whole is no use."""
    sizes = [_size(sample, budget, tokenizer) for sample in samples]
    long = [
        sample
        for sample, size in zip(samples, sizes, strict=True)
        if size > budget and (sample.questions or sample.values)
    ]
    random.Random(seed).shuffle(long)
    used = long[:limit]
    parts = Split(facts={"given": len(samples), "long": len(long), "used": len(used), "longest": max(sizes)})
    if len(used) >= MIN_CONVERSATIONS:
        parts.search, parts.held_out = used[: len(used) // 2], used[len(used) // 2 :]
        for unit, sample in enumerate(parts.held_out):
            parts.units |= {(sample.id, "question", item): unit for item in range(len(sample.questions))}
            parts.units |= {(sample.id, "value", item): unit for item in range(len(sample.values))}
    else:
        for number, sample in enumerate(used):
            if sample.origin == "probes":
                whole = Conversation(sample.id, list(sample.messages), list(sample.tools))
                [more] = probes.generate([whole], seed=seed, questions=MANY_PROBES // len(used))
                sample = sample.model_copy(update={"questions": more.questions})
            _deal_stretches(parts, sample, number * STRETCHES)
    parts.facts |= {"by": "conversation" if len(used) >= MIN_CONVERSATIONS else "stretch"}
    parts.facts |= {"search": len(parts.search), "held_out": len(parts.held_out)}
    return parts


def _size(sample: Sample, budget: int, tokenizer: Any) -> int:
    setting = setting_for(sample, budget, tokenizer)
    system = [{"role": "system", "content": setting.system}]
    return setting.count(system) + sum(map(setting.tokenizer.count_message, sample.messages))


def _deal_stretches(parts: Split, sample: Sample, first_unit: int) -> None:
    """Both sides get the whole conversation, but no message is the first evidence of probes on both."""
    asked = [min(question.evidence, default=0) for question in sample.questions]
    stated = [value.source for value in sample.values]
    sources = sorted({*asked, *stated})
    starts = sorted({sources[len(sources) * stretch // STRETCHES] for stretch in range(STRETCHES)})
    for held, side in enumerate((parts.search, parts.held_out)):
        kept: dict[str, Any] = {}
        for probe, labels, places in (("question", sample.questions, asked), ("value", sample.values, stated)):
            stretches = [bisect_right(starts, place) - 1 for place in places]
            dealt = [pair for pair in zip(labels, stretches, strict=True) if pair[1] % 2 == held]
            kept[f"{probe}s"] = tuple(label for label, _ in dealt)
            if held:
                parts.units |= {(sample.id, probe, item): first_unit + at for item, (_, at) in enumerate(dealt)}
        if any(kept.values()):
            side.append(sample.model_copy(update=kept))
