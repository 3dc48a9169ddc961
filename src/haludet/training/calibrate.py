"""Setting a detector's probabilities and thresholds from labelled rows that it did not train on."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import numpy as np

from haludet.detectors.calibration import FEWEST_OF_EACH_CLASS, Calibration, Rates
from haludet.detectors.card import figures_by_condition
from haludet.detectors.checker import Scored
from haludet.detectors.claims import ClaimsChecker
from haludet.detectors.detector import Detector, Router
from haludet.detectors.loading import AnyChecker
from haludet.errors import HaludetError, validated
from haludet.formats.columns import Columns
from haludet.metrics.classification import auroc
from haludet.metrics.shortcuts import surface_scores, word_novelty
from haludet.metrics.splits import group_ids, question_digests
from haludet.progress import log, track
from haludet.reading.cache import ReadingCache
from haludet.records.record import Record
from haludet.training.labels import labelled_records

_SHORTCUT_AUROC = 0.75
_NEARLY_ALL = 0.9
_ROWS_AT_ONCE = 64


def chunk_by_chunk[Result](
    score: Callable[[Sequence[Record], ReadingCache], Iterable[Result]],
    records: Sequence[Record],
    cache: ReadingCache,
) -> Iterable[Result]:
    """A result for each record, with progress shown."""
    chunks = (records[at : at + _ROWS_AT_ONCE] for at in range(0, len(records), _ROWS_AT_ONCE))
    return track((each for own in chunks for each in score(own, cache)), "Scoring", len(records))


def with_scores[OwnChecker: AnyChecker](
    checker: OwnChecker,
    records: Sequence[Record],
    scored: Sequence[Scored],
    rates: Rates,
    method: Literal["conformal", "youden"] = "conformal",
) -> OwnChecker:
    """The checker, calibrated on these held-out scores."""
    labels, groups = np.array([record.label for record in records]), group_ids(records)
    conditions, scores = [each.condition for each in scored], np.array([s.score for s in scored])
    baselines, to_beat = [surface_scores(records, labels, groups)], []
    if isinstance(checker, ClaimsChecker):
        to_beat = list(word_novelty(records).values())
    elif (easy := auroc(labels, baselines[0])) > _SHORTCUT_AUROC:
        log.warning(
            f"Length, punctuation and word overlap alone reach AUROC {100 * easy:.1f} on these rows "
            f"(the detector: {100 * auroc(labels, scores):.1f}), so it may have learned style and "
            "not truth. Test it on answers whose right and wrong ones look alike."
        )
    baselines += to_beat
    fitted = Calibration.fit(conditions, scores, labels, rates, method, to_beat and baselines)
    card = checker.state.card
    figures = card.figures | figures_by_condition(conditions, labels, groups, scores, baselines)
    return checker.with_state(
        calibration=checker.state.calibration.updated(fitted, conditions),
        card=card.model_copy(update={"figures": figures}),
    )


def _recalibrated(
    checker: AnyChecker, records: Sequence[Record], rates: dict[str, float], cache: ReadingCache
) -> tuple[AnyChecker, list[str]] | None:
    """The new checker and its verdicts on these rows, or None if they are too few."""
    if seen := np.isin(question_digests(records), checker.state.card.questions).sum():
        log.warning(
            f"{seen:,} of these rows' questions were in training, which makes thresholds too bold."
        )
    pairs = zip(records, chunk_by_chunk(checker.scores, records, cache), strict=True)
    usable = [(record, result) for record, result in pairs if result]
    if len(usable) < len(records):
        log.warning(f"{len(records) - len(usable):,} rows have nothing to check and are left out.")
    counts = Counter((result.condition.setting, record.label) for record, result in usable)
    if all(min(counts[s, 0], counts[s, 1]) < FEWEST_OF_EACH_CLASS for s, _ in list(counts)):
        return None
    own_rates = validated(Rates, checker.state.calibration.rates.model_dump() | rates)
    kept, scored = zip(*usable, strict=True)
    checker = with_scores(checker, kept, scored, own_rates)
    return checker, [checker.state.calibration.decide(*each).verdict for each in scored]


def calibrate(
    detector: Detector,
    rows: Any,
    *,
    columns: Columns | None = None,
    cache: ReadingCache | None = None,
    false_alarms: float | None = None,
    misses: float | None = None,
    allow_unsure: bool = False,
) -> Detector:
    """A copy of `detector` whose probabilities and thresholds fit these rows. Its heads don't change.

    Languages, lengths and error rates that the call doesn't cover stay as they were.
    """
    given = {"false_alarms": false_alarms, "misses": misses}
    rates = {name: rate for name, rate in given.items() if rate is not None}
    validated(Rates, rates)
    labelled = (record for record in labelled_records(rows, columns) if record.label is not None)
    records = list(map(detector.with_evidence, labelled))
    if isinstance(detector, Router):
        detector, *others = {detector.member_for(record) for record in records}
        if others:
            raise HaludetError(
                "These rows go to both bundled detectors: name english or multilingual."
            )
    checkers, verdicts = [], []
    chosen = list(map(detector.checker_for, records))
    for checker in detector.checkers:
        own = [record for record, to in zip(records, chosen, strict=True) if to is checker]
        result = own and _recalibrated(checker, own, rates, cache or ReadingCache())
        checkers.append(result[0] if result else checker)
        verdicts += result[1] if result else []
    if not verdicts:
        wrong = sum(bool(record.label) for record in records)
        raise HaludetError(
            f"Calibration needs {FEWEST_OF_EACH_CLASS} right and {FEWEST_OF_EACH_CLASS} hallucinated "
            f"rows, all with context or all without, and there are {len(records) - wrong} and "
            f"{wrong}: add more."
        )
    if (share := verdicts.count("unsure") / len(verdicts)) > _NEARLY_ALL and not allow_unsure:
        raise HaludetError(
            f"This calibration would leave {share:.0%} of its own rows unsure: check their labels, "
            "add more rows, or pass --allow-unsure to keep it."
        )
    return Detector(detector.name, checkers, detector.device)
