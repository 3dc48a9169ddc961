"""What the reader is told about each word of a claim. It sees a little evidence; the index saw all."""

from collections.abc import Mapping, Sequence
from typing import get_args

import numpy as np

from haludet.claims.index import Matches
from haludet.claims.values import Comparison

# Their order is part of the detector folder's format: the reader learned a vector for each.
_FINDS = (
    *("no word", "shown", "elsewhere in the context", "like a shown word", "like another", "new"),
    *get_args(Comparison),
)
_QUESTION, _LEAD, _SENTENCE = 1, len(_FINDS), 2 * len(_FINDS)
_SAME, _ALIKE = 0.95, 0.6


def character_hints(
    question: str,
    claim: str,
    lead: int,
    matches: Matches,
    shown: Sequence[int],
    comparisons: Mapping[int, Comparison],
) -> bytes:
    """A number for each character of `question` and `claim`, whose first `lead` only introduce it."""
    anywhere, in_shown = matches.anywhere.max(1), matches.anywhere[:, shown].max(1)
    tests = [in_shown > _SAME, anywhere > _SAME, in_shown > _ALIKE, anywhere > _ALIKE]
    finds = np.select(tests, [1, 2, 3, 4], 5)
    hints = np.where(np.arange(len(claim)) < lead, _LEAD, _SENTENCE).astype(np.uint8)
    for at, term in enumerate(matches.terms):
        find = _FINDS.index(comparisons[at]) if at in comparisons else int(finds[at])
        hints[term.start : term.end] += find
    return bytes([_QUESTION] * len(question)) + hints.tobytes()
