"""Running only some of an encoder's layers, for any architecture."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import Tensor, nn

from haludet.errors import HaludetError


class _Finished(Exception):
    """Carries the states out of the forward pass, after the last wanted layer."""


class LayerRange:
    """The stock forward pass still builds the masks and positions; unwanted layers step aside.

    Layers count from 1. One call at a time.
    """

    def __init__(self, model: nn.Module, blocks: nn.ModuleList) -> None:
        self._model, self._returns_tuples = model, False
        self._wanted = range(0)
        self._enter: Callable[[Tensor], Tensor] = lambda states: states
        for number, block in enumerate(blocks, start=1):
            block.forward = partial(self._step, number, block.forward)

    def _step(self, number: int, forward: Any, states: Tensor, *args: Any, **options: Any) -> Any:
        if number < self._wanted.start:
            return (states, None) if self._returns_tuples else states
        entering = self._enter(states) if number == self._wanted.start else states
        output = forward(entering, *args, **options)
        self._returns_tuples = isinstance(output, tuple)
        if number == self._wanted[-1]:
            raise _Finished(output[0] if self._returns_tuples else output)
        return output

    def __call__(
        self, inputs: dict[str, Tensor], layers: range, enter: Callable[[Tensor], Tensor]
    ) -> Tensor:
        """The states after the last of `layers`. `enter` turns the embeddings into the first one's input."""
        if layers.start > 1 and not self._wanted:  # Only a real run shows what a layer returns.
            self({name: ids[:1] for name, ids in inputs.items()}, range(1, 2), lambda same: same)
        self._wanted, self._enter = layers, enter
        try:
            self._model(**inputs)
        except _Finished as finished:
            states: Tensor = finished.args[0]
            return states
        raise HaludetError(f"{self._model.name_or_path} skips its layers: use another encoder.")
