"""Does a state marker keep replies on track? The same short dialogues, with and without one, on a real model."""

import re
import tomllib
from collections.abc import Iterator
from importlib.resources import files
from typing import Any, NamedTuple

import pandas as pd
from tqdm.auto import tqdm

from ctxlab.chat import Chat
from ctxlab.fsm import Machine
from ctxlab.fsm.defaults import CLARIFYING, IDLE, RESPONDING
from ctxlab.lab import stats
from ctxlab.lab.compare.reader import Cache, Reader
from ctxlab.lab.data import holds, normal
from ctxlab.lab.reproduce.checks import short
from ctxlab.lab.reproduce.observations import Observations
from ctxlab.messages import MessageDict
from ctxlab.models import Model, resolve
from ctxlab.policy import Policy
from ctxlab.text.tokens import DEFAULT_TOKENIZER
from ctxlab.text.words import sentences

REPLY_TOKENS = 40
NONE, PUBLISHED, PERFECT, DEFAULT = "no marker", "on_device", "on_device, true state", "default"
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


def _chats(case: Case, tokenizer: Any) -> Iterator[tuple[str, Chat]]:
    published = Policy.preset("on_device", facts=False)
    held = Machine(states=(Machine.default().state(case.state).model_copy(update={"next": ()}),))
    arms = {
        NONE: (published.replace(marker="off"), None),
        PUBLISHED: (published, None),
        PERFECT: (published, held),  # no classifier could choose states better
        DEFAULT: (Policy(facts=False, recall=False), None),
    }
    for arm, (policy, machine) in arms.items():
        chat = Chat(policy, system=_data("cases.toml")["system"], tokenizer=tokenizer, machine=machine)
        chat.extend(case.messages)
        yield arm, chat


def measure(
    model: str | Model = DEFAULT_TOKENIZER, scenarios: int | None = None, cache: Cache = True, progress: bool = True
) -> Observations:
    """Three cases for each of up to twelve scenarios, under four arms. Each row has the state shown and the reply."""
    model = resolve(model)
    reader, rows = Reader(model, cache), []
    chosen = list(cases(scenarios))
    for case in tqdm(chosen, unit="case", disable=not progress, leave=False):
        for arm, chat in _chats(case, model.tokenizer):
            reply = reader.answer(chat.context().messages, tokens=REPLY_TOKENS)["reply"]
            where = {"arm": arm, "conversation": case.scenario, "item": case.state, "state_shown": chat.state}
            said = {"message": case.messages[-1]["content"], "reply": reply}
            rows.append(where | said | {"off_track": float(off_track(case.state, reply, case.answer))})
    method = (
        f"{short(model.name)} writes up to {REPLY_TOKENS} tokens for {len(chosen)} short dialogues. {RULE} The true "
        "state stands in for a classifier, as the best that one could do."
    )
    return Observations.of(rows, "C6", "Off-track replies", method, ["off_track"], percent=True)


def by_state(result: Observations) -> pd.DataFrame:
    """The off-track share of each arm, by the state that the user's message calls for."""
    return result.rows.pivot_table("off_track", "arm", "item", sort=False).rename_axis(index=None, columns=None)


def agreement() -> stats.Estimate:
    """How often the rule agrees with model-made labels of SmolLM2-360M's replies to these cases."""
    replies = _data("labelled.toml")["replies"]
    answers = {case.scenario: case.answer for case in cases()}
    agreed = [off_track(r["state"], r["reply"], answers[r["scenario"]]) == r["off_track"] for r in replies]
    return stats.mean(agreed, [reply["scenario"] for reply in replies])


def finding(result: Observations) -> str:
    """Each marker against none, paired by case."""
    said = [f"With no marker, {result.estimate(NONE):.0%} of replies are off track."]
    for arm in (PUBLISHED, PERFECT, DEFAULT):
        change = result.difference(arm, NONE)
        verdict = "fewer" if change.high < 0 else "more" if change.low > 0 else "no clear change"
        said.append(f"With {arm} it is {result.estimate(arm).mean:.0%}: {verdict}, {change:+.0%}.")
    return "\n".join(said)
