"""Bootstrap intervals that resample whole groups."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from haludet.arrays import Array

RESAMPLES = 1_000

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

    def figure(self) -> Figure:
        defined = self.resampled[np.isfinite(self.resampled)]
        if not np.isfinite(self.whole) or not len(defined):
            return Figure(value=None, low=None, high=None)
        low, high = np.quantile(defined, [0.025, 0.975])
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
        name: _Samples(value[0], np.concatenate([part[name] for part in parts])).figure()
        for name, value in whole.items()
    }


def weighted_mean(weights: Array, values: Array, among: Array | None = None) -> Array:
    chosen = np.ones(len(values)) if among is None else among.astype(np.float64)
    return np.asarray(weights @ (values * chosen) / (weights @ chosen))


def as_json(figures: dict[str, Figure]) -> dict[str, Any]:
    """Plain values by name, with their intervals apart."""
    intervals = {name: [figure.low, figure.high] for name, figure in figures.items()}
    return {**{name: figure.value for name, figure in figures.items()}, "intervals": intervals}
