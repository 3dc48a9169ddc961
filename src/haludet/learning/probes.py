"""Ridge probes on hidden states, with out-of-fold scores from one pass over the rows."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import IO

import numpy as np
import torch

from haludet.arrays import Array
from haludet.learning.fitted import Fitted, Stored

_BUFFERED_VALUES = 2**23


def unit_states(states: Array) -> Array:
    """States scaled to a root mean square of 1, so that outsized tokens don't drown the rest."""
    size = np.sqrt(np.einsum("...d,...d->...", states, states) / max(states.shape[-1], 1))
    return np.asarray(states / np.maximum(size, 1e-12)[..., None], dtype=np.float32)


class Probes(Fitted):
    """One linear probe for each of V views of a state."""

    weights: Stored
    """[V, D]"""
    biases: Stored

    def __call__(self, states: Array) -> Array:
        """[..., V] from [..., V, D]."""
        return np.asarray(np.einsum("...vd,vd->...v", states, self.weights) + self.biases)

    @classmethod
    def average(cls, probes: Sequence[Probes]) -> Probes:
        return cls(
            weights=np.mean([probe.weights for probe in probes], 0),
            biases=np.mean([probe.biases for probe in probes], 0),
        )

    @classmethod
    def joined(cls, probes: Sequence[Probes]) -> Probes:
        return cls(
            weights=np.concatenate([probe.weights for probe in probes]),
            biases=np.concatenate([probe.biases for probe in probes]),
        )


class Moments:
    """Each fold's weighted sums of products, which are all that ridge regression needs.

    Rows can stream through, and a fold's probe is fitted on the total less that fold's sums.
    """

    def __init__(self, folds: int) -> None:
        self._waiting: list[list[Array]] = [[] for _ in range(folds)]
        self._sums: list[torch.Tensor | None] = [None] * folds
        self._origin: Array | None = None

    def add(self, fold: int, states: Array, targets: Array, weights: Array) -> None:
        """`states` is [rows, V, D]."""
        if self._origin is None:  # Products of small numbers lose less in float32.
            self._origin = states.mean(0)
        rows, views, _ = states.shape
        ends = np.broadcast_to(np.column_stack([targets, np.ones(rows)])[:, None], (rows, views, 2))
        table = np.concatenate([states - self._origin, ends], -1, dtype=np.float32)
        table *= np.sqrt(weights)[:, None, None]
        self._waiting[fold].append(table)
        if sum(part.size for part in self._waiting[fold]) > _BUFFERED_VALUES:
            self._flush(fold)

    def _flush(self, fold: int) -> None:
        """Only the lower triangles are summed: they are all that `solve` reads."""
        from scipy.linalg.blas import ssyrk

        if not self._waiting[fold]:
            return
        table, self._waiting[fold] = np.concatenate(self._waiting[fold]), []
        _, views, size = table.shape
        if (sums := self._sums[fold]) is None:
            sums = self._sums[fold] = torch.zeros(views, size, size, dtype=torch.float32)
        for view, own in enumerate(sums.numpy()):
            ssyrk(1.0, table[:, view].T, beta=1.0, c=own.T, overwrite_c=True)

    def solve(self, penalty: float) -> list[Probes]:
        """For each fold, probes that never saw it. `penalty` is per standardised dimension, in rows."""
        for fold in range(len(self._sums)):
            self._flush(fold)
        total = reduce(torch.add, [sums for sums in self._sums if sums is not None])
        assert self._origin is not None
        probes = []
        for sums in self._sums:
            rest = total if sums is None or sums[0, -1, -1] == total[0, -1, -1] else total - sums
            count, means = rest[:, -1:, -1:], rest[:, -1:] / rest[:, -1:, -1:]
            centred = rest - count * means.mT * means
            scatter, with_target = centred[:, :-2, :-2], centred[:, -2:-1, :-2].mT
            diagonal = scatter.diagonal(dim1=1, dim2=2)
            diagonal += (diagonal.clamp(min=0) / count[:, 0] + 1e-5) * penalty * scatter.shape[-1]
            weights = torch.cholesky_solve(with_target, torch.linalg.cholesky(scatter))[
                ..., 0
            ].numpy()
            centre = means[:, 0, :-2].numpy() + self._origin
            probes.append(
                Probes(weights=weights, biases=means[:, 0, -2].numpy() - (weights * centre).sum(1))
            )
        return probes


class ViewStore:
    """Takes each row's [V, D] states, keeps them on disk, and yields one [rows, D] view at a time."""

    def __init__(self) -> None:
        self._files: list[IO[bytes]] = []
        self._width = 0

    def add(self, states: Array) -> None:
        self._files = self._files or [tempfile.TemporaryFile() for _ in states]  # noqa: SIM115
        self._width = states.shape[1]
        for file, view in zip(self._files, states, strict=True):
            file.write(view.astype(np.float16).tobytes())

    def views(self) -> Iterator[Array]:
        for file in self._files:
            with file:
                file.seek(0)
                yield (
                    np.frombuffer(file.read(), np.float16)
                    .reshape(-1, self._width)
                    .astype(np.float32)
                )


def fit_probes(
    views: Iterable[Array], labels: Array, folds: Array, penalties: Sequence[float]
) -> tuple[Probes, Array]:
    """Probes, and [rows, V] out-of-fold scores. Each view is [rows, D]."""
    fitted, columns = [], []
    for view in views:
        states, moments = view[:, None], Moments(folds.max() + 1)
        for fold in np.unique(folds):
            held = folds == fold
            moments.add(fold, states[held], labels[held], np.ones(held.sum()))
        candidates = []
        for penalty in penalties:
            probes = moments.solve(penalty)
            scores = np.stack([states[:, 0] @ p.weights[0] + p.biases for p in probes])[
                folds, np.arange(len(folds))
            ]
            candidates.append((float(np.mean((scores - labels) ** 2)), probes, scores))
        _, probes, scores = min(candidates, key=lambda candidate: candidate[0])
        fitted.append(Probes.average(probes))
        columns.append(scores)
    return Probes.joined(fitted), np.column_stack(columns)
