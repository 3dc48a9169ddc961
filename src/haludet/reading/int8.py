"""Integer matrix products on a CPU, with one scale per token so that rows never affect each other."""

import torch
from torch import Tensor, nn

from haludet.reading.hardware import cpu_has


class Int8Linear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        # Without VNNI, pairs of products are summed in 16 bits, which full-range weights overflow.
        largest = 127 if cpu_has("avx512_vnni") else 63
        weight = linear.weight.detach().float()
        self.scales = weight.abs().amax(1).clamp(min=1e-12) / largest
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        rounded = (weight / self.scales[:, None]).round().to(torch.int8)
        self.packed = torch.ops.onednn.qlinear_prepack(rounded, None)
        self.bias = None if linear.bias is None else linear.bias.detach()

    def forward(self, states: Tensor) -> Tensor:
        flat = states.flatten(0, -2)
        step = flat.abs().amax(1, keepdim=True).clamp(min=1e-12) / 127
        rounded = (flat / step).add_(128.5).to(torch.uint8)
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            rounded,
            1.0,
            128,
            self.packed,
            self.scales,
            self.zeros,
            None,
            1.0,
            0,
            torch.float32,
            "none",
            [],
            "",
        )
        product.mul_(step)
        if self.bias is not None:
            product.add_(self.bias)
        return product.view(*states.shape[:-1], -1)


def quantize(blocks: nn.Module) -> None:
    for parent in list(blocks.modules()):
        for name, child in list(parent.named_children()):
            if type(child) is nn.Linear:
                setattr(parent, name, Int8Linear(child))
