"""Fit the networks that `ctxlab.text.pair` reads.

What two texts are about is learnt by telling each text's partner from the rest of a batch. Whether the later one then
changes the earlier is learnt apart, or words on the same topic that change nothing would teach it to ignore the topic.
"""

import random
from typing import NamedTuple

import torch
from torch import nn

from ctxlab.layers.facts.ledger import REACH
from fitting.head import WIDTH, Network, states

SORT, STANCE, BATCH, IDLE_TEXTS, EPOCHS = 64, 16, 128, 64, 4
SCALES = 4.0, 2.5  # of the topic's and the sort's unit vectors, while partners are told apart
SHARE = 0.7  # of that score, in the log-odds
REVISION, OTHER, IDLE = 2, 6, 6  # the weight of a true pair, and for each earlier text, of all others and all idle ones
REPEAT = 2  # the weight of an idle text paired with the most alike of those that a ledger would compare it with
SIDES = "earlier", "later"


class Pair(NamedTuple):
    """Two texts on one topic. Pairs that share a topic may revise each other, unless the topic is empty."""

    topic: str
    earlier: str
    later: str
    revises: bool


def with_nearest(texts, encoder):
    """Each text after the most alike of those before it, since a chat repeats itself far more than it changes."""
    vectors = torch.stack([states(text, encoder).float().mean(0) for text in texts])
    vectors = nn.functional.normalize(vectors - vectors.mean(0))
    for at in range(1, len(texts)):
        start = max(0, at - REACH)
        yield texts[start + int((vectors[start:at] @ vectors[at]).argmax())], texts[at]


def fit_pair(pairs, idle, encoder, epochs=EPOCHS):
    """The network's arrays.

    Args:
        pairs: Each earlier text is also set against the later ones of other topics.
        idle: Texts that revise none of them, nor each other. Those of one chat stand together.
        encoder: The model whose states are read.
        epochs: Passes over the pairs.
    """
    torch.manual_seed(0)
    draw, size = random.Random(0), states(pairs[0].later, encoder).shape[1]
    sizes = {
        f"{side}_{name}": (2 * WIDTH, width) for side in SIDES for name, width in [("sort", SORT), ("stance", STANCE)]
    }
    on_states = {"topic": size} | {f"{side}_heed": 1 for side in SIDES}
    net = Network([text for pair in pairs[::10] for text in pair[1:3]], encoder, on_states, sizes)
    repeats = list(with_nearest(idle, encoder))
    nn.init.eye_(net["topic"].weight)  # the encoder's own sense of likeness is the best start

    def projected(texts, side):
        inputs, mask = net.read(texts)
        weights, whole = net[f"{side}_heed"](inputs).masked_fill(~mask, -torch.inf).softmax(1), net.pooled(inputs, mask)
        parts = net["topic"]((weights * inputs).sum(1)), net[f"{side}_sort"](whole)
        units = [scale * nn.functional.normalize(part) for part, scale in zip(parts, SCALES, strict=True)]
        return torch.cat(units, 1), net[f"{side}_stance"](whole)

    def loss(batch):
        topics, earlier, later, revises = zip(*batch, strict=True)
        before, after = zip(*draw.choices(repeats, k=IDLE_TEXTS), strict=True)
        about, stance = projected([*earlier, *before], "earlier")
        later_about, later_stance = projected([*later, *after], "later")
        alike, places, revises = about @ later_about.T, torch.arange(len(batch)), torch.tensor(revises).float()
        scores = SHARE * alike.detach() + stance @ later_stance.T
        alike, scores, repeated = alike[places], scores[places], scores[len(batch) :, len(batch) :].diagonal()
        unknown = torch.tensor([[bool(one) and one == other for other in topics] for one in topics])
        unknown = nn.functional.pad(unknown.fill_diagonal_(False), (0, IDLE_TEXTS))
        known = alike.masked_fill(unknown, -torch.inf)
        partners = sum(nn.functional.cross_entropy(each, places) for each in (known, known[:, places].T))

        weights = torch.tensor([OTHER / len(batch)] * len(batch) + [IDLE / IDLE_TEXTS] * IDLE_TEXTS) * ~unknown
        weights = weights.diagonal_scatter(1 + (REVISION - 1) * revises)
        truth = torch.zeros_like(alike).diagonal_scatter(revises)
        changes = nn.functional.binary_cross_entropy_with_logits(scores, truth, weights, reduction="sum")
        return partners + changes / len(batch) + REPEAT * nn.functional.softplus(repeated).mean()

    shuffled = [pair for _ in range(epochs) for pair in draw.sample(pairs, len(pairs))]
    batches = [shuffled[at : at + BATCH] for at in range(0, len(shuffled), BATCH)]
    net.descend(map(loss, batches), len(batches))
    return net.arrays() | {"scales": (torch.tensor(SCALES) * SHARE**0.5).numpy()}
