"""A comparison in words: what it found, and how it was measured."""

from typing import TYPE_CHECKING

from ctxlab.lab.data.origins import described
from ctxlab.lab.metrics import LABELS, SHARES

if TYPE_CHECKING:
    from ctxlab.lab.compare.result import Comparison

_DEFINITIONS = {
    "accuracy": "A reply is accurate if it names the answer and no look-alike value, or says that it does not know "
    "when the conversation holds no answer.",
    "stale": "It is stale if it names a replaced value and not the current one.",
    "evidence_recall": "Evidence recall is the share of questions whose evidence messages are all in the prompt whole.",
    "answer_kept": "Answer kept is the share whose answer is anywhere in the prompt, a fact card or summary included, "
    "among questions whose evidence has the answer's very words.",
    "value_kept": "Value kept is the share of the values that the user stated which are in the prompt when the last "
    "message points at none of them.",
    "prefill_per_turn": "Prefill per turn is the mean number of tokens after the prefix shared with the previous "
    "prompt, over the turns after the history outgrew the budget.",
}


def finding(result: "Comparison") -> str:
    metric, subject = result.metric, result.subject
    scores = {name: estimate for name in result.strategies if (estimate := result.estimate(name)).n}
    problems = [f"{name}: {problems}." for name in result.strategies if (problems := result.problems(name))]
    if subject not in scores or metric == "prompt_tokens":
        return " ".join(["No prompt could be scored.", *problems])
    percent = metric in SHARES and metric != "f1"
    spec = ".0%" if percent else ".2f" if metric == "f1" else ",.0f"

    def scored(name: str) -> str:
        who = "the full history" if name == "full" else name
        return f"{scores[name].mean:{spec}} for {who} from {result.estimate(name, 'prompt_tokens').mean:,.0f} tokens"

    def gap(name: str) -> str:
        lead = result.difference(subject, name)
        told = "a clear difference" if lead.low > 0 or lead.high < 0 else "not a clear difference"
        if percent:
            lead = lead._replace(mean=100 * lead.mean, low=100 * lead.low, high=100 * lead.high)
        unit, shown = (", in points,", ".0f") if percent else ("", spec)
        return f"Paired by item, {subject} minus {name}{unit} is {lead:+z{shown}}: {told}."

    sign = -1 if metric == "prefill_per_turn" else 1
    rivals = [name for name in scores if name not in (subject, "full")]
    compared = ["full"] if "full" in scores and subject != "full" else []
    compared += [max(rivals, key=lambda name: sign * scores[name].mean)] if rivals else []
    said = [f"{LABELS[metric]}: {', against '.join(map(scored, [subject, *compared[:1]]))}."]
    said += [f"The best of the rest is {scored(name)}." for name in compared[1:]]
    size, unit = scores[subject], {"value_kept": "value", "prefill_per_turn": "replay"}.get(metric, "question")
    basis = f"This rests on {_counted(size.n, unit)} in {_counted(size.clusters, 'conversation')}."
    return " ".join([*said, *map(gap, compared), basis, *problems])


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def method(result: "Comparison") -> str:
    meta, rows = result.meta, result.rows
    data = [described(meta.get("origin", "own")), meta.get("note", "")]
    setup = [
        f"Each strategy is given the messages one by one, then each question, with a budget of "
        f"{rows['window'].iloc[0]:,} prompt tokens. It sees no answers or labels. The lab counts every prompt under "
        f"{meta.get('tokenizer')}'s chat template."
    ]
    if "full" in result.strategies:
        setup.append("The full history ignores the budget.")
    if (rows["status"] == "overflow").any():
        setup.append("A prompt past the model's window is reported as overflow, and is neither cut nor scored.")
    if model := meta.get("model"):
        setup.append(
            f"The reader is {model['name']}{f' in {precision}' if (precision := model.get('precision')) else ''}, "
            f"decoding greedily for at most {meta['answer_tokens']} tokens."
        )
    if reminder := meta.get("reminder"):
        setup.append(f"It reads this after every strategy's prompt, outside the budget: “{reminder}”")
    if "reused" in rows and (reused := rows["reused"].eq(True).sum()):
        setup.append(f"{reused:,} answers came from the disk cache, with the timings of the run that computed them.")
    metrics = [_DEFINITIONS[name] for name in result.measured(*_DEFINITIONS)]
    intervals = ["Intervals are 95%, clustered by conversation; one conversation gets none. Differences are paired."]
    return "\n\n".join(" ".join(filter(None, part)) for part in (data, setup, metrics, intervals) if part)
