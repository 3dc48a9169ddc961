"""Matrix products in the reading's precision, and all else in float32.

Weights stay as their checkpoint stores them where they can, so the parts of the file that no row
needs are never read. In bfloat16, sums that run through the layers would otherwise round enough
for a row's score to depend on its batch.
"""

from typing import Any

import torch
from torch import Tensor, nn

from haludet.reading.attention import use_mixed_attention

_GATED_TYPES = ("llama", "mistral", "qwen2", "qwen3")
# Other models may make a constant or a cast in their weights' precision.
MIXABLE_TYPES = (*_GATED_TYPES, "bert", "deberta-v2", "xlm-roberta")
_OUTPUTS_AT_ONCE = 4096
_X86 = torch.backends.mkldnn.is_available() and "AVX" in torch.backends.cpu.get_cpu_capability()


def fastest_product(states: Tensor, weight: Tensor) -> Tensor:
    if not (_X86 and states.is_cpu):
        return nn.functional.linear(states, weight)
    # torch's usual route is MKL, which runs at half speed on AMD's processors.
    product: Tensor = torch.ops.mkldnn._linear_pointwise(states, weight, None, "none", [], "")
    return product


class WideningLinear(nn.Linear):
    def forward(self, states: Tensor) -> Tensor:
        parts = [
            fastest_product(states, part.float()) for part in self.weight.split(_OUTPUTS_AT_ONCE)
        ]
        product = parts[0] if len(parts) == 1 else torch.cat(parts, -1)
        return product if self.bias is None else product.add_(self.bias)


class NarrowingLinear(nn.Linear):
    def forward(self, states: Tensor) -> Tensor:
        return super().forward(states.bfloat16())


class InPlaceMlp(nn.Module):
    """The gated MLP without two more copies of its widest activations."""

    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.gate, self.up, self.down = stock.gate_proj, stock.up_proj, stock.down_proj

    def forward(self, states: Tensor) -> Any:
        return self.down(nn.functional.silu(self.gate(states), inplace=True).mul_(self.up(states)))


def mix_precisions(model: Any, products: torch.dtype) -> None:
    vocabulary = model.get_input_embeddings()
    vocabulary.register_forward_hook(lambda _module, _ids, states: states.float())
    deberta = model.config.model_type == "deberta-v2"
    # In mDeBERTa's last layer, attention scores reach 19,000.
    delicate = (
        set(model.base_model.encoder.layer[-1].attention.self.modules()) if deberta else set()
    )
    for part in model.modules():
        if type(part) is nn.Linear and products == torch.bfloat16 and part not in delicate:
            part.__class__ = NarrowingLinear
            part.bfloat16()
        elif type(part) is nn.Linear:
            part.__class__ = WideningLinear
        elif part is not vocabulary:
            for weight in part.parameters(recurse=False):
                weight.data = weight.data.float()
    if model.config.model_type in _GATED_TYPES and model.config.hidden_act == "silu":
        for block in model.base_model.layers:
            block.mlp = InPlaceMlp(block.mlp)
    if products == torch.bfloat16 and not deberta:
        use_mixed_attention(model)
