"""Attention for a model whose products run in bfloat16 and whose other steps run in float32."""

from typing import Any

import torch
import transformers
from torch import Tensor
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import eager_mask

_NAME = "mixed_precision"
_SCORES_AT_ONCE = 2**20


def _plain(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None
) -> tuple[Tensor, None]:
    """Two products. In bfloat16 on a CPU, torch's fused kernel takes twice as long."""
    if module.config.model_type == "qwen2":  # Its keys' large biases make scores too big to round.
        query, key, value = query.float(), key.float(), value.float()
    batch, heads, length, size = query.shape
    # Heads that share their keys are stacked, so the keys need no copies.
    stacked = query.reshape(batch, key.shape[1], -1, size)
    step = max(1, _SCORES_AT_ONCE // (batch * stacked.shape[2] * key.shape[2]))
    slices = (part.split(step, 1) for part in (stacked, key, value))
    attended = []
    for queries, keys, values in zip(*slices, strict=True):
        scores = queries @ keys.mT
        if mask is not None:
            scores.unflatten(2, (-1, length)).add_(mask[:, :, None])
        attended.append((scores.softmax(-1) @ values).unflatten(2, (-1, length)).movedim(3, 1))
    return torch.cat(attended, 2).view(batch, length, heads, -1), None


def _attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    scaling: float,
    **_: Any,
) -> Any:
    parts = (query * scaling).bfloat16(), key.bfloat16(), value, mask
    return (
        _plain(module, *parts)
        if value.is_cpu
        else sdpa_attention_forward(module, *parts, scaling=1.0)
    )


def _mask(**options: Any) -> Tensor | None:
    """Made in bfloat16: float32's lowest would round to -inf, and padding's softmax to NaN."""
    options["dtype"] = torch.bfloat16
    return eager_mask(**options)


def use_mixed_attention(model: Any) -> None:
    transformers.AttentionInterface.register(_NAME, _attention)
    transformers.AttentionMaskInterface.register(_NAME, _mask)
    model.set_attn_implementation(_NAME)
