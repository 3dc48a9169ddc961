"""Where an answer is wrong, given that it is: token probes, then an ensemble of small taggers."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch

from haludet.arrays import Array
from haludet.learning.fitted import Fitted, Scaler, Stored
from haludet.learning.probes import Moments, Probes
from haludet.metrics.spans import labelled_characters
from haludet.metrics.splits import assign_folds
from haludet.probing.features.generator import generator_values
from haludet.probing.features.tokens import Example, Examples
from haludet.probing.spans.decoding import Located, decode
from haludet.probing.spans.network import TokenRows, fit_taggers, tag
from haludet.probing.spans.settings import SpanSettings
from haludet.progress import track
from haludet.records.record import Record

_PENALTY = 15.0
_ROWS_PER_LANGUAGE = 20
_SAMPLED_VALUES = 2**26
_SAMPLED_TOKENS = 12_000


def _joined_states(example: Example) -> Array:
    """Every other kept layer: neighbours say much the same."""
    return example.states[:, ::-2].reshape(len(example.states), -1)


def _by_word(example: Example, values: Array) -> Array:
    """People mark whole words, so a word's tokens share their mean."""
    word = np.cumsum(
        np.maximum(example.column("starts_word"), 1 - example.column("is_word"))
    ).astype(int)
    return np.asarray((np.bincount(word, values) / np.bincount(word).clip(1))[word])


class _Projection(Fitted):
    scaler: Scaler
    axes: Stored

    def __call__(self, example: Example) -> Array:
        # In torch, because NumPy's threads keep spinning after a large product and slow torch's.
        states = torch.from_numpy(self.scaler(_joined_states(example)))
        return (states @ torch.from_numpy(self.axes)).numpy()

    @classmethod
    def fit(cls, sample: Array, components: int, seed: int) -> _Projection:
        scaler = Scaler.standard(sample)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            _, sizes, axes = torch.svd_lowrank(
                torch.as_tensor(scaler(sample)), min(components, *sample.shape)
            )
        # Half whitening: large components still weigh more, but small ones are not lost.
        spread = (sizes / len(sample) ** 0.5).clamp(min=1e-3)
        return cls(scaler=scaler, axes=(axes / (spread * spread.mean()).sqrt()).numpy())


def _optional_inputs(example: Example, languages: list[str], settings: SpanSettings) -> Array:
    """The generator's logits, then the language: how much people mark differs between languages."""
    logits = generator_values(example.record, example.reading.offsets) * settings.generator_logits
    language = [3.0 * (lang == example.record.lang) for lang in languages]
    return np.column_stack([logits, np.tile(language, (len(logits), 1))]).astype(np.float32)


class SpanHead(Fitted):
    settings: SpanSettings
    probes: Probes
    scaler: Scaler
    projection: _Projection
    languages: list[str]
    weights: dict[str, Stored]

    @cached_property
    def _tensors(self) -> dict[str, torch.Tensor]:
        return {name: torch.tensor(weight) for name, weight in self.weights.items()}

    def __call__(self, example: Example) -> Located:
        parts = [
            _optional_inputs(example, self.languages, self.settings),
            self.projection(example),
            self.scaler(np.column_stack([self.probes(example.states), example.measures])),
        ]
        inputs = torch.as_tensor(np.column_stack(parts), dtype=torch.float32)
        members = inputs.expand(self.settings.members, 1, -1, -1)
        with torch.inference_mode():
            hard, soft = (
                tag(self._tensors, members, torch.ones(1, len(inputs), 1))
                .sigmoid()
                .mean(0)[0]
                .T.numpy()
            )
        return decode(
            example.record.answer,
            example.reading.offsets,
            _by_word(example, hard),
            _by_word(example, soft),
        )


def fit_span_head(
    settings: SpanSettings, examples: Examples, records: Sequence[Record], groups: Array, seed: int
) -> SpanHead:
    folds, rng = assign_folds(groups, np.zeros(len(groups)), seed=seed), np.random.default_rng(seed)
    moments, targets, sample = Moments(folds.max() + 1), [], []
    for example, fold in zip(track(examples(), "Probing tokens", len(groups)), folds, strict=True):
        hard, soft = map(example.per_token, labelled_characters(example.record))
        targets.append((hard, soft, np.diff(example.reading.offsets)[:, 0].clip(1)))
        moments.add(fold, example.states, soft, np.full(len(soft), 10 / len(soft) ** 0.5))
        states = _joined_states(example)
        share = min(_SAMPLED_TOKENS, _SAMPLED_VALUES // states.shape[1]) / len(groups)
        sample.append(rng.permutation(states)[: int(share + rng.random())].copy())
    by_fold = moments.solve(_PENALTY)
    projection = _Projection.fit(np.concatenate(sample), settings.components, seed)
    counts = Counter(record.lang for record in records)
    languages = sorted(
        lang for lang, count in counts.items() if lang and count >= _ROWS_PER_LANGUAGE
    )

    leading, measures = [], []
    for example, fold in zip(examples(), folds, strict=True):
        leading.append(
            np.column_stack([_optional_inputs(example, languages, settings), projection(example)])
        )
        measures.append(np.column_stack([by_fold[fold](example.states), example.measures]))
    scaler = Scaler.standard(np.concatenate(measures))
    rows = [
        TokenRows(np.column_stack([first, scaler(second)]), *target)
        for first, second, target in zip(leading, measures, targets, strict=True)
    ]
    named = 2 + len(languages)
    optional = [(slice(0, 2), 0.4), (slice(2, named), 0.25)]
    weights = fit_taggers(settings, rows, optional, slice(named, leading[0].shape[1]), seed)
    # Zero the weights of inputs that no training row had, which are still random.
    weights["input.weight"][:, ~np.any([row.inputs.any(0) for row in rows], 0)] = 0
    return SpanHead(
        settings=settings,
        probes=Probes.average(by_fold),
        scaler=scaler,
        projection=projection,
        languages=languages,
        weights=weights,
    )
