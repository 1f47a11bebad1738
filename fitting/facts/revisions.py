"""Which earlier fact later words revise, by their meaning: written changes, against other topics and real talk."""

import random
from collections import defaultdict

from ctxlab.layers.facts.intents import intents
from ctxlab.text.words import has_chinese
from fitting.facts.bearing import BACKGROUND, card_of
from fitting.facts.real import sampled
from fitting.facts.written import hasty, inside
from fitting.pair import Pair

READ, PER_SOURCE, PER_CLASS = 4000, 800, 500  # real sentences looked at and kept, and written ones of each idle class
SINGLE = (*BACKGROUND, "phone", "email")  # topics on which one plain fact replaces another


def pairs(language, draw):
    """Each earlier fact stands both as it was said and as its card reads."""
    facts, found = defaultdict(list), []
    for group in ("change", "same"):
        for topic, fact, later in (line.split(" | ") for line in language.cases[group]):
            facts[topic].append(fact)
            found.append((topic, fact, later, group == "change"))
    for topic in (*BACKGROUND, "health"):
        found += [(topic, draw.choice(facts[topic]), line, True) for line in language.change[topic]]
    for topic in SINGLE:
        found += [(topic, draw.choice(facts[topic]), fact, True) for fact in facts[topic][::2]]
    for topic, fact, later, revises in found:
        reworded = draw.choice([inside(draw.choice(language.around["opening"]), later), hasty(later)])
        wordings = zip(draw.sample([fact, card_of(topic, fact).claim], 2), (later, reworded), strict=True)
        yield from (Pair("" if topic == "other" else topic, *texts, revises) for texts in wordings)


def idle(language, real, draw):
    """Sentences that revise no such fact. Half of the real ones are those that sound most like a change."""
    for label in ("task", "other", "rule", "preference"):
        yield from draw.sample(language.user[label], min(PER_CLASS, len(language.user[label])))
    for messages, rare in real.chats.values():
        texts = [text for text in sampled(messages, "user", draw, READ) if has_chinese(text) != bool(language.space)]
        # Where people tell of their lives, what sounds like a change may be one.
        texts = [text for text in texts if "preference" not in rare or intents(text)["change"] <= 0.5]
        texts.sort(key=lambda text: -intents(text)["change"])
        rest = texts[PER_SOURCE // 2 :]
        yield from (*texts[: PER_SOURCE // 2], *draw.sample(rest, min(len(rest), PER_SOURCE // 2)))


def revision_examples(language, real):
    draw = random.Random(0)
    return list(pairs(language, draw)), list(idle(language, real, draw))
