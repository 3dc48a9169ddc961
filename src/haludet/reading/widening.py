"""Float32 arithmetic on a CPU from weights that stay as their checkpoint stores them, in 16 bits.

Each weight is widened as it is used. That gives the same numbers in half the memory, and the parts
of the file that no row needs are never read.
"""

from typing import Any

import torch
from torch import Tensor, nn

# Other models may make a constant or a cast in their weights' precision.
_GATED_TYPES = ("llama", "mistral", "qwen2", "qwen3")
_MODEL_TYPES = (*_GATED_TYPES, "deberta-v2", "xlm-roberta")
_OUTPUTS_AT_ONCE = 4096
_FEW_TOKENS = 256  # Up to here, the transposed product keeps several threads busier.


def can_stay_narrow(config: Any) -> bool:
    return config.model_type in _MODEL_TYPES and config.dtype in (torch.bfloat16, torch.float16)


class WideningLinear(nn.Linear):
    def forward(self, states: Tensor) -> Tensor:
        flat = states.flatten(0, -2)
        product = flat.new_empty(len(flat), self.out_features)
        slices = self.weight.split(_OUTPUTS_AT_ONCE), product.split(_OUTPUTS_AT_ONCE, 1)
        for narrow, part in zip(*slices, strict=True):
            weights = narrow.float()
            if len(flat) <= _FEW_TOKENS:
                part.copy_((weights @ flat.T).T)
            elif part.is_contiguous():
                torch.mm(flat, weights.T, out=part)
            else:
                part.copy_(flat @ weights.T)
        if self.bias is not None:
            product += self.bias
        return product.view(*states.shape[:-1], -1)


class InPlaceMlp(nn.Module):
    """The gated MLP without two more copies of its widest activations."""

    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.gate, self.up, self.down = stock.gate_proj, stock.up_proj, stock.down_proj

    def forward(self, states: Tensor) -> Any:
        return self.down(nn.functional.silu(self.gate(states), inplace=True).mul_(self.up(states)))


def widen(model: Any) -> None:
    vocabulary = model.get_input_embeddings()
    vocabulary.register_forward_hook(lambda _module, _ids, states: states.float())
    for part in model.modules():
        if type(part) is nn.Linear:
            part.__class__ = WideningLinear
        for name, weight in part.named_parameters(recurse=False):
            if name != "weight" or not (part is vocabulary or isinstance(part, WideningLinear)):
                weight.data = weight.data.float()
    if model.config.model_type in _GATED_TYPES and model.config.hidden_act == "silu":
        for block in model.base_model.layers:
            block.mlp = InPlaceMlp(block.mlp)
