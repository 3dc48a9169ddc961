"""One optimisation step for all fold networks at once, replayed as a CUDA graph on a GPU."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from haludet.probing.answers import losses
from haludet.probing.answers.network import Network, Weights
from haludet.probing.answers.settings import NetworkSettings
from haludet.reading.hardware import choose_dtype

_GRADIENT_CLIP = 0.5
_EMA_DECAY = 0.999
_MIXING_BETA = 0.15
_STEPS_BEFORE_CAPTURE = 3
_WEIGHTS_THAT_FILL_A_CACHE = 2**20  # A CPU runs larger networks faster one at a time.


class Batch(NamedTuple):
    """All of a step's randomness but dropout, so that a captured step can be replayed on it."""

    rows: Tensor
    """[folds, batch]"""
    partners: Tensor
    own_layers: Tensor
    """[K, 1]: how much of each layer comes from the row and not from its partner."""
    own_values: Tensor
    scalars: Tensor
    """The row's share of the label, whether the batch is mixed, and the EMA's step size."""


class Stepper:
    def __init__(
        self,
        settings: NetworkSettings,
        start: Weights,
        data: tuple[Tensor, Tensor, Tensor],
        positive_weight: Tensor,
        rng: np.random.Generator,
    ) -> None:
        """Every fold starts from the same weights, so that their embeddings are comparable."""
        self.settings, self.data, self.rng = settings, data, rng
        self.positive_weight = positive_weight[:, None]
        self.device = device = positive_weight.device
        self._dtype = choose_dtype("auto", device)
        self._shapes = {name: weight.shape for name, weight in start.items()}
        # One row per fold. Each weight is aligned to 8 values, for fast matrix products.
        self._sizes = [math.ceil(weight.numel() / 8) * 8 for weight in start.values()]
        padded = (
            torch.nn.functional.pad(weight.flatten(), (0, size - weight.numel()))
            for weight, size in zip(start.values(), self._sizes, strict=True)
        )
        self.flat = torch.cat(list(padded)).repeat(len(positive_weight), 1).to(device)
        self.average = self.flat.clone()
        self._gradient = torch.zeros_like(self.flat)
        self.rates = torch.zeros(len(self.flat), device=device)
        groups = []
        for weights, gradient, rate in zip(self.flat, self._gradient, self.rates, strict=True):
            weights.grad = gradient
            groups.append({"params": [weights], "lr": rate})
        self._optimizer = torch.optim.AdamW(
            groups, weight_decay=settings.weight_decay, fused=True, capturable=self.flat.is_cuda
        )
        self._steps = 0
        self._running = [slice(None)]
        self.retire(np.zeros(len(self.flat), dtype=bool))
        self._graph: tuple[torch.cuda.CUDAGraph, Batch] | None = None

    def named(self, flat: Tensor) -> Weights:
        parts = zip(self._shapes.items(), flat.split(self._sizes, 1), strict=True)
        return {name: part[:, : shape.numel()].unflatten(1, shape) for (name, shape), part in parts}

    def _draw(self, rows: np.ndarray) -> Batch:
        rng = self.rng
        layers, values = np.ones((self.data[0].shape[1], 1)), np.ones(self.data[1].shape[1])
        kind, share = rng.random() / max(self.settings.mixing, 1e-9), 1.0
        if kind < 0.5:  # Mixup
            share = rng.beta(_MIXING_BETA, _MIXING_BETA)
            layers, values = layers * share, values * share
        elif kind < 1:  # CutMix: a run of layers and a run of global values
            cut = 1 - rng.beta(_MIXING_BETA, _MIXING_BETA)
            for own in (layers, values):
                length = round(cut * len(own))
                start = rng.integers(len(own) - length + 1)
                own[start : start + length] = 0
            share = (layers.mean() + values.mean()) / 2
        # The average warms up, or a short run would end near its random start.
        step_size = 1 - min(_EMA_DECAY, (1 + self._steps) / (10 + self._steps))
        floats = (layers, values, [share, kind < 1, step_size])
        return Batch(
            torch.as_tensor(rows),
            torch.as_tensor(rng.permuted(rows, axis=1)),
            *(torch.tensor(part, dtype=torch.float32) for part in floats),
        )

    def retire(self, finished: np.ndarray) -> None:
        """Stop training the `finished` folds, except on a GPU, whose captured graph has a fixed shape."""
        if self.flat.is_cuda:
            return
        if self.flat.is_cpu and self.flat.shape[1] > _WEIGHTS_THAT_FILL_A_CACHE:
            self._running = [slice(fold, fold + 1) for fold in np.flatnonzero(~finished)]
        else:
            edges = np.flatnonzero(np.diff(~finished, prepend=False, append=False))
            self._running = [slice(*run) for run in edges.reshape(-1, 2)]
        for fold in np.flatnonzero(finished):
            self._optimizer.param_groups[fold]["params"][0].grad = None

    def _differentiate(self, batch: Batch, folds: slice) -> None:
        trajectory, global_values, labels = self.data
        share, mixed, _ = batch.scalars
        rows, partners, odds = batch.rows[folds], batch.partners[folds], self.positive_weight[folds]
        weights = self.flat[folds].detach().to(self._dtype).requires_grad_()
        network = Network(self.settings, self.named(weights), training=True)
        fused = network.embed(
            trajectory[partners].lerp(trajectory[rows], batch.own_layers).to(self._dtype),
            global_values[partners].lerp(global_values[rows], batch.own_values).to(self._dtype),
        )
        logits, own = network.classify(fused), labels[rows]
        plain = losses.composite(logits, network.project(fused), own, odds)
        blend = losses.weighted_bce(logits, labels[partners].lerp(own, share), odds)
        (gradient,) = torch.autograd.grad(plain.lerp(blend, mixed).sum(), weights)
        norms = torch.linalg.vector_norm(gradient, dim=1, keepdim=True, dtype=torch.float32)
        clipping = (_GRADIENT_CLIP / (norms + 1e-6)).clamp(max=1)
        torch.mul(gradient, clipping, out=self._gradient[folds])

    def _step(self, batch: Batch) -> None:
        for folds in self._running:
            self._differentiate(batch, folds)
        self._optimizer.step()
        self.average.lerp_(self.flat, batch.scalars[2])

    def step(self, rows: np.ndarray) -> None:
        """`rows` is [folds, batch]."""
        batch = self._draw(rows)
        self._steps += 1
        if not self.flat.is_cuda or self._steps <= _STEPS_BEFORE_CAPTURE:
            self._step(Batch(*(part.to(self.device) for part in batch)))
            return
        if self._graph is None:
            self._graph = torch.cuda.CUDAGraph(), Batch(*(part.to(self.device) for part in batch))
            # By default the capture would be on the first GPU's stream.
            stream = torch.cuda.Stream(self.device)
            with torch.cuda.device(self.device), torch.cuda.graph(self._graph[0], stream=stream):
                self._step(self._graph[1])
        graph, static = self._graph
        for slot, part in zip(static, batch, strict=True):
            slot.copy_(part.pin_memory(), non_blocking=True)
        with torch.cuda.device(self.device):
            graph.replay()
