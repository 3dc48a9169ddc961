"""What was found about one claim: its score, its wrong words, and the text that decides it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from haludet.arrays import sigmoid
from haludet.claims.plain_errors import field_of_replaced_name, has_no_footing, replaced_values
from haludet.claims.preparing import PreparedClaim
from haludet.claims.quoting import quoted_statements
from haludet.claims.rivals import rival
from haludet.claims.splitting import Sentence
from haludet.claims.statements import Statement
from haludet.claims.verifier import Scores
from haludet.records.verdict import Tier

_CERTAIN = 6.0
_SMALL_WORD = 0.2
_SUSPECT, _REPLACED = -1.0, 2.0


class Review(NamedTuple):
    """A claim's scores so far."""

    prepared: PreparedClaim
    scores: Scores
    tier: Tier = "default"
    failed: bool = False
    """That tier was asked and gave no answer, so the scores are the doubtful ones from before."""


@dataclass(frozen=True)
class Finding:
    sentence: Sentence
    scores: Scores
    tier: Tier
    failed: bool
    words: list[tuple[int, int]]
    """Each scored word's range in the sentence's plain text."""
    evidence: list[Statement]
    """The deciding one first."""
    on_data: bool
    """Much of the context is JSON or tables."""
    miscalculated: bool
    rests_on_arithmetic: bool
    """Its doubtful word is a value that could have been worked out from the evidence."""
    rival: Statement | None
    """Another passage says otherwise than the one that the claim follows."""


def finding(review: Review) -> Finding:
    """Exact comparisons of values overrule the readers, which only estimate."""
    prepared, scores, tier, failed = review
    terms, lead = prepared.own_terms, len(prepared.claim.lead)
    numbers = range(len(prepared.matches.terms))[-len(terms) :]
    compared = np.array([prepared.comparisons.get(at, "") for at in numbers])
    surely_wrong = np.isin(compared, ["clashes", "miscalculated"])
    if surely_wrong.any():
        words = np.where(surely_wrong, _CERTAIN, scores.words.clip(max=0) - 2)
        scores, failed = (
            Scores(max(scores.wrong, _CERTAIN), _CERTAIN, words, scores.deciding),
            False,
        )
    chances, deciding = sigmoid(scores.words), None
    if scores.wrong > _SUSPECT:
        replaced, fitting = replaced_values(prepared)
        if (chances[replaced[numbers]] > 0.6 * chances.max()).any():
            deciding = fitting
    if deciding is not None:
        scores = scores._replace(wrong=scores.wrong + _REPLACED, contradicted=_CERTAIN)
    elif scores.wrong < 0 and tier == "default" and has_no_footing(prepared):
        scores = scores._replace(wrong=0.0, contradicted=min(scores.contradicted, 0.0))
    quoted = quoted_statements(prepared, scores, deciding)
    if deciding is None and scores.wrong > 0:
        field = field_of_replaced_name(prepared, numbers[int(chances.argmax())])
        quoted = quoted if field is None else list(dict.fromkeys([field, *quoted[:2]]))
    other_values = np.isin(compared, ["differs", "absent", "elsewhere"]) & (chances > 0.5)
    if (~np.isin(compared, ["", "same"]) & (chances > 0.6 * chances.max())).any():
        # The value is what is wrong, and not the "at" or "of" beside it that the evidence has too.
        matches = prepared.matches
        is_shared = (matches.anywhere[:, prepared.chosen].max(1) == 1) & (
            matches.weights < _SMALL_WORD
        )
        scores = scores._replace(words=np.where(is_shared[numbers], -_CERTAIN, scores.words))
    derived = (compared == "derived") & (chances >= 0.5 * chances.max())
    return Finding(
        sentence=prepared.claim.sentence,
        scores=scores,
        tier=tier,
        failed=failed,
        words=[(max(term.start - lead, 0), max(term.end - lead, 1)) for term in terms],
        evidence=[prepared.index.statements[at] for at in quoted],
        on_data=prepared.index.is_data,
        miscalculated=bool((compared == "miscalculated").any()),
        rests_on_arithmetic=bool(derived.any() and not other_values.any()),
        rival=rival(prepared, quoted[0]),
    )
