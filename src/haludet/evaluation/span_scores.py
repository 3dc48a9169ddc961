"""Mu-SHROOM's scores: per answer, then a mean per language, then the mean of the languages."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from haludet.arrays import Array
from haludet.metrics.intervals import Figure, bootstrap, weighted_mean
from haludet.metrics.spans import iou, labelled_characters, paint, spearman
from haludet.metrics.splits import group_ids
from haludet.records.record import Record
from haludet.records.verdict import Verdict


def _scores(record: Record, shown: Verdict, located: Verdict) -> dict[str, float]:
    hard, soft = labelled_characters(record)

    def painted(verdict: Verdict, graded: bool) -> Array:
        return paint(
            len(hard), [(s.start, s.end, s.probability if graded else 1) for s in verdict.spans]
        )

    candidates = {
        "": (painted(located, graded=False), paint(len(hard), located.profile)),
        "shown_": (painted(shown, graded=False), painted(shown, graded=True)),
        "mark_all_": (np.ones(len(hard)),) * 2,
        "mark_none_": (np.zeros(len(hard)),) * 2,
    }
    scores = {f"{name}iou": iou(hard, marks > 0) for name, (marks, _) in candidates.items()}
    return scores | {
        f"{name}spearman": spearman(soft, grades) for name, (_, grades) in candidates.items()
    }


def _mean_of_means(
    columns: dict[str, Array], parts: list[Array], weights: Array
) -> dict[str, Array]:
    return {
        name: np.mean([weighted_mean(weights, values, part) for part in parts], 0)
        for name, values in columns.items()
    }


def span_figures(
    records: Sequence[Record], shown: Sequence[Verdict], located: Sequence[Verdict], mean_name: str
) -> dict[str, dict[str, Figure]]:
    """Span figures by language, and their mean under `mean_name`.

    `shown` holds the ordinary verdicts, and `located` those made with `all_spans`.
    """
    rows = [_scores(*row) for row in zip(records, shown, located, strict=True)]
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    languages = np.array([record.lang or "unknown" for record in records])
    parts = {name: [languages == name] for name in np.unique(languages).tolist()}
    groups = group_ids(records)
    return {
        name: bootstrap(partial(_mean_of_means, columns, chosen), groups)
        for name, chosen in {mean_name: [part for (part,) in parts.values()], **parts}.items()
    }
