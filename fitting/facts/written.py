"""The model-written sentences and cases of data/labels/facts, each also put in other words."""

import random
import tomllib
from pathlib import Path
from typing import NamedTuple

from benchmarks.facts import HELD_OUT, read_cases
from ctxlab.layers.facts import speech
from ctxlab.layers.facts.claims import claims
from ctxlab.text.words import STOP_WORDS, has_chinese, words

WRITTEN = Path(__file__).parents[2] / "data/labels/facts"
FOLDS, BATCH = 5, 25  # neighbouring lines share a subject, so they are left out together
FEW = 1000  # a class with fewer lines gets more wordings of each
POLITE = {"task": 1, "frame": 1, "manner": 0.3, "rule": 0.1}  # the share of each class also put as a polite request
HASTY = {"'": "", "you ": "u ", "your ": "ur ", "please": "pls", "with ": "w ", ",": "", "，": " ", "不要": "别"}


class Language(NamedTuple):
    """The tables of one file, each a list of lines by name."""

    user: dict
    change: dict
    assistant: dict
    cases: dict
    around: dict
    space: str  # what stands between two sentences


def languages(fold=None, *, held=False):
    """`fold` leaves a fifth of the lines out or, with `held`, keeps only those."""

    def part(text):
        lines = text.replace("\\n", "\r").split("\n")[:-1]
        kept = (line for at, line in enumerate(lines) if fold is None or (at // BATCH % FOLDS == fold) == held)
        return [line.replace("\r", "\n") for line in kept]

    for path in sorted(WRITTEN.glob("train-*.toml")):
        tables = tomllib.loads(path.read_text("utf-8"))
        around = {name: text.splitlines() for name, text in tables.pop("around").items()}
        found = {table: {name: part(text) for name, text in groups.items()} for table, groups in tables.items()}
        yield Language(**found, around=around, space="" if path.stem.endswith("zh") else " ")


def tuned_on(language, group):
    """The messages of each case in the benchmark's sets, but for the one that is held out."""
    for name in sorted({path.stem for path in WRITTEN.glob("test-*.toml")} - {HELD_OUT}):
        yield from (script for script, _ in read_cases(name)[group] if has_chinese(script[0]) != bool(language.space))


def plain(text):
    """With its quotations blanked, as the classifiers will see it."""
    return " ".join(each.plain for each in speech.split(text) if each) or text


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
    """Each sentence in other wordings that keep its class."""
    pool = [word for lines in classes.values() for line in lines for word in topical(line)]
    for label, lines in classes.items():
        for line in lines:
            opened = inside(draw.choice(around["opening"]), line)
            if len(lines) < FEW or draw.random() < 0.3:
                yield draw.choice([opened, hasty(opened), hasty(line)]), label
            if len(lines) < FEW:
                yield swapped(line, pool, draw), label
            order = label in POLITE and line[-1] in ".。"
            if (
                order
                and draw.random() < POLITE[label]
                and not line.startswith(("I ", "I'", "我", "Here", "This", "这"))
            ):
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
        if line[-1] in ".。" and not line.startswith(("I ", "I'", "我")) and draw.random() < 0.5:
            wrappers, label = draw.choice([("lasting", "rule"), ("styled", "task"), ("once", "task")])
            yield inside(draw.choice(around[wrappers]), line), label
    questions = [task for task in tasks if task[-1] in "?？"]
    for line in classes["preference"]:
        yield inside(around["joined"][0], line, draw.choice(questions)), "preference"
    for line in classes["frame"]:
        yield (head := line.rstrip(".。:：?？")) + ":", "frame"
        for label in draw.sample(["rule", "preference", "change", "other"], 2):
            yield f"{head}: {draw.choice(classes[label])}", "frame"
    for line in around["own"]:  # or the words inside a frame would be taken for the frame
        label = "background" if is_background(line) else "other"
        yield from ((inside(wrapper, line), label) for wrapper in ["{}"] * 4 + around["opening"])
    for wrapper in around["reported"]:
        yield from ((inside(wrapper, line), "frame") for line in draw.sample(around["own"], 5))
    for line in classes["disown"]:
        yield inside(around["joined"][0], draw.choice(around["own"]), line), "disown"


def is_background(text):
    return any(each.attribute and each.subject == "user" for each in claims(text, "user")[0])


def from_cases(cases):
    """The sentences of whole cases whose class follows from their place in them."""
    facts = {}
    for group in ("change", "same"):
        for topic, fact, later in (line.split(" | ") for line in cases[group]):
            facts[fact] = topic
            yield from [(later, "change")] if group == "change" and len(list(speech.split(later))) == 1 else ()
    yield from ((fact, "background") for fact, topic in facts.items() if topic != "health" or is_background(fact))
    for group in ("foreign", "own"):
        for message, _, said in (line.rpartition(" => ") for line in cases[group]):
            label = "frame" if group == "foreign" else "background" if is_background(said) else "other"
            holding = (each.text for each in speech.split(message) if each and said in each.text)
            yield from ((text, label) for text in holding if len(text.encode()) > len(said.encode()) + 6)


def with_tails(language, draw):
    """True facts that run on into other talk. Most written sentences of that form are jokes, which would taint it."""
    stated = (line.split(" | ")[1] for group in ("change", "same") for line in language.cases[group])
    facts, tails = list(filter(is_background, stated)), language.user["task"] + language.user["other"]
    joined = language.around["joined"][0]
    return [(inside(joined, fact, draw.choice(tails)), "background") for fact in draw.sample(facts, len(facts) // 2)]


def user_examples(found):
    """The sentences as written, and those made from them."""
    draw, written, made = random.Random(0), [], []
    for language in found:
        classes = language.user | {"change": [line for lines in language.change.values() for line in lines]}
        written += [(line, label) for label, lines in classes.items() for line in lines]
        written += from_cases(language.cases)
        made += with_tails(language, draw)
        made += [*varied(classes, language.around, draw), *combined(classes, language.around, draw)]
    relabelled = [
        (text, "background" if label == "other" and is_background(text) else label) for text, label in written
    ]
    return tuple([(plain(text), label) for text, label in pairs] for pairs in (relabelled, made))


def reply_examples(found):
    draw = random.Random(0)
    written = [(line, label) for each in found for label, lines in each.assistant.items() for line in lines]
    made = [pair for each in found for pair in varied(each.assistant, each.around, draw)]
    return [(plain(text), label) for text, label in written + made]
