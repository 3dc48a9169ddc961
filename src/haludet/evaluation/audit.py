"""The shortcut audit: whether a benchmark can be won without telling right from wrong."""

from collections.abc import Sequence

import numpy as np

from haludet.arrays import Array
from haludet.metrics.classification import weighted_auroc
from haludet.metrics.intervals import Figure, bootstrap
from haludet.metrics.shortcuts import auroc_within, length_bins
from haludet.metrics.splits import group_ids
from haludet.records.record import Record


def audit(
    records: Sequence[Record], shortcuts: dict[str, Array], scores: Array
) -> dict[str, Figure]:
    """Each shortcut's AUROC, and that of `scores` among answers of like length."""
    labels, bins = np.array([record.label for record in records]), length_bins(records)

    def figures(weights: Array) -> dict[str, Array]:
        return {name: weighted_auroc(weights, labels, own) for name, own in shortcuts.items()} | {
            "within_length": auroc_within(weights, labels, scores, bins),
            "surface_within_length": auroc_within(weights, labels, shortcuts["surface"], bins),
        }

    return bootstrap(figures, group_ids(records))
