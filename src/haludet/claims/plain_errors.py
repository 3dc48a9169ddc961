"""Errors that show in the words and values alone, which the reader tends to underrate."""

import numpy as np

from haludet.arrays import Array
from haludet.claims.preparing import PreparedClaim
from haludet.claims.units import UNITS
from haludet.claims.values import is_like

_FITS = 0.2
_NOTHING_MATCHES = 0.03
_FOUND, _RELATED = 0.95, 0.25
_MOST_NEIGHBOURS = 16


def replaced_values(prepared: PreparedClaim) -> tuple[Array, int]:
    """Which terms are amounts that the best-fitting statement gives otherwise, and that statement.

    An amount is excused if it is in a statement that has some other word of the claim to itself.
    """
    matches, chosen = prepared.matches, prepared.chosen
    claimed = [term.quantity for term in matches.terms]
    words = matches.weights.clip(0.3) * [not (t.quantity or t.key in UNITS) for t in matches.terms]
    covered = matches.anywhere[:, chosen] ** 1.5
    fit = words @ covered / max(words.sum(), 1e-6)
    best = int(fit.argmax())
    stated = prepared.index.values_in([chosen[best]])
    unclaimed = [x for x in stated if not any(v and v.same_amount(x) for v in claimed)]
    has_own_word = ((matches.weights * (words > 0))[:, None] * (covered - covered[:, [best]])).max(
        0
    ) > 0.3
    replaced = np.zeros(len(claimed), bool)
    for at, value in enumerate(claimed):
        if not (value and value.unit and any(is_like(value, other) for other in unclaimed)):
            continue
        holds = np.array(
            [any(map(value.same_amount, prepared.index.values_in([each]))) for each in chosen]
        )
        misplaced = holds.any() and not (holds & (has_own_word | (fit > fit[best] - 0.05))).any()
        replaced[at] = fit[best] > _FITS and (
            misplaced or prepared.comparisons[at] in ("differs", "given")
        )
    return replaced, chosen[best]


def field_of_replaced_name(prepared: PreparedClaim, term: int) -> int | None:
    """For a name that the context lacks, the neighbouring JSON field that most likely holds the right one.

    "Shipped with FedEx" shares no word with `"carrier": "DHL"`, so only their meaning can tell.
    """
    index, matches, first = prepared.index, prepared.matches, prepared.chosen[0]
    is_new_name = matches.is_name[term] and matches.anywhere[term].max() < _FOUND
    if not (is_new_name and index.statements[first].is_json):
        return None
    neighbours = np.flatnonzero(index.heading_of == index.heading_of[first]).tolist()
    naming = [
        at
        for at in sorted(neighbours, key=lambda at: abs(at - first))[:_MOST_NEIGHBOURS]
        if (value := index.statements[at].text.partition(": ")[2])[:1].isupper()
        and value not in prepared.claim.text
    ]
    if not naming:
        return None
    closeness = index.closeness(prepared.claim.text, naming)
    return naming[closeness.argmax()] if closeness.max() > _RELATED else None


def has_no_footing(prepared: PreparedClaim) -> bool:
    """Hardly a word of the claim has a counterpart in its evidence."""
    matches = prepared.matches
    found = matches.anywhere[:, prepared.chosen].max(1) ** 2
    return (
        not prepared.granted and matches.weights @ found < _NOTHING_MATCHES * matches.weights.sum()
    )
