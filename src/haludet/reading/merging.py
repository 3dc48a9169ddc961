"""Joining a record's windows into one reading: each token keeps its best-supported window."""

import itertools

import numpy as np

from haludet.arrays import Array, moving_mean
from haludet.errors import RowError
from haludet.reading.forward import PER_TOKEN, WindowValues
from haludet.reading.layout import TokenizedRow, Window
from haludet.reading.reading import Reading

# About half a sentence each way, so that one claim is judged against one passage.
_CLAIM_REACH = 8
# Only the gathered window shows a whole answer all its evidence, so it wins near ties.
_GATHERED_LEAD = 0.25


def _support(window: Window) -> Array:
    """How well the window's context bears on each answer token: shared tokens and pairs."""

    context = window.ids[window.context.start : window.context.stop]
    singles, pairs = set(context), set(itertools.pairwise(context))

    def found(positions: range) -> Array:
        ids = window.ids
        return np.array(
            [(ids[at] in singles) + ((ids[at - 1], ids[at]) in pairs) for at in positions]
        )

    asked = found(window.question).mean() if window.question else 0.0
    return np.asarray(moving_mean(found(window.answer), _CLAIM_REACH) + asked)


class Merger:
    """Takes a record's windows in any order, and holds only the best so far."""

    def __init__(self, laid: TokenizedRow, layers: tuple[int, ...]) -> None:
        self._laid, self._layers = laid, layers
        tokens = len(laid.token_ids)
        self._support = np.full(tokens, -np.inf)
        self._source = np.zeros(tokens, dtype=np.int64)
        self._per_token: WindowValues = {}
        self._per_window: dict[int, WindowValues] = {}

    def add(self, number: int, values: WindowValues) -> None:
        self._per_window[number] = {k: v for k, v in values.items() if k not in PER_TOKEN}
        if len(self._laid.windows) == 1:
            self._per_token = {name: values[name] for name in PER_TOKEN}
            return
        window = self._laid.windows[number]
        tokens = window.first_token + np.arange(len(window.answer))
        support = _support(window) + _GATHERED_LEAD * window.gathered - 1e-9 * number
        if values["alignment"].size:
            # Meaning counts too, for paraphrases and evidence in another language.
            _, match, _, around, coverage = values["alignment"].mean(1).T
            support = support + 2 * (moving_mean(match * (1 + around) / 2, _CLAIM_REACH) + coverage)
        better = support > self._support[tokens]
        self._support[tokens[better]] = support[better]
        self._source[tokens[better]] = number
        for name in PER_TOKEN:
            if name not in self._per_token:
                shape = (len(self._source), *values[name].shape[1:])
                self._per_token[name] = np.full(shape, np.nan, dtype=np.float32)
            self._per_token[name][tokens[better]] = values[name][better]

    def reading(self) -> Reading | RowError:
        pooled = self._per_window[0]
        if len(self._per_window) > 1:
            used, counts = np.unique(self._source, return_counts=True)
            windows = [self._per_window[number] for number in used.tolist()]
            pooled = {
                name: np.tensordot(
                    counts / counts.sum(), np.stack([own[name] for own in windows]), 1
                ).astype(np.float32)
                for name in pooled
            }
        values = pooled | self._per_token
        # A sum is finite only if every entry is, and needs no array of flags.
        if not all(np.isfinite(value.sum()) for value in values.values()):
            return RowError(
                "The reader's activations overflowed on this row: use bfloat16 or float32."
            )
        return Reading(
            layers=np.array(self._layers, dtype=np.int32),
            offsets=self._laid.offsets,
            token_ids=self._laid.token_ids,
            windows=np.array([len(self._laid.windows)], dtype=np.int32),
            **values,
        )
