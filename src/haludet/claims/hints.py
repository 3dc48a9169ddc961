"""What the reader is told about each word of a claim. It sees a little evidence; the index saw all."""

from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

import numpy as np

from haludet.arrays import Array
from haludet.claims.index import EvidenceIndex, Matches
from haludet.claims.statements import Statement
from haludet.claims.values import Comparison
from haludet.claims.weeks import overstated

# Their order is part of the detector folder's format: the reader learned a vector for each.
_FINDS = (
    *("no word", "shown", "elsewhere in the context", "like a shown word", "like another", "new"),
    *get_args(Comparison),
)
_QUESTION, _LEAD, _SENTENCE = 1, len(_FINDS), 2 * len(_FINDS)
_IN_DATA = {
    find: 3 * len(_FINDS) + at for at, find in enumerate(("yes", "no", "unknown", "too many days"))
}
_SAME, _ALIKE = 0.95, 0.6


def _finds_in_data(
    claim: str, matches: Matches, shown: Sequence[Statement], in_shown: Array
) -> Iterator[tuple[int, str]]:
    """Terms that name a field which is true, false or null, or that misstate a timetable."""
    flags = [at for at, statement in enumerate(shown) if statement.flag]
    for at, term in enumerate(matches.terms if flags else ()):
        least = max(in_shown[at, flags].max() - 0.01, _ALIKE)
        values = {str(shown[each].flag) for each in flags if in_shown[at, each] > least}
        if len(values) == 1 and term.key not in ("yes", "no") and matches.weights[at] > 0.2:
            yield at, values.pop()
    weeks = [statement.week for statement in shown if statement.week]
    if len(weeks) == 1:
        yield from ((at, "too many days") for at in overstated(claim, matches.terms, weeks[0]))


def character_hints(
    question: str,
    claim: str,
    lead: int,
    matches: Matches,
    index: EvidenceIndex,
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
    statements = [index.statements[at] for at in shown]
    for at, in_data in _finds_in_data(claim, matches, statements, matches.in_text[:, shown]):
        term = matches.terms[at]
        hints[term.start : term.end] = _IN_DATA[in_data]
    return bytes([_QUESTION] * len(question)) + hints.tobytes()
