"""95 % intervals in which the rows of one group count as one draw."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from haludet.arrays import Array

RESAMPLES = 1_000
_FEWEST_GROUPS = 5
"""Resampling fewer groups gives an interval that is far too narrow, so none is given."""
_Z = 1.959964

Weighted = Callable[[Array], dict[str, Array]]
"""Figures from [resamples, rows] weights, one value per resample."""


class Figure(BaseModel):
    """A value and its 95 % interval. None where the rows don't define it."""

    value: float | None
    low: float | None
    high: float | None

    def text(self, scale: float = 100, digits: int = 1) -> str:
        if self.value is None:
            return "–"
        value = f"{self.value * scale:.{digits}f}"
        if self.low is None or self.high is None:
            return value
        return f"{value} ({self.low * scale:.{digits}f}–{self.high * scale:.{digits}f})"


class _Samples(NamedTuple):
    whole: float
    resampled: Array

    def figure(self, groups: int) -> Figure:
        defined = self.resampled[np.isfinite(self.resampled)]
        if not np.isfinite(self.whole) or not len(defined):
            return Figure(value=None, low=None, high=None)
        low, high = np.quantile(defined, [0.025, 0.975])
        # If all resamples agree, the rows are too few for an interval: it doesn't mean certainty.
        if groups < _FEWEST_GROUPS or high - low < 1e-12:
            return Figure(value=self.whole, low=None, high=None)
        return Figure(value=self.whole, low=low, high=high)


def bootstrap(figures: Weighted, groups: Array, seed: int = 0) -> dict[str, Figure]:
    distinct, members = np.unique(groups, return_inverse=True)
    rng = np.random.default_rng(seed)
    step = min(RESAMPLES, max(1, 2_000_000 // len(groups)))
    even = np.full(len(distinct), 1 / len(distinct))
    with np.errstate(divide="ignore", invalid="ignore"):
        whole = figures(np.ones((1, len(groups))))
        parts = [
            figures(rng.multinomial(len(distinct), even, step)[:, members].astype(np.float64))
            for _ in range(0, RESAMPLES, step)
        ]
    return {
        name: _Samples(value[0], np.concatenate([p[name] for p in parts])).figure(len(distinct))
        for name, value in whole.items()
    }


def wilson(value: float, rows: float) -> Figure:
    """Wilson's interval for a share of independent rows. Unlike a bootstrap's, it has width at 0 and 1."""
    pull = _Z**2 / rows
    middle = (value + pull / 2) / (1 + pull)
    reach = (pull * value * (1 - value) + pull**2 / 4) ** 0.5 / (1 + pull)
    return Figure(value=value, low=max(middle - reach, 0), high=min(middle + reach, 1))


def _variance_of_mean(values: Array, groups: Array) -> float:
    _, members = np.unique(groups, return_inverse=True)
    return float((np.bincount(members, values - values.mean()) ** 2).sum() / len(values) ** 2)


def share(hits: Array, groups: Array) -> Figure:
    """The share of `hits`, with Wilson's interval at the grouped rows' effective sample size."""
    if not len(hits):
        return Figure(value=None, low=None, high=None)
    value, variance = float(hits.mean()), _variance_of_mean(hits.astype(float), groups)
    worth = value * (1 - value) / variance if variance > 1e-15 else len(np.unique(groups))
    return wilson(value, min(worth, len(hits)))


def paired_change(before: Array, after: Array, groups: Array) -> Figure:
    """The change in a share between two runs on the same rows, with Bonett and Price's interval.

    It adds one group that changed each way, so that few changes, or none, don't look certain.
    """
    changes = after.astype(float) - before
    size, last = round(len(groups) / len(np.unique(groups))), groups.max()
    padded = np.r_[changes, np.repeat([1, -1], size)]
    variance = _variance_of_mean(padded, np.r_[groups, np.repeat([last + 1, last + 2], size)])
    middle, reach = padded.mean(), _Z * variance**0.5
    return Figure(value=changes.mean(), low=max(middle - reach, -1), high=min(middle + reach, 1))


def weighted_mean(weights: Array, values: Array, among: Array | None = None) -> Array:
    chosen = np.ones(len(values)) if among is None else among.astype(np.float64)
    return np.asarray(weights @ (values * chosen) / (weights @ chosen))


def as_json(figures: dict[str, Figure]) -> dict[str, Any]:
    """Plain values by name, with their intervals apart."""
    intervals = {name: [figure.low, figure.high] for name, figure in figures.items()}
    return {**{name: figure.value for name, figure in figures.items()}, "intervals": intervals}
