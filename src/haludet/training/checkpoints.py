"""A fine-tuning run's weights and optimiser on disk, so that a killed run goes on from there."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import torch as safetensors
from torch import nn

from haludet.files import atomic_file, remove_scratch

_MOMENTS = ("step", "exp_avg", "exp_avg_sq")


class Checkpoint:
    def __init__(
        self, path: Path, parameters: Mapping[str, nn.Parameter], optimizer: torch.optim.AdamW
    ) -> None:
        self._path, self._parameters, self._optimizer = path, parameters, optimizer

    def save(self, steps_done: int) -> None:
        tensors = {"steps_done": torch.tensor(steps_done)}
        for name, value in self._parameters.items():
            if moments := self._optimizer.state.get(value):
                tensors |= {name: value.detach(), **{f"{name}/{k}": moments[k] for k in _MOMENTS}}
        with atomic_file(self._path) as scratch:
            scratch.write_bytes(safetensors.save(tensors))

    @torch.no_grad()
    def restore(self) -> int:
        """The number of steps done, which is 0 if nothing was saved."""
        if not self._path.exists():
            return 0
        tensors = safetensors.load(self._path.read_bytes())
        for name, value in self._parameters.items():
            if name in tensors:
                value.copy_(tensors[name])
                moments = {k: tensors[f"{name}/{k}"].to(value.device).clone() for k in _MOMENTS}
                self._optimizer.state[value] = moments
        return int(tensors["steps_done"])

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)
        remove_scratch(self._path)
