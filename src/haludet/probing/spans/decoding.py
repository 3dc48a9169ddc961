"""From token probabilities to character spans that never split a grapheme."""

import itertools
from typing import NamedTuple

import numpy as np

from haludet.arrays import Array
from haludet.metrics.spans import runs
from haludet.records.text import grapheme_starts

# Annotators leave most characters unmarked, so ranking the unlikeliest ones only adds noise.
_FLOOR = 0.3


class Located(NamedTuple):
    """Where an answer is wrong, given that it is."""

    spans: list[tuple[int, int, float]]
    profile: list[tuple[int, int, float]]
    """Runs of characters with one probability; the rest have none."""

    @property
    def highest(self) -> float:
        return max((probability for *_, probability in self.spans), default=0.0)


def whole_graphemes(text: str, characters: Array) -> Array:
    starts = grapheme_starts(text)
    return np.repeat(np.maximum.reduceat(characters, starts), np.diff(starts, append=len(text)))


def to_characters(text: str, offsets: Array, tokens: Array) -> Array:
    """Each character's probability, from its token's.

    White space takes the lower of its neighbours', so spans join across it but never end in it.
    """
    characters = np.full(len(text), -1.0)
    for (start, end), probability in zip(offsets, tokens, strict=True):
        characters[start:end] = probability
    gaps = np.array([character.isspace() for character in text]) | (characters < 0)
    for start, end in runs(gaps):
        inside = start > 0 and end < len(text)
        characters[start:end] = min(characters[start - 1], characters[end]) if inside else 0
    return whole_graphemes(text, characters)


def best_for_iou(characters: Array) -> Array:
    """The likeliest k characters, for the k with the highest expected IoU."""
    ranked = np.sort(characters)[::-1]
    hits = ranked.cumsum()
    best = int(np.argmax(hits / (np.arange(1, len(ranked) + 1) + hits[-1] - hits)))
    return np.asarray(characters >= ranked[best])


def as_profile(characters: Array) -> list[tuple[int, int, float]]:
    rounded = characters.round(4)
    cuts = np.flatnonzero(np.diff(rounded, prepend=-1, append=-1)).tolist()
    return [(a, b, float(rounded[a])) for a, b in itertools.pairwise(cuts) if rounded[a]]


def decode(text: str, offsets: Array, hard: Array, soft: Array) -> Located:
    marking, grading = (to_characters(text, offsets, tokens) for tokens in (hard, soft))
    spans = [(a, b, float(grading[a:b].mean())) for a, b in runs(best_for_iou(marking))]
    return Located(spans, as_profile(grading * (grading >= _FLOOR * grading.max())))
