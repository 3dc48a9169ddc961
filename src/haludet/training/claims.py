"""The `claims` recipe: fine-tune an encoder to check each claim, then calibrate it on other rows."""

from collections.abc import Sequence

import numpy as np

from haludet.claims.combining import Combiner
from haludet.claims.preparing import Preparer
from haludet.claims.verifier import Verifier, VerifierState
from haludet.detectors.calibration import FEWEST_OF_EACH_CLASS, Calibration, Rates
from haludet.detectors.card import Card
from haludet.detectors.claims import ClaimModels, ClaimsChecker, ClaimsState
from haludet.detectors.loading import claims_checker
from haludet.errors import HaludetError
from haludet.metrics.splits import assign_folds, group_ids
from haludet.progress import log
from haludet.reading.cache import ReadingCache
from haludet.reading.pair_network import Tuning
from haludet.reading.pairs import pair_encoder
from haludet.reading.settings import ReaderSpec, Runtime
from haludet.records.record import Record
from haludet.training.calibrate import chunk_by_chunk, with_scores
from haludet.training.claim_scale import scaled
from haludet.training.examples import lessons_from, with_soft_labels
from haludet.training.labels import answer_shortfall
from haludet.training.tuning import fine_tune
from haludet.training.tuning_settings import TuningSettings

_PARTS = 20


def fresh_verifier(spec: ReaderSpec, tuning: Tuning, runtime: Runtime) -> Verifier:
    return Verifier.open(VerifierState(tuning=tuning), spec, runtime)


def calibrated_checker(
    verifier: Verifier,
    screen: Verifier | None,
    preparer: Preparer,
    development: Sequence[Record],
    card: Card,
    rates: Rates,
    cache: ReadingCache,
) -> ClaimsChecker:
    """A checker whose probabilities and thresholds come from rows that it did not learn from."""
    verifier = scaled(verifier, screen, preparer, development, cache)
    state = ClaimsState(
        reader=verifier.reader.spec,
        embedder=preparer.embedder.spec,
        claim_filter=preparer.claim_filter,
        verifier=verifier.state,
        combiner=Combiner.plain(),
        calibration=Calibration(rates=rates),
        card=card,
    )
    models = ClaimModels(preparer, verifier)
    checker = ClaimsChecker(state, "claims", lambda: models)
    findings = chunk_by_chunk(checker.findings, development, cache)
    found = zip(development, findings, strict=True)
    kept = [(record, own) for record, own in found if own]
    answers = [np.array([each.scores.wrong for each in own]) for _, own in kept]
    records = [record for record, _ in kept]
    if min(sum(r.label == label for r in records) for label in (0, 1)) < FEWEST_OF_EACH_CLASS:
        raise HaludetError("Too few of the rows that were set aside claim anything: add more rows.")
    checker = checker.with_state(
        combiner=Combiner.fit(answers, np.array([r.label for r in records]))
    )
    return with_scores(checker, records, [checker.scored(*each) for each in kept], rates)


def _split(records: Sequence[Record], share: float, seed: int) -> tuple[list[Record], list[Record]]:
    """Rows to learn from, and development rows. The share grows until both classes have enough."""
    labels = np.array([record.label for record in records])
    parts = assign_folds(group_ids(records), labels, _PARTS, seed) * 7 % _PARTS
    for count in range(max(round(share * _PARTS), 1), _PARTS):
        is_aside = parts < count
        if np.bincount(labels[is_aside], minlength=2).min() >= FEWEST_OF_EACH_CLASS:
            break
    learned, aside = (
        [r for r, own in zip(records, is_aside, strict=True) if own == x] for x in (0, 1)
    )
    return learned, aside


def fit_claims(
    records: Sequence[Record],
    reader: ReaderSpec | ClaimsChecker,
    settings: TuningSettings,
    rates: Rates,
    runtime: Runtime,
    cache: ReadingCache,
    seed: int = 0,
) -> ClaimsChecker:
    """`reader` is a stock encoder, or a checker whose verifier goes on learning."""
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
    if isinstance(reader, ClaimsChecker):
        spec, start, front = reader.state.reader, reader.state.verifier.tuning, reader.state
    else:
        # What claims nothing is the same in every domain, so the bundled filter serves all.
        spec, start, front = reader, None, claims_checker("multilingual").state
    frozen, preparer = pair_encoder(spec, runtime, {}), front.preparer(runtime)
    training, development = _split(usable, settings.development_share, seed)
    lessons = [lesson for _, lesson in lessons_from(training, preparer)]
    if not lessons:
        raise HaludetError("No answer has a sentence to learn from: check the answer column.")
    if settings.teacher:
        teacher = claims_checker(settings.teacher, **runtime.model_dump())
        lessons = with_soft_labels(lessons, teacher.models.verifier.reader, cache)
    small = settings.screen and pair_encoder(ReaderSpec(model=settings.screen), runtime, {})
    tuning = fine_tune(frozen, lessons, settings, cache, start, seed)
    verifier, screen = fresh_verifier(frozen.spec, tuning, runtime), None
    if small:
        taught = with_soft_labels(lessons, verifier.reader, cache)
        all_layers = settings.model_copy(update={"layers": small.depth})
        tuning = fine_tune(small, taught, all_layers, cache, seed=seed)
        screen = fresh_verifier(small.spec, tuning, runtime)
    card = Card.of("claims", usable)
    if isinstance(reader, ClaimsChecker):
        card = card.continuing(reader.name, reader.state.card)
    return calibrated_checker(verifier, screen, preparer, development, card, rates, cache)
