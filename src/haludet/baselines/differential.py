"""Li et al. 2025: one layer's states over the tokens drive a neural differential equation."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from sklearn.decomposition import PCA
from torch import Tensor, nn

from haludet.arrays import Array
from haludet.baselines.bench import Method
from haludet.errors import require
from haludet.records.record import Record

_CHANNELS, _LATENT, _KNOTS = 48, 24, 6
_EPOCHS, _BATCH_SIZE = 8, 128


def _field(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 48), nn.ReLU(), nn.Linear(48, outputs), nn.Tanh())


class _Dynamics(nn.Module):
    """Paths are [rows, knots, channels], with a knot at each whole time."""

    noise_type, sde_type = "diagonal", "ito"

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind = kind
        self.start, self.read_out = nn.Linear(_CHANNELS, _LATENT), nn.Linear(_LATENT, 1)
        if kind == "cde":
            self.drift = _field(_LATENT, _LATENT * _CHANNELS)
        else:
            self.drift = _field(_LATENT + _CHANNELS, _LATENT)
        self.diffusion = _field(_LATENT, _LATENT)

    def f(self, t: Tensor, z: Tensor) -> Tensor:
        if self.kind == "cde":
            field: Tensor = self.drift(z).view(-1, _LATENT, _CHANNELS) / _CHANNELS**0.5
            return field
        return self.drift(torch.cat([z, self._path.evaluate(t)], -1)) / _KNOTS  # type: ignore[no-any-return]

    def g(self, _t: Tensor, z: Tensor) -> Tensor:
        return 0.1 * self.diffusion(z)  # type: ignore[no-any-return]

    def forward(self, paths: Tensor) -> Tensor:
        torchcde = require("torchcde", "compare")
        self._path = torchcde.CubicSpline(torchcde.natural_cubic_coeffs(paths))
        z, times = self.start(paths[:, 0]), self._path.interval
        solver: dict[str, Any] = {"method": "rk4", "options": {"step_size": 1.0}}
        if self.kind == "ode":
            final = require("torchdiffeq", "compare").odeint(self.f, z, times, **solver)[-1]
        elif self.kind == "cde":
            final = torchcde.cdeint(self._path, self.f, z, times, adjoint=False, **solver)[:, -1]
        else:
            torchsde = require("torchsde", "compare")
            noise = torchsde.BrownianInterval(
                *times, size=z.shape, entropy=int(torch.randint(2**31, ())), dt=0.5
            )
            final = torchsde.sdeint(self, z, times, bm=noise, method="euler", dt=0.5)[-1]
        return self.read_out(final)[:, 0]  # type: ignore[no-any-return]


class _Differential(Method):
    kind: str

    def _knots(self, records: Sequence[Record]) -> Array:
        """[rows, knots, D]: mean states of equal parts of each answer, so all rows have one shape."""
        rows = []
        for example in self.bench.examples(records):
            states = example.states[:, example.states.shape[1] // 2]
            rows.append(states.repeat(_KNOTS, 0).reshape(_KNOTS, len(states), -1).mean(1))
        return np.array(rows)

    def _paths(self, knots: Array) -> Tensor:
        reduced = self._pca.transform(knots.reshape(-1, knots.shape[-1])).reshape(
            len(knots), _KNOTS, -1
        )
        return nn.functional.pad(
            torch.as_tensor(reduced, dtype=torch.float32), (0, _CHANNELS - reduced.shape[-1])
        )

    def fit(self, records: Sequence[Record], labels: Array) -> Self:
        knots, truth = self._knots(records), torch.as_tensor(labels, dtype=torch.float32)
        components = min(_CHANNELS, knots.shape[-1] - 1)
        self._pca = PCA(components, whiten=True, random_state=0).fit(
            knots.reshape(-1, knots.shape[-1])
        )
        paths = self._paths(knots)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            self._model = _Dynamics(self.kind)
            optimizer = torch.optim.AdamW(self._model.parameters(), 5e-3, weight_decay=0.1)
            for _ in range(_EPOCHS):
                for batch in torch.randperm(len(paths)).split(
                    min(_BATCH_SIZE, len(paths) // 8 + 1)
                ):
                    optimizer.zero_grad()
                    nn.functional.binary_cross_entropy_with_logits(
                        self._model(paths[batch]), truth[batch]
                    ).backward()
                    optimizer.step()
        return self

    def score(self, records: Sequence[Record]) -> Array:
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            return np.asarray(self._model(self._paths(self._knots(records))).numpy())


class NeuralOde(_Differential):
    kind = "ode"


class NeuralCde(_Differential):
    kind = "cde"


class NeuralSde(_Differential):
    kind = "sde"
