"""Mu-SHROOM's two measures, on one answer's characters."""

from collections.abc import Iterable

import numpy as np

from haludet.arrays import Array
from haludet.records.record import LabelledSpan, Record


def paint(length: int, spans: Iterable[tuple[int, int, float]]) -> Array:
    """Each character's probability."""
    characters = np.zeros(length)
    for start, end, probability in spans:
        characters[start:end] = probability
    return characters


def labelled_characters(record: Record) -> tuple[Array, Array]:
    """A record's hard and soft labels. Without hard spans, they are the soft ones above 0.5."""
    soft = paint(len(record.answer), record.spans or ())
    hard = soft if record.hard_spans is None else paint(len(record.answer), record.hard_spans)
    return hard > 0.5, soft


def labelled_kind(record: Record, start: int, end: int) -> str | None:
    """From a `span_kinds` column of [start, end, "contradicted" or "unsupported"], if there is one."""
    try:
        kinds = {kind for a, b, kind in record.extra["span_kinds"] if a < end and b > start}
    except KeyError, TypeError, ValueError:
        return None
    return next((kind for kind in ("contradicted", "unsupported") if kind in kinds), None)


def iou(truth: Array, marked: Array) -> float:
    union = (truth | marked).sum()
    return float((truth & marked).sum() / union) if union else 1.0


def spearman(truth: Array, predicted: Array) -> float:
    from scipy.stats import rankdata  # Slow to import, and checking never needs it.

    constant = [len(np.unique(values.round(8))) <= 1 for values in (truth, predicted)]
    if any(constant):
        return float(all(constant))
    return float(np.corrcoef(rankdata(truth), rankdata(predicted))[0, 1])


def runs(marked: Array) -> list[tuple[int, int]]:
    """The [start, end) of each run of marked characters."""
    edges = np.flatnonzero(np.diff(marked.astype(np.int8), prepend=0, append=0)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def hard_runs(record: Record) -> list[LabelledSpan]:
    """A record's hard labels as sorted, disjoint spans, each with its mean probability."""
    hard, soft = labelled_characters(record)
    return [LabelledSpan(a, b, round(float(soft[a:b].mean()), 4) or 1.0) for a, b in runs(hard)]
