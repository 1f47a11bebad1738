"""Which fact or rule later words revise, by their meaning: written changes, against other topics and real talk."""

import random
from collections import defaultdict

from ctxlab.layers.facts.intents import intents
from ctxlab.layers.facts.matching import keywords
from ctxlab.layers.facts.rules import SHORT_MESSAGE
from ctxlab.text.words import has_chinese
from fitting.facts.bearing import BACKGROUND, card_of
from fitting.facts.real import sampled
from fitting.facts.written import hasty, inside, tuned_on
from fitting.pair import Pair

READ, PER_SOURCE, PER_CLASS = 4000, 800, 500  # real sentences looked at and kept, and written ones of each idle class
ORDINARY_WEIGHT = 2
NEAR = 300  # facts among which the nearest is sought
SINGLE = (*BACKGROUND, "phone", "email")  # topics on which one plain fact replaces another


def pairs(language, draw):
    """Each earlier fact stands both as it was said and as its card reads."""
    facts, found = defaultdict(list), []
    for group in ("change", "same"):
        for topic, fact, later in (line.split(" | ") for line in language.cases[group]):
            facts[topic].append(fact)
            found.append((topic, fact, later, group == "change"))
    found += [("other", *script, True) for script in tuned_on(language, "change") if len(script) == 2]
    for topic in (*BACKGROUND, "health"):
        found += [(topic, draw.choice(facts[topic]), line, True) for line in language.change[topic]]
    for topic in SINGLE:
        found += [(topic, draw.choice(facts[topic]), fact, True) for fact in facts[topic][::2]]
    for topic, fact, later, revises in found:
        reworded = draw.choice([inside(draw.choice(language.around["opening"]), later), hasty(later)])
        wordings = zip(draw.sample([fact, card_of(topic, fact).claim], 2), (later, reworded), strict=True)
        yield from (Pair("" if topic == "other" else topic, *texts, revises) for texts in wordings)
    for message, _, said in (line.rpartition(" => ") for line in language.cases["foreign"]):
        # Someone else's words change nothing, however near they are to a fact of the speaker's.
        nearest = max(draw.sample(found, NEAR), key=lambda each: len(keywords(each[1]) & keywords(said)))
        yield from [Pair("", nearest[1], message, False)] * (len(message.encode()) <= SHORT_MESSAGE)
    for group in ("ends", "keeps"):
        for rule, later in (line.split(" | ") for line in language.cases[group]):
            yield from (Pair("", rule, text, group == "ends") for text in (later, hasty(later)))


def idle(language, real, draw):
    """Texts that revise no such fact. The real ones are runs of messages, and those that sound most like a change."""
    yield from language.cases["ordinary"] * ORDINARY_WEIGHT
    for label in ("task", "other", "rule", "preference"):
        yield from draw.sample(language.user[label], min(PER_CLASS, len(language.user[label])))
    for messages, rare in real.chats.values():
        whole = dict.fromkeys(message["content"] or "" for message in messages if message["role"] == "user")
        whole = [text for text in whole if 0 < len(text.encode()) <= SHORT_MESSAGE][:PER_SOURCE]
        parts = sorted(sampled(messages, "user", draw, READ), key=lambda text: -intents(text)["change"])
        for text in (*whole, *parts[: PER_SOURCE // 2]):
            # Where people tell of their lives, what sounds like a change may be one.
            if has_chinese(text) != bool(language.space) and not (
                "preference" in rare and intents(text)["change"] > 0.5
            ):
                yield text


def revision_examples(language, real):
    draw = random.Random(0)
    return list(pairs(language, draw)), list(idle(language, real, draw))
