"""Two references for every experiment with a reader: the evidence alone, and no history at all.

Strategies can only be told apart in the room between them. A reader that misses answers which are all that it is
shown, or that finds them without the conversation, says nothing about any strategy.
"""

from dataclasses import dataclass, field
from typing import ClassVar

import pandas as pd

from ctxlab.lab import stats
from ctxlab.lab.data import Sample
from ctxlab.lab.language import say
from ctxlab.lab.strategies import Loss, Strategy
from ctxlab.lab.strategies.base import day
from ctxlab.messages import MessageDict, content_text, full_text

EVIDENCE, NO_HISTORY = CONTROLS = ("evidence alone", "no history")
# The least that a reader must score with the evidence alone. A right answer in other words loses much of its F1.
PASS_MARKS = {"accuracy": 0.5, "judged": 0.5, "f1": 0.2}


@dataclass
class Control(Strategy):
    """Shows each question the messages listed for it. These come from the labels, which no real strategy may see."""

    shown: dict[str, list[int]] = field(default_factory=dict)
    budgeted: ClassVar[bool] = False

    def prompt(self, question: MessageDict) -> list[MessageDict]:
        messages = (self.history[index] for index in self.shown.get(content_text(question), ()))
        return self.framed(map(_standalone, messages), question)

    def why(self, index: int) -> Loss:
        return Loss("control", "left out by design")


def _standalone(message: MessageDict) -> MessageDict:
    """The message with its date and speaker in its text. A tool's result needs no call before it."""
    labels = (day(message) and f"[{day(message)}] ", f"{message['name']}: " if message.get("name") else "")
    role = "assistant" if message["role"] == "assistant" else "user"
    return {"role": role, "content": "".join(labels) + full_text(message)}


def controls_for(sample: Sample) -> list[tuple[Sample, Strategy]]:
    """Both controls, each with the conversation to run it on. With no labelled evidence there is only the second."""
    asked = Sample(**{name: getattr(sample, name) for name in ("id", "messages", "questions", "system", "tools")})
    shown: dict[str, list[int]] = {}
    for question in sample.questions:
        # A reply such as "It is GM77118" means nothing without the message that it answers.
        prompts = [index - 1 for index in question.evidence if index and sample.messages[index]["role"] == "assistant"]
        shown[question.text] = sorted({*shown.get(question.text, ()), *question.evidence, *prompts})
    evidence = [Control(shown, name=EVIDENCE)] if any(shown.values()) else []
    return [(asked, control) for control in (*evidence, Control(name=NO_HISTORY))] if sample.questions else []


def cannot_judge(rows: pd.DataFrame, metric: str) -> str:
    """Why this reader's scores say nothing about the strategies, or "" if they do or if the controls were not run."""
    if metric not in PASS_MARKS or not (rows["strategy"] == EVIDENCE).any():
        return ""
    labelled = rows[rows["depth"].notna()]  # the questions that have evidence
    alone = labelled.loc[labelled["strategy"] == EVIDENCE, metric].astype(float)
    mark = PASS_MARKS[metric]
    if 2 * alone.count() < len(alone):
        return say("it finishes under half of its replies even with the evidence alone")
    if (score := alone.mean()) < mark:
        return say("it scores {score:.0%} even with the evidence alone, and needs {mark:.0%}", score=score, mark=mark)
    gain = stats.paired(labelled, "strategy", EVIDENCE, NO_HISTORY, metric, ["probe", "item"]).mean
    if gain < mark / 2:
        return say("the evidence adds only {gain:z.0%} to what it scores with no history", gain=gain)
    return ""
