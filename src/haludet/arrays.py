"""Array types and the few numeric helpers that every layer uses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def sigmoid(log_odds: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * np.asarray(log_odds, dtype=np.float64)))


def logit(probability: Array) -> Array:
    clipped = np.clip(np.asarray(probability, dtype=np.float64), 1e-6, 1 - 1e-6)
    return np.asarray(np.log(clipped / (1 - clipped)))


def moving_mean(values: Array, reach: int) -> Array:
    """The mean of each entry and its `reach` neighbours on both sides, along the first axis."""
    totals = np.concatenate(
        [np.zeros_like(values[:1], np.float64), np.cumsum(values, 0, np.float64)]
    )
    positions = np.arange(len(values))
    low, high = np.maximum(positions - reach, 0), np.minimum(positions + reach + 1, len(values))
    return np.asarray(((totals[high] - totals[low]).T / (high - low)).T)
