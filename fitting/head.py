"""Fit and save the networks that `ctxlab.text.head` reads."""

import functools
import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from ctxlab.text.classifier import LinearClassifier
from ctxlab.text.embeddings import load_encoder

WIDTH, HIDDEN, BATCH, EPOCHS, DROPOUT = 128, 64, 64, 8, 0.2


class Fit(NamedTuple):
    """A linear classifier, with the examples for its heads if it has any."""

    linear: LinearClassifier
    examples: Sequence[tuple[str, str]] = ()


@functools.cache
def states(text, encoder):
    return load_encoder(encoder).states(text).astype(np.float16)


def fit_head(examples, labels, encoder):
    """The head's arrays.

    Args:
        examples: Pairs of a text and its class.
        labels: The classes, in the linear classifier's order.
        encoder: The model whose states are read.
    """
    torch.manual_seed(0)
    draw = random.Random(0)
    found = sorted(((states(text, encoder), labels.index(label)) for text, label in examples), key=lambda e: len(e[0]))
    sample = torch.from_numpy(np.concatenate([each for each, _ in found[::10]])).float()
    mean, spread = sample.mean(0), sample.std(0)
    batches = [_padded(found[at : at + BATCH]) for at in range(0, len(found), BATCH)]

    sizes = {"token": (len(mean), WIDTH), "hidden": (2 * WIDTH, HIDDEN), "output": (HIDDEN, len(labels))}
    layers = nn.ModuleDict({name: nn.Linear(*size) for name, size in sizes.items()})
    optimizer = torch.optim.AdamW(layers.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=EPOCHS * len(batches))
    for _ in range(EPOCHS):
        for padded, mask, classes in draw.sample(batches, len(batches)):
            kept = nn.functional.dropout(torch.ones(len(padded), 1, len(mean)), DROPOUT) / spread
            tokens = layers["token"]((padded.float() - mean) * kept).relu() * mask
            pooled = nn.functional.dropout(torch.cat([tokens.amax(1), tokens.sum(1) / mask.sum(1)], 1), DROPOUT)
            scores = layers["output"](layers["hidden"](pooled).relu())
            nn.functional.cross_entropy(scores, classes).backward()
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()

    with torch.no_grad():  # the standardising becomes part of the weights
        layers["token"].weight /= spread
        layers["token"].bias -= layers["token"].weight @ mean
    arrays = {name: layer.weight.T for name, layer in layers.items()}
    arrays |= {f"{name}_bias": layer.bias for name, layer in layers.items()}
    return {name: array.detach().numpy().astype(np.float16) for name, array in arrays.items()}


def _padded(batch):
    padded = nn.utils.rnn.pad_sequence([torch.from_numpy(each) for each, _ in batch], batch_first=True)
    lengths = torch.tensor([len(each) for each, _ in batch])
    mask = (torch.arange(padded.shape[1]) < lengths[:, None])[..., None]
    return padded, mask, torch.tensor([label for _, label in batch])
