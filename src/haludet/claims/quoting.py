"""Which of the statements that a claim was read with are shown, and which of them first."""

import numpy as np

from haludet.arrays import Array, sigmoid
from haludet.claims.preparing import PreparedClaim
from haludet.claims.verifier import Scores

_MOST_QUOTES = 3
_WORTH_A_QUOTE = 0.12
_SIGN_WEIGHTS = np.array([0.3, 3.0, 3.7, -3.5, 0.3, 0.9])
"""A softmax fit to the deciding passages of the development scenarios."""


def _signs(prepared: PreparedClaim, scores: Scores) -> Array:
    """[signs, chosen statements]. Wrong words may well come from a neighbouring row."""
    matches, ranking, chosen = prepared.matches, prepared.ranking, prepared.chosen
    chances, doubt = sigmoid(scores.words) + 1e-9, np.zeros(len(matches.terms))
    doubt[-len(chances) :] = chances / chances.max() * sigmoid(np.array(scores.wrong + 1)) + 1e-9
    right, covered = ranking.weights * (1 - doubt), ranking.covered[:, chosen]
    names = ranking.weights * [term.quantity is None for term in matches.terms]
    names = np.where(matches.is_name, names.max(), names)
    return np.array(
        [
            np.log([scores.deciding[at] + 0.02 for at in chosen]),
            right @ covered / max(right.sum(), 1e-6),
            names @ matches.in_headings[:, chosen] ** 1.5 / max(names.sum(), 1e-6),
            doubt @ covered / doubt.sum() * doubt.max() ** 0.5,
            ranking.is_asked_about[chosen],
            np.arange(len(chosen)) == 0,
        ]
    )


def quoted_statements(prepared: PreparedClaim, scores: Scores, deciding: int | None) -> list[int]:
    """The one that decides, if that is not known already, then those that cover other words."""
    ranking, quoted = prepared.ranking, list[int]()
    fit = dict(zip(prepared.chosen, _SIGN_WEIGHTS @ _signs(prepared, scores), strict=True))
    so_far = np.zeros(len(ranking.weights))
    for at in sorted(fit, key=lambda at: (at != deciding, -fit[at])):
        adds = ranking.weights @ (ranking.covered[:, at] - so_far).clip(0)
        if not quoted or adds > _WORTH_A_QUOTE:
            quoted.append(at)
            so_far = np.maximum(so_far, ranking.covered[:, at])
    return quoted[:_MOST_QUOTES]
