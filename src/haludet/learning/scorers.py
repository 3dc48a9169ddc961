"""Fitted learners as arrays. Each maps [rows, features] to log-odds, or to a margin."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from haludet.arrays import Array, logit
from haludet.learning.fitted import Fitted, Stored


class Layers(Fitted):
    """A ReLU network. With one layer, a linear model."""

    kind: Literal["layers"] = "layers"
    weights: list[Stored]
    biases: list[Stored]

    def __call__(self, x: Array) -> Array:
        x = x.astype(np.float64)
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            x = (np.maximum(x, 0) if depth else x) @ weight + bias
        return x[:, 0]


class Kernel(Fitted):
    """An RBF support vector machine."""

    kind: Literal["kernel"] = "kernel"
    vectors: Stored
    weights: Stored
    bias: float
    gamma: float

    def __call__(self, x: Array) -> Array:
        x, vectors = x.astype(np.float64), self.vectors.astype(np.float64)
        distances = (x**2).sum(1)[:, None] - 2 * x @ vectors.T + (vectors**2).sum(1)
        return np.asarray(np.exp(-self.gamma * distances) @ self.weights + self.bias)


class Trees(Fitted):
    """All trees' nodes in one table. A leaf is its own child."""

    kind: Literal["trees"] = "trees"
    roots: Stored
    features: Stored
    thresholds: Stored
    """A value at or below its node's threshold goes to the first child."""
    children: Stored
    values: Stored
    depth: int = Field(le=256)
    bias: float
    votes: bool
    """Leaves hold probabilities to average, as in a forest, and not log-odds to add."""

    def __call__(self, x: Array) -> Array:
        nodes, rows = np.tile(self.roots, (len(x), 1)), np.arange(len(x))[:, None]
        for _ in range(self.depth):
            above = x[rows, self.features[nodes]] > self.thresholds[nodes]
            nodes = self.children[nodes, above.astype(np.intp)]
        leaves = self.values[nodes].astype(np.float64)
        return (
            logit(leaves.mean(1).clip(1e-3, 1 - 1e-3)) if self.votes else leaves.sum(1) + self.bias
        )


Scorer = Annotated[Layers | Kernel | Trees, Field(discriminator="kind")]
