"""A tuning run in words."""

from typing import TYPE_CHECKING

from ctxlab.lab.data.origins import described
from ctxlab.lab.sweep.measures import RECALL

if TYPE_CHECKING:
    from ctxlab.lab.tune.result import Tuning

_SATURATED, _CHEAPER = 0.95, 0.9
LIMITS = {"max_tokens": "prompt_tokens", "max_prefill": "prefill_per_turn"}


def finding(result: "Tuning") -> str:
    split, start, settings = result.meta["split"], result.start_name, result.meta["settings"]
    if result.rows.empty:
        if split["longest"] <= result.base.budget:
            return (
                f"There is nothing to tune at this window, so the {start} is returned. Every conversation fits the "
                f"budget of {result.base.budget:,} tokens whole (the longest has {split['longest']:,}), and no policy "
                "need lose anything. Tune on longer conversations, or with a smaller window."
            )
        return f"There are too few probes to hold any out, so the {start} is returned. Tune on more conversations."
    sentences = _verdict(result)
    if result.reader_gain is not None:
        sentences.append(f"The reader's score on held-out questions changes by {result.reader_gain:+.2f}.")
    if result.accepted:
        before, after = (row for _, row in result.table().iterrows())
        sentences.append(
            f"Per turn the tuned policy sends {after['prompt_tokens']:,.0f} tokens and "
            f"prefills {after['prefill_per_turn']:,.0f}, "
            f"against {before['prompt_tokens']:,.0f} and {before['prefill_per_turn']:,.0f}."
        )
        if "value_kept" in after:
            sentences.append(
                f"It keeps {after['value_kept']:.0%} of stated values, against {before['value_kept']:.0%}."
            )
        if passed := [name for name, cost in LIMITS.items() if settings[name] and after[cost] > settings[name]]:
            sentences.append(f"On the held-out half it passes {' and '.join(passed)}, so set that a little lower.")
    else:
        sentences += _alternatives(result)
    if len(result.importance):
        sentences.append(f"The fields that mattered most were {' and '.join(result.importance['field'][:2])}.")
    if split["by"] == "stretch":
        few = "one long conversation" if split["used"] == 1 else f"only {split['used']} long conversations"
        sentences.append(f"With {few}, stretches of the same text were held out, which says nothing of other chats.")
    if failed := int(result.trials["recall"].isna().sum()):
        sentences.append(f"{failed} of the policies tried failed to run.")
    if result.meta["origin"] == "probes":
        sentences.append("The probes were generated from the transcripts.")
    return " ".join(sentences)


def _verdict(result: "Tuning") -> list[str]:
    start, gain, tried = result.start_name, result.gain, len(result.trials) - 1
    if gain is None:
        if not result.finalists(1):
            usable = result.trials["prompt_tokens"].notna().any()
            cause = "met the limits" if usable else "could fit every turn into the budget"
            return [f"No policy {cause}, so the {start} is returned.", f"{tried} were tried, and it does not either."]
        barred = int((~result.trials["within_limits"]).sum())
        why = f", and {barred} of them broke a limit or kept too few stated values" if barred else ""
        return [f"Nothing beat the {start}, so it is returned.", f"{tried} policies were tried{why}."]
    before, after = result.table()["recall"]
    change = f"Held-out recall goes from {before:.1%} to {after:.1%}, a change of {gain:+.1%} on {gain.n:,} probes."
    if result.forced:
        return [f"The tuned policy meets the limits, which the {start} does not.", change]
    if result.accepted:
        return [
            f"The tuned policy recalls {gain.mean * 100:.1f} points more than the {start} on held-out data.",
            change,
        ]
    if gain.low > 0:
        return [f"The reader did not confirm the tuned policy, so the {start} is returned.", change]
    return [f"No clear gain on held-out data, so the {start} is returned.", f"The best of {tried} was tested.", change]


def _alternatives(result: "Tuning") -> list[str]:
    """What the search half alone suggests when the start is kept: no room to gain, or the same recall for less."""
    trials, sentences = result.trials, []
    start = trials.iloc[0]
    if start["recall"] >= _SATURATED:
        sentences.append(f"The {result.start_name} already recalls {start['recall']:.0%}, so there is little to gain.")
    equal = trials[trials["within_limits"] & (trials["recall"] >= start["recall"])]["prefill_per_turn"]
    if len(equal) and equal.min() < _CHEAPER * start["prefill_per_turn"]:
        saved, trial = 1 - equal.min() / start["prefill_per_turn"], equal.idxmin()
        sentences.append(f"Trial {trial} matched its recall with {saved:.0%} less prefill, on the search half only.")
    return sentences


def method(result: "Tuning") -> str:
    meta, split, base = result.meta, result.meta["split"], result.base
    data = (
        f"{described(meta['origin'])} Of {split['given']:,} conversations, {split['long']:,} outgrow the budget "
        f"of {base.budget:,} tokens (a window of {base.window:,} less {base.reply:,} for the reply, counted by "
        f"{meta['tokenizer']}), and {split['used']:,} were used."
    ).strip()
    if result.rows.empty:
        return data
    halves = (
        f"The search saw {split['search']} of them, and {split['held_out']} were held out."
        if split["by"] == "conversation"
        else "Each was cut into stretches by where its probes' evidence lies, and the search saw every other stretch."
    )
    search = (
        f"Optuna's seeded TPE tried {len(result.trials) - 1} policies, for more recall, fewer prompt tokens and "
        "less prefill. Both costs are means per turn of a replay, once the history has outgrown the budget. One "
        "candidate, the best within the limits, was then run on the held-out half. It is returned only if its paired "
        f"95% interval, clustered by {split['by']}, lies above zero, or the {result.start_name} breaks a limit."
    )
    if not result.forced:
        search += (
            f" One limit is always set: a candidate may keep at most {meta['value_loss'] * 100:g} points fewer values."
        )
    if model := meta["settings"]["model"]:
        search += f" The reader {model} chose among the finalists, and must score no worse on held-out questions."
    importance = "Importance comes from a random forest fitted to the trials; with few trials it is a rough guide."
    return "\n\n".join([f"{data} {halves}", RECALL, search, importance])
