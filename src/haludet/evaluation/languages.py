"""How methods carry over between languages: each to each, and all pooled."""

from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from haludet.arrays import Array
from haludet.baselines.bench import Factory, Workbench
from haludet.evaluation.compare import Split, labels_of, run_method
from haludet.metrics.classification import weighted_auroc
from haludet.metrics.intervals import Figure, bootstrap
from haludet.metrics.splits import assign_folds, group_ids
from haludet.records.record import Record

Matrix = dict[str, dict[str, Figure]]
"""AUROC by training language, then by test language."""
POOLED = "pooled"


def _auroc(records: Sequence[Record], scores: Array) -> Figure:
    return bootstrap(
        lambda w: {"": weighted_auroc(w, labels_of(records), scores)}, group_ids(records)
    )[""]


def language_matrices(
    bench: Workbench,
    methods: Mapping[str, Factory],
    records: Sequence[Record],
    test: Sequence[Record] | None = None,
) -> dict[str, Matrix]:
    """A matrix for each method. Folds span the languages, so a translation never trains on its source."""
    folds = assign_folds(group_ids(records), labels_of(records))
    targets = test or records
    languages = np.array([record.lang or "unknown" for record in targets])
    matrices: dict[str, Matrix] = {name: {} for name in methods}
    for source in [*sorted({record.lang or "unknown" for record in records}), POOLED]:
        own = [
            (r, fold)
            for r, fold in zip(records, folds, strict=True)
            if source in (r.lang or "unknown", POOLED)
        ]
        splits: list[Split] = [([record for record, _ in own], np.arange(len(targets)))]
        if test is None:
            splits = [
                ([r for r, fold in own if fold != k], np.flatnonzero(folds == k))
                for k in np.unique(folds)
            ]
        for name, factory in methods.items():
            if (scores := run_method(bench, name, factory, splits, targets).scores) is not None:
                parts = {lang: languages == lang for lang in np.unique(languages).tolist()}
                matrices[name][source] = {
                    lang: _auroc(list(compress(targets, rows)), scores[rows])
                    for lang, rows in parts.items()
                }
    return {name: matrix for name, matrix in matrices.items() if matrix}
