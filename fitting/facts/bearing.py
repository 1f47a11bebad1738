"""Whether later words change a card: written changes, against words about other things and real talk."""

import random
from collections import defaultdict

from ctxlab.layers.facts import Card
from ctxlab.layers.facts.bearing import overlap, topic_of, wording
from ctxlab.layers.facts.claims import claims
from ctxlab.layers.facts.intents import intents
from ctxlab.layers.facts.matching import keywords
from ctxlab.layers.facts.values import last_shape
from ctxlab.text.words import has_chinese
from fitting.facts.real import sampled
from fitting.facts.written import hasty, inside, plain
from fitting.head import Fit
from fitting.linear import fit

PER_SOURCE, CARDS = 1500, 3  # real sentences, and the cards that each is set against
LONG, LONG_CARDS = 100, 7  # bytes; long sentences are few, and hold many words that could be taken for a change
CHANGE_WEIGHT = 3.0  # a missed change is worse than a needless quotation
BACKGROUND = ("home", "work", "school", "name")  # a card that holds a whole sentence may be about any of these
SAME_WEIGHT = 2  # for words on a card's own subject that change nothing


def card_of(topic, fact):
    """The card that the extractor makes of a plain statement."""
    if found := claims(fact, "user")[0]:
        return Card("", found[0].attribute, found[0].value, shape=found[0].shape)
    if topic == "health":
        return sentence_card(fact)
    return Card("", "background", fact, shape=last_shape(fact), verbatim=True)


def sentence_card(text):
    odds = intents(text)
    kind = max(("rule", "preference", "decision", "todo"), key=odds.get)
    return Card("", kind, text, kind=kind, verbatim=True)


def written_pairs(language, group):
    for line in language.cases.get(group, ()):
        *topic, first, later = line.split(" | ")
        yield card_of(*topic, first) if topic else sentence_card(first), plain(later)


def by_topic(language):
    cards = defaultdict(list)
    for card, _ in (*written_pairs(language, "change"), *written_pairs(language, "same")):
        cards[topic_of(card)].append(card)
    return cards


def by_word(language, lines=()):
    """Rules and preferences by their keywords, as the ledger finds them."""
    cards = defaultdict(list)
    for line in (*language.user["rule"], *language.user["preference"], *lines):
        for word in keywords(line):
            cards[word].append(line)
    return cards


def sharing(cards, text, draw):
    """A rule or a preference that has a word in common with the text."""
    found = [word for word in sorted(keywords(text)) if word in cards]
    if found and (line := draw.choice(cards[draw.choice(found)])) != text:
        yield sentence_card(line)


def restated(language, draw):
    """A plain fact also changes a card of its own sort, if there can be only one such."""
    for topic in (*BACKGROUND, "phone", "email"):
        facts = [line.split(" | ")[1] for line in language.cases["change"] if line.startswith(f"{topic} |")]
        yield from ((card_of(topic, draw.choice(facts)), fact) for fact in facts[::2])


def from_written(language, draw):
    cards, standing = by_topic(language), by_word(language)
    changes = [*written_pairs(language, "change"), *written_pairs(language, "ends")]
    changes += [
        (draw.choice(cards[topic]), line) for topic in (*BACKGROUND, "health") for line in language.change[topic]
    ]
    changes += restated(language, draw)
    changes += [(draw.choice(cards["background"]), later) for card, later in changes if topic_of(card) in BACKGROUND]
    for card, later in changes:
        opened = inside(draw.choice(language.around["opening"]), later)
        yield from ((card, text, True) for text in (later, draw.choice([opened, hasty(later)])))
        related = BACKGROUND if topic_of(card) == "background" else ["background"] * (topic_of(card) in BACKGROUND)
        others = draw.sample(sorted(cards.keys() - {topic_of(card), "other", *related}), 3)
        others += [topic for topic in BACKGROUND * 2 if topic_of(card) in set(BACKGROUND) - {topic}]  # the most alike
        yield from ((draw.choice(cards[topic]), later, False) for topic in others)
        yield from ((other, later, False) for other in sharing(standing, later, draw) if not card.verbatim)
        yield sentence_card(draw.choice(language.user[draw.choice(["rule", "preference"])])), later, False
    for group in ("same", "keeps"):
        yield from ((card, later, False) for card, later in list(written_pairs(language, group)) * SAME_WEIGHT)
    for lines in (*map(language.user.get, ("task", "other", "rule", "preference")), language.cases["ordinary"]):
        for line in lines:
            yield from ((card, line, False) for card in sharing(standing, line, draw))
            yield from ((draw.choice(cards[topic]), line, False) for topic in draw.sample(sorted(cards), 2))


def from_real(written, real, draw):
    """Real sentences change none of these cards. A short one that tells of some change is left out, as it might."""
    cards = {not language.space: by_topic(language) for language in written}
    for messages, _ in real.chats.values():
        texts = sampled(messages, "user", draw, PER_SOURCE)
        own = [text for text in texts if intents(text)["rule"] + intents(text)["preference"] > 0.5]
        standing = {not language.space: by_word(language, own * 20) for language in written}
        for text in texts:
            known = cards[has_chinese(text)]
            topics = draw.sample(sorted(known), LONG_CARDS if len(text.encode()) > LONG else CARDS)
            found = [
                *(draw.choice(known[topic]) for topic in topics),
                *sharing(standing[has_chinese(text)], text, draw),
            ]
            could_mean = intents(text)["change"] > 0.5 and len(text.encode()) <= LONG
            yield from ((card, text, False) for card in found if not (could_mean or _names(card, text)))


def _names(card, text):
    return not card.verbatim and card.attribute and card.attribute in text and intents(text)["change"] > 0.5


def fit_bearing(written, real):
    draw = random.Random(0)
    found = [*(each for language in written for each in from_written(language, draw)), *from_real(written, real, draw)]
    examples = [(wording(topic_of(card), text), overlap(card, text)) for card, text, _ in found]
    labels = ["changes" if changes else "other" for *_, changes in found]
    weights = [CHANGE_WEIGHT if changes else 1 for *_, changes in found]
    return Fit(fit(examples, labels, sample_weight=weights, c=8.0, min_count=3, keep=20_000))
