"""Float32 arithmetic on a CPU from weights that stay as their checkpoint stores them, in 16 bits.

Each weight is widened as it is used. That gives the same numbers at the same speed, in half the
memory, and the parts of the file that no row needs are never read.
"""

from typing import Any

import torch
from torch import Tensor, nn

# Other models may make a constant or a cast in their weights' precision.
_MODEL_TYPES = ("llama", "mistral", "qwen2", "qwen3", "deberta-v2", "xlm-roberta")
_WEIGHTS_AT_ONCE = 2**22


def can_stay_narrow(config: Any) -> bool:
    return config.model_type in _MODEL_TYPES and config.dtype in (torch.bfloat16, torch.float16)


class WideningLinear(nn.Linear):
    def forward(self, states: Tensor) -> Tensor:
        flat = states.flatten(0, -2)
        product = flat.new_empty(len(flat), self.out_features)
        step = max(1, _WEIGHTS_AT_ONCE // self.in_features)
        for weights, part in zip(self.weight.split(step), product.split(step, 1), strict=True):
            torch.mm(flat, weights.float().T, out=part)
        if self.bias is not None:
            product += self.bias
        return product.unflatten(0, states.shape[:-1])


def widen(model: Any) -> None:
    vocabulary = model.get_input_embeddings()
    vocabulary.register_forward_hook(lambda _module, _ids, states: states.float())
    for part in model.modules():
        if type(part) is nn.Linear:
            part.__class__ = WideningLinear
        for name, weight in part.named_parameters(recurse=False):
            if name != "weight" or not (part is vocabulary or isinstance(part, WideningLinear)):
                weight.data = weight.data.float()
