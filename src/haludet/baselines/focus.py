"""EUBHD (Zhang et al. 2023): uncertainty with a stronger focus on keywords."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch

from haludet.arrays import Array
from haludet.baselines.bench import Method, Resource
from haludet.probing.features.tokens import Example
from haludet.progress import track
from haludet.reading.inspection import chances_and_attention, document_counts
from haludet.reading.layout import TokenizedRow, Window
from haludet.records.record import Record

_SMALLEST_PROBABILITY = 0.01
_PROPAGATION = 0.9


def _keywords(example: Example) -> Array:
    """The tokens of names, numbers and long words. The paper uses a tagger, which few languages have."""
    kinds = [
        example.column("capital"),
        example.column("number"),
        example.column("word_length") > 0.4,
    ]
    found = np.flatnonzero(np.any(kinds, 0))
    return found if len(found) else np.arange(len(example.wording))


class Focus(Method):
    uses: tuple[Resource, ...] = ()

    def fit(self, records: Sequence[Record], labels: Array) -> Self:
        """Inverse document frequencies, from the training rows' text."""
        self.bench.need_causal()
        texts = [f"{record.question} {record.answer}" for record in records]
        counts = document_counts(self.bench.reader.frozen, texts)
        self._idf = torch.as_tensor(np.log((len(records) + 2) / (counts + 1)), dtype=torch.float32)
        return self

    def _token_scores(self, window: Window) -> tuple[Array, Array]:
        """Each answer token's own score, and the attention between them."""
        chances, attention = chances_and_attention(self.bench.reader.frozen, window)
        written = torch.tensor(window.ids[window.answer.start : window.answer.stop])
        actual = torch.nn.functional.one_hot(written, chances.shape[1]).bool()
        weighted = chances * ((chances > _SMALLEST_PROBABILITY) | actual) * self._idf
        weighted = weighted / weighted.sum(-1, keepdim=True)
        entropy = torch.special.entr(weighted).sum(-1) / np.log(2)
        own = -weighted[actual].clamp(min=1e-30).log() + 2**entropy
        return own.numpy(), attention.numpy()

    def score(self, records: Sequence[Record]) -> Array:
        scores = []
        for example in track(self.bench.examples(records), "EUBHD", len(records)):
            (row,) = self.bench.reader.frozen.layout.tokenize([example.record])
            assert isinstance(row, TokenizedRow)
            own, attention = self._token_scores(row.windows[0])
            keys = _keywords(example)
            keys = keys[keys < len(own)] if keys[0] < len(own) else np.arange(len(own))
            for place, key in enumerate(keys[1:], start=1):
                weights = attention[key, keys[:place]]
                own[key] += _PROPAGATION * weights @ own[keys[:place]] / max(weights.sum(), 1e-9)
            scores.append(own[keys].mean())
        return np.array(scores)
