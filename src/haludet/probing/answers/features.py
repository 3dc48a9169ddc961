"""An answer's tokens pooled into one row of values."""

import numpy as np

from haludet.arrays import Array
from haludet.learning.probes import unit_states
from haludet.metrics.spans import labelled_characters
from haludet.probing.answers.settings import AnswerSettings
from haludet.probing.features.tokens import Example

VIEWS = ("mean", "last", "lead", "edge", "tail")
_MATCHING_WORDS = (
    "word_like_question",
    "word_like_context",
    "pair_in_context",
    "triple_in_context",
)


def pooled_states(example: Example) -> Array:
    """[views × layers, D], views as `VIEWS` names them."""
    states = example.states
    views = np.concatenate(
        [states.mean(0)[None], states[-1:], unit_states(example.reading.anchors)]
    )
    return views.reshape(-1, views.shape[-1])


def _worst_sentence(example: Example, values: Array) -> Array:
    """The highest of the sentences' means of [tokens, F] values."""
    starts = np.flatnonzero(np.diff(example.sentence_of, prepend=-1))
    # A heading or a list number counts for little: it is pulled towards the whole answer's mean.
    weights, pull = example.novelty[:, None], 0.5 / len(example.novelty)
    totals = np.add.reduceat(values * weights, starts) + pull * (example.novelty @ values)
    return np.asarray((totals / (np.add.reduceat(weights, starts) + pull)).max(0))


def token_score_values(example: Example, scores: Array) -> Array:
    """Pool [tokens, layers] scores into features. Maxima let one wrong word show in a long answer."""
    highest = np.sort(scores, 0)[::-1]
    parts = [scores.mean(0), example.novelty @ scores, highest[0], highest[:3].mean(0)]
    return np.concatenate([*parts, _worst_sentence(example, scores)])


def token_targets(example: Example) -> tuple[Array, Array]:
    """What token probes learn from a labelled row: each token's target and weight."""
    record, count = example.record, len(example.novelty)
    weights = (example.novelty + 1 / count) / 2
    if record.label and record.spans:
        targets = example.per_token(labelled_characters(record)[1])
        return targets, weights * (1 - targets) / 2 + targets / max(targets.sum(), 1)
    return np.full(count, record.label), weights


def measured_values(example: Example, settings: AnswerSettings) -> Array:
    """Features from log-probabilities and from matching the question and the evidence.

    Length and style are left out: they are shortcuts that solve benchmarks without any knowledge.
    """
    reading, parts = example.reading, [np.zeros(0)]
    if settings.log_probabilities and reading.predictions.size:
        expected = reading.predictions
        parts += [
            expected.mean(0),
            example.novelty @ expected,
            expected.min(0),
            expected.max(0),
            expected[0],
        ]
    if settings.alignment:
        words = np.column_stack([example.column(name) for name in _MATCHING_WORDS])
        matches = np.column_stack([words, reading.alignment.reshape(len(words), -1)])
        parts += [example.novelty @ matches, _worst_sentence(example, -matches)]
        absent = (1 - example.column("word_like_context")) * (
            1 - example.column("word_like_question")
        )
        inside_sentence = np.diff(example.sentence_of, prepend=-1) == 0
        for kind in (example.column("number"), example.column("capital") * inside_sentence):
            unsupported = absent * kind * bool(example.record.context)
            parts.append(np.array([unsupported.max(), unsupported.sum() / max(kind.sum(), 1)]))
    return np.concatenate(parts).astype(np.float32)
