"""A small network on a table of features, fitted with out-of-fold scores."""

from typing import NamedTuple

import numpy as np
import torch

from haludet.arrays import Array
from haludet.learning.fitted import Fitted, Scaler, Stored


class SmallNetwork(Fitted):
    """A linear model plus one hidden layer. It is smooth, so rounding can't flip it as it can a tree."""

    scaler: Scaler
    linear: Stored
    hidden: Stored
    """[features + 1, units]; the last row is the bias, as in `linear`."""
    output: Stored

    def __call__(self, table: Array) -> Array:
        """Log-odds for each row."""
        inputs = _with_ones(self.scaler(table))
        return np.asarray(inputs @ self.linear + np.maximum(inputs @ self.hidden, 0) @ self.output)


class Schedule(NamedTuple):
    units: int
    steps: int
    batch_size: int
    decay: float


def _with_ones(table: Array) -> Array:
    return np.column_stack([table, np.ones(len(table), np.float32)])


def fit_network(
    table: Array, labels: Array, weights: Array, folds: Array, schedule: Schedule, seed: int = 0
) -> tuple[SmallNetwork, Array]:
    """The mean of one network for each fold, and every row's score from the one that never saw it.

    A row of weight zero is scored without being learned from.
    """
    scaler, count = Scaler.standard(table), int(folds.max()) + 1
    inputs, targets = torch.from_numpy(_with_ones(scaler(table))), torch.as_tensor(labels).float()
    generator, width = torch.Generator().manual_seed(seed), inputs.shape[1]
    linear, output = torch.zeros(count, width, 1), torch.zeros(count, schedule.units, 1)
    hidden = torch.randn(count, width, schedule.units, generator=generator) / width**0.5
    parameters = [part.requires_grad_() for part in (linear, hidden, output)]
    optimizer = torch.optim.AdamW(parameters, 1e-2, weight_decay=schedule.decay)
    rates = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=schedule.steps)
    chances = weights / weights.sum(dtype=np.float64)
    batches = np.random.default_rng(seed).choice(
        len(table), (schedule.steps, schedule.batch_size), p=chances / chances.sum()
    )
    learns = torch.from_numpy(folds != np.arange(count)[:, None])
    for rows in torch.from_numpy(batches):
        kept = torch.rand(len(rows), schedule.units, generator=generator) > 0.25
        scores = inputs[rows] @ linear + ((inputs[rows] @ hidden).relu() * kept / 0.75) @ output
        loss = torch.nn.functional.binary_cross_entropy_with_logits(
            scores[..., 0], targets[rows].expand(count, -1), learns[:, rows].float()
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        rates.step()

    lines, layers, outputs = (part.detach().numpy() for part in parameters)
    held_out = np.zeros(len(table), np.float32)
    for fold in range(count):
        own = SmallNetwork(
            scaler=scaler, linear=lines[fold, :, 0], hidden=layers[fold], output=outputs[fold, :, 0]
        )
        held_out[folds == fold] = own(table[folds == fold])
    mean = SmallNetwork(
        scaler=scaler,
        linear=lines.mean(0)[:, 0],
        hidden=np.hstack(list(layers)),
        output=outputs.ravel() / count,
    )
    return mean, held_out
