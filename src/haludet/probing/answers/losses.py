"""MultiHaluDet's composite loss. Inputs are [folds, rows], and each loss is one value per fold."""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid


def weighted_bce(
    logits: Tensor, labels: Tensor, positive_weight: Tensor, smoothing: float = 0.02
) -> Tensor:
    soft = labels * (1 - smoothing) + smoothing / 2
    return -(positive_weight * soft * logsigmoid(logits) + (1 - soft) * logsigmoid(-logits)).mean(1)


def focal(logits: Tensor, labels: Tensor, gamma: float = 2, alpha: float = 0.5) -> Tensor:
    log_true = logsigmoid(logits * (2 * labels - 1))
    weight = alpha * labels + (1 - alpha) * (1 - labels)
    return -(weight * (1 - log_true.exp()) ** gamma * log_true).mean(1)


def asymmetric(logits: Tensor, labels: Tensor, margin: float = 0.03) -> Tensor:
    probability = logits.sigmoid()
    shifted = (probability - margin).clamp(min=0)
    positive = labels * (1 - probability) * logsigmoid(logits)
    negative = (1 - labels) * shifted**3 * torch.log1p(-shifted)
    return -(positive + negative).mean(1)


def supervised_contrastive(unit: Tensor, labels: Tensor, temperature: float = 0.04) -> Tensor:
    others = 1 - torch.eye(labels.shape[1], device=labels.device)
    log_shares = (unit @ unit.mT / temperature - 1e4 * (1 - others)).log_softmax(-1)
    alike = (labels[:, :, None] == labels[:, None]) * others
    partners = alike.sum(-1)
    per_row = -(log_shares * alike).sum(-1) / partners.clamp(min=1)
    return per_row.sum(1) / (partners > 0).sum(1).clamp(min=1)


def composite(logits: Tensor, unit: Tensor, labels: Tensor, positive_weight: Tensor) -> Tensor:
    return (
        0.45 * weighted_bce(logits, labels, positive_weight)
        + 0.35 * focal(logits, labels)
        + 0.20 * asymmetric(logits, labels)
        + 0.20 * supervised_contrastive(unit, labels)
    )
