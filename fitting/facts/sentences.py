"""What a sentence does, for a person and for an assistant.

Real chats add the ordinary sentences that must raise no alarm. They have no labels, but each source can hold only some
classes, so a first model picks among those and a second is fitted on everything.
"""

import random

from ctxlab.layers.facts import speech
from ctxlab.layers.facts.intents import features
from ctxlab.text.classifier import ngrams
from ctxlab.text.words import SPEAKS_OF_SELF
from fitting.facts.real import guessed, sampled
from fitting.facts.written import plain, reply_examples, user_examples
from fitting.head import Fit
from fitting.linear import fit

ORDINARY = ("task", "other")
CHATTY = ("locomo",)  # people talking to each other give no orders
SERVING = ("sgd", "multiwoz", "multiwoz-zh", "tau")
READ, EASY = 6000, 1200  # of each source: sentences looked at, and those kept though the first model had them right
LESSER = 0.3  # the weight of a made or a real sentence, against a written one
FOR_HEAD = 0.4  # the share of those that a head is fitted on


def fitted(written, others=(), c=40.0, keep=16_000, features=features):
    texts, labels = zip(*written, *others, strict=True)
    weights = [1.0] * len(written) + [LESSER] * len(others)
    return fit(list(map(features, texts)), labels, sample_weight=weights, c=c, keep=keep, contrast=True)


def instructive(model, pairs):
    """Some of the labelled sentences, and every one of the others that the model is unsure of."""
    for at, (text, label) in enumerate(pairs):
        odds = model.probabilities(features(text))
        if at < EASY or label not in ORDINARY or sum(odds.get(each, 0) for each in ORDINARY) < 0.8:
            yield text, label


def beside_own_words(cases):
    """The other sentences of messages in which nothing is foreign, and news that changes nothing."""
    for message, _, said in (line.rpartition(" => ") for line in cases["own"]):
        yield from (each.plain for each in speech.split(message) if each and said.rstrip(".。") not in each.text)
    for line in cases["same"]:
        yield from (each.plain for each in speech.split(line.split(" | ")[2]) if each)


def fit_intents(written, real):
    (known, made), draw = user_examples(written), random.Random(0)
    known += real.preferences
    first, found = fitted(known, made[::3], c=10.0, keep=10**6), []
    for name, (messages, rare) in real.chats.items():
        ordinary = ("other",) if name in CHATTY else ORDINARY
        found += instructive(first, guessed(first, sampled(messages, "user", draw, READ), ordinary, rare))
    for language in written:
        found += guessed(
            first, beside_own_words(language.cases), ORDINARY, ("change", "preference", "manner", "background")
        )
        ordinary = (each.plain for line in language.cases["ordinary"] for each in speech.split(line) if each)
        found += guessed(first, ordinary, ORDINARY, ())
        for line in language.cases["ends"]:
            odds = first.probabilities(features(later := plain(line.split(" | ")[1])))
            known.append((later, max(("lift", "rule", "preference", "change"), key=odds.get)))
    others = made + found
    return Fit(fitted(known, others), known + draw.sample(others, int(FOR_HEAD * len(others))))


def fit_replies(written, real):
    known, draw, found = reply_examples(written), random.Random(0), []
    first = fitted(known, features=ngrams)
    for name, (messages, _) in real.chats.items():
        rare = ("commitment",) if name in SERVING else ()
        found += guessed(first, sampled(messages, "assistant", draw, 3000), ("other",), rare, ngrams)
    # Advice reads like an order, and a model makes small talk as a person does. "I'll" could be a promise.
    talk = (line for language in written for label in ORDINARY for line in language.user[label])
    found += [(plain(line), "other") for line in talk if not SPEAKS_OF_SELF.match(line)]
    return Fit(fitted(known, found, c=10.0, keep=8000, features=ngrams))
