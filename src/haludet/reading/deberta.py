"""DeBERTa's attention with the same result as the stock module.

The stock module projects the position table on every call and gathers from it per token pair.
Here the projections are kept, and a strided view takes the place of the gather.
"""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import groupby
from typing import Any

import torch
from torch import Tensor, nn

from haludet.reading.hardware import common_size
from haludet.reading.products import NarrowingLinear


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
        self.plain_products = embeddings.is_cpu and isinstance(stock.query_proj, NarrowingLinear)
        self.position_keys, self.position_queries = (
            self._split(project(embeddings)[None, order])[:, 0] * self.scale
            for project, order in ((stock.key_proj, rows.flip(0)), (stock.query_proj, rows))
        )

    def _split(self, states: Tensor) -> Tensor:
        return states.view(*states.shape[:2], self.heads, -1).permute(2, 0, 1, 3).contiguous()

    def _positions(self, reach: slice) -> tuple[Tensor, Tensor]:
        return self.position_keys[:, reach], self.position_queries[:, reach]

    def forward(self, hidden: Tensor, mask: Tensor, *_: Any, **__: Any) -> tuple[Tensor, None]:
        stock, real = self.stock, mask[:, 0, :1].bool()
        parts = stock.query_proj(hidden), stock.key_proj(hidden), stock.value_proj(hidden)
        padding = torch.where(real, 0.0, -torch.inf).to(parts[2].dtype)
        if not hidden.is_cpu:
            return self._attend(parts, padding), None
        # With a length of its own, a row's sums and their rounding are the same in any batch.
        attended, start = torch.zeros_like(parts[2]), 0
        for length, alike in groupby(map(common_size, real.sum((1, 2)).tolist())):
            rows = slice(start, start := start + len(list(alike)))
            own = [part[rows, :length] for part in parts]
            attended[rows, :length] = self._attend(own, padding[rows, :, :length])
        return attended, None

    def _attend(self, parts: Sequence[Tensor], padding: Tensor) -> Tensor:
        batch, length, _width = parts[0].shape
        query, key, value = map(self._split, parts)
        middle = self.position_keys.shape[1] // 2
        # A GPU multiplies an even number of columns much faster, so it gets a spare one.
        keys, queries = self._positions(slice(middle - length + 1, middle + length + value.is_cuda))
        attended = []
        # On a CPU, a few heads at a time keep the score tables in cache.
        step = max(1, 2**19 // (batch * length**2)) if value.is_cpu else self.heads
        for heads in (slice(at, at + step) for at in range(0, self.heads, step)):
            to_position, from_position = (
                _diagonals(
                    (states[heads].flatten(1, 2) @ table[heads].mT).unflatten(1, (batch, -1))
                )
                for states, table in ((query, keys), (key, queries))
            )
            # Transposing by itself is five times as fast as inside the sum.
            bias = from_position.mT.contiguous().add_(to_position).add_(padding)
            attended.append(self._weigh(query[heads], key[heads], value[heads], bias))
        return torch.cat(attended).permute(1, 2, 0, 3).flatten(2)

    def _weigh(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
        if self.plain_products:
            return bias.add_(query @ key.mT, alpha=self.scale).softmax(-1) @ value
        return nn.functional.scaled_dot_product_attention(query, key, value, bias, scale=self.scale)


class TrainableAttention(RelativeAttention):
    """For weights that change: the positions are projected on every call, as in the stock module."""

    def __init__(self, stock: Any, embeddings: Tensor, rows: Tensor, exact: bool) -> None:
        super().__init__(stock, embeddings, rows)
        self._embeddings, self._exact = embeddings[rows], exact

    def _positions(self, reach: slice) -> tuple[Tensor, Tensor]:
        stock, table = self.stock, self._embeddings
        keys, queries = (
            stock.key_proj(table.flip(0)[None, reach]),
            stock.query_proj(table[None, reach]),
        )
        return self._split(keys)[:, 0] * self.scale, self._split(queries)[:, 0] * self.scale

    def forward(self, hidden: Tensor, mask: Tensor, *_: Any, **__: Any) -> tuple[Tensor, None]:
        kind = hidden.device.type
        with torch.autocast(kind, enabled=False) if self._exact else nullcontext():
            return super().forward(hidden, mask)


@torch.no_grad()
def speed_up_deberta(model: Any, window: int, trainable: bool = False) -> None:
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
        # The last layer's scores can be too large for bfloat16.
        layer.attention.self = (
            TrainableAttention(layer.attention.self, embeddings, rows, layer is encoder.layer[-1])
            if trainable
            else RelativeAttention(layer.attention.self, embeddings, rows)
        )
