"""Fitting a verifier's heads, each on the out-of-fold scores of the one before."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from haludet.arrays import Array
from haludet.claims.features import ClaimFeatures
from haludet.claims.verifier import (
    Scores,
    Verifier,
    claim_row,
    probed_views,
    with_worst_word,
    word_table,
)
from haludet.learning.networks import Schedule, fit_network
from haludet.learning.probes import Moments, Probes, fit_probes

WORD_PENALTY = 0.5
CLAIM_PENALTIES = (0.5,)
WORD_SCHEDULE = Schedule(units=48, steps=1200, batch_size=512, decay=0.3)
CLAIM_SCHEDULE = Schedule(units=64, steps=500, batch_size=384, decay=1.5)
_FEWEST_OF_EACH_KIND = 20


@dataclass
class LabelledClaim:
    features: ClaimFeatures
    fold: int
    wrong: bool | None
    """None in a wrong answer of several claims that has no spans."""
    wrong_words: Array | None
    contradicted: bool | None
    on_data: bool
    is_exact: bool
    """Its label is sure, as a twin's is. People who mark long answers miss things and disagree."""
    weight: float = 1.0


def _word_weights(claim: LabelledClaim) -> Array:
    """One wrong word in a sentence teaches more than each word of a wholly invented one."""
    if claim.wrong_words is None:
        return np.zeros(len(claim.features.words))
    marked = claim.wrong_words
    return np.where(marked, 3 / max(marked.sum(), 1) ** 0.5, 2 / len(marked) ** 0.5)


def _word_probes(claims: Sequence[LabelledClaim]) -> tuple[Probes, list[Array]]:
    """One for each layer, and one more for the last that learns from exact labels alone."""
    folds = max(claim.fold for claim in claims) + 1
    of_all, of_exact = Moments(folds), Moments(folds)
    for claim in claims:
        if claim.wrong_words is not None:
            states, weights = claim.features.word_states.astype(np.float32), _word_weights(claim)
            of_all.add(claim.fold, states, claim.wrong_words, weights)
            if claim.is_exact:
                of_exact.add(claim.fold, states[:, -1:], claim.wrong_words, weights)
    solved = zip(of_all.solve(WORD_PENALTY), of_exact.solve(WORD_PENALTY), strict=True)
    by_fold = list(map(Probes.joined, solved))
    held_out = [by_fold[each.fold](probed_views(each.features)) for each in claims]
    return Probes.average(by_fold), held_out


def _claim_probes(
    claims: Sequence[LabelledClaim], labels: Array, folds: Array
) -> tuple[Probes, Array]:
    known = np.array([claim.wrong is not None for claim in claims])
    states = np.stack([claim.features.claim_states for claim in claims])
    views = (states[known, view].astype(np.float32) for view in range(states.shape[1]))
    probes, held_out = fit_probes(views, labels[known], folds[known], CLAIM_PENALTIES)
    scores = np.zeros(states.shape[:2], np.float32)
    scores[known], scores[~known] = held_out, probes(states[~known].astype(np.float32))
    return probes, scores


def fit_verifier(claims: Sequence[LabelledClaim], seed: int) -> tuple[Verifier, list[Scores]]:
    """The verifier, and each claim's scores from heads that never saw its fold."""
    labels = np.array([bool(claim.wrong) for claim in claims], np.float32)
    weights = np.array([claim.weight * (claim.wrong is not None) for claim in claims])
    trust = np.array([1 + claim.is_exact for claim in claims])
    folds = np.array([claim.fold for claim in claims])
    word_probes, probed = _word_probes(claims)
    claim_probes, claim_probed = _claim_probes(claims, labels, folds)
    inputs = list(zip((claim.features for claim in claims), probed, claim_probed, strict=True))

    lengths = [len(claim.features.words) for claim in claims]
    words, word_scores = fit_network(
        np.concatenate([word_table(*each) for each in inputs]),
        np.concatenate(
            [
                np.zeros(n) if c.wrong_words is None else c.wrong_words
                for c, n in zip(claims, lengths, strict=True)
            ]
        ),
        np.concatenate([_word_weights(claim) * claim.weight**0.5 for claim in claims])
        * trust.repeat(lengths),
        folds.repeat(lengths),
        WORD_SCHEDULE,
        seed,
    )
    by_claim = np.split(word_scores, np.cumsum(lengths)[:-1])
    table = np.array([claim_row(*each, own) for each, own in zip(inputs, by_claim, strict=True)])
    wrong, scores = fit_network(table, labels, weights * trust, folds, CLAIM_SCHEDULE, seed)
    scores = np.array(list(map(with_worst_word, scores.tolist(), by_claim)))

    kinds = [claim.contradicted for claim in claims]
    contradicted, kind_scores = None, np.zeros(len(claims))
    if min(kinds.count(True), kinds.count(False)) >= _FEWEST_OF_EACH_KIND:
        known = np.array([kind is not None for kind in kinds], float)
        contradicted, kind_scores = fit_network(
            table, np.array(kinds, bool), known, folds, CLAIM_SCHEDULE, seed
        )
    verifier = Verifier(
        word_probes=word_probes,
        claim_probes=claim_probes,
        words=words,
        wrong=wrong,
        contradicted=contradicted,
    )
    return verifier, list(map(Scores, scores.tolist(), kind_scores.tolist(), by_claim))
