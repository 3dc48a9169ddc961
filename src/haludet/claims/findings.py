"""What was found about one claim: its score, its wrong words, and the text that decides it."""

from dataclasses import dataclass

import numpy as np

from haludet.arrays import Array, sigmoid
from haludet.claims.features import NEGATION, ClaimFeatures, own_terms
from haludet.claims.plain_errors import has_no_footing, replaced_values
from haludet.claims.preparing import PreparedClaim
from haludet.claims.splitting import Sentence
from haludet.claims.statements import Statement
from haludet.claims.terms import Term
from haludet.claims.values import is_like
from haludet.claims.verifier import Scores

_CERTAIN = 6.0
_SUSPECT = -1.0
_MOST_QUOTES = 3
_SAYS_THE_SAME = 0.85
_ON_THE_POINT = 0.45


@dataclass(frozen=True)
class Finding:
    sentence: Sentence
    scores: Scores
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


def _ranked(
    prepared: PreparedClaim, features: ClaimFeatures, doubt: Array, deciding: int | None
) -> list[int]:
    """The chosen statements that bear on the claim, by how well they match all but its wrong words.

    Those may well come from a neighbouring row, which is then not the one that decides.
    """
    matches, chosen, own = prepared.matches, prepared.selection.chosen, own_terms(prepared)
    suspect = np.zeros(len(own))
    suspect[own] = doubt
    weights = prepared.selection.weights * (1 - suspect)
    covered = np.maximum(matches.in_text, 0.85 * matches.in_headings)[:, chosen] ** 1.5
    beside = np.convolve(doubt, [0.5, 1, 0, 1, 0.5])[2:-2] * (1 - doubt) + 0.5 * doubt
    around = (beside + 0.1) * matches.weights[own].clip(0.3)
    wrong = doubt / doubt.sum() * doubt.max() ** 0.5
    words = prepared.selection.weights * [term.quantity is None for term in matches.terms]
    words = np.where(matches.is_name, words.max(), words)
    words /= max(words.sum(), 1e-6)
    # Set by a softmax fit to the training scenarios' deciding passages, with more weight on words,
    # which hold for any reader.
    fit = (
        2.9 * weights @ covered / max(weights.sum(), 1e-6)
        + 3.8 * words @ matches.in_headings[:, chosen] ** 1.5
        - 4.4 * wrong @ covered[own]
        + (2.4 * around / around.sum() + 3.8 * wrong + 2.5 / len(doubt)) @ features.attention
        + 1.8 * prepared.focus[prepared.index.passage_of[chosen]]
        - 2.0 * prepared.topic[chosen]
        + 0.9 * (np.arange(len(chosen)) == 0)
        + _CERTAIN * np.equal(chosen, -1 if deciding is None else deciding)
    )
    ranked: list[int] = []
    so_far = np.zeros(len(weights))
    for at in np.argsort(-fit, kind="stable"):
        adds = prepared.selection.weights @ (covered[:, at] - so_far).clip(0)
        if not ranked or adds > 0.12:
            ranked.append(chosen[at])
            so_far = np.maximum(so_far, covered[:, at])
    return ranked[:_MOST_QUOTES]


def _disagree(claimed: list[Term], followed: list[Term], other: list[Term]) -> bool:
    def values(own: list[Term]) -> list[Term]:
        return [term for term in own if term.quantity]

    def has(own: list[Term], value: Term) -> bool:
        return any(
            value.quantity and t.quantity and value.quantity.same_amount(t.quantity) for t in own
        )

    def negates(own: list[Term]) -> bool:
        return any(NEGATION.fullmatch(term.key) for term in own)

    for value in values(claimed):
        if has(followed, value) and not has(other, value):
            rivals = (t for t in values(other) if not has(followed, t) and not has(claimed, t))
            if any(
                value.quantity and t.quantity and is_like(value.quantity, t.quantity)
                for t in rivals
            ):
                return True
    keys = [{term.key for term in own} for own in (followed, other)]
    nearly_verbatim = len(keys[0] & keys[1]) >= 0.6 * len(keys[0] | keys[1])
    return nearly_verbatim and negates(claimed) == negates(followed) != negates(other)


def _rival(prepared: PreparedClaim, deciding: int) -> Statement | None:
    """Another passage's statement that fits the claim and the question as well, with another value."""
    index, matches = prepared.index, prepared.matches
    words = matches.weights * [term.quantity is None for term in matches.terms]
    if not (prepared.claim.answers_question or prepared.claim.sentence.labels):
        words *= own_terms(prepared)  # The sentence before has evidence of its own.
    covered = matches.anywhere
    likeness = words @ covered**1.5 / max(words.sum(), 1e-6)
    # A name that only the deciding passage has, in the claim or the question, tells the two apart.
    own = index.passage_of == index.passage_of[deciding]
    by_passage = index.by_passage(covered)[:, index.passage_of]
    named = np.maximum(matches.in_headings[:, deciding], matches.in_text[:, own.argmax()]) > 0.85
    in_title = (matches.in_headings[:, deciding] > 0.85) & (words > 0.6)
    apart = ((named & (in_title | matches.is_name))[:, None] & (by_passage < 0.6)).any(0)
    topic = index.by_passage(prepared.topic)[index.passage_of]
    apart |= topic < _SAYS_THE_SAME * topic[deciding] - 0.02
    fits = ~own & ~apart & (likeness >= max(_SAYS_THE_SAME * likeness[deciding], _ON_THE_POINT))
    for at in np.flatnonzero(fits)[np.argsort(-likeness[fits], kind="stable")][:8]:
        if _disagree(matches.terms, index.terms[deciding], index.terms[at]):
            return index.statements[int(at)]
    return None


def finding(prepared: PreparedClaim, features: ClaimFeatures, scores: Scores) -> Finding:
    """Exact comparisons of values overrule the verifier, which only estimates."""
    own, lead = np.flatnonzero(own_terms(prepared)), len(prepared.claim.lead)
    compared = np.array([prepared.comparisons.get(at, "") for at in own.tolist()])
    surely_wrong = np.isin(compared, ["clashes", "miscalculated"])
    if surely_wrong.any():
        words = np.where(surely_wrong, _CERTAIN, scores.words.clip(max=0) - 2)
        scores = Scores(max(scores.wrong, _CERTAIN), _CERTAIN, words)
    chances = sigmoid(scores.words)
    replaced, fitting = replaced_values(prepared)
    is_replaced = scores.wrong > _SUSPECT and (chances[replaced[own]] > 0.6 * chances.max()).any()
    if is_replaced:
        # In a table's row or a JSON field, little else can explain the difference.
        raised = scores.wrong + 2 + prepared.index.is_field[fitting]
        scores = Scores(float(raised), _CERTAIN, scores.words)
    elif features.inference[0] < np.log(0.2) and has_no_footing(prepared):
        scores = Scores(max(scores.wrong, 0.0), min(scores.contradicted, 0.0), scores.words)
    doubt = chances / chances.max() * sigmoid(np.array(scores.wrong + 1))
    ranked = _ranked(prepared, features, doubt, fitting if is_replaced else None)
    terms = [prepared.matches.terms[at] for at in own]
    other_values = np.isin(compared, ["differs", "absent", "elsewhere"]) & (chances > 0.5)
    derived = (compared == "derived") & (chances >= 0.5 * chances.max())
    return Finding(
        sentence=prepared.claim.sentence,
        scores=scores,
        words=[(max(term.start - lead, 0), max(term.end - lead, 1)) for term in terms],
        evidence=[prepared.index.statements[at] for at in ranked],
        on_data=prepared.index.is_data,
        miscalculated=bool((compared == "miscalculated").any()),
        rests_on_arithmetic=bool(derived.any() and not other_values.any()),
        rival=_rival(prepared, ranked[0]),
    )
