"""Whose a sentence is and for how long: written messages, messages put together from sentences, and real ones."""

import random
from itertools import islice

from ctxlab.layers.facts import speech
from ctxlab.layers.facts.claims import claims
from ctxlab.layers.facts.intents import markers
from ctxlab.layers.facts.scope import setting
from fitting.facts.written import inside
from fitting.head import Fit
from fitting.linear import fit

WRITTEN_WEIGHT = 3
COMPOSED = 500  # messages of each form, in each language
BARE = ("Always ", "Never ", "Don't ", "不要", "别")  # beside a command, with no word of later, these are for it alone
ORDERS = ("rule", "manner")
REQUESTS = ("filler", "sharegpt-en", "sharegpt-zh")  # in these an order comes with its request, and ends with it


def facts_of(language):
    """The plain statements that open the cases, if the patterns read them whole."""
    stated = (line.split(" | ")[1] for group in ("change", "same") for line in language.cases[group])
    return [text for text in stated if not claims(text, "user")[1]]


def orders(sentence):
    return sum(sentence.intents[label] for label in ORDERS) > 0.1


def labelled(message, said, label):
    """The sentence of a message that opens with `said`, if it has neighbours."""
    whole = list(speech.split(message))
    found = (each for each in whole if each and len(whole) > 1 and each.text.startswith(said[:12].rstrip(".。")))
    yield from ((sentence, whole, label) for sentence in islice(found, 1))


def from_written(language):
    for label in ("foreign", "own"):
        for message, _, said in (line.rpartition(" => ") for line in language.cases[label]):
            yield from labelled(message, said, label)
    for line in language.cases["mixed_rule"] + language.cases["mixed_task"]:
        message, _, rule = line.partition(" => ")
        whole = list(speech.split(message))
        for sentence in filter(None, whole):
            if (lasts := sentence.text in rule) or orders(sentence):
                yield sentence, whole, "own" if lasts else "once"


def swapped(language, draw):
    """Other statements in each written message, so that its class is learnt from what surrounds them."""
    changes = [line for lines in language.change.values() for line in lines]
    pools = [facts_of(language), changes, language.user["preference"], language.user["rule"]]
    for label in ("foreign", "own"):
        for message, _, said in (line.rpartition(" => ") for line in language.cases[label]):
            for other in map(draw.choice, pools if label == "foreign" else pools[:-1]):
                yield from labelled(message.replace(said.rstrip(".。"), other.rstrip(".。")), other, label)


def composed(language, draw):
    """Each form gives its label, and where its sentences come from. The first of those is the one judged."""
    user, facts = language.user, facts_of(language)
    stated = [line.split(" | ")[1] for line in language.cases["change"]]
    lasting = [inside(draw.choice(language.around["lasting"]), line) for line in user["manner"]]
    changes = [line for lines in language.change.values() for line in lines]
    questions = [line for line in user["task"] if line.endswith(("?", "？"))]
    commands = [line for line in user["task"] if line.endswith((".", "。"))]
    forms = [
        *(("own", lines, user["other"]) for lines in (facts, changes, user["rule"], user["preference"])),
        *(("own", lines, questions) for lines in (facts, changes, lasting, user["preference"])),
        ("own", [line for line in lasting if not line.startswith(BARE)], commands),
        ("once", [line for line in lasting + user["rule"] if line.startswith(BARE)] or user["manner"], commands),
        ("own", user["manner"], user["other"]),
        ("own", user["preference"], commands),
        ("own", [line for line in user["rule"] if markers(line)], questions),
        ("own", user["rule"], user["rule"], user["manner"]),
        ("own", user["manner"], user["rule"]),
        ("own", user["rule"], facts),
        ("own", facts, facts, user["preference"]),
        ("own", facts, user["rule"]),
        ("own", facts, stated),
        ("own", user["rule"], user["other"], user["other"]),
        ("once", user["manner"], commands),
        ("once", user["manner"], commands, user["manner"]),
        ("once", user["manner"], questions),
        *(("foreign", lines, user["frame"]) for lines in (facts, facts, user["rule"], user["preference"], changes)),
        *(("foreign", facts, user[label]) for label in ("pretend", "disown")),
    ]
    for label, *sources in forms:
        for _ in range(COMPOSED):
            parts = [draw.choice(lines) for lines in sources]
            ended = (part if part[-1] in ".?!:。？！：" else part + ("." if language.space else "。") for part in parts)
            yield from labelled(language.space.join(draw.sample(list(ended), len(parts))), parts[0], label)


def listed(language, draw):
    """Rules as a list under a heading."""
    user = language.user
    headings = [line for line in user["rule"] if line.endswith((":", "："))]
    for _ in range(COMPOSED):
        items = [draw.choice(user[draw.choice(ORDERS)]).rstrip(".。") for _ in range(draw.randint(2, 4))]
        yield from labelled("\n- ".join([draw.choice(headings), *items]), draw.choice(items), "own")


def from_real(real):
    for name, (messages, _) in real.chats.items():
        for message in messages:
            if message["role"] != "user" or not message["content"]:
                continue
            found = speech.own_words(message["content"])
            for sentence in found.own if len(found.whole) > 1 else ():
                if name in REQUESTS and orders(sentence):
                    yield sentence, found.whole, "once"
                elif name not in REQUESTS and sentence.intent in ("preference", "change", "rule"):
                    yield sentence, found.whole, "own"


def fit_scope(written, real):
    draw = random.Random(0)
    known = [each for language in written for each in from_written(language)] * WRITTEN_WEIGHT
    known += [each for language in written for make in (swapped, composed, listed) for each in make(language, draw)]
    known += from_real(real)
    examples, labels = [setting(sentence, whole) for sentence, whole, _ in known], [label for *_, label in known]
    return Fit(fit(examples, labels, c=3.0, min_count=3, keep=10_000))
