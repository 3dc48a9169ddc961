"""LoRA (Hu et al., 2021): a change to a weight matrix, kept as the product of two thin ones."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from haludet.arrays import Array


class LowRankLinear(nn.Module):
    """A frozen linear layer with a trainable change, which starts at zero."""

    def __init__(self, stock: nn.Linear, rank: int) -> None:
        super().__init__()
        self.weight, self.bias = stock.weight, stock.bias
        width = stock.in_features
        self.down = nn.Parameter(torch.randn(rank, width).to(stock.weight) / width**0.5)
        self.up = nn.Parameter(stock.weight.new_zeros(stock.out_features, rank))

    def forward(self, states: Tensor) -> Tensor:
        rows = states.flatten(0, -2)
        if torch.is_autocast_enabled(rows.device.type):  # One cast for both products.
            rows = rows.to(torch.get_autocast_dtype(rows.device.type))
        frozen = nn.functional.linear(rows, self.weight, self.bias)
        return torch.addmm(frozen, rows @ self.down.T, self.up.T).view(*states.shape[:-1], -1)


def add_low_rank(block: nn.Module, rank: int) -> None:
    for name, part in list(block.named_modules()):
        if isinstance(part, nn.Linear):
            block.set_submodule(name, LowRankLinear(part, rank))


@torch.no_grad()
def merge_low_rank(blocks: nn.Module, changes: Mapping[str, Array]) -> None:
    """Add the changes to the weights, so that reading costs no more than without them."""
    for name, part in blocks.named_modules():
        if f"{name}.up" in changes:
            assert isinstance(part, nn.Linear)
            weight = part.weight.float()
            up, down = (torch.tensor(changes[f"{name}.{x}"]).to(weight) for x in ("up", "down"))
            part.weight.data = torch.addmm(weight, up, down)
