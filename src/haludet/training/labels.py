"""Which rows can teach what."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from haludet.detectors.languages import with_language
from haludet.errors import HaludetError
from haludet.formats.columns import Columns
from haludet.formats.rows import usable_records
from haludet.metrics.spans import labelled_characters
from haludet.metrics.splits import group_ids
from haludet.progress import log
from haludet.records.record import Record

FEWEST_ROWS = 100
FEWEST_OF_EACH_CLASS = 15
FEWEST_SPAN_ROWS = 20
FEWEST_GROUPS = 10

_UNCLEAR = (
    "correct",
    "is_correct",
    "factual",
    "is_factual",
    "faithful",
    "is_faithful",
    "supported",
    "accurate",
)


def labelled_records(rows: Any, columns: Columns | None = None) -> list[Record]:
    """The rows that have a label or spans. In a set with spans alone, a hard span makes an answer wrong."""
    records = usable_records(rows, columns)
    kept = [r for r in records if r.label is not None or r.spans is not None]
    if not kept:
        unclear = [
            n
            for r in records[:1]
            for n in r.extra
            if n.strip().lower().replace(" ", "_") in _UNCLEAR
        ]
        if unclear:
            raise HaludetError(
                f"Which way the column {unclear[0]!r} points is unclear: pass --columns "
                f"correct={unclear[0]} if 1 means a right answer, or label={unclear[0]} if it "
                "means hallucinated."
            )
        raise HaludetError(
            "No row has a label or spans: name the column with --columns label=NAME."
        )
    if len(kept) < len(records):
        log.warning(f"{len(records) - len(kept):,} rows have no label or spans and are left out.")
    if missing := sum(record.extra.get("spans_not_found", 0) for record in kept):
        log.warning(f"{missing:,} span texts don't occur in their answers and are left out.")
    if all(record.label is None for record in kept):
        kept = [r.model_copy(update={"label": int(labelled_characters(r)[0].any())}) for r in kept]
    return [with_language(record) for record in kept]


def teaches_where(record: Record) -> bool:
    return record.label != 0 and any(span.end > span.start for span in record.spans or ())


def answer_shortfall(records: Sequence[Record]) -> str | None:
    """Why these labelled rows can't train an answer head, if they can't."""
    labels = np.array([record.label for record in records], dtype=int)
    right, wrong = np.bincount(labels, minlength=2)
    if len(records) < FEWEST_ROWS:
        return (
            f"Training needs {FEWEST_ROWS} labelled rows, and there are {len(records)}: add more."
        )
    if min(right, wrong) < FEWEST_OF_EACH_CLASS:
        return (
            f"Training needs both classes, with {FEWEST_OF_EACH_CLASS} rows of each, and there are "
            f"{right:,} right and {wrong:,} hallucinated: add more."
        )
    groups = group_ids(records)
    if (fewest := min(len(np.unique(groups[labels == label])) for label in (0, 1))) < FEWEST_GROUPS:
        return (
            f"Training needs each class in {FEWEST_GROUPS} questions or groups, and one is in "
            f"{fewest}: add more."
        )
    return None
