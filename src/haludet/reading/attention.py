"""Attention as two plain products. In bfloat16 on a CPU, torch's fused kernel takes twice as long."""

from typing import Any

import torch
import transformers
from torch import Tensor
from transformers.masking_utils import eager_mask

_NAME = "plain_products"
_SCORES_AT_ONCE = 2**20


def _attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    scaling: float,
    **_: Any,
) -> tuple[Tensor, None]:
    batch, heads, length, size = query.shape
    if module.config.model_type == "qwen2":  # Its keys' large biases make scores too big to round.
        value = value.float()
    # Heads that share their keys are stacked, so the keys need no copies.
    stacked = (query * scaling).to(value.dtype).reshape(batch, key.shape[1], -1, size)
    key = key.to(value.dtype)
    mask = None if mask is None else mask[:, :, None].to(value.dtype)
    step = max(1, _SCORES_AT_ONCE // (batch * stacked.shape[2] * key.shape[2]))
    attended = []
    for queries, keys, values in zip(
        *(part.split(step, 1) for part in (stacked, key, value)), strict=True
    ):
        scores = queries @ keys.mT
        if mask is not None:
            scores.unflatten(2, (-1, length)).add_(mask)
        attended.append(
            (scores.softmax(-1) @ values).unflatten(2, (-1, length)).permute(0, 3, 1, 2, 4)
        )
    return torch.cat(attended, 2).view(batch, length, heads, -1), None


def use_plain_products(model: Any) -> None:
    transformers.AttentionInterface.register(_NAME, _attention)
    transformers.AttentionMaskInterface.register(_NAME, eager_mask)
    model.set_attn_implementation(_NAME)
