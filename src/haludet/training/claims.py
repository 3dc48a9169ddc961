"""The `claims` recipe: heads on a frozen encoder that check each claim against its evidence."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from haludet.arrays import Array
from haludet.claims.checking import read_claims
from haludet.claims.combining import Combiner
from haludet.claims.features import ClaimFeatures, own_terms
from haludet.claims.preparing import PreparedClaim, Preparer
from haludet.detectors.calibration import Calibration, Rates
from haludet.detectors.card import Card
from haludet.detectors.checker import Scored
from haludet.detectors.claims import ClaimsChecker, ClaimsState
from haludet.detectors.conditions import Condition
from haludet.detectors.loading import AnyChecker, load_checkers
from haludet.errors import HaludetError
from haludet.metrics.spans import labelled_characters, labelled_kind
from haludet.metrics.splits import assign_folds, group_ids
from haludet.progress import log, track
from haludet.reading.cache import ReadingCache
from haludet.reading.embedder import shared_embedder
from haludet.reading.pairs import PairReader
from haludet.records.record import Record
from haludet.training.calibrate import with_scores
from haludet.training.labels import FEWEST_OF_EACH_CLASS, answer_shortfall
from haludet.training.verifier import LabelledClaim, fit_verifier

_FEW_WORDS = 4


def _wrong_words(record: Record, prepared: PreparedClaim) -> Array | None:
    """None for a wrong answer without spans, unless it is only a few words."""
    sentence, lead = prepared.claim.sentence.words, len(prepared.claim.lead)
    terms = [
        term for term, own in zip(prepared.matches.terms, own_terms(prepared), strict=True) if own
    ]
    if not record.label:
        return np.zeros(len(terms), bool)
    if not record.spans:
        return np.ones(len(terms), bool) if len(record.answer.split()) <= _FEW_WORDS else None
    marked = labelled_characters(record)[0][list(sentence.places)]
    return np.array([marked[max(t.start - lead, 0) : t.end - lead].any() for t in terms])


def label_claims(
    records: Sequence[Record],
    read: Iterable[tuple[int, PreparedClaim, ClaimFeatures]],
    seed: int,
    is_exact: Callable[[Record], bool],
) -> tuple[list[LabelledClaim], list[list[int]]]:
    """The distinct claims, and for each record the numbers of its own.

    Twins share most claims. Those are kept once, with a weight that preserves the share of wrong ones.
    """
    groups = group_ids(records)
    folds = assign_folds(groups, np.array([record.label for record in records]), seed=seed)
    claims: list[LabelledClaim] = []
    numbers: dict[tuple[int, int, bool | None], int] = {}
    by_record: list[list[int]] = [[] for _ in records]
    for row, prepared, features in read:
        record, words = records[row], _wrong_words(records[row], prepared)
        wrong = None if words is None else bool(words.any())
        if (key := (groups[row], hash(prepared.pair), wrong)) not in numbers:
            numbers[key] = len(claims)
            halved = replace(
                features,
                word_states=features.word_states.astype(np.float16),
                claim_states=features.claim_states.astype(np.float16),
            )
            kind = labelled_kind(record, *prepared.claim.sentence.span)
            contradicted = kind == "contradicted" if kind and wrong else None
            claims.append(
                LabelledClaim(
                    halved,
                    folds[row],
                    wrong,
                    words,
                    contradicted,
                    prepared.index.is_data,
                    is_exact(record),
                )
            )
        by_record[row].append(numbers[key])

    for record, own in zip(records, by_record, strict=True):
        if record.label and len(own) == 1 and claims[own[0]].wrong is None:
            claims[own[0]].wrong = True
    uses = Counter(number for own in by_record for number in own)
    group_of = np.array([group for group, *_ in numbers])
    counts = np.array([uses[number] for number in range(len(claims))])
    usual = np.bincount(group_of, counts)[group_of] / np.bincount(group_of)[group_of]
    for claim, weight in zip(claims, counts / usual, strict=True):
        claim.weight = weight
    return claims, by_record


def bundled_front_end(reader: PairReader) -> Preparer:
    """What claims nothing is the same in every domain, so the bundled filter serves all."""
    state = load_checkers("multilingual")[-1].state
    return Preparer(
        state.claim_filter, shared_embedder(state.embedder, reader.runtime.device), reader
    )


def fit_claims(
    records: Sequence[Record],
    preparer: Preparer,
    rates: Rates,
    cache: ReadingCache,
    seed: int = 0,
    calibrates: Callable[[Record], bool] = lambda _: True,
    is_exact: Callable[[Record], bool] = lambda _: True,
) -> AnyChecker:
    """Every row teaches the verifier; those that `calibrates` accepts also set the thresholds.

    Rows whose labels are exact count for more.
    """
    usable = [record for record in records if record.context and record.label is not None]
    if not usable:
        raise HaludetError(
            "The claims recipe needs labelled rows with evidence: add it as context."
        )
    if len(usable) < len(records):
        log.warning(
            f"{len(records) - len(usable):,} rows lack a label or context and are left out."
        )
    if shortfall := answer_shortfall(usable):
        raise HaludetError(shortfall)
    read = track(read_claims(preparer, usable, cache), "Reading claims")
    claims, by_record = label_claims(usable, read, seed, is_exact)
    if (wrong := sum(bool(claim.wrong) for claim in claims)) < FEWEST_OF_EACH_CLASS:
        raise HaludetError(
            f"Training needs {FEWEST_OF_EACH_CLASS} claims that are known to be wrong, and there are "
            f"{wrong}: add spans to wrong answers of several sentences."
        )
    verifier, held_out = fit_verifier(claims, seed)

    kept = [(r, own) for r, own in zip(usable, by_record, strict=True) if own and calibrates(r)]
    answers = [np.array([held_out[number].wrong for number in own]) for _, own in kept]
    combiner = Combiner.fit(answers, np.array([record.label for record, _ in kept]))
    state = ClaimsState(
        reader=preparer.reader.spec,
        layers=preparer.reader.layers,
        embedder=preparer.embedder.spec,
        claim_filter=preparer.claim_filter,
        verifier=verifier,
        combiner=combiner,
        calibration=Calibration(rates=rates),
        card=Card.of("claims", usable),
    )
    scored = [
        Scored(Condition.of_claims(record, len(own), claims[own[0]].on_data), combiner(scores))
        for (record, own), scores in zip(kept, answers, strict=True)
    ]
    checker = ClaimsChecker(state, "claims", lambda: preparer)
    return with_scores(checker, [record for record, _ in kept], scored, rates)
