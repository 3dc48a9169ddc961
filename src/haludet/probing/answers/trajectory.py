"""The fold networks: training them, and their out-of-fold embeddings (Eq. 8 and 9)."""

import math
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from haludet.arrays import Array
from haludet.learning.fitted import Fitted, Scaler, Stored
from haludet.metrics.classification import auroc
from haludet.metrics.splits import assign_folds
from haludet.probing.answers.network import Network, Weights, initial_weights
from haludet.probing.answers.settings import NetworkSettings
from haludet.probing.answers.stepping import Stepper
from haludet.progress import track

_EPOCHS_BEFORE_HALVING = 3
_VALIDATION_PARTS = 8


@torch.no_grad()
def _outputs(network: Network, trajectory: Tensor, global_values: Tensor, rows: Array) -> Array:
    """[folds, rows, embedding + 1] for [folds, rows] row numbers; the last value is the log-odds."""
    parts = []
    for chosen in torch.as_tensor(rows, device=global_values.device).split(128, 1):
        fused = network.embed(trajectory[chosen], global_values[chosen])
        parts.append(torch.cat([fused, network.classify(fused)[..., None]], -1).cpu())
    return torch.cat(parts, 1).numpy()


def _filled(parts: list[Array]) -> Array:
    """One table of row numbers, with the shorter folds' rows repeated to fill it."""
    return np.stack([np.resize(part, max(map(len, parts))) for part in parts])


def _visible(
    settings: NetworkSettings, trajectory: Array, global_values: Array
) -> tuple[Array, Array]:
    if settings.trajectory:
        return trajectory, global_values
    # Keep only the global values from the logits: a causal reader's first eight.
    of_logits = np.arange(global_values.shape[1]) < (8 if global_values.shape[1] == 30 else 0)
    return trajectory[:, -1:].repeat(trajectory.shape[1], 1), global_values * of_logits


class FoldNetworks(Fitted):
    settings: NetworkSettings
    trajectory_scaler: Scaler
    overall_scaler: Scaler
    weights: dict[str, Stored]

    @cached_property
    def _network(self) -> Network:
        return Network(self.settings, {k: torch.tensor(v) for k, v in self.weights.items()})

    def __call__(self, trajectory: Array, global_values: Array) -> Array:
        """[rows, embedding + 1], averaged over the folds."""
        trajectory, global_values = _visible(self.settings, trajectory, global_values)
        inputs = self.trajectory_scaler(trajectory), self.overall_scaler(global_values)
        rows = np.tile(np.arange(len(global_values)), (len(self.weights["importance"]), 1))
        return np.asarray(
            _outputs(
                self._network, torch.as_tensor(inputs[0]), torch.as_tensor(inputs[1]), rows
            ).mean(0)
        )


def _train(
    stepper: Stepper, training: list[Array], validation: list[Array], labels: Array
) -> Weights:
    """Each fold's averaged weights at its best epoch."""
    settings, rng = stepper.settings, stepper.rng
    best, best_score = stepper.average.clone(), np.full(len(training), -np.inf)
    stale, factors = np.zeros(len(training), dtype=int), np.ones(len(training))
    size = min(settings.batch_size, max(len(training[0]) // 16, 28))
    steps = math.ceil(max(map(len, training)) / size)
    for epoch in track(range(settings.epochs), "Training networks"):
        warmth = min(1.0, (epoch + 1) / max(settings.warmup_epochs, 1))
        stepper.rates.copy_(torch.as_tensor(settings.learning_rate * warmth * factors))
        order = np.stack([np.resize(rng.permutation(rows), steps * size) for rows in training])
        for rows in np.split(order, steps, axis=1):
            stepper.step(rows)
        for fold in np.flatnonzero(stale < settings.patience):
            network = Network(settings, stepper.named(stepper.average[fold][None]))
            rows = validation[fold]
            score = auroc(labels[rows], _outputs(network, *stepper.data[:2], rows[None])[0, :, -1])
            # With one class to validate on, the score is NaN and the latest epoch serves.
            if not score <= best_score[fold]:
                best[fold], best_score[fold], stale[fold] = stepper.average[fold], score, 0
            elif epoch >= settings.warmup_epochs:
                stale[fold] += 1
                factors[fold] /= 2 if stale[fold] % _EPOCHS_BEFORE_HALVING == 0 else 1
        if (stale >= settings.patience).all():
            break
        stepper.retire(stale >= settings.patience)
    return stepper.named(best)


def fit_networks(
    settings: NetworkSettings,
    inputs: tuple[Array, Array],
    labels: Array,
    groups: Array,
    folds: Array,
    device: torch.device,
    seed: int,
) -> tuple[FoldNetworks, Array]:
    """The networks, and each row's outputs from the one that never saw it."""
    trajectory, global_values = _visible(settings, *inputs)
    scalers = Scaler.robust(trajectory), Scaler.robust(global_values)
    arrays = scalers[0](trajectory), scalers[1](global_values), labels.astype(np.float32)
    on_device = [torch.as_tensor(array, device=device) for array in arrays]
    held, training, validation = [], [], []
    for fold in range(folds.max() + 1):
        # The held-out fold must not pick the epoch, so a part of the training rows does.
        rest = np.flatnonzero(folds != fold)
        picks = assign_folds(groups[rest], labels[rest], _VALIDATION_PARTS, seed) == 0
        held.append(np.flatnonzero(folds == fold))
        training.append(rest[~picks])
        validation.append(rest[picks])
    odds = [(len(rows) - labels[rows].sum()) / max(labels[rows].sum(), 1) for rows in training]
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        stepper = Stepper(
            settings,
            initial_weights(
                settings, trajectory.shape[1], trajectory.shape[2], global_values.shape[1]
            ),
            (on_device[0], on_device[1], on_device[2]),
            torch.tensor(odds, dtype=torch.float32, device=device),
            np.random.default_rng(seed),
        )
        weights = _train(stepper, training, validation, labels)
    outputs = _outputs(Network(settings, weights), on_device[0], on_device[1], _filled(held))
    out_of_fold = np.empty((len(labels), outputs.shape[-1]), dtype=np.float32)
    for rows, output in zip(held, outputs, strict=True):
        out_of_fold[rows] = output[: len(rows)]
    fitted = FoldNetworks(
        settings=settings,
        trajectory_scaler=scalers[0],
        overall_scaler=scalers[1],
        weights={name: weight.cpu().numpy() for name, weight in weights.items()},
    )
    return fitted, out_of_fold
