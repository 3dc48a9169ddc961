"""Answer-level metrics. Each takes row weights, so that a whole bootstrap is a few array products."""

import numpy as np

from haludet.arrays import Array
from haludet.metrics.intervals import weighted_mean

CALIBRATION_BINS = 10


def _by_score(weights: Array, labels: Array, scores: Array) -> tuple[Array, Array]:
    """The weight of wrong and of right answers at each distinct score, highest first."""
    order = np.argsort(-scores, kind="stable")
    starts = np.flatnonzero(np.r_[True, scores[order][1:] != scores[order][:-1]])
    ordered = weights[:, order]
    wrong = np.add.reduceat(ordered * labels[order], starts, axis=1)
    return wrong, np.add.reduceat(ordered, starts, axis=1) - wrong


def weighted_auroc(weights: Array, labels: Array, scores: Array) -> Array:
    wrong, right = _by_score(weights, labels, scores)
    ordered_pairs = (right * (wrong.cumsum(1) - wrong / 2)).sum(1)
    return np.asarray(ordered_pairs / (wrong.sum(1) * right.sum(1)))


def auroc(labels: Array, scores: Array) -> float:
    """NaN unless both classes are there."""
    with np.errstate(invalid="ignore"):
        return float(weighted_auroc(np.ones((1, len(labels))), labels, scores)[0])


def weighted_f1(weights: Array, truth: Array, said: Array) -> Array:
    return np.asarray(2 * (weights @ (truth * said)) / (weights @ truth + weights @ said))


def youden_threshold(labels: Array, scores: Array) -> float:
    """The cut that maximises sensitivity + specificity, midway between two scores."""
    wrong, right = (part[0] for part in _by_score(np.ones((1, len(labels))), labels, scores))
    best = int(np.argmax(wrong.cumsum() / wrong.sum() - right.cumsum() / right.sum()))
    return float(np.unique(scores)[::-1][best : best + 2].mean())


def calibration_bins(probabilities: Array) -> Array:
    return np.asarray(probabilities * CALIBRATION_BINS, int).clip(max=CALIBRATION_BINS - 1)


def classification_figures(
    weights: Array, labels: Array, probabilities: Array, flagged: Array
) -> dict[str, Array]:
    """`flagged` is the yes-or-no decision that the threshold metrics judge."""
    wrong, right = _by_score(weights, labels, probabilities)
    precision = np.nan_to_num(wrong.cumsum(1) / (wrong + right).cumsum(1))
    truth, said = labels.astype(bool), flagged.astype(bool)
    tp, fp, fn, tn = (weights @ (s & t) for s in (said, ~said) for t in (truth, ~truth))
    total = weights.sum(1)
    sensitivity, specificity = tp / (tp + fn), tn / (tn + fp)
    agreement = tp * tn - fp * fn
    clipped = probabilities.clip(1e-6, 1 - 1e-6)
    gaps = (
        np.eye(CALIBRATION_BINS)[calibration_bins(probabilities)]
        * (probabilities - labels)[:, None]
    )
    return {
        "auroc": weighted_auroc(weights, labels, probabilities),
        "average_precision": (precision * wrong).sum(1) / wrong.sum(1),
        "f1": weighted_f1(weights, labels, said),
        "accuracy": (tp + tn) / total,
        "balanced_accuracy": (sensitivity + specificity) / 2,
        "mcc": np.nan_to_num(agreement / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))),
        "kappa": 2 * agreement / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "brier": weighted_mean(weights, (probabilities - labels) ** 2),
        "log_loss": weighted_mean(weights, -np.log(np.where(truth, clipped, 1 - clipped))),
        "ece": np.abs(weights @ gaps).sum(1) / total,
    }
