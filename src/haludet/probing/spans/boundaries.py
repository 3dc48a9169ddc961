"""The start/end model's text handling and decoding."""

import numpy as np

from haludet.arrays import Array
from haludet.metrics.spans import runs
from haludet.probing.spans.decoding import Located, as_profile, whole_graphemes
from haludet.records.text import DEBRIS


def strip_debris(answer: str) -> tuple[str, Array]:
    """The answer without generator markers, and where each remaining character stood."""
    kept = np.ones(len(answer), dtype=bool)
    for match in DEBRIS.finditer(answer):
        kept[match.start() : match.end()] = False
    positions = np.flatnonzero(kept)
    return "".join(answer[at] for at in positions), positions


def decode_boundaries(answer: str, offsets: Array, logits: Array, deviations: float) -> Located:
    """`offsets` count in the original answer, and `logits` is [tokens, 2] for start and end.

    Each likely start pairs with the first likely end from there on. Overlapping pairs merge,
    with their mean confidence.
    """
    cut = np.minimum(logits.mean(0) + deviations * logits.std(0), logits.max(0))
    starts, ends = (np.flatnonzero(column) for column in (logits >= cut).T)
    chances = np.exp(logits - np.logaddexp.reduce(logits, 0))
    totals, counts = np.zeros(len(answer)), np.zeros(len(answer))
    for start, following in zip(starts, np.searchsorted(ends, starts), strict=True):
        if following < len(ends):
            low, high = offsets[start, 0], offsets[ends[following], 1]
            low += (high - low) - len(answer[low:high].lstrip())
            totals[low:high] += (chances[start, 0] + chances[ends[following], 1]) / 2
            counts[low:high] += 1
    characters = np.zeros(len(answer))
    for low, high in runs(whole_graphemes(answer, counts) > 0):
        characters[low:high] = max(totals[low:high].sum() / counts[low:high].sum(), 1e-4)
    profile = as_profile(characters)
    return Located(profile, profile)
