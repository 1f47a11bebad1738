"""Sentences of real chats, from the tuning parts only."""

import json
import re
from typing import NamedTuple

from benchmarks import assistants, labelled
from ctxlab.lab.data import load
from ctxlab.layers.facts import speech
from ctxlab.layers.facts.intents import features
from ctxlab.text.words import sentences

SURE = 0.5  # a real sentence gets a rare class only at this probability
QUESTION = re.compile(r"[?？]$|^(?:can|could|how|what|should) ", re.IGNORECASE)
PREFERS = re.compile(r"\bI (?!would)(?:\w+ )?prefer\b|\b[Mm]y preference (?:for|is)\b")
# Real sentences without these words serve as examples of what is not of the class. Nothing uses them at run time.
HINTS = {
    "rule": r"^always|^never",
    "manner": r"^(?:do not|don't|use|no|only|keep|be|avoid|answer|respond)\b|^请?(?:不要|使用|只)",
    "frame": r"following|below|sentence|text|this|suppose|imagine|given|[:：]|以下|下面|句|假设|这",
    "preference": r"\b(?:I|we) (?!would)(?:\w+ )?(?:love|like|enjoy|hate|prioriti[sz]e) (?!(?:it|that|how|the|your?)\b)"
    r"|\bfan of|my favou?rite|我[^，你他她]{0,6}(?:喜欢|爱|讨厌)",
    "background": r"^My \w+(?: \w+)? is\b|\bI(?:'m an?| am an?| live| work| study)\b"
    r"|我的\w{2,4}是|我(?:是一|住|在.{2,12}(?:工作|上班))",
    "decision": r"decid|chose|go(?:ing)? with|决定|就",
    "change": r"actual|instead|chang|\bnow\b|\bnew\b|mov(?:ed|ing)|start|join|switch|exten|[ie][nd]?creas|reduc|resched"
    r"|sorry|lost|改|换|搬",
    "commitment": r"refund|certificate|reference|will receive|参考|编号|退",
}


class Real(NamedTuple):
    chats: dict  # for each source: its messages, and the rare classes that its users' sentences can have
    preferences: list


def real_chats(data):
    def said(samples):
        return [message for sample in samples for message in sample.messages]

    def sharegpt(language):
        records = json.loads((data / f"sharegpt/glaive_toolcall_{language}_demo.json").read_text("utf-8"))
        roles = {"human": "user", "gpt": "assistant"}
        return [{"role": roles.get(m["from"]), "content": m["value"]} for one in records for m in one["conversations"]]

    filler = json.loads((data / "prefeval/filtered_inter_turns.json").read_text("utf-8"))
    tau = json.loads((data / "tau_bench/gpt-4o-airline.json").read_text("utf-8"))
    booking, working, personal = (
        ("change", "decision", "background"),
        ("frame", "manner"),
        ("change", "decision", "preference", "background"),
    )
    chats = {
        "sgd": (
            said(one for path in sorted(data.glob("sgd/dialogues_*")) for one in load(path, part="first")),
            booking,
        ),
        "multiwoz": (said(load(data / "multiwoz/val.json.zip", part="450:")), booking),
        "crosswoz": (said(load(data / "crosswoz/val.json.zip", part="first")), booking),
        "multiwoz-zh": (said(load(data / "multiwoz/zh_human_val.json.zip", part="0:50")), booking),
        "tau": ([message for run in tau if run["task_id"] % 2 == 0 for message in run["traj"]], booking),
        "sharegpt-en": (sharegpt("en"), working),
        "sharegpt-zh": (sharegpt("zh"), working),
        "filler": ([message for one in filler[: len(filler) // 2] for message in one["conversation"]], working),
        "beam": (said(assistants.beam(data, "tune", probes=0)), (*personal, "rule")),
        "locomo": (said(load(data / "locomo/locomo10.json", part="first")), personal),
        "memorybank": (said(labelled.memorybank(data / "memorybank")[:7]), personal),
    }
    return Real(chats, list(preferences(data)))


def sampled(messages, role, draw, count):
    texts = [message["content"] for message in messages if message["role"] == role and message["content"]]
    texts = draw.sample(texts, min(len(texts), count))
    found = sorted({each.plain for text in texts for each in speech.split(text[:1500]) if each})
    draw.shuffle(found)
    return sorted(found, key=lambda text: not PREFERS.search(text))[:count]  # the few preferences are all kept


def preferences(data):
    """PrefEval's first five topics: the sentence that states each preference, and those of the request."""
    for path in sorted(data.glob("prefeval/explicit_preference/*.json"))[:5]:
        for entry in json.loads(path.read_text("utf-8")):
            yield sentences(entry["preference"])[0], "preference"
            yield sentences(entry["question"])[-1], "task"


def guessed(model, texts, ordinary, rare, features=features):
    """Each sentence with a class: a rare one only if a word hints at it and the model agrees."""
    for text in texts:
        odds = model.probabilities(features(text))
        hinted = [label for label in rare if re.search(HINTS[label], text, re.IGNORECASE) and odds[label] >= SURE]
        if PREFERS.search(text):  # in a booking it may hold for that booking alone, so there it teaches nothing
            yield from [(text, "preference")] * 3 if "preference" in rare else ()
        elif hinted:
            yield text, hinted[0]
        else:
            yield text, "task" if "task" in odds and QUESTION.search(text) else max(ordinary, key=odds.get)
