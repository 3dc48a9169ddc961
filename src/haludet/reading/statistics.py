"""MultiHaluDet's descriptors and the next-token values, for a whole batch at once."""

import math

import torch
from torch import Tensor

SAMPLED_LAYERS = 32
_NORM, _MEAN, _STD = 0, 1, 2


def sample_layers(depth: int) -> list[int]:
    """Eq. 1: 32 layer numbers from 1 to `depth`. A shallow model repeats its last."""
    count = SAMPLED_LAYERS
    if depth <= count:
        return [min(layer, depth) for layer in range(1, count + 1)]
    return [math.floor(1.5 + (depth - 1) * k / (count - 1)) for k in range(count)]


def _entropy(log_probabilities: Tensor) -> Tensor:
    return -log_probabilities.softmax(-1).mul_(log_probabilities.clamp(min=-1e4)).sum(-1)


def layer_values(last: Tensor, mean: Tensor) -> Tensor:
    """[..., 12] from the last token's state and the mean state, each [..., D]."""
    std, centre = torch.std_mean(last, -1, correction=0)
    standard = (last - centre[..., None]) / std[..., None].clamp(min=1e-12)
    median = last.median(-1, keepdim=True).values
    values = [
        last.norm(dim=-1),
        centre,
        std,
        last.amin(-1),
        last.amax(-1),
        (last > 0).float().mean(-1),
        (last.abs() < 0.1).float().mean(-1),
        _entropy(last.log_softmax(-1)),
        standard.square().square().mean(-1),
        (last - median).abs().median(-1).values,
        mean.norm(dim=-1),
        mean.std(-1, correction=0),
    ]
    return torch.stack(values, -1)


def global_values(trajectory: Tensor, depth: int, logits: Tensor | None) -> Tensor:
    """[rows, 30] from [rows, K, 12] and the logits after the last token; 19 without logits."""
    sampled = sample_layers(depth)
    norms = trajectory[..., _NORM]
    steps = norms.diff(dim=1)
    anchors = []
    for fraction in (0.25, 0.5, 0.75, 1.0):
        distances = [abs(layer - math.floor(fraction * depth + 0.5)) for layer in sampled]
        anchors.append(trajectory[:, distances.index(min(distances))])
    of_states = [
        steps.mean(1),
        steps.std(1, correction=0),
        steps.amax(1),
        steps.amin(1),
        norms[:, -1] / norms[:, 0].clamp(min=1e-12),
        norms[:, -1] - norms[:, 0],
        *(anchor[:, value] for anchor in anchors for value in (_NORM, _MEAN, _STD)),
        anchors[3][:, _NORM] - anchors[1][:, _NORM],
    ]
    if logits is None:
        return torch.stack(of_states, 1)
    log_probabilities = logits.log_softmax(-1)
    p1, p2, p3 = log_probabilities.topk(3).values.exp().unbind(-1)
    entropy, spread = _entropy(log_probabilities), logits.std(-1, correction=0)
    of_logits = [p1, p2, p3, p1 - p2, p1 - p3, entropy, spread, logits.amax(-1)]
    products = [anchors[3][:, _MEAN] * entropy, spread * steps.mean(1), entropy * spread]
    return torch.stack(of_logits + of_states + products, 1)


def prediction_values(logits: Tensor, targets: Tensor) -> Tensor:
    """[tokens, 5], as `PREDICTIONS` names them, from the logits that preceded each token."""
    log_probabilities = logits.log_softmax(-1, dtype=torch.float32)
    chosen = log_probabilities.gather(1, targets[:, None])
    best, likeliest = log_probabilities.max(-1)
    second = log_probabilities.scatter(1, likeliest[:, None], -torch.inf).amax(-1)
    entropy = _entropy(log_probabilities)
    rank = log_probabilities.gt_(chosen).sum(-1)
    values = [chosen[:, 0], entropy, best, best - second, rank.log1p()]
    return torch.stack(values, -1)
