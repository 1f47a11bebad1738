"""A comparison in words, for a reader who is new to ctxlab: what it found, and how it was measured."""

import math

from ctxlab.lab.compare.controls import EVIDENCE, NO_HISTORY
from ctxlab.lab.compare.framing import CLOSING
from ctxlab.lab.compare.scores import Scores
from ctxlab.lab.data.origins import described
from ctxlab.lab.language import say
from ctxlab.lab.metrics import DEFINITIONS, SHARES, cost_sentence
from ctxlab.lab.results.terms import called
from ctxlab.text.words import squeeze

# What a score means, by the main measure.
FEATS = {
    "judged": "{score} of its answers are judged right",
    "accuracy": "it gets {score} of the questions right",
    "f1": "its answers match the right ones by {score}",
    "evidence_recall": "it keeps the messages needed for {score} of the questions",
    "turn_score": "it keeps {score} of what the real replies relied on",
    "next_step": "it keeps what the agent needs for {score} of its steps",
    "value_kept": "it keeps {score} of the user's names, dates and amounts",
    "prefill_per_turn": "the model must read {score} new tokens a turn",
}
# By the sign of the lead.
VERDICTS = {
    1: "{Subject} beats {rival}: {feat}, against {theirs}.",
    -1: "{Subject} loses to {rival}: {feat}, against {theirs}.",
    0: "{Subject} cannot be told apart from {rival} in this run: {feat}, against {theirs}.",
}
AGAINST_FULL = {
    1: "It clearly beats the full history, which scores {theirs} from {tokens:,.0f} tokens.",
    -1: "The full history is clearly better, at {theirs}, and takes {tokens:,.0f} tokens.",
    0: "The full history scores {theirs} from {tokens:,.0f} tokens, which is not a clear difference.",
}
CONTROLS = {
    EVIDENCE: "Shown only the messages that hold the answer, the model scores {score}.",
    NO_HISTORY: "Shown nothing of the chat, it scores {score}.",
}
# One and several of each kind of row.
UNITS = {
    "question": ("1 question", "{count:,} questions"),
    "step": ("1 turn", "{count:,} turns"),
    "value": ("1 value", "{count:,} values"),
    "replay": ("1 replay", "{count:,} replays"),
    "conversation": ("1 conversation", "{count:,} conversations"),
}
FRAMINGS = {
    "transcript": "It gets every strategy's prompt with its turns written out as one transcript.",
    "chat": "It gets every strategy's prompt as chat turns.",
}


def finding(result: Scores) -> str:
    """The headline, then the figures behind it. A difference is stated only if its whole interval shows it."""
    subject = result.subject
    problems = [f"{name}: {problems}." for name in result.strategies if (problems := result.problems(name))]
    if not result.estimate(subject).n or result.metric == "prompt_tokens":
        return " ".join([say("No prompt could be scored."), *problems])
    rivals = _rivals(result)
    if result.cannot_judge:
        said = [say("This model cannot judge the strategies: {why}.", why=result.cannot_judge)]
        said += [_alone(result, name) for name in (subject, *rivals)]
    else:
        said = _against(result, rivals) if rivals else [_alone(result, subject)]
    controls = [name for name in result.controls if result.estimate(name).n]
    said += [say(CONTROLS[name], score=_score(result, name)) for name in controls]
    said += [_basis(result), *problems, cost_sentence(result.rows, subject)]
    return " ".join(filter(None, said))


def _ranked(result: Scores) -> list[str]:
    """The other strategies that were scored and keep to the budget, best first."""
    others = [name for name in result.strategies if name not in (result.subject, "full") and result.estimate(name).n]
    return sorted(others, key=lambda name: -_better(result) * result.estimate(name).mean)


def _rivals(result: Scores) -> list[str]:
    """The best of the other strategies that keep to the budget, and then the full history."""
    full = ["full"] if result.subject != "full" and result.estimate("full").n else []
    return _ranked(result)[:1] + full


def _sign(result: Scores, rival: str) -> int:
    """1 if the subject is clearly better than the rival, -1 if it is clearly worse, and otherwise 0."""
    return _better(result) * result.difference(result.subject, rival).sign


def _better(result: Scores) -> int:
    return 1 if result.metric in SHARES else -1


def _score(result: Scores, name: str) -> str:
    return format(result.estimate(name).mean, ".0%" if result.metric in SHARES else ",.0f")


def _feat(result: Scores, name: str) -> str:
    return say(FEATS.get(result.metric, "it scores {score}"), score=_score(result, name))


def _tokens(result: Scores, name: str) -> float:
    return result.estimate(name, "prompt_tokens").mean


def _alone(result: Scores, name: str) -> str:
    values = {"Subject": called(name, opening=True), "feat": _feat(result, name), "tokens": _tokens(result, name)}
    return say("{Subject} takes {tokens:,.0f} tokens, and {feat}.", **values)


def _headline(result: Scores, rival: str) -> str:
    """The subject against its best rival. A tie also names the best strategy that the subject clearly beats."""
    subject, sign = result.subject, _sign(result, rival)
    values = {"Subject": called(subject, opening=True), "rival": called(rival)}
    values |= {"feat": _feat(result, subject), "theirs": _score(result, rival)}
    if not sign and (beaten := [name for name in _ranked(result) if _sign(result, name) > 0]):
        return say(
            "{Subject} beats {beaten}, which scores {lower}, but cannot be told apart from {rival} in this run: "
            "{feat}, against {theirs}.",
            **values,
            beaten=called(beaten[0]),
            lower=_score(result, beaten[0]),
        )
    return say(VERDICTS[sign], **values)


def _against(result: Scores, rivals: list[str]) -> list[str]:
    subject, rival = result.subject, rivals[0]
    said = [_headline(result, rival)]
    if len(set(result.strategies) - {subject, "full"}) > 1:
        said.append(say("That is the best of the other strategies that keep to the budget."))
    said += [_gap(result, rival), _on_questions(result, rival)]
    sizes = {"ours": _tokens(result, subject), "theirs": _tokens(result, rival)}
    said.append(say("Their prompts average {ours:,.0f} and {theirs:,.0f} tokens.", **sizes))
    for full in rivals[1:]:
        said.append(say(AGAINST_FULL[_sign(result, full)], theirs=_score(result, full), tokens=_tokens(result, full)))
    return said


def _gap(result: Scores, rival: str) -> str:
    lead = result.difference(result.subject, rival)
    if math.isnan(lead.low) or (result.metric in SHARES and max(-lead.low, lead.high) > 1):
        return say("There is too little data to say how large the gap is.")
    if result.metric not in SHARES:
        return say("The gap is likely between {low:+z,.0f} and {high:+z,.0f}.", low=lead.low, high=lead.high)
    points = {"low": 100 * lead.low, "high": 100 * lead.high}
    return say("The gap is likely between {low:+z.0f} and {high:+z.0f} percentage points.", **points)


def _on_questions(result: Scores, rival: str) -> str:
    """Unlabelled chats are scored on their few real turns. Their many generated questions may show what those miss."""
    if result.metric != "turn_score" or not result.measured("evidence_recall"):
        return ""
    if not (gap := result.difference(result.subject, rival, "evidence_recall")).sign:
        return ""
    ours, theirs = (result.estimate(name, "evidence_recall").mean for name in (result.subject, rival))
    return say(
        "On the {count:,} generated questions it keeps the messages needed for {ours:.0%}, against {theirs:.0%}, "
        "which is a clear difference.",
        count=gap.n,
        ours=ours,
        theirs=theirs,
    )


def _basis(result: Scores) -> str:
    size, rows = result.estimate(result.subject), result.rows
    probe = rows.loc[rows[result.metric].notna(), "probe"].iloc[0]
    items, chats = _counted(size.n, probe), _counted(size.clusters, "conversation")
    return say("This rests on {items} in {chats}.", items=items, chats=chats)


def _counted(count: int, unit: str) -> str:
    return say(UNITS[unit][count != 1], count=count)


def method(result: Scores) -> str:
    meta, rows = result.meta, result.rows
    data = [say(described(meta.get("origin", "own"))), say(meta.get("note", ""))]
    setup = [
        say(
            "Each strategy is given the messages one by one, then each question, with a budget of {budget:,} prompt "
            "tokens. It sees no answers or labels. The lab counts every prompt under {tokenizer}'s chat template.",
            budget=rows["window"].iloc[0],
            tokenizer=meta.get("tokenizer"),
        )
    ]
    if "full" in result.strategies:
        setup.append(say("The full history ignores the budget."))
    if (rows["status"] == "overflow").any():
        setup.append(say("A prompt past the model's window is reported as overflow, and is neither cut nor scored."))
    reading = _reading(result) if meta.get("model") else []
    metrics = [say(DEFINITIONS[name]) for name in result.measured(*DEFINITIONS)]
    intervals = say(
        "Intervals are 95%, and treat each conversation as one sample, so a single conversation gets none. Two "
        "strategies are compared on the same questions, and a difference is clear if its whole interval is on one "
        "side of zero."
    )
    return "\n\n".join(" ".join(filter(None, part)) for part in (data, setup, reading, metrics, [intervals]) if part)


def _reading(result: Scores) -> list[str]:
    meta, rows = result.meta, result.rows
    name = meta["model"]["name"] + (f" ({meta['model']['precision']})" if "precision" in meta["model"] else "")
    longest = meta["answer_tokens"]
    said = [say("The reader is {name}, decoding greedily for at most {longest} tokens.", name=name, longest=longest)]
    if framing := meta.get("framing"):
        said.append(say(FRAMINGS[framing]))
        said.append(
            say(
                "Then comes the question, with the same label and date for all, and then, outside the budget: "
                "“{closing}” (in Chinese after a Chinese question).",
                closing=squeeze(CLOSING[0]),
            )
        )
    else:
        said.append(say("Each strategy worded the question in its own way, so a gap may be one of wording."))
    if result.controls:
        said.append(say("The controls show it only the messages labelled as evidence, and no messages at all."))
    if (rows["status"] == "unanswered").any():
        said.append(
            say("A reply that is empty, refused or cut off in its first sentence is unanswered, and not scored.")
        )
    if "reused" in rows and (reused := rows["reused"].eq(True).sum()):
        phrase = say("{count:,} answers came from the disk cache, with the timings of the run that computed them.")
        said.append(phrase.format(count=reused))
    return said
