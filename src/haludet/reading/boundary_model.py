"""A trainable copy of an encoder, with a layer that points at the starts and ends of spans."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from haludet.errors import HaludetError
from haludet.reading.layout import Window
from haludet.reading.model import FrozenModel


class BoundaryModel(nn.Module):
    def __init__(self, frozen: FrozenModel) -> None:
        super().__init__()
        if frozen.causal:
            raise HaludetError(
                f"The boundary recipe needs an encoder, and {frozen.name} is a causal model."
            )
        self.frozen = frozen
        self.encoder = frozen.trainable_copy()
        self.pointer = nn.Linear(frozen.config.hidden_size, 2)
        self.to(frozen.device)

    def forward(self, windows: Sequence[Window]) -> list[Tensor]:
        """[answer tokens, 2] start and end logits for each window."""
        ids = pad_sequence([torch.tensor(w.ids) for w in windows], True, self.frozen.pad_id)
        slots = torch.arange(ids.shape[1])
        inputs = {
            "input_ids": ids,
            "attention_mask": slots < torch.tensor([[len(w.ids)] for w in windows]),
        }
        if self.frozen.layout.uses_token_types:
            inputs["token_type_ids"] = slots >= torch.tensor([[w.second_segment] for w in windows])
        states = self.encoder(
            **{name: value.long().to(self.frozen.device) for name, value in inputs.items()}
        )[0]
        return [
            row[w.answer.start : w.answer.stop]
            for row, w in zip(self.pointer(states), windows, strict=True)
        ]
