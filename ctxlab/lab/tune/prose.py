"""A tuning run in words."""

import pandas as pd

from ctxlab.lab.data.origins import described
from ctxlab.lab.language import say
from ctxlab.lab.metrics import DEFINITIONS, cost_sentence
from ctxlab.lab.sweep.measures import RECALL
from ctxlab.lab.tune.outcome import FULL, LIMITS, START, TURN_SCORE_LOSS, Outcome

_NOTABLY_CHEAPER = 0.9


def recommendation(result: Outcome) -> str:
    """What to do, in one sentence."""
    start, file = say(result.start_name), result.meta.get("policy_file") or say("the tuned policy")
    if result.rows.empty:
        if result.meta["split"]["longest"] <= result.base.budget:
            return say("Keep the {start}: there is nothing to tune, since every conversation fits whole.", start=start)
        return say("Keep the {start}: there are too few probes to hold any out.", start=start)
    if result.gain is None:
        if not result.finalists(1):
            return say("No policy met the limits, so the {start} is returned although it does not either.", start=start)
        if result.goal == "cost":
            return say("Keep the {start}: nothing cheaper kept its quality.", start=start)
        return say("Keep the {start}: nothing beat it.", start=start)
    before, after = result.table().iloc[0], result.table().iloc[1]
    figures = {"start": start, "file": file, "before": before["recall"], "after": after["recall"]}
    if result.forced and result.gain.high < 0:
        return say(
            "Deploy {file} only if the limits are firm: it meets them, but recalls {after:.0%} on unseen data, against "
            "{before:.0%} for the {start}.",
            **figures,
        )
    if result.forced:
        return say(
            "Deploy {file}: it meets the limits, which the {start} does not, and recalls {after:.0%} against "
            "{before:.0%} on unseen data.",
            **figures,
        )
    if result.accepted and result.goal == "cost":
        return say(
            "Deploy {file}: it cuts the bill by {saved:.0%}, and recalls {after:.0%} on unseen data against "
            "{before:.0%} for the {start}.",
            saved=1 - after["billed_per_turn"] / before["billed_per_turn"],
            **figures,
        )
    if result.accepted:
        return say(
            "Deploy {file}: it recalls {after:.0%} on unseen data, against {before:.0%} for the {start}.", **figures
        )
    if result.vetoed:
        return say("Keep the {start}: the reader did not confirm the best candidate.", start=start)
    return say(
        "Keep the {start}: on unseen data the best candidate is not clearly better, and recalls {after:.0%} against "
        "{before:.0%}.",
        **figures,
    )


def finding(result: Outcome) -> str:
    split, sentences = result.meta["split"], [recommendation(result)]
    if result.rows.empty:
        advice = say(
            "The longest has {longest:,} tokens and the budget is {budget:,}; tune on more or longer conversations, or "
            "with a smaller window.",
            longest=split["longest"],
            budget=result.base.budget,
        )
        return f"{sentences[0]} {advice}"
    if result.gain is not None:
        sentences.append(
            say("The change in recall is {gain:+.1%}, on {n:,} probes.", gain=result.gain, n=result.gain.n)
        )
    if result.reader_gain is not None:
        sentences.append(say("The reader's score changes by {gain:+.2f}.", gain=result.reader_gain))
    if result.accepted and (file := result.meta.get("policy_file")):
        sentences.append(say("Load it with ctxlab.Policy.load({file!r}).", file=file))
    sentences += _costs(result) if result.accepted else _saving_passed_over(result)
    sentences.append(_beside_full_history(result))
    tried, barred = len(result.trials) - 1, int((~result.trials["within_limits"]).sum())
    sentences.append(say("{tried} policies were tried.", tried=tried))
    if barred:
        sentences.append(
            say("{barred} did not fit, broke a limit, or lost stated values or the last turns.", barred=barred)
        )
    if split["by"] == "stretch":
        sentences.append(say("Stretches of the same text were held out, which says nothing of other chats."))
    elif split.get("clusters") == "stretch":
        sentences.append(
            say("With only {held} held out, the interval is for those chats alone.", held=split["held_out"])
        )
    if result.meta["origin"] in ("self", "probes"):
        sentences.append(say("The labels were generated from the transcripts."))
    return " ".join(filter(None, sentences))


def _costs(result: Outcome) -> list[str]:
    before, after, settings = result.table().iloc[0], result.table().iloc[1], result.meta["settings"]
    sentences = []
    if result.policy.window != result.base.window:
        sizes = {"new": result.policy.window, "old": result.base.window}
        sentences.append(say("Its window is {new:,} tokens instead of {old:,}.", **sizes))
    sentences.append(
        say(
            "Per turn it sends {tokens:,.0f} tokens and prefills {prefill:,.0f}, against {old_tokens:,.0f} and "
            "{old_prefill:,.0f}.",
            tokens=after["prompt_tokens"],
            prefill=after["prefill_per_turn"],
            old_tokens=before["prompt_tokens"],
            old_prefill=before["prefill_per_turn"],
        )
    )
    for name, cost in LIMITS.items():
        if settings[name] and after[cost] > settings[name]:
            sentences.append(say("On the held-out half it passes {limit}, so set that a little lower.", limit=name))
    return sentences


def _saving_passed_over(result: Outcome) -> list[str]:
    """A search for quality rejects a candidate that is only cheaper, which the reader may want all the same."""
    if result.goal == "cost" or result.gain is None or result.gain.mean < 0 or "billed_per_turn" not in result.table():
        return []
    before, after = result.table()["billed_per_turn"].iloc[:2]
    phrase = say("The candidate is billed {saved:.0%} less, though; set the goal to cost to look for such savings.")
    return [phrase.format(saved=1 - after / before)] if after < _NOTABLY_CHEAPER * before else []


def _beside_full_history(result: Outcome) -> str:
    returned, name = (result.candidate, result.candidate_name) if result.accepted else (START, result.start_name)
    rows = pd.concat([result.stage("search" if result.gain is None else "held out"), result.stage("full history")])
    return cost_sentence(rows.assign(strategy=rows["trial"].map({returned: name, FULL: "full"})), name)


def method(result: Outcome) -> str:
    meta, split, base = result.meta, result.meta["split"], result.base
    data = say(
        "Of {given:,} conversations, {long:,} are long enough to tune on, and {used:,} were used. The budget is "
        "{budget:,} tokens: a window of {window:,} less {reply:,} for the reply, counted by {tokenizer}.",
        **{name: split[name] for name in ("given", "long", "used")},
        budget=base.budget,
        window=base.window,
        reply=base.reply,
        tokenizer=meta["tokenizer"],
    )
    paragraphs = [[say(described(meta["origin"])), data]]
    if not result.rows.empty:
        paragraphs[0].append(
            say("The search saw {search} of them, and {held_out} were held out.", **split)
            if split["by"] == "conversation"
            else say("Each was cut into stretches by where its evidence lies, and the search saw every other stretch.")
        )
        defined = [name for name in ("turn_score", "billed_per_turn") if name in result.rows]
        alone = [] if meta.get("turns_in_recall", True) else [say("In this run, recall is of the questions alone.")]
        paragraphs += [[say(RECALL), *alone, *(say(DEFINITIONS[name]) for name in defined)], _search(result)]
        paragraphs.append([say("Importance comes from a random forest fitted to the trials; it is a rough guide.")])
    return "\n\n".join(map(" ".join, paragraphs))


def _search(result: Outcome) -> list[str]:
    meta, split = result.meta, result.meta["split"]
    sentences = [say("Optuna's seeded TPE sampler chose the policies, and each was replayed turn by turn.")]
    if result.goal == "cost":
        sentences.append(
            say(
                "The cheapest policies that lost none, half, three quarters and all of the margin of {margin:.1%} of "
                "recall were run on the held-out half, in that order. The last whose mean loss there is within the "
                "margin is returned.",
                margin=result.margin,
            )
        )
    else:
        sentences.append(
            say(
                "The best within the limits was run on the held-out half. It is returned only if the 95% interval of "
                "its gain lies above zero, or the starting policy breaks a limit."
            )
        )
    sentences.append(say("Intervals are clustered by {unit}.", unit=say(split.get("clusters", split["by"]))))
    if not result.forced:
        sentences.append(
            say(
                "A candidate may lose at most {loss:.0%} of stated values or of whole last turns, and {turns:.0%} of "
                "the turn score.",
                turns=TURN_SCORE_LOSS,
                loss=meta["value_loss"],
            )
        )
    if model := meta["settings"]["model"]:
        sentences.append(say("The reader {model} must also confirm it on held-out questions.", model=model))
    return sentences
