"""Scores of the prompt before a real reply, by what that reply shows was needed."""

from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from ctxlab.lab.data import Need, Sample, Step
from ctxlab.lab.data.agents import arguments_text
from ctxlab.lab.data.samples import RECENT_MESSAGES
from ctxlab.lab.metrics.prompts import PromptText
from ctxlab.messages import SYSTEM_ROLES, MessageDict, content_text

if TYPE_CHECKING:
    from ctxlab.models import Local

NEEDS_WEIGHT = 3  # the other parts of the turn score weigh 1 each
_SCORED_TOKENS = 128  # of a reply: later tokens follow from the reply's own start more than from the prompt


def steps_beyond(sample: Sample, sizes: Sequence[int], tokens: int) -> list[Step]:
    """The steps that test a memory of `tokens`, given the size of the history before each message.

    They come once the history has outgrown it, and keep only the needs that were last seen further back than that.
    """
    steps = []
    for step in sample.steps:
        needs = tuple(need for need in step.needs if sizes[step.reply] - sizes[need.latest] > tokens)
        if sizes[step.reply] > tokens and (needs or step.identifiers):
            steps.append(step.model_copy(update={"needs": needs}))
    return steps


def missing_needs(step: Step, text: PromptText) -> list[Need]:
    return [need for need in step.needs if not _held(need, text)]


def _held(need: Need, text: PromptText) -> bool:
    return text.has_line(need.text) if need.kind == "code" else text.holds(need.text)


def missing_identifiers(step: Step, text: PromptText) -> list[str]:
    return [name for name in step.identifiers if name not in text.raw]


def turn_scores(sample: Sample, step: Step, text: PromptText) -> dict[str, float]:
    """Each measure that the step has labels for. `turn_score` is the weighted mean of those from its needs."""
    scores = {"next_step": float(not missing_identifiers(step, text))} if step.identifiers else {}
    if not step.needs:
        return scores
    # A model repeats itself far more than it repeats people, so each role's part of the needs counts equally.
    by_role: dict[str, list[bool]] = {}
    for need in step.needs:
        by_role.setdefault(sample.messages[need.source]["role"], []).append(_held(need, text))
    scores["needs_kept"] = fmean(map(fmean, by_role.values()))

    recent = sample.messages[max(0, step.reply - RECENT_MESSAGES) : step.reply]
    whole = [content_text(each).strip() in text.raw for each in recent if each["role"] not in SYSTEM_ROLES]
    scores["recent_whole"] = fmean(whole or [True]) if text.raw else 0.0
    parts = [scores["needs_kept"]] * NEEDS_WEIGHT + [scores["recent_whole"]]
    if step.rules:
        scores["rules_kept"] = fmean(text.quotes(rule.text(sample.messages)) for rule in step.rules)
        parts.append(scores["rules_kept"])
    if step.replaced:
        scores["stale_shown"] = fmean(text.holds(old) and not text.holds(new) for old, new in step.replaced)
        parts += [0.0] if scores["stale_shown"] else []  # showing nothing earns nothing
    return scores | {"turn_score": fmean(parts)}


def reply_log_p(model: "Local", prompt: Sequence[MessageDict], reply: MessageDict) -> float | None:
    """The mean log-probability of a token of the real reply's start. None if the model cannot read them both."""
    written = "\n".join(filter(None, (content_text(reply), arguments_text(reply)))).strip()
    start = model.tokenizer.clip(written, _SCORED_TOKENS)
    if not (start and prompt) or model.tokenizer.count_prompt(prompt) + _SCORED_TOKENS >= model.window:
        return None
    tokens, log_p = model.score(prompt, start)
    return round(float(log_p[range(len(tokens)), tokens].mean()), 4)
