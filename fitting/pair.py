"""Fit the networks that `ctxlab.text.pair` reads."""

import random
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from ctxlab.text.embeddings import load_embedder

HIDDEN, WIDTH, BATCH, EPOCHS, DROPOUT = 256, 48, 64, 30, 0.2
SCALE = 10  # brings a unit vector's parts near to the size that the layers start for
REVISION, OTHER, IDLE = 2, 6, 6  # the weight of a true pair, and for each earlier text, of all others and all idle ones


class Pair(NamedTuple):
    """Two texts on one topic. Pairs that share a topic may revise each other, unless the topic is empty."""

    topic: str
    earlier: str
    later: str
    revises: bool


def fit_pair(pairs, idle, encoder, seed=0):
    """The network's arrays.

    Args:
        pairs: Each earlier text is also set against the later ones of other topics.
        idle: Texts that revise none of them.
        encoder: The model whose vectors are read.
        seed: For the first weights and the order of the batches.
    """
    torch.manual_seed(seed)
    draw = random.Random(seed)
    topics, earlier, later, revises = zip(*pairs, strict=True)
    earlier, later, idle = (torch.from_numpy(load_embedder().embed(each, encoder)) for each in (earlier, later, idle))
    numbers = {topic: at for at, topic in enumerate(sorted(set(topics)))}
    topics = torch.tensor([numbers[topic] if topic else -1 - at for at, topic in enumerate(topics)])
    revises, size = torch.tensor(revises), earlier.shape[1]

    layers = nn.ModuleDict({side: nn.Linear(HIDDEN + size, WIDTH) for side in ("earlier", "later")})
    layers["hidden"], likeness = nn.Linear(size, HIDDEN), nn.Parameter(torch.ones(()))

    def projected(vectors, side):
        dropped = nn.functional.dropout(SCALE * vectors, DROPOUT)
        hidden = nn.functional.dropout(layers["hidden"](dropped).relu(), DROPOUT)
        return torch.cat([layers[side](torch.cat([hidden, dropped], 1)) / WIDTH**0.25, 3 * likeness * vectors], 1)

    optimizer = torch.optim.AdamW([*layers.parameters(), likeness], weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=EPOCHS * (len(pairs) // BATCH))
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(pairs))[: len(pairs) // BATCH * BATCH].view(-1, BATCH):
            others = idle[draw.choices(range(len(idle)), k=BATCH)]
            scores = projected(earlier[batch], "earlier") @ projected(torch.cat([later[batch], others]), "later").T
            unknown = (topics[batch, None] == topics[batch]) & revises[batch]
            weights = (OTHER / BATCH * ~unknown).diagonal_scatter(torch.where(revises[batch], float(REVISION), 1))
            weights = torch.cat([weights, torch.full((BATCH, BATCH), IDLE / BATCH)], 1)
            truth = torch.cat([revises[batch].float().diag(), torch.zeros(BATCH, BATCH)], 1)
            nn.functional.binary_cross_entropy_with_logits(scores, truth, weights, reduction="sum").backward()
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()

    arrays = {"hidden": SCALE * layers["hidden"].weight.T, "hidden_bias": layers["hidden"].bias}
    inputs = torch.cat([torch.ones(HIDDEN), torch.full((size,), SCALE)])[:, None]  # the scaling joins the weights
    for side in ("earlier", "later"):
        arrays |= {side: inputs * layers[side].weight.T / WIDTH**0.25, f"{side}_bias": layers[side].bias / WIDTH**0.25}
    arrays["likeness"] = 3 * likeness
    return {name: array.detach().numpy().astype(np.float16) for name, array in arrays.items()}
