"""Fit the three sentence classifiers of `ctxlab.layers.facts.intents`.

    python -m fitting.facts DATA            # DATA holds the public sets; about a minute
    python -m fitting.facts DATA --check    # cross-validate on the written sentences, and write nothing

The labelled sentences are those of data/labels/facts/train-*.toml, each also put in other words. Real chats, from the
tuning parts only, add the ordinary sentences that must raise no alarm. They have no labels, but each source can hold
only some classes, so a first model picks among those and a second is fitted on everything.
"""

import argparse
import json
import random
import re
import tomllib
from collections import Counter
from pathlib import Path

from benchmarks import assistants, labelled
from ctxlab.lab.data import load
from ctxlab.layers.facts import speech
from ctxlab.layers.facts.claims import claims
from ctxlab.layers.facts.intents import WEIGHTS, features
from ctxlab.text.words import STOP_WORDS, sentences, words
from fitting.linear import fit, save

WRITTEN = Path(__file__).parents[1] / "data/labels/facts"
PER_SOURCE = 2200  # real sentences
WRITTEN_WEIGHT = 0.9  # each written sentence comes in several wordings
SURE = 0.5  # a real sentence gets a rare class only at this probability
ORDINARY = ("task", "other")
CHATTY = ("locomo",)  # people talking to each other give no orders
FOLDS = 5
HASTY = {"'": "", "you ": "u ", "your ": "ur ", "please": "pls", "with ": "w ", ",": "", "，": " ", "不要": "别"}
QUESTION = re.compile(r"[?？]$|^(?:can|could|how|what|should) ", re.IGNORECASE)
PREFERS = re.compile(r"\bI (?!would)(?:\w+ )?prefer\b|\b[Mm]y preference (?:for|is)\b")
# Real sentences without these words serve as examples of what is not of the class. Nothing uses them at run time.
HINTS = {
    "rule": r"^always|^never",
    "manner": r"^(?:do not|don't|use|no|only|keep|be|avoid|answer|respond)\b|^请?(?:不要|使用|只)",
    "frame": r"following|below|sentence|text|this|suppose|imagine|given|[:：]|以下|下面|句|假设|这",
    "preference": r"\b(?:I|we) (?!would)(?:\w+ )?(?:love|like|enjoy|hate|prioriti[sz]e) (?!(?:it|that|how|the|your?)\b)"
    r"|\bfan of|my favou?rite|我[^，你他她]{0,6}(?:喜欢|爱|讨厌)",
    "decision": r"decid|chose|go(?:ing)? with|决定|就",
    "change": r"actual|instead|chang|\bnow\b|\bnew\b|mov(?:ed|ing)|start|join|switch|exten|[ie][nd]?creas|reduc|resched"
    r"|sorry|lost|改|换|搬",
    "commitment": r"refund|certificate|reference|will receive|参考|编号|退",
}


def written(table, fold=None, *, held=False):
    """For each language: its sentences by class, and its wrappers. `fold` leaves a fifth out, or with `held`, in."""
    for path in sorted(WRITTEN.glob("train-*.toml")):
        tables = tomllib.loads(path.read_text("utf-8"))
        classes = {label: text.splitlines() for label, text in tables[table].items()}
        if table == "user":
            classes["change"] = [line for text in tables["change"].values() for line in text.splitlines()]
        if fold is not None:
            classes = {
                label: [line for at, line in enumerate(lines) if (at % FOLDS == fold) == held]
                for label, lines in classes.items()
            }
        yield classes, {name: text.splitlines() for name, text in tables["around"].items()}


def inside(wrapper, *parts):
    """The sentences, without their stops and capitals, in a wrapper's gaps."""
    bare = [part.rstrip(".。") for part in parts]
    text = wrapper.format(*(part if part.startswith(("I ", "I'")) else part[0].lower() + part[1:] for part in bare))
    return text[0].upper() + text[1:]


def topical(line):
    """The words of a sentence's second half that say what it is about."""
    said = words(line)
    return [word for word in said[max(2, len(said) // 2) :] if word not in STOP_WORDS and len(word.encode()) > 4]


def swapped(line, pool, draw):
    """The sentence about something else, so that its class is learnt from its form."""
    return line.replace(draw.choice(found), draw.choice(pool)) if (found := topical(line)) else line


def hasty(line):
    """The sentence as typed in a hurry."""
    line = line.lower()
    for full, short in HASTY.items():
        line = line.replace(full, short)
    return line


def varied(classes, around, draw):
    """Each sentence as written, and in wordings that keep its class."""
    pool = [word for lines in classes.values() for line in lines for word in topical(line)]
    for label, lines in classes.items():
        for line in lines:
            yield line, label
            opened = inside(draw.choice(around["opening"]), line)
            yield draw.choice([opened, hasty(opened), hasty(line)]), label
            yield from ((swapped(line, pool, draw), label) for _ in range(2 if label == "change" else 1))
            order = label in ("rule", "manner", "task", "frame") and line[-1] in ".。"
            if order and not line.startswith(("I ", "I'", "我", "Here", "This", "这")):
                yield inside(draw.choice(around["polite"]), line), label


def combined(classes, around, draw):
    """A person's sentences, joined or wrapped in ways that change their class in a known way."""
    tasks = classes["task"]
    for line in classes["manner"]:
        yield inside(draw.choice(around["reason"]), line), "manner"
        for wrapper in draw.sample(around["lasting"], 3):
            yield inside(wrapper, line), "rule"
        yield inside(draw.choice(around["once"]), line), "task"
        for task in draw.sample(tasks, 2):
            yield inside(draw.choice(around["joined"]), task, line), "task"
        yield inside(draw.choice(["{}: {}", *around["joined"]]), line, draw.choice(tasks)), "task"
        yield inside(draw.choice(around["joined"]), line, draw.choice(classes["manner"])), "manner"
    for line in tasks:
        if line[-1] in ".。" and not line.startswith(("I ", "I'", "我")):
            wrappers, label = draw.choice([("lasting", "rule"), ("styled", "task"), ("once", "task")])
            yield inside(draw.choice(around[wrappers]), line), label
    questions = [task for task in tasks if task[-1] in "?？"]
    for line in classes["preference"]:
        yield inside(around["joined"][0], line, draw.choice(questions)), "preference"
    for line in classes["frame"]:
        yield line.rstrip(".。:：?？") + ":", "frame"
    for line in around["own"]:  # or the words inside a frame would be taken for the frame
        yield from ((inside(wrapper, line), "other") for wrapper in ["{}"] * 4 + around["opening"])
    for wrapper in around["reported"]:
        yield from ((inside(wrapper, line), "frame") for line in draw.sample(around["own"], 5))
    for line in classes["disown"]:
        yield inside(around["joined"][0], draw.choice(around["own"]), line), "disown"


def examples(table, fold=None):
    """The written sentences in all their wordings, with quotations blanked as the classifiers will see them."""
    draw, found = random.Random(0), []
    for classes, around in written(table, fold):
        found += varied(classes, around, draw)
        found += combined(classes, around, draw) if table == "user" else ()
    return [(" ".join(each.plain for each in speech.split(text) if each) or text, label) for text, label in found]


def real_chats(data):
    """For each source: its messages, and the classes besides the ordinary ones that its users' sentences can have."""

    def said(samples):
        return [message for sample in samples for message in sample.messages]

    def sharegpt(language):
        records = json.loads((data / f"sharegpt/glaive_toolcall_{language}_demo.json").read_text("utf-8"))
        roles = {"human": "user", "gpt": "assistant"}
        return [{"role": roles.get(m["from"]), "content": m["value"]} for one in records for m in one["conversations"]]

    filler = json.loads((data / "prefeval/filtered_inter_turns.json").read_text("utf-8"))
    tau = json.loads((data / "tau_bench/gpt-4o-airline.json").read_text("utf-8"))
    booking, working, personal = ("change", "decision"), ("frame", "manner"), ("change", "decision", "preference")
    return {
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


def sampled(messages, role, draw, count=PER_SOURCE):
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


def guessed(model, texts, ordinary, rare):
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


def fitted(known, real=(), c=25.0, keep=12_000):
    texts, labels = zip(*known, *real, strict=True)
    weights = [WRITTEN_WEIGHT] * len(known) + [1.0] * len(real)
    return fit(list(map(features, texts)), labels, sample_weight=weights, c=c, keep=keep)


def fit_intents(data, chats, fold=None):
    known, draw = [*examples("user", fold), *preferences(data)], random.Random(0)
    first = fitted(known, keep=10**6)
    real = [
        pair
        for name, (messages, rare) in chats.items()
        for pair in guessed(first, sampled(messages, "user", draw), ("other",) if name in CHATTY else ORDINARY, rare)
    ]
    return fitted(known, real)


def fit_topics(chats):
    draw = random.Random(0)
    unrelated = [text for text, label in examples("user") if label in ORDINARY and not claims(text, "user")[0]]
    unrelated = draw.sample(unrelated, 2000)
    for messages, _ in chats.values():
        real = [*sampled(messages, "user", draw, 300), *sampled(messages, "assistant", draw, 100)]
        unrelated += [text for text in real if not re.search(HINTS["change"], text, re.IGNORECASE)]
    return fitted(examples("change") * 2, [(text, "other") for text in unrelated], c=10.0, keep=3000)


def fit_replies(chats):
    known, draw, real = examples("assistant") * 4, random.Random(0), []
    first = fitted(known)
    for name, (messages, _) in chats.items():
        serving = name in ("sgd", "multiwoz", "multiwoz-zh", "tau")
        rare = ("commitment",) if serving else ()
        real += guessed(first, sampled(messages, "assistant", draw, 800), ("other",), rare)
    return fitted(known, real, keep=3000)


def check(data, chats):
    """What the sentences of each class are taken for, by a model that saw neither them nor their rewordings."""
    taken = {}
    for fold in range(FOLDS):
        model = fit_intents(data, chats, fold)
        for classes, _ in written("user", fold, held=True):
            for label, lines in classes.items():
                taken.setdefault(label, Counter()).update(model.predict(features(line))[0] for line in lines)
    for label, counts in taken.items():
        print(f"{label} ({counts.total()}):", ", ".join(f"{name} {count}" for name, count in counts.most_common()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--check", action="store_true")
    arguments = parser.parse_args()
    real = real_chats(arguments.data)
    if arguments.check:
        check(arguments.data, real)
    else:
        save(fit_intents(arguments.data, real), WEIGHTS / "intents.tsv")
        save(fit_topics(real), WEIGHTS / "topics.tsv")
        save(fit_replies(real), WEIGHTS / "replies.tsv")
