"""From a claim's word scores to ranges of the answer."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import regex

from haludet.arrays import Array, sigmoid
from haludet.claims.findings import Finding
from haludet.claims.units import UNITS
from haludet.metrics.spans import runs
from haludet.records.text import grapheme_starts

_SHARE_OF_THE_WORST = 0.55
_LIKELY = 0.5
_LONGEST_GAP = 2
_MARKUP = regex.compile(r"[*_`\\\s]*")
_AFTER_NUMBER = regex.compile(r"(?<=\d) ?(?:[%°€$£]\p{L}?|\p{L}+)")


def _widened(text: str, start: int, end: int) -> tuple[int, int]:
    """To whole graphemes, and to a number's unit: "45 days" says more than "45"."""
    unit = _AFTER_NUMBER.match(text, end)
    if unit and unit[0].strip().lower() in UNITS:
        end = unit.end()
    start -= text[start - 1 : start] in tuple("$€£¥₹")
    edges = [*grapheme_starts(text), len(text)]
    return edges[bisect_right(edges, start) - 1], edges[bisect_left(edges, end)]


def character_chances(findings: Sequence[Finding], answer: str) -> Array:
    """For each character of the answer, the chance that it is wrong. Only claims have any."""
    chances = np.zeros(len(answer))
    for found in findings:
        plain, by_word = np.zeros(len(found.sentence.words.text)), sigmoid(found.scores.words)
        # What stands between two words is as wrong as the better of them.
        for at, ((_, end), (start, _)) in enumerate(pairwise(found.words)):
            plain[end:start] = by_word[at : at + 2].min()
        for (start, end), chance in zip(found.words, by_word, strict=True):
            plain[start:end] = chance
        chances[list(found.sentence.words.places)] = plain
    return chances


def wrong_ranges(found: Finding, answer: str) -> Iterator[tuple[int, int, float]]:
    """Where the claim is wrong, given that it is, with that chance. No range holds a citation marker."""
    chances, words = sigmoid(found.scores.words), found.sentence.words
    marked = chances >= min(_SHARE_OF_THE_WORST * chances.max(), _LIKELY)
    for first, stop in runs(~marked):
        # Small words between wrong ones go with them.
        between = first > 0 and stop < len(marked) and stop - first <= _LONGEST_GAP
        marked[first:stop] = between and not regex.search(
            r"[,;]", words.text[found.words[first - 1][1] : found.words[stop][0]]
        )
    for first, stop in runs(marked):
        start, end = _widened(words.text, found.words[first][0], found.words[stop - 1][1])
        chance = float(chances[first:stop].max() / chances.max())
        places = np.array(words.places[start:end])
        jumps = np.flatnonzero(np.diff(places) > 1)
        cuts = [
            at + 1 for at in jumps if not _MARKUP.fullmatch(answer, places[at] + 1, places[at + 1])
        ]
        for part in np.split(places, cuts):
            a, b = int(part[0]), int(part[-1]) + 1
            if (a := a + len(answer[a:b]) - len(answer[a:b].lstrip(" ,.;"))) < b:
                yield a, b, chance
