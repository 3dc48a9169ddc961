"""MultiHaluDet's network. Every weight has a leading fold axis, so the folds run side by side."""

import math
from collections.abc import Iterator, Mapping

import torch
from torch import Tensor
from torch.nn import functional

from haludet.probing.answers.settings import NetworkSettings

Weights = Mapping[str, Tensor]


def initial_weights(
    settings: NetworkSettings, steps: int, values: int, global_values: int
) -> Weights:
    """One network's starting weights, without the fold axis."""
    width, half = settings.width, settings.width // 2
    fused = width + half

    def linear(name: str, inputs: int, outputs: int) -> Iterator[tuple[str, Tensor]]:
        bound = 1 / math.sqrt(inputs)
        yield f"{name}.weight", torch.empty(inputs, outputs).uniform_(-bound, bound)
        yield f"{name}.bias", torch.empty(1, outputs).uniform_(-bound, bound)

    def norm(name: str, size: int) -> Iterator[tuple[str, Tensor]]:
        yield f"{name}.gain", torch.ones(1, size)
        yield f"{name}.shift", torch.zeros(1, size)

    def block(name: str, inputs: int, outputs: int) -> Iterator[tuple[str, Tensor]]:
        yield from linear(name, inputs, outputs)
        yield from norm(name, outputs)

    parts = [*block("project", values, width)]
    if settings.scales:
        parts += [*linear("scale_gate", width, len(settings.scales)), *norm("scales", width)]
        parts += [part for c in settings.scales for part in linear(f"scale{c}", width, width)]
        parts += [*linear("score1", width, half), *linear("score2", half, 1)]
    parts += [("importance", torch.zeros(steps)), ("positions", 0.02 * torch.randn(steps, width))]
    for layer in range(settings.layers):
        parts += [*norm(f"{layer}.attention", width), *linear(f"{layer}.qkv", width, 3 * width)]
        parts += [*linear(f"{layer}.merge", width, width), *norm(f"{layer}.mlp", width)]
        parts += [
            *linear(f"{layer}.up", width, 4 * width),
            *linear(f"{layer}.down", 4 * width, width),
        ]
    parts += [*block("overall1", global_values, width), *block("overall2", width, half)]
    parts += [*linear("gate", fused, fused), *block("classify1", fused, width)]
    parts += [*block("classify2", width, half), *linear("classify3", half, 1)]
    parts += [*linear("contrast1", fused, width), *linear("contrast2", width, width // 3)]
    return dict(parts)


class Network:
    """Inputs are [folds, rows, K, 12] and [folds, rows, 30]. Equation numbers are the paper's."""

    def __init__(self, settings: NetworkSettings, weights: Weights, training: bool = False) -> None:
        self.settings, self.weights = settings, weights
        self.dropout = settings.dropout if training else 0.0

    def _linear(self, name: str, x: Tensor) -> Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return torch.baddbmm(bias, x.flatten(1, -2), weight).view(*x.shape[:-1], -1)

    def _norm(self, name: str, x: Tensor) -> Tensor:
        normal = functional.layer_norm(x.flatten(1, -2), x.shape[-1:])
        gain, shift = self.weights[f"{name}.gain"], self.weights[f"{name}.shift"]
        return torch.addcmul(shift, normal, gain).view(x.shape)

    def _drop(self, x: Tensor) -> Tensor:
        if not (self.dropout and x.is_cpu):
            return functional.dropout(x, self.dropout)
        # On a CPU, one draw per value costs a third of the step; one 64-bit draw serves eight.
        bits = torch.empty(math.ceil(x.numel() / 8), dtype=torch.int64).random_(-(2**63), None)
        cut = min(round(256 * self.dropout), 255)
        kept = bits.view(torch.uint8)[: x.numel()].view(x.shape) >= cut
        return x * (kept.view(torch.uint8).to(x.dtype).mul_(256 / (256 - cut)))

    def _block(self, name: str, x: Tensor) -> Tensor:
        return self._drop(functional.gelu(self._norm(name, self._linear(name, x))))

    def _multi_scale(self, h: Tensor) -> Tensor:
        """Eq. 4. Projecting before upsampling gives the same values for less work."""
        gates = self._linear("scale_gate", h).softmax(-1)
        mixed = h
        for gate, c in zip(gates.unbind(-1), self.settings.scales, strict=True):
            projected = self._linear(f"scale{c}", h.unflatten(2, (-1, c)).mean(3))
            spread = gate.unflatten(2, (-1, c))[..., None] * projected[:, :, :, None]
            mixed = mixed + spread.flatten(2, 3)
        return self._norm("scales", mixed)

    def _encoder_layer(self, layer: int, h: Tensor) -> Tensor:
        qkv = self._linear(f"{layer}.qkv", self._norm(f"{layer}.attention", h)).flatten(0, 1)
        query, key, value = qkv.unflatten(-1, (3, self.settings.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(
            query, key, value, dropout_p=self.dropout
        )
        h = h + self._drop(
            self._linear(f"{layer}.merge", attended.transpose(1, 2).reshape(h.shape))
        )
        wide = functional.gelu(self._linear(f"{layer}.up", self._norm(f"{layer}.mlp", h)))
        return h + self._drop(self._linear(f"{layer}.down", self._drop(wide)))

    def embed(self, trajectory: Tensor, global_values: Tensor) -> Tensor:
        """The gated fusion of Eq. 7."""
        h = functional.gelu(self._norm("project", self._linear("project", trajectory)))
        if self.settings.scales:
            h = self._multi_scale(h)
        # Eq. 5, times K: with weights of 1/K, the position embeddings would drown the signal.
        importance = self.weights["importance"].softmax(-1) * h.shape[2]
        h = importance[:, None, :, None].to(h.dtype) * h + self.weights["positions"][:, None]
        for layer in range(self.settings.layers):
            h = self._encoder_layer(layer, h)
        if self.settings.scales:  # Eq. 6
            pooled = (self._linear("score2", self._linear("score1", h).tanh()).softmax(2) * h).sum(
                2
            )
        else:
            pooled = h.mean(2)
        joint = torch.cat(
            [pooled, self._block("overall2", self._block("overall1", global_values))], -1
        )
        return joint * self._linear("gate", joint).sigmoid()

    def classify(self, fused: Tensor) -> Tensor:
        hidden = self._block("classify2", self._block("classify1", fused))
        return self._linear("classify3", hidden)[..., 0].float()

    def project(self, fused: Tensor) -> Tensor:
        hidden = functional.gelu(self._linear("contrast1", fused))
        return functional.normalize(self._linear("contrast2", hidden).float(), dim=-1)
