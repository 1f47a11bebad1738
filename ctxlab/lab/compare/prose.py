"""A comparison in words: what it found, and how it was measured."""

from ctxlab.lab.compare.controls import EVIDENCE, NO_HISTORY
from ctxlab.lab.compare.framing import CLOSING
from ctxlab.lab.compare.scores import Scores
from ctxlab.lab.data.origins import described
from ctxlab.lab.metrics import DEFINITIONS, LABELS, SHARES, cost_sentence
from ctxlab.text.words import squeeze

_FRAMINGS = {"transcript": "with its turns written out as one transcript", "chat": "as chat turns"}
_CONTROLS = {EVIDENCE: "from the evidence alone", NO_HISTORY: "with no history"}


def finding(result: Scores) -> str:
    """The headline, then the figures behind it. A difference is stated only if its whole interval shows it."""
    metric, subject = result.metric, result.subject
    problems = [f"{name}: {problems}." for name in result.strategies if (problems := result.problems(name))]
    if not result.estimate(subject).n or metric == "prompt_tokens":
        return " ".join(["No prompt could be scored.", *problems])
    rivals = _rivals(result)
    said = [f"{LABELS[metric]}: {', against '.join(_score(result, name) for name in [subject, *rivals[:1]])}."]
    said += [f"The best of the rest is {_score(result, name)}." for name in rivals[1:]]
    if result.cannot_judge:
        said.insert(0, f"This reader cannot judge the strategies: {result.cannot_judge}.")
    elif rivals:
        said = [_headline(result, rivals), *said, *(_gap(result, name) for name in rivals)]
    said += [_control_scores(result), _basis(result), *problems, cost_sentence(result.rows, subject)]
    return " ".join(filter(None, said))


def _rivals(result: Scores) -> list[str]:
    """The full history, and the best of the other strategies."""
    means = {name: score.mean for name in result.strategies if (score := result.estimate(name)).n}
    means.pop(result.subject)
    full = ["full"] if means.pop("full", None) is not None else []
    return full + ([max(means, key=lambda name: _better(result) * means[name])] if means else [])


def _better(result: Scores) -> int:
    return 1 if result.metric in SHARES else -1


def _called(strategy: str) -> str:
    return "the full history" if strategy == "full" else strategy


def _spec(result: Scores) -> str:
    return ".2f" if result.metric == "f1" else ".0%" if result.metric in SHARES else ",.0f"


def _headline(result: Scores, rivals: list[str]) -> str:
    signs = {name: _better(result) * result.difference(result.subject, name).sign for name in rivals}
    verbs = {1: "beats", -1: "loses to", 0: "cannot be told apart from"}
    groups = {verb: [_called(name) for name in rivals if signs[name] == sign] for sign, verb in verbs.items()}
    clauses = [f"{verb} {' and '.join(names)}" for verb, names in groups.items() if names]
    measure = LABELS[result.metric]
    return f"On {measure[0].lower()}{measure[1:]}, {_called(result.subject)} {', and '.join(clauses)}."


def _score(result: Scores, name: str) -> str:
    tokens = result.estimate(name, "prompt_tokens").mean
    return f"{result.estimate(name).mean:{_spec(result)}} for {_called(name)} from {tokens:,.0f} tokens"


def _gap(result: Scores, name: str) -> str:
    lead, spec = result.difference(result.subject, name), _spec(result)
    shown = f", in points, is {lead.scaled(100):+z.0f}" if spec == ".0%" else f" is {lead:+z{spec}}"
    return f"Paired by item, {result.subject} minus {name}{shown}: {'a' if lead.sign else 'not a'} clear difference."


def _control_scores(result: Scores) -> str:
    scores = [f"{result.estimate(name).mean:{_spec(result)}} {_CONTROLS[name]}" for name in _scored_controls(result)]
    return f"The reader scores {' and '.join(scores)}." if scores else ""


def _scored_controls(result: Scores) -> list[str]:
    return [name for name in result.controls if result.estimate(name).n]


def _basis(result: Scores) -> str:
    size, rows = result.estimate(result.subject), result.rows
    probe = rows.loc[rows[result.metric].notna(), "probe"].iloc[0]
    unit = "turn" if probe == "step" else probe
    return f"This rests on {_counted(size.n, unit)} in {_counted(size.clusters, 'conversation')}."


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def method(result: Scores) -> str:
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
    reading = _reading(result) if meta.get("model") else []
    metrics = [DEFINITIONS[name] for name in result.measured(*DEFINITIONS)]
    intervals = ["Intervals are 95%, clustered by conversation; one conversation gets none. Differences are paired."]
    return "\n\n".join(" ".join(filter(None, part)) for part in (data, setup, reading, metrics, intervals) if part)


def _reading(result: Scores) -> list[str]:
    meta, rows = result.meta, result.rows
    precision = f" in {meta['model']['precision']}" if "precision" in meta["model"] else ""
    name, longest = meta["model"]["name"], meta["answer_tokens"]
    said = [f"The reader is {name}{precision}, decoding greedily for at most {longest} tokens."]
    if framing := meta.get("framing"):
        said.append(
            f"It gets every strategy's prompt {_FRAMINGS[framing]}, then the question with the same label and date, "
            f"and then, outside the budget: “{squeeze(CLOSING[0])}” (in Chinese after a Chinese question)."
        )
    else:
        said.append("Each strategy worded the question in its own way, so a gap may be one of wording.")
    if result.controls:
        said.append("The controls show it only the messages labelled as evidence, and no messages at all.")
    if (rows["status"] == "unanswered").any():
        said.append("A reply that is empty, refused or cut off in its first sentence is unanswered, and not scored.")
    if "reused" in rows and (reused := rows["reused"].eq(True).sum()):
        said.append(f"{reused:,} answers came from the disk cache, with the timings of the run that computed them.")
    return said
