"""Fit the classifiers that tell the default state machine what a user's message and a reply do.

    python -m fitting.signals DATA

Both pool English and Chinese. They learn from the acts of the task dialogues that benchmarks/states.py does not score,
from model-written turns, from the tuning parts of BEAM and of PrefEval's chats, and from ShareGPT's tool calls.
"""

import json
import re
import sys
from pathlib import Path

import ctxlab
from benchmarks.states import TUNING_DIALOGUES
from ctxlab.fsm import fitted
from ctxlab.lab import states
from ctxlab.lab.data import beam, load
from ctxlab.text.vocabulary import yes_or_no
from fitting.linear import fit, save

WRITTEN = Path(__file__).parents[1] / "data/labels/turns-training.txt"
WRITTEN_WEIGHT = 6  # shared among the contexts in which a written turn is shown, but never below 2 in each
BEAM_CHATS = ("1", "5", "9")
CROSSWOZ_DIALOGUES = 72
LONG_CHARS = 60  # a real user's message of this length is taken to have particulars

THANKS = {"THANK_YOU", "thank", "谢谢", "SELECT"}
ASKS = {"REQUEST", "Request", "请求"}
INFORMS = {"INFORM", "INFORM_INTENT", "REQUEST_ALTS", "Inform", "通知"}


def names(acts):
    return {act.rpartition("-")[2] for act in acts}


def reply_signal(acts):
    """The signal that a reply's acts show, or None if it has none."""
    state = states.label(acts)
    if state == "CONFIRMING":
        return "check" if "CONFIRM" in acts else "more"
    if state == "RESPONDING":
        return "proposal" if states.label(acts, offers_confirm=True) == "CONFIRMING" else "answer"
    return {"CLARIFYING": "request", "IDLE": "farewell"}.get(state)


def user_signal(text, acts, before, after):
    """The signal of a user's message, from its acts and the signals of the replies on either side of it."""
    acts = names(acts)
    if after == "farewell":
        return "closing"
    if acts & ASKS:
        return "question"
    if before in ("check", "proposal") and yes_or_no(text) == "yes" and not acts & INFORMS:
        return "consent"
    if after == "more" and not acts & INFORMS and (acts & THANKS or "NEGATE" in acts):
        return "acknowledgement"
    return "vague" if after == "request" else "clear"


def answered(text):
    """The signal of a message that needed no clarifying. "Can you book it?" is an order, and no question."""
    is_order = re.search(r"(?i)\b(?:can|could|would) (?:you|i)\b|[帮给为]我", text)
    return "question" if text.endswith(("?", "？")) and not is_order else "clear"


def task_dialogues(data):
    """The text, the reply before, the signal and the weight of each turn. A reply has None for the reply before."""
    samples = [each for path in sorted(data.glob("sgd/dialogues_*")) for each in load(path, part="first", chains=False)]
    for name in ("val.json.zip", "zh_human_val.json.zip"):
        samples += load(data / "multiwoz" / name, part=TUNING_DIALOGUES, chains=False)
    for sample in samples:
        texts, before = [message["content"] for message in sample.messages], ""
        for place in range(0, len(texts) - 1, 2):
            if after := reply_signal(sample.acts[place + 1]):
                yield texts[place], before, user_signal(texts[place], sample.acts[place], before, after), 1
                yield texts[place + 1], None, after, 1
            before = after or "answer"


def crosswoz(data):
    """Its assistant never asks, so it shows only answers, questions and partings."""
    for sample in load(data / "crosswoz/val.json.zip", part=CROSSWOZ_DIALOGUES, chains=False):
        turns = [(message["content"], acts) for message, acts in zip(sample.messages, sample.acts, strict=True)]
        yield from ((text, "answer", "question", 0.3) for text, acts in turns[2::2] if "Request" in acts)
        yield from ((text, None, "answer", 0.3) for text, acts in turns[1::2] if "Inform" in acts)
        if turns[-2][1] == turns[-1][1] == ("General",):
            yield from ((turns[-2][0], "answer", "closing", 1), (turns[-1][0], None, "farewell", 1))


def assistant_chats(data):
    """These have no acts, so only the plain cases are taken: long messages, and replies that ask and offer nothing."""
    filler = json.loads((data / "prefeval/filtered_inter_turns.json").read_text(encoding="utf-8"))
    chats = [chat["conversation"] for chat in filler[: len(filler) // 2]]
    chats += [beam.read(data / "beam/100K" / number / "chat.json").messages for number in BEAM_CHATS]
    for chat in chats:
        for place, message in enumerate(chat):
            text = message["content"].strip()
            if len(text) < LONG_CHARS:
                continue
            if message["role"] == "user":
                yield text, "answer" if place else "", answered(text), 1
            elif not re.search(r"(?i)\?|\bI (?:can|could)|\bif you|\bplease", text[-300:]):
                yield text, None, "answer", 1


def tool_chats(data):
    """A request that the assistant could act on at once, by calling a tool, had its particulars."""
    for path in sorted(data.glob("sharegpt/glaive*.json")):
        chats = ctxlab.read(path)
        for chat in chats[len(chats) // 2 :]:
            asked, reply = [message for message in chat.messages if message["role"] != "system"][:2]
            if reply.get("tool_calls"):
                yield asked["content"], "", answered(asked["content"]), 2


def written():
    for line in WRITTEN.read_text(encoding="utf-8").splitlines():
        if heading := re.fullmatch(r"\[(\w+)(?: after (.*))?\]", line):
            signal = heading[1]
            contexts = [each.replace("start", "") for each in heading[2].split()] if heading[2] else [None]
        elif line and not line.startswith("# "):
            weight = max(2, WRITTEN_WEIGHT / len(contexts))
            yield from ((text, before, signal, weight) for text in line.split(" | ") for before in contexts)


def main():
    data = Path(sys.argv[1])
    turns = [*task_dialogues(data), *crosswoz(data), *assistant_chats(data), *tool_chats(data), *written()]
    users = [(fitted.user_features(text, before), *rest) for text, before, *rest in turns if before is not None]
    replies = [(fitted.reply_features(text), *rest) for text, before, *rest in turns if before is None]
    for path, examples in ((fitted.USER_WEIGHTS, users), (fitted.REPLY_WEIGHTS, replies)):
        features, signals, weights = zip(*examples, strict=True)
        save(fit(features, signals, sample_weight=weights, c=10, min_count=2, keep=4000), path)
        print(f"{path.name}: fitted on {len(examples):,} turns")


if __name__ == "__main__":
    main()
