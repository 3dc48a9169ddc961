"""Setting a detector's probabilities and thresholds from labelled rows that it did not train on."""

from collections.abc import Sequence
from typing import Any, Literal, TypeVar

import numpy as np

from haludet.arrays import Array
from haludet.detectors.base import Detector
from haludet.detectors.calibration import FEWEST_OF_EACH_CLASS, Calibration, Rates
from haludet.detectors.card import figures_by_condition
from haludet.detectors.conditions import Condition
from haludet.detectors.router import Router, route
from haludet.detectors.trained import Assessment, TrainedDetector
from haludet.errors import HaludetError, validated
from haludet.formats.columns import Columns
from haludet.metrics.classification import auroc
from haludet.metrics.shortcuts import surface_scores
from haludet.metrics.splits import group_ids, question_digests
from haludet.progress import log, track
from haludet.reading.cache import ReadingCache
from haludet.records.record import Record
from haludet.training.labels import labelled_records

Trained = TypeVar("Trained", bound=TrainedDetector[Any])
_SHORTCUT_AUROC = 0.75


def with_scores(
    detector: Trained,
    records: Sequence[Record],
    scores: Array,
    rates: Rates,
    method: Literal["conformal", "youden"],
) -> Trained:
    """The detector, calibrated on these held-out scores."""
    labels, groups = np.array([record.label for record in records]), group_ids(records)
    conditions = [Condition.of(record) for record in records]
    fitted = Calibration.fit(conditions, scores, labels, rates, method)
    surface = surface_scores(records, labels, groups)
    if (easy := auroc(labels, surface)) > _SHORTCUT_AUROC:
        log.warning(
            f"Length, punctuation and word overlap alone reach AUROC {100 * easy:.1f} on these rows "
            f"(the detector: {100 * auroc(labels, scores):.1f}), so it may have learned style and "
            "not truth. Test it on answers whose right and wrong ones look alike."
        )
    card = detector.state.card
    kept = {
        name: row
        for name, row in card.figures.items()
        if name.partition("/")[0] not in fitted.pools
    }
    figures = kept | figures_by_condition(conditions, labels, groups, scores, surface)
    return detector.with_state(
        calibration=detector.state.calibration.updated(fitted),
        card=card.model_copy(update={"figures": figures}),
    )


def calibrate(
    detector: Detector,
    rows: Any,
    *,
    columns: Columns | None = None,
    cache: ReadingCache | None = None,
    false_alarms: float = 0.1,
    misses: float = 0.1,
) -> TrainedDetector[Any]:
    """A copy of `detector` whose probabilities and thresholds fit these rows. Its heads don't change."""
    rates = validated(Rates, {"false_alarms": false_alarms, "misses": misses})
    records = [record for record in labelled_records(rows, columns) if record.label is not None]
    if isinstance(detector, Router):
        names = {route(record) for record in records}
        if len(names) > 1:
            raise HaludetError(
                "These rows go to both bundled detectors: name english or multilingual."
            )
        detector = detector.member(names.pop())
    assert isinstance(detector, TrainedDetector)
    if seen := np.isin(question_digests(records), detector.state.card.questions).sum():
        log.warning(
            f"{seen:,} of these rows' questions were in training, which makes thresholds too bold."
        )
    results = track(detector.assess(records, cache or ReadingCache()), "Scoring", len(records))
    scored = [
        (r, result.score)
        for r, result in zip(records, results, strict=True)
        if isinstance(result, Assessment)
    ]
    if len(scored) < len(records):
        log.warning(f"{len(records) - len(scored):,} rows can't be checked and are left out.")
    by_setting = [
        [r.label for r, _ in scored if Condition.of(r).setting == s]
        for s in ("context", "question", "statement")
    ]
    right, wrong = max(((part.count(0), part.count(1)) for part in by_setting), key=min)
    if min(right, wrong) < FEWEST_OF_EACH_CLASS:
        raise HaludetError(
            f"Calibration needs {FEWEST_OF_EACH_CLASS} right and {FEWEST_OF_EACH_CLASS} hallucinated "
            f"rows, all with context or all without, and there are {sum(not r.label for r, _ in scored)} "
            f"and {sum(bool(r.label) for r, _ in scored)}: add more."
        )
    usable, scores = zip(*scored, strict=True)
    return with_scores(detector, usable, np.array(scores), rates, "conformal")
