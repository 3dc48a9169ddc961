"""DeBERTa's attention with the same result as the stock module, for frozen weights.

The stock module projects the position table on every call and gathers from it per token pair.
Here the projections are kept, and a strided view takes the place of the gather.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn


def _diagonals(by_distance: Tensor) -> Tensor:
    """[..., T, 2T-1] to [..., T, T], where entry (i, j) comes from column j - i + T - 1."""
    *outer, length, columns = by_distance.shape
    strides = (*by_distance.stride()[:-2], columns - 1, 1)
    return by_distance.as_strided((*outer, length, length), strides, length - 1)


class RelativeAttention(nn.Module):
    def __init__(self, stock: Any, embeddings: Tensor, rows: Tensor) -> None:
        """`rows` gives the position table's row for each distance, from most negative up."""
        super().__init__()
        self.stock, self.heads = stock, stock.num_attention_heads
        self.scale = 1 / math.sqrt(3 * stock.attention_head_size)
        self.rows = rows
        self.position_keys = self._split(stock.key_proj(embeddings)[None])[:, 0] * self.scale
        self.position_queries = self._split(stock.query_proj(embeddings)[None])[:, 0] * self.scale

    def _split(self, states: Tensor) -> Tensor:
        return states.view(*states.shape[:2], self.heads, -1).permute(2, 0, 1, 3).contiguous()

    def forward(self, hidden: Tensor, mask: Tensor, *_: Any, **__: Any) -> tuple[Tensor, None]:
        batch, length, _width = hidden.shape
        query, key, value = (
            self._split(project(hidden))
            for project in (self.stock.query_proj, self.stock.key_proj, self.stock.value_proj)
        )
        middle = len(self.rows) // 2
        rows = self.rows[middle - length + 1 : middle + length]
        padding = torch.where(mask[:, 0, :1].bool(), 0.0, -torch.inf).to(hidden.dtype)
        keys, queries = self.position_keys[:, rows.flip(0)], self.position_queries[:, rows]
        attended = []
        # On a CPU, a few heads at a time keep the score tables in cache.
        step = max(1, 2**18 // (batch * length**2)) if hidden.is_cpu else self.heads
        for heads in (slice(at, at + step) for at in range(0, self.heads, step)):
            to_position, from_position = (
                _diagonals(
                    (states[heads].flatten(1, 2) @ table[heads].mT).unflatten(1, (batch, -1))
                )
                for states, table in ((query, keys), (key, queries))
            )
            bias = (to_position + padding).add_(from_position.mT)
            attended.append(
                nn.functional.scaled_dot_product_attention(
                    query[heads], key[heads], value[heads], bias, scale=self.scale
                )
            )
        return torch.cat(attended).permute(1, 2, 0, 3).flatten(2), None


@torch.no_grad()
def speed_up_deberta(model: Any, window: int) -> None:
    """Swap the attention of a DeBERTa-v2 or v3 encoder; leave any other model alone."""
    config = model.config
    if not (
        config.model_type == "deberta-v2"
        and getattr(config, "share_att_key", False)
        and config.relative_attention
        and set(config.pos_att_type) == {"c2p", "p2c"}
    ):
        return
    encoder = model.encoder
    embeddings = encoder.get_rel_embedding()
    distances = encoder.get_rel_pos(embeddings.new_zeros(1, window, 1))[0]
    span = encoder.layer[0].attention.self.pos_ebd_size
    rows = (torch.cat([distances[0].flip(0), distances[1:, 0]]) + span).clamp(0, 2 * span - 1)
    for layer in encoder.layer:
        layer.attention.self = RelativeAttention(layer.attention.self, embeddings, rows)
