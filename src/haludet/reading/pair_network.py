"""An encoder fine-tuned to judge a claim: its hint vectors, low-rank changes and heads."""

import hashlib
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from haludet.arrays import Array
from haludet.learning.fitted import Fitted, Stored
from haludet.reading.layer_range import LayerRange
from haludet.reading.pair_encoding import EVIDENCE, HINTS, JUDGED, Batch

_HEAD_WIDTH = 128


class Tuning(Fitted):
    """What fine-tuning adds to a reader. Layers count from 1."""

    hinted_layer: int
    """The hints join the states that enter this layer."""
    changes: dict[str, Stored] = {}
    """The low-rank factors, by the name of their matrix within the layers."""
    heads: dict[str, Stored] = {}
    """The weights of the head and the hints."""

    @property
    def digest(self) -> str:
        """Any training moves the heads, so they stand for the changes too."""
        heads = b"".join(array.tobytes() for _, array in sorted(self.heads.items()))
        return hashlib.sha256(heads).hexdigest()


class Outputs(NamedTuple):
    """Log-odds, for B pairs of T tokens."""

    wrong: Tensor
    """[B]"""
    contradicted: Tensor
    """[B]: as against unsupported, given that the claim is wrong."""
    wrong_tokens: Tensor
    """[B, T]"""
    deciding_tokens: Tensor
    """[B, T]: log-probabilities over the evidence, of where the text that decides is."""


class _Head(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.narrow = nn.Linear(width, _HEAD_WIDTH)
        self.tokens = nn.Linear(_HEAD_WIDTH, 2)
        self.claim = nn.Linear(3 * _HEAD_WIDTH, 2)

    def forward(self, states: Tensor, parts: Tensor) -> Outputs:
        with torch.autocast(states.device.type, enabled=False):
            unit = nn.functional.layer_norm(states.float(), states.shape[-1:])
            values, judged = nn.functional.gelu(self.narrow(unit)), (parts == JUDGED)[..., None]
            mean = (values * judged).sum(1) / judged.sum(1)
            largest = values.masked_fill(~judged, -1).amax(1)
            wrong, contradicted = self.claim(torch.cat([values[:, 0], mean, largest], 1)).unbind(-1)
            wrong_tokens, deciding = self.tokens(values).unbind(-1)
            deciding = deciding.masked_fill(parts != EVIDENCE, -1e4).log_softmax(-1)
        return Outputs(wrong, contradicted, wrong_tokens, deciding)


class PairNetwork(nn.Module):
    """Its parameters are the head and the hints. The encoder is only borrowed."""

    def __init__(self, encoder: nn.Module, blocks: nn.ModuleList, tuning: Tuning) -> None:
        super().__init__()
        width: int = encoder.config.hidden_size  # type: ignore[union-attr,assignment]
        self._run, self.hinted_layer = LayerRange(encoder, blocks), tuning.hinted_layer
        self.hints = nn.Parameter(torch.zeros(HINTS, width))
        self.head, self._depth = _Head(width), len(blocks)
        if tuning.heads:
            self.load_state_dict(as_tensors(tuning.heads))
        self.to(next(encoder.parameters()).device)

    def states(self, batch: Batch, layers: range, before: Tensor | None = None) -> Tensor:
        """The states after the last of `layers`, from those `before` them if they don't start at 1."""
        if layers.start < self.hinted_layer <= layers[-1]:
            lower = self.states(batch, range(layers.start, self.hinted_layer), before)
            return self.states(batch, range(self.hinted_layer, layers.stop), lower)

        def enter(embeddings: Tensor) -> Tensor:
            states = embeddings if before is None else before.to(embeddings.dtype)
            if layers.start != self.hinted_layer:
                return states
            return states + nn.functional.embedding(batch.hints, self.hints).to(states.dtype)

        return self._run(batch.inputs, layers, enter)

    def forward(self, batch: Batch, first: int = 1, before: Tensor | None = None) -> Outputs:
        states = self.states(batch, range(first, self._depth + 1), before)
        outputs: Outputs = self.head(states, batch.parts)
        return outputs


def as_tensors(arrays: Mapping[str, Array]) -> dict[str, Tensor]:
    return {name: torch.tensor(array).float() for name, array in arrays.items()}
