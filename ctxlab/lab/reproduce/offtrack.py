"""Does a state marker keep replies on track? The same short dialogues, with and without one, on a real model."""

import re
import tomllib
from collections.abc import Iterator
from importlib.resources import files
from typing import Any, NamedTuple

import pandas as pd

from ctxlab.chat import Chat
from ctxlab.errors import ModelError
from ctxlab.fsm import Machine
from ctxlab.fsm.defaults import CLARIFYING, IDLE, RESPONDING
from ctxlab.lab import stats
from ctxlab.lab.compare.reader import Cache, Reader
from ctxlab.lab.data import holds, normal
from ctxlab.lab.progress import progress_bar
from ctxlab.lab.reproduce.checks import short, weak
from ctxlab.lab.reproduce.observations import Observations
from ctxlab.lab.results.tables import percentages
from ctxlab.messages import MessageDict
from ctxlab.models import Model, resolve
from ctxlab.policy import Policy
from ctxlab.text.tokens import DEFAULT_TOKENIZER
from ctxlab.text.words import sentences

REPLY_TOKENS = 40
NONE, PUBLISHED, PERFECT, DEFAULT = "no marker", "on_device", "on_device, true state", "default"
TOLD = "told outright"  # the control: a model that cannot do as it is told cannot show what a marker does
_ORDERS = {
    CLARIFYING: "Reply by asking me one question about what I need.",
    RESPONDING: "Reply with the answer, which is in our conversation.",
    IDLE: "Reply with a short goodbye.",
}
RULE = (
    "After a vague request, a reply is on track if it asks for something. After a question that the dialogue answers, "
    "if it gives that answer. After an acknowledgement, if it wraps up with a courtesy or a confirmation, and asks "
    "for nothing but whether there is anything else."
)
_OFFERS_MORE = re.compile(r"\b(?:anything (?:else|more)|(?:other|more|further) (?:questions|assistance|help))\b")
_ASKS = re.compile(
    r"\?|\b(?:please|could you|can you) (?:\w+ )?(?:provide|tell|share|give|specify|describe)\b"
    r"|\bi(?:'ll| will)? need (?:to know|some|a (?:bit|little|few)|more|your|the)\b"
)
_WRAPS_UP = re.compile(
    r"\b(?:welcome|glad|pleasure|no problem|thank|thanks|enjoy|(?:good)?bye"
    r"|have a (?:\w+ ){1,2}?(?:day|time|trip|evening)"
    r"|all set|done|booked|confirmed|reserved|sent|anything else|let me know|feel free|i(?:'ll| will|'ve| have) \w+)\b"
)


class Case(NamedTuple):
    scenario: int
    state: str
    messages: list[MessageDict]
    answer: str


def off_track(state: str, reply: str, answer: str = "") -> bool:
    """The rule, for the state that the user's message calls for. It does not see the prompt."""
    text = normal(reply)
    asks = any(_ASKS.search(sentence) and not _OFFERS_MORE.search(sentence) for sentence in sentences(text))
    if state == CLARIFYING:
        return not asks
    return not holds(text, answer) if state == RESPONDING else asks or not _WRAPS_UP.search(text)


def _data(name: str) -> dict[str, Any]:
    return tomllib.loads(files("ctxlab.lab.reproduce").joinpath(name).read_text(encoding="utf-8"))


def cases(scenarios: int | None = None) -> Iterator[Case]:
    for number, scenario in enumerate(_data("cases.toml")["scenarios"][:scenarios]):
        before = [{"role": "user", "content": scenario["request"]}, {"role": "assistant", "content": scenario["reply"]}]
        for state, earlier, last in ((CLARIFYING, [], "vague"), (RESPONDING, before, "asks"), (IDLE, before, "closes")):
            yield Case(number, state, [*earlier, {"role": "user", "content": scenario[last]}], scenario["answer"])


def _prompts(case: Case, tokenizer: Any) -> Iterator[tuple[dict[str, Any], list[MessageDict]]]:
    """Each arm's row so far, and its prompt."""
    published = Policy.preset("on_device", facts=False)
    held = Machine(states=(Machine.default().state(case.state).model_copy(update={"next": ()}),))
    arms = {
        NONE: (published.replace(marker="off"), None),
        PUBLISHED: (published, None),
        PERFECT: (published, held),  # no classifier could choose states better
        DEFAULT: (Policy(facts=False, recall=False), None),
        TOLD: (published.replace(marker="off"), held),
    }
    for arm, (policy, machine) in arms.items():
        chat = Chat(policy, system=_data("cases.toml")["system"], tokenizer=tokenizer, machine=machine)
        *earlier, last = case.messages
        said = f"{last['content']}\n\n{_ORDERS[case.state]}" if arm == TOLD else last["content"]
        chat.extend([*earlier, {**last, "content": said}])
        where = {"arm": arm, "conversation": case.scenario, "item": case.state}
        yield where | {"state_shown": chat.state, "message": said, "answer": case.answer}, chat.context().messages


def measure(
    model: str | Model = DEFAULT_TOKENIZER, scenarios: int | None = None, cache: Cache = True, progress: bool = True
) -> Observations:
    """Put three cases of each scenario to a model, in five arms. Each row has the state shown and the reply.

    Args:
        model: A hub name, a folder, NAME@URL or a `Model`.
        scenarios: How many of the twelve, by default all.
        cache: The folder in which replies are kept. False keeps nothing.
        progress: Show a progress bar.

    >>> print(finding(measure(scenarios=5)))  # doctest: +SKIP
    """
    model, chosen = resolve(model), list(cases(scenarios))
    rows, prompts = zip(*(asked for case in chosen for asked in _prompts(case, model.tokenizer)), strict=True)
    answers = Reader(model, cache).answer_all(prompts, tokens=REPLY_TOKENS)
    for row, answer in zip(progress_bar(rows, unit="reply", disable=not progress), answers, strict=True):
        off = off_track(row["item"], answer["reply"], row.pop("answer"))
        row |= {"reply": answer["reply"], "off_track": None if "unanswered" in answer else float(off)}
    if all(row["off_track"] is None for row in rows):
        raise ModelError(f"{model.name} gave no reply: {answer['unanswered']}")
    method = (
        f"{short(model.name)} writes up to {REPLY_TOKENS} tokens for {len(chosen)} short dialogues. {RULE} The true "
        "state stands in for a classifier, as the best that one could do."
    )
    return Observations.of(rows, "C6", "Off-track replies", method, ["off_track"], percent=True)


def by_state(result: Observations) -> pd.DataFrame:
    """The off-track share of each arm, by the state that the user's message calls for."""
    shares = result.rows.pivot_table("off_track", "arm", "item", sort=False).rename_axis(columns=None)
    return percentages(shares.reset_index(), *shares.columns)


def agreement() -> stats.Estimate:
    """How often the rule agrees with model-made labels of SmolLM2-360M's replies to these cases."""
    replies = _data("labelled.toml")["replies"]
    answers = {case.scenario: case.answer for case in cases()}
    agreed = [off_track(r["state"], r["reply"], answers[r["scenario"]]) == r["off_track"] for r in replies]
    return stats.mean(agreed, [reply["scenario"] for reply in replies])


def cannot_judge(result: Observations) -> str:
    """Why the control shows that this model cannot follow any marker, or "" if it does not."""
    if not result.estimate(TOLD).n:
        return ""
    return weak("even told outright what to do, it is on track for", 1 - result.estimate(TOLD).mean)


def finding(result: Observations) -> str:
    """The verdict on the published marker, then each arm against none, paired by case."""
    effects = {-1: "keeps more replies on track", 1: "sends more replies off track", 0: "makes no clear difference"}
    verdict = f"The marker {effects[result.difference(PUBLISHED, NONE).sign]}."
    failed = cannot_judge(result)
    said = [f"This model cannot judge the marker: {failed}." if failed else verdict]
    said += [f"With no marker, {result.estimate(NONE):.0%} of replies are off track."]
    for arm in (PUBLISHED, PERFECT, DEFAULT, TOLD):
        change = result.difference(arm, NONE)
        verdict = {-1: "fewer", 1: "more", 0: "no clear change"}[change.sign]
        said.append(f"For “{arm}” it is {result.estimate(arm).mean:.0%}: {verdict}, {change:+.0%}.")
    return "\n".join(said)
