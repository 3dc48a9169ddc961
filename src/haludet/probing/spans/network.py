"""Small dilated convolutional taggers, run side by side as groups of one network."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from haludet.arrays import Array
from haludet.probing.spans.settings import SpanSettings
from haludet.progress import track

Weights = Mapping[str, Tensor]
_DILATIONS = (1, 2, 4)
_BATCH_SIZE = 16
_MOST_STEPS = 1_500


class TokenRows(NamedTuple):
    """One answer's tokens."""

    inputs: Array
    hard: Array
    soft: Array
    characters: Array


def _shifted(h: Tensor, by: int) -> Tensor:
    padded = functional.pad(h, (0, 0, by, by))
    return torch.cat([padded[:, :, : -2 * by], h, padded[:, :, 2 * by :]], -1)


def tag(weights: Weights, inputs: Tensor, present: Tensor) -> Tensor:
    """[members, answers, tokens, 2] log-odds, for hard and for soft labels.

    `inputs` is [members, answers, tokens, F], and `present` is [answers, tokens, 1].
    """

    def linear(name: str, x: Tensor) -> Tensor:
        flat = torch.baddbmm(weights[f"{name}.bias"], x.flatten(1, 2), weights[f"{name}.weight"])
        return flat.view(*x.shape[:3], -1)

    h = functional.gelu(linear("input", inputs)) * present
    for dilation in _DILATIONS:
        h = (h + functional.gelu(linear(f"near{dilation}", _shifted(h, dilation)))) * present
    whole = h.sum(2, keepdim=True) / present.sum(1, keepdim=True)
    return linear("output", h + functional.gelu(linear("own", h) + linear("whole", whole)))


def _loss(
    logits: Tensor, hard: Tensor, soft: Tensor, characters: Tensor, settings: SpanSettings
) -> Tensor:
    """Every answer counts alike, and within it every character, as in the scoring."""
    share = characters / characters.sum(1, keepdim=True)

    def mean(values: Tensor) -> Tensor:
        return (values * share).sum(-1, keepdim=True)

    targets = torch.stack([hard, soft], -1).expand_as(logits)
    entropy = mean(
        functional.binary_cross_entropy_with_logits(logits, targets, reduction="none").sum(-1)
    )
    marked, graded = logits.sigmoid().unbind(-1)
    graded, soft = graded - mean(graded), soft - mean(soft)
    correlation = mean(graded * soft) / ((mean(graded**2) + 1e-4) * (mean(soft**2) + 1e-4)).sqrt()
    overlap = mean(marked * hard)
    iou = overlap / (mean(marked + hard) - overlap + 1e-6)
    return (entropy - settings.rank_loss * correlation - settings.iou_loss * iou).mean(1).sum()


def _initial(settings: SpanSettings, inputs: int) -> dict[str, Tensor]:
    width = settings.width
    shapes = {
        "input": (inputs, width),
        "own": (width, width),
        "whole": (width, width),
        "output": (width, 2),
    }
    shapes |= {f"near{dilation}": (3 * width, width) for dilation in _DILATIONS}
    weights = {}
    for name, (rows, columns) in shapes.items():
        bound = 1 / math.sqrt(rows)
        weights[f"{name}.weight"] = torch.empty(settings.members, rows, columns).uniform_(
            -bound, bound
        )
        weights[f"{name}.bias"] = torch.zeros(settings.members, 1, columns)
    return {name: weight.requires_grad_() for name, weight in weights.items()}


def fit_taggers(
    settings: SpanSettings,
    rows: list[TokenRows],
    optional: list[tuple[slice, float]],
    components: slice,
    seed: int,
) -> dict[str, Array]:
    """`optional` names inputs that rows may lack, and how often to hide them in training."""
    rng, lengths = np.random.default_rng(seed), np.array([len(row.hard) for row in rows])
    batches = math.ceil(len(rows) / _BATCH_SIZE)
    steps = min(max(settings.epochs * batches, 15 * settings.epochs), _MOST_STEPS)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        weights = _initial(settings, rows[0].inputs.shape[1])
        optimizer = torch.optim.AdamW(weights.values(), weight_decay=0.1, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, settings.learning_rate, steps, pct_start=0.15
        )
        waiting: list[Array] = []
        for _ in track(range(steps), "Training span taggers"):
            if not waiting:  # Batches of like length, with enough jitter to differ between epochs.
                alike = np.array_split(
                    np.argsort(lengths * rng.uniform(0.7, 1.3, len(rows))), batches
                )
                waiting = [alike[at] for at in rng.permutation(batches)]
            inputs, hard, soft, characters = (
                pad_sequence(
                    [torch.as_tensor(part, dtype=torch.float32) for part in column],
                    batch_first=True,
                )
                for column in zip(*(rows[at] for at in waiting.pop()), strict=True)
            )
            shown = torch.ones(settings.members, len(inputs), 1, inputs.shape[-1])
            shown[..., components] = 2.0 * (torch.rand_like(shown[..., components]) > 0.5)
            for columns, chance in optional:
                shown[..., columns] = (torch.rand_like(shown[..., :1]) > chance).float()
            logits = tag(weights, inputs * shown, (characters > 0).float()[..., None])
            optimizer.zero_grad()
            _loss(logits, hard, soft, characters, settings).backward()
            optimizer.step()
            schedule.step()
    return {name: weight.detach().numpy() for name, weight in weights.items()}
