"""Fit the networks that `ctxlab.text.head` reads."""

import functools
import random
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import nn

from ctxlab.text.classifier import LinearClassifier
from ctxlab.text.embeddings import load_encoder

WIDTH, HIDDEN, BATCH, EPOCHS, DROPOUT = 128, 64, 64, 6, 0.2


class Fit(NamedTuple):
    """A linear classifier, with the examples for its heads if it has any."""

    linear: LinearClassifier
    examples: Sequence[tuple[str, str]] = ()


@functools.cache
def states(text, encoder):
    return torch.from_numpy(load_encoder(encoder).states(text)).half()


class Network(nn.ModuleDict):
    """The layers that `ctxlab.text.head.pooled` reads, and others by name.

    Args:
        texts: Their states give the mean and the spread by which all states are standardised.
        encoder: The model whose states are read.
        on_states: The width of each further layer that reads states.
        sizes: The inputs and outputs of each other layer.
    """

    def __init__(self, texts, encoder, on_states, sizes):
        sample = torch.cat([states(text, encoder) for text in texts]).float()
        on_states = {"token": WIDTH} | on_states
        sizes = {name: (sample.shape[1], width) for name, width in on_states.items()} | sizes
        super().__init__({name: nn.Linear(*size) for name, size in (sizes | {"run": (3 * WIDTH, WIDTH)}).items()})
        self.encoder, self.on_states = encoder, on_states
        self.mean, self.spread = sample.mean(0), sample.std(0) + 0.05  # some states hardly vary

    def read(self, texts):
        """The standardised states, padded, and which of them are real."""
        found = [states(text, self.encoder) for text in texts]
        padded = nn.utils.rnn.pad_sequence(found, batch_first=True).float()
        kept = nn.functional.dropout(torch.ones(len(found), 1, len(self.mean)), DROPOUT) / self.spread
        mask = torch.arange(padded.shape[1]) < torch.tensor([len(each) for each in found])[:, None]
        return (padded - self.mean) * kept, mask[..., None]

    def pooled(self, inputs, mask):
        tokens = self["token"](inputs).relu() * mask
        padded = nn.functional.pad(nn.functional.dropout(tokens, DROPOUT), (0, 0, 1, 1))
        runs = self["run"](torch.cat([padded[:, :-2], padded[:, 1:-1], padded[:, 2:]], 2))
        tokens = (tokens + runs).relu() * mask
        return nn.functional.dropout(torch.cat([tokens.amax(1), tokens.sum(1) / mask.sum(1)], 1), DROPOUT)

    def descend(self, losses, steps):
        """Take a step on each loss."""
        optimizer = torch.optim.AdamW(self.parameters(), weight_decay=0.1)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=steps)
        for loss in losses:
            loss.backward()
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()

    @torch.no_grad()
    def arrays(self):
        """The weights to save, with the standardising made part of them."""
        found = {}
        for name, layer in self.items():
            weight = layer.weight / self.spread if name in self.on_states else layer.weight
            bias = layer.bias - weight @ self.mean if name in self.on_states else layer.bias
            found |= {name: weight.T, f"{name}_bias": bias}
        return {name: array.detach().half().numpy() for name, array in found.items()}


def fit_head(examples, labels, encoder, smoothing=0.0):
    """The head's arrays.

    Args:
        examples: Pairs of a text and its class.
        labels: The classes, in the order of the head's scores.
        encoder: The model whose states are read.
        smoothing: The share of each label's weight that is spread over all classes.
    """
    torch.manual_seed(0)
    draw = random.Random(0)
    found = sorted(examples, key=lambda example: len(states(example[0], encoder)))
    batches = [found[at : at + BATCH] for at in range(0, len(found), BATCH)]
    sizes = {"hidden": (2 * WIDTH, HIDDEN), "output": (HIDDEN, len(labels))}
    net = Network([text for text, _ in found[::10]], encoder, {}, sizes)

    def loss(batch):
        scores = net["output"](net["hidden"](net.pooled(*net.read(text for text, _ in batch))).relu())
        classes = torch.tensor([labels.index(label) for _, label in batch])
        return nn.functional.cross_entropy(scores, classes, label_smoothing=smoothing)

    order = [batch for _ in range(EPOCHS) for batch in draw.sample(batches, len(batches))]
    net.descend(map(loss, order), len(order))
    return net.arrays()
