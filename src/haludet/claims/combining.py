"""From the scores of an answer's claims to the answer's own."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from haludet.arrays import Array, logit, sigmoid
from haludet.learning.fitted import Fitted, Stored


def _summary(scores: Array) -> Array:
    any_wrong = 1 - np.prod(1 - sigmoid(scores))
    return np.array([logit(np.array(any_wrong)), scores.max(), np.log(len(scores)), 1])


class Combiner(Fitted):
    """Errors come in clusters, so the chance that any claim is wrong is not a plain product."""

    weights: Stored

    @classmethod
    def plain(cls) -> Self:
        return cls(weights=np.array([0.7, 0.3, 0, 0]))

    @classmethod
    def fit(cls, answers: Sequence[Array], labels: Array) -> Self:
        from scipy.optimize import minimize

        table, plain = np.array(list(map(_summary, answers))), cls.plain().weights

        def loss(weights: Array) -> float:
            log_odds = table @ weights
            fit = (np.logaddexp(0, log_odds) - labels * log_odds).sum()
            return float(fit + 5 * ((weights - plain) ** 2).sum())

        # A worse claim must never make an answer look better.
        bounds = [(0, None), (0.05, None), (None, None), (None, None)]
        return cls(weights=minimize(loss, plain, bounds=bounds).x)

    def __call__(self, scores: Array) -> float:
        """Log-odds that the answer is wrong."""
        return float(_summary(scores) @ self.weights)
