"""What one forward pass yields for one record."""

from dataclasses import dataclass, replace
from typing import Self

from haludet.arrays import Array

PREDICTIONS = ("log_probability", "entropy", "best_log_probability", "margin", "log_rank")
ALIGNMENTS = ("question_match", "context_match", "near", "around", "question_coverage")


@dataclass(frozen=True)
class ReadingParts:
    """Which parts of a reading to compute. Layers past the last one needed are never run."""

    layers: tuple[int, ...]
    """Layers, counted from 1, whose answer-token states are kept."""
    trajectory: bool = True
    predictions: bool = True


@dataclass(frozen=True)
class Reading:
    """T is the answer's tokens, L the kept layers and D the reader's width.

    A part that was not asked for, or that an encoder can't give, has size zero.
    """

    layers: Array
    """[L]"""
    offsets: Array
    """[T, 2]: each token's characters in the answer."""
    token_ids: Array
    """[T]"""
    states: Array
    """[T, L, D]"""
    anchors: Array
    """[3, L, D]: states of tokens around the answer, as `Window.anchors` places them."""
    alignment: Array
    """[T, L, 5]: how each token matches the question and the context; see `alignment.py`."""
    predictions: Array
    """[T, 5]: what a causal reader expected at each token, named in `PREDICTIONS`."""
    trajectory: Array
    """[32, 12]: MultiHaluDet's values per sampled layer."""
    global_values: Array
    """[30]: its global values; 19 for an encoder."""
    summary: Array
    """[2, D]: the last token averaged over layers, and the last layer averaged over tokens."""
    windows: Array
    """[1]: how many windows were read."""

    def keeping(self, layers: tuple[int, ...]) -> Self:
        held = self.layers.tolist()
        if held == list(layers):
            return self
        kept = [held.index(layer) for layer in layers]
        return replace(
            self,
            layers=self.layers[kept],
            states=self.states[:, kept],
            anchors=self.anchors[:, kept],
            alignment=self.alignment[:, kept],
        )
