"""A small fitted model over named features: a linear term and one hidden layer, with its weights in a JSON file."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ctxlab.text.blas import one_thread

WEIGHTS = Path(__file__).with_name("weights")


class Network:
    def __init__(self, path: Path, features: Sequence[str]) -> None:
        stored = json.loads(path.read_text(encoding="utf-8"))
        rows = np.array(
            [stored["features"][name] for name in features], np.float32
        )  # a linear weight, then hidden ones
        self._linear, self._hidden = rows[:, 0], rows[:, 1:]
        self._biases, self._outputs = np.array(stored["biases"], np.float32), np.array(stored["outputs"], np.float32)

    @one_thread()
    def log_odds(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        hidden = np.maximum(rows @ self._hidden + self._biases[1:], 0)
        return np.asarray(rows @ self._linear + self._biases[0] + hidden @ self._outputs)


@cache
def load_network(name: str, features: tuple[str, ...]) -> Network:
    return Network(WEIGHTS / f"{name}.json", features)
